"""The parts of an auto-encoder for small pictures."""

from torch import Tensor, nn
from torch.nn import functional as F

from udg_tutorial.nets.heads import mlp

LARGEST_THUMBNAIL = 32
WIDTH = 256


def thumbnail(images: Tensor) -> Tensor:
    """The images at no more than 32 px, which is all that these networks read and draw."""
    return F.adaptive_avg_pool2d(images, min(images.shape[-1], LARGEST_THUMBNAIL))


def encoder(size: int, code_dim: int) -> nn.Sequential:
    """From the thumbnails of images of `size` pixels to codes."""
    side = min(size, LARGEST_THUMBNAIL)
    return nn.Sequential(nn.Flatten(), mlp(3 * side**2, WIDTH, code_dim))


def decoder(size: int, code_dim: int) -> nn.Sequential:
    """From codes back to thumbnails, as floats from 0 to 1."""
    side = min(size, LARGEST_THUMBNAIL)
    layers = mlp(code_dim, WIDTH, WIDTH, 3 * side**2)
    return nn.Sequential(layers, nn.Unflatten(1, (3, side, side)), nn.Sigmoid())

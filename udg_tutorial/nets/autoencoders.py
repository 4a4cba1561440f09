"""The parts of an auto-encoder for small pictures."""

from torch import Tensor, nn
from torch.nn import functional as F

from udg_tutorial.nets.backbones import conv_block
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


def convolutional_decoder(size: int, code_dim: int, width: int = 256) -> nn.Sequential:
    """From codes to thumbnails, unbounded: four blocks that halve `width` and double the side."""
    sides = [-(-min(size, LARGEST_THUMBNAIL) // shrink) for shrink in (8, 4, 2, 1)]
    layers = nn.Sequential(
        nn.Linear(code_dim, width * sides[0] ** 2),
        nn.Unflatten(1, (width, sides[0], sides[0])),
        conv_block(width, width),
    )
    for side in sides[1:]:
        layers.extend([nn.Upsample(side, mode="bilinear"), conv_block(width, width // 2)])
        width //= 2
    return layers.append(nn.Conv2d(width, 3, 1))

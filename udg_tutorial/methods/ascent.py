"""Moving images uphill on a loss, for the methods that make new domains."""

import torch
from torch import Tensor

LOSS_SCALE = 256


def uphill(loss: Tensor, images: Tensor, keep_graph: bool = False) -> Tensor:
    """The gradient of a mean `loss`, with each image's scaled to a root mean square of 1.

    A raw gradient vanishes wherever the network is sure, and its size differs by orders of
    magnitude between networks. With this one, a step's length is in units of brightness.
    """
    # The loop's loss scaling does not reach this pass, and in fp16 a sure image's would vanish.
    scaled = loss * len(images) * LOSS_SCALE
    (gradient,) = torch.autograd.grad(scaled, images, retain_graph=keep_graph)
    gradient = gradient.nan_to_num(0, 0, 0)
    size = gradient.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
    return gradient / size.clamp(min=1e-15)

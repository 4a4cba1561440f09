"""One strong distortion for each image, after TrivialAugment (Müller and Hutter 2021)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data import image_ops

KINDS = (
    "turn shear_x shear_y shift brightness contrast saturation solarize posterize invert".split()
)
LARGEST_TURN = 90.0  # degrees
LARGEST_SHEAR = 0.8
LARGEST_SHIFT = 0.3  # of half the side


def distort(images: Tensor, kinds: Tensor, strengths: Tensor) -> Tensor:
    """Apply `KINDS[kinds[n]]` to image n (floats from 0 to 1), at a strength from −1 to 1.

    An index outside `KINDS` leaves its image as it is. What a warp uncovers is white.
    """
    chosen = kinds == torch.arange(len(KINDS), device=kinds.device)[:, None]
    amount = dict(zip(KINDS, chosen * strengths, strict=True))
    angle, shift = (LARGEST_TURN * amount["turn"]).deg2rad(), LARGEST_SHIFT * amount["shift"]
    cos, sin = angle.cos(), angle.sin()
    across, down = (LARGEST_SHEAR * amount[name] for name in ("shear_x", "shear_y"))
    matrices = torch.stack([cos, across - sin, shift, sin + down, cos, shift], dim=1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    images = F.grid_sample(images - 1, grid, align_corners=False).add_(1)

    images = image_ops.adjust_brightness(images, 1 + 0.9 * amount["brightness"])
    images = image_ops.adjust_contrast(images, 1 + 0.9 * amount["contrast"])
    images = image_ops.adjust_saturation(images, 1 + amount["saturation"])
    threshold = 1 - amount["solarize"].abs() - 2 * (amount["invert"] != 0)
    images = torch.where(images > threshold.view(-1, 1, 1, 1), 1 - images, images)
    levels = (2 ** (8 - 6 * amount["posterize"].abs()).round() - 1).view(-1, 1, 1, 1)
    return images.mul_(levels).round_().div_(levels)

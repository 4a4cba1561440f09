"""Printed digits, drawn like close-ups of house numbers.

The recipe imitates a photographed sign: a typeface, neighbouring digits, a wall, a plate's edge,
a cast shadow, uneven light and a poor lens. Nothing in it imitates handwriting.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.digits import FONTS
from udg_tutorial.data.domain import Domain
from udg_tutorial.data.image_ops import adjust_contrast, adjust_saturation, gaussian_blur
from udg_tutorial.data.rendering import colours, glyphs, spread
from udg_tutorial.errors import require

SIDE = 32
SIGN_FONTS = (*FONTS, "DejaVuSans-BoldOblique", "DejaVuSansMono-Oblique", "STIXGeneralItalic")
IMAGES_PER_CHUNK = 250


def _between(low: float, high: float, count: int) -> Tensor:
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def _lettering(labels: Tensor) -> Tensor:
    """The ink of each digit, and of up to two neighbours in the same typeface and pose."""
    count = len(labels)
    faces = torch.cat([glyphs(SIGN_FONTS, 48, 44, stroke) for stroke in (0, 0, 1, 2)])
    face = torch.randint(len(faces), (count,))
    angle, slant = spread(12, count).deg2rad(), spread(0.25, count)
    cos, sin = angle.cos(), angle.sin()
    linear = torch.stack([cos, slant - sin, sin, cos], dim=1).view(count, 2, 2)
    linear *= 0.88 * spread(0.2, count, 1, 1).exp()
    linear[:, 0] *= 1.1 * spread(0.25, count, 1).exp()  # condensed and wide lettering
    matrices = torch.cat([linear, spread(0.12, count, 2, 1)], dim=2)
    grid = F.affine_grid(matrices, [count, 1, SIDE, SIDE], align_corners=False)
    ink = F.grid_sample(faces[face, labels], grid, align_corners=False)
    pitch = _between(1.05, 1.4, count) * torch.tensor([1.0, 0.0])
    for side in (-1, 1):
        neighbours = faces[face, torch.randint(10, (count,))] * (_between(0, 1, count) < 0.5)
        ink = ink.maximum(F.grid_sample(neighbours, grid + side * pitch, align_corners=False))
    return ink


def _texture(count: int, channels: int, cells: int, reach: float) -> Tensor:
    coarse = spread(reach, count, channels, cells, cells) * _between(0, 1, count)
    return F.interpolate(coarse, SIDE, mode="bilinear")


def _photograph(ink: Tensor) -> Tensor:
    count = len(ink)
    paper, pen = colours(count, in_context=True)
    wall = paper + _texture(count, 3, 3, 0.15) + _texture(count, 1, 10, 0.15)
    line = torch.linspace(-1, 1, SIDE)
    for position in (line, line[:, None]):
        beyond_plate = position * _between(-1, 1, count).sign() > _between(0.6, 1.8, count)
        wall = torch.where(beyond_plate, wall + spread(0.4, count, 1, 1, 1), wall)
    shadow = ink.roll((1, 2), dims=(2, 3)) * _between(-0.6, 0.6, count).clamp(min=0)
    images = (wall * (1 - shadow)).lerp(pen, ink) * (1 + _texture(count, 1, 2, 0.5))
    images = adjust_saturation(images, torch.rand(count))
    images = adjust_contrast(images, 0.4 + 0.8 * torch.rand(count))
    images = gaussian_blur(images, 0.1 + 1.5 * torch.rand(count) ** 2, radius=4)
    return images + _between(0, 0.03, count) * torch.randn_like(ink)


def house_numbers(count: int, size: int = SIDE, seed: int = 0) -> Domain:
    """Draw `count` labelled images, of each digit in turn. The label is the middle digit's."""
    require(count > 0 and size >= 8, "count must be above 0, and size at least 8.")
    labels, parts = torch.arange(count) % 10, []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        for chunk in labels.split(IMAGES_PER_CHUNK):
            images = _photograph(_lettering(chunk))
            images = F.interpolate(images, size, mode="bilinear", antialias=True)
            parts.append((255 * images.clamp(0, 1)).round().byte())
    return Domain("house_numbers", torch.cat(parts), labels, tuple("0123456789"))

"""Batched imitations of the 15 corruptions of CIFAR-10-C (Hendrycks and Dietterich 2019).

These are not the official files, and errors on them cannot be compared with published ones. The
strengths follow the benchmark's, in pixels of a 32 px image. The noises, brightness, contrast,
pixelation and JPEG use its formulas; the blurs, the weather and the elastic warp are our own
simpler versions, and our frost is drawn, where the benchmark's is photographed.
"""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.augment import to_float
from udg_tutorial.data.image_ops import gaussian_blur, luminance
from udg_tutorial.errors import require, require_choice

SEVERITIES = (1, 2, 3, 4, 5)


def _warp(images: Tensor, offsets: Tensor) -> Tensor:
    """Read each pixel from `offsets` away: (right, down) in pixels, broadcast to B×H×W×2."""
    side = images.shape[-1]
    grid = (_pixel_centres(side) + offsets).expand(len(images), -1, -1, -1) * 2 / side
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _pixel_centres(side: int) -> Tensor:
    line = torch.arange(side) + 0.5 - side / 2
    return torch.stack(torch.meshgrid(line, line, indexing="xy"), dim=-1)


def _blur(images: Tensor, sigma: float) -> Tensor:
    radius = min(math.ceil(3 * sigma), images.shape[-1] - 1)
    return gaussian_blur(images, torch.full((len(images),), float(sigma)), radius)


def _streak(images: Tensor, sigma: float, degrees: tuple[float, float]) -> Tensor:
    """Smear each image one way, along a direction of its own."""
    angles = torch.empty(len(images), 1, 1).uniform_(*degrees).deg2rad()
    direction = torch.stack([angles.cos(), angles.sin()], dim=-1)
    weights = torch.softmax(-0.5 * (torch.arange(math.ceil(3 * sigma)) / sigma) ** 2, dim=0)
    return torch.stack([w * _warp(images, n * direction) for n, w in enumerate(weights)]).sum(dim=0)


def _clouds(images: Tensor, decay: float) -> Tensor:
    """Noise from 0 to 1 in which each finer scale is `decay` times weaker."""
    count, side = len(images), images.shape[-1]
    octaves = [
        F.interpolate(torch.rand(count, 1, 2**n, 2**n), side, mode="bilinear") / decay**n
        for n in range(1, 6)
    ]
    total = torch.stack(octaves).sum(dim=0)
    total -= total.amin(dim=(2, 3), keepdim=True)
    return total / total.amax(dim=(2, 3), keepdim=True)


def _impulse_noise(images: Tensor, share: float) -> Tensor:
    return torch.where(torch.rand_like(images) < share, torch.rand_like(images).round(), images)


def _glass_blur(images: Tensor, strength: tuple[float, int]) -> Tensor:
    sigma, rounds = strength
    images = _blur(images, sigma)
    for _ in range(rounds):
        images = _warp(images, -torch.randint(2, (len(images), *images.shape[2:], 2)))
    return _blur(images, sigma)


def _zoom_blur(images: Tensor, largest: float) -> Tensor:
    centres = _pixel_centres(images.shape[-1])
    zooms = torch.linspace(1, largest, 6)
    return torch.stack([_warp(images, centres * (1 / zoom - 1)) for zoom in zooms]).mean(dim=0)


def _snow(images: Tensor, strength: tuple[float, float]) -> Tensor:
    density, whiteness = strength
    flakes = (torch.rand_like(images[:, :1]) < density).float()
    pale = images.lerp(images.maximum(1.5 * luminance(images) + 0.5), whiteness)
    return pale + 1.2 * _streak(flakes, 2.0, (45, 135))


def _frost(images: Tensor, strength: tuple[float, float]) -> Tensor:
    ridges = (1 - (2 * _clouds(images, 1.2) - 1).abs()) ** 3
    ice = (0.35 + 0.65 * ridges) * torch.tensor([0.8, 0.9, 1]).view(3, 1, 1)
    return strength[0] * images + strength[1] * ice


def _fog(images: Tensor, strength: tuple[float, float]) -> Tensor:
    thickness, decay = strength
    peak = images.amax(dim=(1, 2, 3), keepdim=True)
    return (images + thickness * _clouds(images, decay)) * peak / (peak + thickness)


def _brightness(images: Tensor, rise: float) -> Tensor:
    """Raise HSV's value, which scales the three channels alike."""
    lifted = images + 1e-6  # so that black turns grey
    value = lifted.amax(dim=1, keepdim=True)
    return lifted / value * (value + rise).clamp(max=1)


def _contrast(images: Tensor, factor: float) -> Tensor:
    return images.mean(dim=(2, 3), keepdim=True).lerp(images, factor)


def _elastic(images: Tensor, strength: tuple[float, float]) -> Tensor:
    reach, smoothness = strength
    field = _blur(torch.randn_like(images[:, :2]), smoothness)
    field /= field.square().mean(dim=(1, 2, 3), keepdim=True).sqrt()
    return _warp(images, reach * field.permute(0, 2, 3, 1))


def _pixelate(images: Tensor, factor: float) -> Tensor:
    side = images.shape[-1]
    coarse = (int(side * factor),) * 2
    box = Image.Resampling.BOX
    return _with_pillow(images, lambda image: image.resize(coarse, box).resize((side, side), box))


def _jpeg(images: Tensor, quality: int) -> Tensor:
    def compressed(image: Image.Image) -> Image.Image:
        buffer = io.BytesIO()
        image.save(buffer, "JPEG", quality=quality)
        return Image.open(buffer)

    return _with_pillow(images, compressed)


def _with_pillow(images: Tensor, change: Callable[[Image.Image], Image.Image]) -> Tensor:
    arrays = (255 * images).round().byte().permute(0, 2, 3, 1).numpy()
    changed = np.stack([np.asarray(change(Image.fromarray(array))) for array in arrays])
    return to_float(torch.from_numpy(changed).permute(0, 3, 1, 2))


# Each corruption, and its strength at the five severities.
CORRUPTIONS: dict[str, tuple[Callable[[Tensor, Any], Tensor], Sequence[Any]]] = {
    "gaussian_noise": (lambda x, std: x + std * torch.randn_like(x), (0.04, 0.06, 0.08, 0.09, 0.1)),
    "shot_noise": (lambda x, n: torch.poisson(x * n) / n, (500, 250, 100, 75, 50)),
    "impulse_noise": (_impulse_noise, (0.01, 0.02, 0.03, 0.05, 0.07)),
    "defocus_blur": (_blur, (0.4, 0.5, 0.6, 0.7, 0.9)),
    "glass_blur": (_glass_blur, ((0.05, 1), (0.25, 1), (0.4, 1), (0.25, 2), (0.4, 2))),
    "motion_blur": (lambda x, sigma: _streak(x, sigma, (-45, 45)), (1, 1.5, 2, 2.25, 2.5)),
    "zoom_blur": (_zoom_blur, (1.05, 1.1, 1.15, 1.2, 1.25)),
    "snow": (_snow, ((0.01, 0.05), (0.025, 0.1), (0.04, 0.1), (0.055, 0.15), (0.07, 0.2))),
    "frost": (_frost, ((1, 0.2), (1, 0.3), (0.9, 0.4), (0.85, 0.4), (0.75, 0.45))),
    "fog": (_fog, ((0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75))),
    "brightness": (_brightness, (0.05, 0.1, 0.15, 0.2, 0.3)),
    "contrast": (_contrast, (0.75, 0.5, 0.4, 0.3, 0.15)),
    "elastic": (_elastic, ((0.4, 6), (0.5, 4), (0.6, 2), (0.7, 1.3), (0.8, 1))),
    "pixelate": (_pixelate, (0.95, 0.9, 0.85, 0.75, 0.65)),
    "jpeg": (_jpeg, (80, 65, 58, 50, 40)),
}


def corrupt(images: Tensor, name: str, severity: int, seed: int = 0) -> Tensor:
    """A corrupted copy, on the CPU, of square ``uint8`` images (N×3×H×H)."""
    require_choice("corruption", name, CORRUPTIONS)
    require_choice("severity", severity, SEVERITIES)
    require(
        images.dtype == torch.uint8 and images.shape[1:] == (3, *[images.shape[-1]] * 2),
        f"Images must be uint8 of shape N×3×H×H, not {images.dtype} of {tuple(images.shape)}.",
    )
    operation, strengths = CORRUPTIONS[name]
    chunks = images.cpu().split(max(1, 2**18 // images.shape[-1] ** 2))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        spoilt = (operation(to_float(chunk), strengths[severity - 1]) for chunk in chunks)
        return torch.cat([(255 * chunk.clamp(0, 1)).round().byte() for chunk in spoilt])

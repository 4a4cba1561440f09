"""Layers that treat the mean and spread of a channel as an image's style (Tang et al. 2021)."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from udg_tutorial.nets.backbones import Backbone, is_pretrained

Box = tuple[slice, slice]
Crop = Literal["neither", "style", "content", "both"]
WHOLE: Box = (slice(None), slice(None))
SMALLEST_BOX = 0.1
OPEN_GATE = 3.0  # sigmoid(3) = 0.95


def channel_statistics(maps: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and standard deviation of each channel of each image, both B×C×1×1."""
    maps, pixels = maps.float(), maps.shape[2] * maps.shape[3]
    mean = maps.mean(dim=(2, 3), keepdim=True)
    variance = (maps - mean).square().sum(dim=(2, 3), keepdim=True) / max(pixels - 1, 1)
    return mean, (variance + 1e-5).sqrt()


def random_box(height: int, width: int) -> Box:
    """A box that covers more than a tenth of a map."""
    while True:
        area, *centre = torch.rand(3).tolist()
        rows, columns = (
            slice(
                max(0, round(side * (middle - math.sqrt(area) / 2))),
                min(side, round(side * (middle + math.sqrt(area) / 2))),
            )
            for side, middle in zip((height, width), centre, strict=True)
        )
        if (rows.stop - rows.start) * (
            columns.stop - columns.start
        ) > SMALLEST_BOX * height * width:
            return rows, columns


def restyle(maps: Tensor, partners: Tensor, content: Box = WHOLE, style: Box = WHOLE) -> Tensor:
    """Give the `content` box of each map the statistics of the `style` box of its partner."""
    patch = maps[:, :, *content]
    own_mean, own_std = channel_statistics(patch)
    mean, std = channel_statistics(maps[:, :, *style])
    restyled = maps.clone()
    restyled[:, :, *content] = (patch - own_mean) * (std[partners] / own_std) + mean[partners]
    return restyled


def cross_norm(maps: Tensor, crop: Crop = "neither") -> Tensor:
    """CrossNorm: `restyle` with random partners and, where `crop` asks, random boxes."""
    content, style = (
        random_box(*maps.shape[2:]) if crop in (part, "both") else WHOLE
        for part in ("content", "style")
    )
    return restyle(maps, torch.randperm(len(maps), device=maps.device), content, style)


class SelfNorm(nn.Module):
    """Rescales each channel's spread by g and its mean by f, both computed from those two.

    With one gate, as in the authors' released models, f = g.
    """

    def __init__(self, channels: int, gates: int = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(2, gates, channels).uniform_(-1, 1) / math.sqrt(2))
        self.norm = nn.BatchNorm1d(gates * channels)

    def gates(self, mean: Tensor, std: Tensor) -> Tensor:
        """From statistics of shape B×C×1×1 to gates of shape B×gates×C×1×1."""
        mixed = mean.flatten(1)[:, None] * self.weight[0] + std.flatten(1)[:, None] * self.weight[1]
        return torch.sigmoid(self.norm(mixed.flatten(1))).view(*mixed.shape, 1, 1)

    def forward(self, maps: Tensor) -> Tensor:
        mean, std = channel_statistics(maps)
        gates = self.gates(mean, std)
        g, f = gates[:, 0], gates[:, -1]
        return torch.addcmul(((f - g) * mean).to(maps.dtype), maps, g.to(maps.dtype))


def add_self_norm(backbone: Backbone, gates: int) -> None:
    """Put a SelfNorm after each block of a backbone that has none yet."""
    backbone.require_blocks("SelfNorm")
    if backbone.gates:
        return
    for channels in backbone.blocks.values():
        unit = SelfNorm(channels, gates)
        if is_pretrained(backbone.name):
            # Gates scattered around one half would scramble the features that it came with.
            nn.init.constant_(unit.norm.bias, OPEN_GATE)
        backbone.gates.append(unit)


def self_norm_gates(backbone: Backbone) -> int:
    """How many gates each of a backbone's SelfNorms has; 0 if it has none."""
    return next((unit.weight.shape[1] for unit in backbone.gates if isinstance(unit, SelfNorm)), 0)

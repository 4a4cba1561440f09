"""Winograd's 3×3 convolution (Lavin and Gray 2016), for CPUs that compute in fp32.

An output tile of m×m needs (m + 2)² multiplications in place of 9m². PyTorch's own CPU kernels do
not use this. The result is the same up to rounding, and autograd gives its gradients.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

POINTS = (0, 1, -1, 2, -0.5, 0.5)  # where the polynomials are evaluated; these round least
# Below these, moving the tiles and transforming the weights cost more than is saved.
FEWEST_CHANNELS = 64
FEWEST_TILES = 32
VALUES_PER_CHUNK = 2**19  # keeps the transformed tiles in the processor's cache


@lru_cache
def _transforms(tile: int) -> tuple[Tensor, ...]:
    """The matrices that transform a flattened input patch, a kernel, and their product."""

    def evaluation(terms: int) -> np.ndarray:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(POINTS[: tile + 1], terms, increasing=True), at_infinity])

    along_one_axis = np.linalg.inv(evaluation(tile + 2)).T, evaluation(3), evaluation(tile).T
    with torch.inference_mode(False):
        return tuple(torch.from_numpy(np.kron(m, m)).float() for m in along_one_axis)


@lru_cache
def _patch_rows(count: int, height: int, width: int, tile: int) -> Tensor:
    """For each place in each overlapping patch, its row in a list of the padded images' pixels."""
    with torch.inference_mode(False):
        pixels = torch.arange(count * height * width).view(count, height, width)
        patches = pixels.unfold(1, tile + 2, tile).unfold(2, tile + 2, tile)
        return patches.permute(3, 4, 0, 1, 2).flatten()


def _convolve(pixels: Tensor, kernels: Tensor, tile: int) -> Tensor:
    count, height, width, channels = pixels.shape
    into, _, back = _transforms(tile)
    padded = F.pad(pixels, (0, 0, 1, 1 + -width % tile, 1, 1 + -height % tile))
    down, across = padded.shape[1] // tile, padded.shape[2] // tile
    rows = _patch_rows(count, *padded.shape[1:3], tile)
    patches = into @ padded.reshape(-1, channels).index_select(0, rows).view(len(into), -1)
    products = patches.view(len(into), -1, channels) @ kernels
    tiles = (back @ products.flatten(1)).view(tile, tile, count, down, across, -1)
    whole = tiles.permute(2, 3, 0, 4, 1, 5).reshape(count, down * tile, across * tile, -1)
    return whole[:, :height, :width]


def winograd_conv2d(maps: Tensor, weight: Tensor, tile: int) -> Tensor:
    """``F.conv2d(maps, weight, padding=1)`` for a 3×3 kernel, in output tiles of side 3 to 5."""
    outputs, channels = weight.shape[:2]
    kernels = _transforms(tile)[1] @ weight.flatten(2).transpose(0, 2).reshape(9, -1)
    kernels = kernels.view(-1, channels, outputs)
    # Each chunk reads all the kernels again, so it should be at least as large as they are.
    chunks = maps.permute(0, 2, 3, 1).split(
        max(1, max(VALUES_PER_CHUNK, kernels.numel()) // maps[0].numel())
    )
    return torch.cat([_convolve(chunk, kernels, tile) for chunk in chunks]).permute(0, 3, 1, 2)


class WinogradConv2d(nn.Conv2d):
    """A convolution that takes Winograd's route wherever that is the faster one."""

    def forward(self, input: Tensor) -> Tensor:
        side = input.shape[-1]
        tile = min((3, 4, 5), key=lambda m: -(-side // m) * (m + 2))
        if (
            (input.device.type, input.dtype, input.dim()) != ("cpu", torch.float32, 4)
            or torch.is_autocast_enabled("cpu")
            or input[:, 0].numel() < FEWEST_TILES * tile**2
        ):
            return super().forward(input)
        return winograd_conv2d(input, self.weight, tile)


def use_winograd(network: nn.Module) -> None:
    """Convert the convolutions that can gain. Their parameters and names stay as they are."""
    for layer in network.modules():
        if (
            type(layer) is nn.Conv2d
            and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
            and (layer.dilation, layer.groups, layer.padding_mode) == ((1, 1), 1, "zeros")
            and layer.bias is None
            and min(layer.in_channels, layer.out_channels) >= FEWEST_CHANNELS
        ):
            layer.__class__ = WinogradConv2d

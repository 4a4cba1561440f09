"""Alignment by maximum mean discrepancy (Gretton et al. 2012; Long et al. 2015; Li et al. 2018).

Objective: cross-entropy, plus β times the mean MMD² between two domains' features.
Data: two labelled domains or more; or labelled sources and an unlabelled target.
Departures: one layer is aligned; the features are scaled to unit spread; the kernel is fixed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from udg_tutorial.methods.alignment import (
    Alignment,
    AlignmentSettings,
    mean_over_pairs,
    squared_distances,
)


def mmd_squared(x: Tensor, y: Tensor, widths: Sequence[float] = (0.25, 0.5, 1.0)) -> Tensor:
    """The unbiased estimate of MMD² between samples N×F and M×F, of two rows or more.

    The kernel is the mean of Gaussians whose standard deviations are `widths` × √F.
    """
    pooled = torch.cat([x, y])
    distances = squared_distances(pooled, pooled) / x.shape[1]
    kernel = torch.stack([(-distances / (2 * width**2)).exp() for width in widths]).mean(dim=0)
    return mmd_from_kernel(kernel, len(x))


def mmd_from_kernel(kernel: Tensor, count: int) -> Tensor:
    """The same from the kernel between all points, of which the first `count` are one sample."""

    def within(likeness: Tensor) -> Tensor:
        return (likeness.sum() - likeness.diagonal().sum()) / (len(likeness) * (len(likeness) - 1))

    across = kernel[:count, count:].mean()
    return within(kernel[:count, :count]) + within(kernel[count:, count:]) - 2 * across


class MMD(Alignment):
    """Matches the domains' mean embeddings under a kernel."""

    name = "mmd"
    defaults = AlignmentSettings()

    def misalignment(self, groups: list[Tensor], step: int) -> Tensor:
        return self.settings.penalty_weight * mean_over_pairs(mmd_squared, groups)

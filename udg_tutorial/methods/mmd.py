"""Alignment by maximum mean discrepancy (Gretton et al. 2012; Long et al. 2015; Li et al. 2018).

Objective: cross-entropy, plus β times the mean MMD² between two domains' features.
Data: two labelled domains or more; or labelled sources and an unlabelled target.
Departures: one layer is aligned; the features are scaled to unit spread; the kernel is fixed.
"""

from collections.abc import Callable, Sequence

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

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        distances = squared_distances(a, b) / x.shape[1]
        return torch.stack([(-distances / (2 * width**2)).exp() for width in widths]).mean(dim=0)

    return unbiased_mmd(kernel, x, y)


def unbiased_mmd(kernel: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """MMD² under any kernel. A row's likeness to itself is left out."""

    def within(a: Tensor) -> Tensor:
        likeness = kernel(a, a)
        return (likeness.sum() - likeness.diagonal().sum()) / (len(a) * (len(a) - 1))

    return within(x) + within(y) - 2 * kernel(x, y).mean()


class MMD(Alignment):
    """Matches the domains' mean embeddings under a kernel."""

    name = "mmd"
    defaults = AlignmentSettings()

    def misalignment(self, groups: list[Tensor], step: int) -> Tensor:
        return self.settings.penalty_weight * mean_over_pairs(mmd_squared, groups)

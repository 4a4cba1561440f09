"""What the methods that align features share: the groups to align, and the weight of doing so."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.batches import Feed
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.supervised import Supervised, SupervisedSettings


@dataclass(frozen=True)
class AlignmentSettings(SupervisedSettings):
    """`penalty_weight` is β, the weight of alignment against classification."""

    penalty_weight: float = 1.0


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """Between the rows of x (N×F) and of y (M×F), as N×M."""
    with torch.autocast(x.device.type, enabled=False):
        x, y = x.float(), y.float()
        return (x.square().sum(1)[:, None] + y.square().sum(1) - 2 * x @ y.T).clamp(min=0)


def mean_over_pairs(
    distance: Callable[[Tensor, Tensor], Tensor], groups: Sequence[Tensor]
) -> Tensor:
    """The mean distance between two groups of features, in units of their pooled spread.

    In fixed units, the cheapest way to bring the groups together would be to shrink them all.
    """
    pooled = torch.cat(list(groups)).float()
    centre, spread = pooled.mean(dim=0), (pooled.var(dim=0).mean() + 1e-4).sqrt()
    scaled = [(group - centre) / spread for group in groups]
    return torch.stack([distance(*pair) for pair in combinations(scaled, 2)]).mean()


class Alignment(Supervised[AlignmentSettings]):
    """Aligns the sources with each other or, given a target's images, with the target."""

    compares_domains = True
    adapts = True

    def misalignment(self, groups: list[Tensor], step: int) -> Tensor:
        """The loss term that is small when the groups of features look alike."""
        raise NotImplementedError

    def forward(self, feed: Feed, step: int) -> Terms:
        batch = self.examples(feed, step)
        if feed.data.unlabelled:
            # One pass, or BatchNorm would hide in training a gap that is there in testing.
            target = self.settings.augmentation(feed.unlabelled[step].images)
            groups = list(self.backbone(torch.cat([batch.images, target])).chunk(2))
            features = groups[0]
        else:
            features = self.backbone(batch.images)
            groups = batch.by_domain(features)
        risk = F.cross_entropy(self.classifier.head(features), batch.labels)
        return self.regularised(
            {"cross_entropy": risk, "alignment": self.misalignment(groups, step)}
        )

"""Classification and contrastive semantic alignment, CCSA (Motiian et al. 2017).

Objective: cross-entropy, plus β times a loss on pairs of images from different domains, which
pulls a pair of one class together and pushes a pair of two classes at least a margin apart.
Data: two labelled domains or more.
Departures: the features are scaled to length 1, so that one margin suits every backbone; all the
pairs in a batch are used, with the two kinds of pair weighted equally.
"""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.methods.alignment import AlignmentSettings, squared_distances
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.contrast import unit
from udg_tutorial.methods.supervised import Examples, Supervised


def semantic_alignment(features: Tensor, labels: Tensor, domains: Tensor, margin: float) -> Tensor:
    """The mean pull plus the mean push, over pairs of rows (B×F) from different domains."""
    squared = squared_distances(features, features)
    shortfall = (margin - (squared + 1e-8).sqrt()).clamp(min=0)
    crossing, alike = domains[:, None] != domains, labels[:, None] == labels

    def mean(values: Tensor, pairs: Tensor) -> Tensor:
        return (values * pairs).sum() / pairs.sum().clamp(min=1)

    return (mean(squared, crossing & alike) + mean(shortfall.square(), crossing & ~alike)) / 2


@dataclass(frozen=True)
class CCSASettings(AlignmentSettings):
    """`margin` is the distance beyond which two classes are left alone."""

    margin: float = 1.0


class CCSA(Supervised[CCSASettings]):
    """Aligns the domains class by class."""

    name = "ccsa"
    defaults = CCSASettings()
    compares_domains = True

    def losses(self, batch: Examples) -> Terms:
        features, settings = self.backbone(batch.images), self.settings
        pairs = semantic_alignment(unit(features), batch.labels, batch.domains, settings.margin)
        return {
            "cross_entropy": F.cross_entropy(self.classifier.head(features), batch.labels),
            "alignment": settings.penalty_weight * pairs,
        }

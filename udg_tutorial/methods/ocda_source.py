"""OCDA's first stage (Liu et al. 2020): a source classifier whose classes form tight clusters.

Objective: cross-entropy of a cosine classifier, plus a loss that draws each feature to a learned
centre for its class and, on average, away from the others.
Data: labelled sources.
Departures: the centres follow their plain gradient, which the authors' code rescales by hand.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from udg_tutorial.data.splits import TrainingData
from udg_tutorial.methods.alignment import squared_distances
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.supervised import Examples, Supervised, SupervisedSettings
from udg_tutorial.nets.backbones import Backbone

MARGIN = 10.0
REPULSION = 0.01


def centroid_loss(features: Tensor, labels: Tensor, centres: Tensor) -> Tensor:
    """Half the squared distance to the own class's centre, and a hinge on that to the others."""
    distances = squared_distances(features, centres)
    own = labels[:, None] == torch.arange(len(centres), device=labels.device)
    attraction = (distances * own).sum(dim=1).mean() / 2
    return attraction + REPULSION * (MARGIN - (distances * ~own).mean()).clamp(min=0)


@dataclass(frozen=True)
class SourceSettings(SupervisedSettings):
    """`centroid_weight` is the weight of the centroid loss against the cross-entropy."""

    centroid_weight: float = 0.1


class OcdaSource(Supervised[SourceSettings]):
    """Supervised training with a cosine classifier and a centroid loss."""

    name = "ocda-source"
    defaults = SourceSettings()

    def __init__(self, backbone: Backbone, data: TrainingData, settings: SourceSettings) -> None:
        super().__init__(backbone, data, settings, {"kind": "cosine"})
        self.centres = nn.Parameter(torch.randn(len(data.classes), backbone.feature_dim))

    def losses(self, batch: Examples) -> Terms:
        features = self.backbone(batch.images)
        tightness = centroid_loss(features, batch.labels, self.centres)
        return {
            "cross_entropy": F.cross_entropy(self.classifier.head(features), batch.labels),
            "centroid": self.settings.centroid_weight * tightness,
        }

"""Undoing the damage of data set bias (Khosla et al. 2012).

Objective: source d is classified with the weights w₀ + Δ_d. The loss is the cross-entropy with
those, that with w₀ alone, and β ‖Δ‖². Only w₀ is kept.
Data: two labelled domains or more.
Departure: the paper's classifiers are support vector machines on fixed features; here they are
the last layer of a network that learns with them.
"""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F

from udg_tutorial.data.splits import TrainingData
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.supervised import Examples, Supervised, SupervisedSettings
from udg_tutorial.nets.backbones import Backbone


@dataclass(frozen=True)
class UndoBiasSettings(SupervisedSettings):
    """Settings of Undo-Bias.

    Attributes:
        shared_weight: The weight of w₀'s own loss, where that of w₀ + Δ is 1.
        bias_penalty: β. A large one leaves nothing to the Δs, which gives ERM.
    """

    shared_weight: float = 0.1
    bias_penalty: float = 0.01


class UndoBias(Supervised[UndoBiasSettings]):
    """Splits the last layer into a shared part and a part for each source."""

    name = "undo-bias"
    defaults = UndoBiasSettings()
    compares_domains = True

    def __init__(self, backbone: Backbone, data: TrainingData, settings: UndoBiasSettings) -> None:
        super().__init__(backbone, data, settings)
        shape = (self.sources, len(data.classes), backbone.feature_dim + 1)  # and an offset
        self.deltas = nn.Parameter(torch.zeros(shape))

    def losses(self, batch: Examples) -> Terms:
        features, settings = self.backbone(batch.images), self.settings
        shared = self.classifier.head(features)
        padded = F.pad(features, (0, 1), value=1)
        own = shared + torch.einsum("bf,bkf->bk", padded, self.deltas[batch.domains])
        return {
            "own": F.cross_entropy(own, batch.labels),
            "shared": settings.shared_weight * F.cross_entropy(shared, batch.labels),
            "bias": settings.bias_penalty * self.deltas.square().sum() / self.sources,
        }

"""An ensemble of source-specific classifiers (Mancini et al. 2018).

Objective: cross-entropy of f(x) = Σ_d w_d(x) f_d(x), plus β times the cross-entropy of w on the
domain. A share α of the weight is spread evenly: at random in training, on average in testing.
Data: two labelled domains or more.
Departure: the gate is a linear layer on the shared features.
"""

from dataclasses import dataclass

from torch.nn import functional as F

from udg_tutorial.data.splits import TrainingData
from udg_tutorial.errors import require
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.supervised import Examples, Supervised, SupervisedSettings
from udg_tutorial.nets.backbones import Backbone


@dataclass(frozen=True)
class EnsembleSettings(SupervisedSettings):
    """`domain_weight` is β, and `agnostic` is α."""

    domain_weight: float = 0.5
    agnostic: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.agnostic <= 1, "agnostic must lie from 0 to 1.")


class Ensemble(Supervised[EnsembleSettings]):
    """Keeps an expert for each source, and asks those that an image resembles."""

    name = "ensemble"
    defaults = EnsembleSettings()
    compares_domains = True

    def __init__(self, backbone: Backbone, data: TrainingData, settings: EnsembleSettings) -> None:
        head = {"kind": "ensemble", "domains": len(data.labelled), "agnostic": settings.agnostic}
        super().__init__(backbone, data, settings, head)

    def losses(self, batch: Examples) -> Terms:
        features, head = self.backbone(batch.images), self.classifier.head
        domain_loss = F.cross_entropy(head.gate(features), batch.domains)
        return {
            "cross_entropy": F.cross_entropy(head(features), batch.labels),
            "domain": self.settings.domain_weight * domain_loss,
        }

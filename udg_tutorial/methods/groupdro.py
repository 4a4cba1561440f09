"""Group distributionally robust optimisation (Sagawa et al. 2020), with domains as the groups.

Objective: min over the network, max over weights q on the simplex, of Σ_e q_e R_e.
Data: two labelled domains or more.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from udg_tutorial.data.splits import TrainingData
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.supervised import Examples, Supervised, SupervisedSettings
from udg_tutorial.nets.backbones import Backbone


@dataclass(frozen=True)
class GroupDROSettings(SupervisedSettings):
    """`weight_rate` is η: each step multiplies a source's weight by exp(η × its risk)."""

    weight_rate: float = 0.01


class GroupDRO(Supervised[GroupDROSettings]):
    """Minimises the risk of the worst source."""

    name = "groupdro"
    defaults = GroupDROSettings()
    compares_domains = True
    log_weights: Tensor

    def __init__(self, backbone: Backbone, data: TrainingData, settings: GroupDROSettings) -> None:
        super().__init__(backbone, data, settings)
        self.register_buffer("log_weights", torch.zeros(self.sources))

    def losses(self, batch: Examples) -> Terms:
        risks = batch.risks(self.classifier(batch.images))
        self.log_weights += self.settings.weight_rate * risks.detach()
        weights = self.log_weights.softmax(dim=0)
        self.observed = {f"weight_{d}": weight for d, weight in enumerate(weights)}
        return {"weighted_risk": (weights * risks).sum()}

"""What IRM and V-REx share: a penalty that is switched on part of the way through training."""

from dataclasses import dataclass
from typing import TypeVar

from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.batches import Feed
from udg_tutorial.errors import require
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.supervised import Examples, Supervised, SupervisedSettings


@dataclass(frozen=True)
class InvarianceSettings(SupervisedSettings):
    """Settings of an annealed penalty.

    Attributes:
        penalty_weight: β.
        anneal: The share of the steps before β applies. Until then the weight is at most 1.
    """

    penalty_weight: float = 3.0
    anneal: float = 0.38

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.anneal <= 1, "anneal is a share of the steps, from 0 to 1.")


InvarianceT = TypeVar("InvarianceT", bound=InvarianceSettings)


class Invariance(Supervised[InvarianceT]):
    """Cross-entropy plus β times `penalty`."""

    compares_domains = True

    def penalty(self, logits: Tensor, batch: Examples) -> Tensor:
        """How far the predictor is from being invariant."""
        raise NotImplementedError

    def forward(self, feed: Feed, step: int) -> Terms:
        settings, batch = self.settings, self.examples(feed, step)
        logits = self.classifier(batch.images).float()
        risk, penalty = F.cross_entropy(logits, batch.labels), self.penalty(logits, batch)
        self.observed = {"risk": risk.detach(), "violation": penalty.detach()}
        annealed = step >= round(settings.anneal * settings.steps)
        weight = settings.penalty_weight if annealed else min(settings.penalty_weight, 1)
        terms = self.regularised({"cross_entropy": risk, "penalty": weight * penalty})
        # Without the division, the gradient would jump by a factor β at the switch.
        return {name: value / max(weight, 1) for name, value in terms.items()}

"""Invariant risk minimisation (Arjovsky et al. 2019), in its practical form IRMv1.

Objective: the mean over the sources e of R_e + β (∂R_e(w·Φ)/∂w at w = 1)², where Φ gives logits.
Data: two labelled domains or more.
Departure: the derivative is written out, so no second backward pass is needed.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from udg_tutorial.methods.invariance import Invariance, InvarianceSettings
from udg_tutorial.methods.supervised import Examples


def irm_penalty(logits: Tensor, labels: Tensor, halves: bool = False) -> Tensor:
    """The squared slope of one domain's risk as its logits (B×K) are scaled.

    On a small batch the square is biased upwards by the slope's variance. With `halves` the
    slopes of two halves of the batch are multiplied, which is unbiased and may be negative.
    """
    logits = logits.float()
    expected = (logits.softmax(dim=1) * logits).sum(dim=1)
    slopes = expected - logits.gather(1, labels[:, None])[:, 0]
    return slopes[::2].mean() * slopes[1::2].mean() if halves else slopes.mean().square()


@dataclass(frozen=True)
class IRMSettings(InvarianceSettings):
    """`estimator` is ``"halves"`` for mini-batches, and ``"square"`` for the whole data."""

    estimator: Literal["halves", "square"] = "halves"


class IRM(Invariance[IRMSettings]):
    """Asks that one classifier be optimal in every source."""

    name = "irm"
    defaults = IRMSettings()

    def penalty(self, logits: Tensor, batch: Examples) -> Tensor:
        halves = self.settings.estimator == "halves"
        domains = zip(batch.by_domain(logits), batch.by_domain(batch.labels), strict=True)
        return torch.stack([irm_penalty(*domain, halves) for domain in domains]).mean()

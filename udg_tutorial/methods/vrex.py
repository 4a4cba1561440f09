"""Variance risk extrapolation (Krueger et al. 2021).

Objective: the mean of the sources' risks, plus β times their variance.
Data: two labelled domains or more.
"""

from torch import Tensor

from udg_tutorial.methods.invariance import Invariance, InvarianceSettings
from udg_tutorial.methods.supervised import Examples


class VREx(Invariance[InvarianceSettings]):
    """Asks that the risk be the same in every source."""

    name = "vrex"
    defaults = InvarianceSettings()

    def penalty(self, logits: Tensor, batch: Examples) -> Tensor:
        return batch.risks(logits).var(correction=0)

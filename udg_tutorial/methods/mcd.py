"""Maximum classifier discrepancy (Saito et al. 2018).

Objective: two heads are both right on the source, and learn to disagree on the target. The
backbone learns to make them agree. Their disagreement estimates the HΔH distance.
Data: labelled sources and an unlabelled target.
Departures: it starts from a backbone trained on the source, and makes the paper's three moves in
one step, by gradient reversal. The first head is the one that is kept.
"""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.batches import Feed
from udg_tutorial.data.splits import TrainingData
from udg_tutorial.methods.adaptation import Adaptation, AdaptationSettings
from udg_tutorial.methods.base import Method, Terms
from udg_tutorial.methods.dann import reverse_gradient
from udg_tutorial.nets.backbones import Backbone
from udg_tutorial.nets.heads import CodeHead

HEAD_WIDTHS = (256, 256)


def discrepancy(first: Tensor, second: Tensor) -> Tensor:
    """The mean absolute difference between the probabilities that two sets of logits give."""
    return (first.float().softmax(dim=1) - second.float().softmax(dim=1)).abs().mean()


class MCD(Adaptation[AdaptationSettings]):
    """Moves the target's features to where two rival classifiers agree."""

    name = "mcd"
    defaults = AdaptationSettings(penalty_weight=4.0)  # the paper moves the backbone four times

    def __init__(
        self, backbone: Backbone, data: TrainingData, settings: AdaptationSettings
    ) -> None:
        super().__init__(backbone, data, settings, {"kind": "code", "widths": HEAD_WIDTHS})
        self.rival = CodeHead(backbone.feature_dim, len(data.classes), HEAD_WIDTHS)

    def inherit(self, previous: Method[Any]) -> None:
        """Only the backbone carries over: two copies of one head would never disagree."""

    def forward(self, feed: Feed, step: int) -> Terms:
        source, images = self.both(feed, step)
        labelled, unlabelled = self.backbone(images).chunk(2)
        contested = reverse_gradient(unlabelled, self.settings.penalty_weight)
        heads = (self.classifier.head, self.rival)
        first, second = (F.cross_entropy(head(labelled), source.labels) for head in heads)
        agreement = -discrepancy(*(head(contested) for head in heads))
        return self.regularised({"cross_entropy": first + second, "agreement": agreement})

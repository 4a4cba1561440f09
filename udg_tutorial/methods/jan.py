"""Joint adaptation networks (Long et al. 2017).

Objective: cross-entropy on the source, plus β times the MMD² between the domains under a product
of kernels, one on the features and one on the predicted probabilities.
Data: labelled sources and an unlabelled target.
Departures: it starts from a network trained on the source, and uses the quadratic-time estimate.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.batches import Feed
from udg_tutorial.methods.adaptation import Adaptation, AdaptationSettings
from udg_tutorial.methods.alignment import squared_distances
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.dann import ramp
from udg_tutorial.methods.mmd import unbiased_mmd

VARIANCES = (0.125, 0.25, 0.5, 1.0, 2.0)  # as shares of the batch's mean squared distance
PROBABILITY_WIDTH = 0.92


def joint_mmd_squared(features: Tensor, probabilities: Tensor, sources: int) -> Tensor:
    """JMMD² between the first `sources` rows and the rest. Rows are alike if both parts are."""
    features, width = features.float(), features.shape[1]
    mean_squared_distance = 2 * features.detach().var(dim=0, correction=0).sum() + 1e-6

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        apart = squared_distances(a[:, :width], b[:, :width]) / mean_squared_distance
        on_features = torch.stack([(-apart / (2 * variance)).exp() for variance in VARIANCES])
        disagreement = squared_distances(a[:, width:], b[:, width:])
        return on_features.sum(dim=0) * (-disagreement / (2 * PROBABILITY_WIDTH**2)).exp()

    rows = torch.cat([features, probabilities], dim=1)
    return unbiased_mmd(kernel, rows[:sources], rows[sources:])


class JAN(Adaptation[AdaptationSettings]):
    """Matches the joint distribution of features and predictions."""

    name = "jan"
    defaults = AdaptationSettings()

    def forward(self, feed: Feed, step: int) -> Terms:
        source, images = self.both(feed, step)
        features, count = self.backbone(images), len(source.labels)
        logits = self.classifier.head(features)
        weight = self.settings.penalty_weight * ramp(step / self.settings.steps)
        distance = joint_mmd_squared(features, logits.float().softmax(dim=1), count)
        risk = F.cross_entropy(logits[:count], source.labels)
        return self.regularised({"cross_entropy": risk, "alignment": weight * distance})

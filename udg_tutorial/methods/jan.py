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
from udg_tutorial.methods.mmd import mmd_from_kernel

VARIANCES = (0.125, 0.25, 0.5, 1.0, 2.0)  # as shares of the batch's mean squared distance
PROBABILITY_WIDTH = 0.92


def joint_mmd_squared(features: Tensor, probabilities: Tensor, sources: int) -> Tensor:
    """JMMD² between the first `sources` rows and the rest. Rows are alike if both parts are."""
    apart = squared_distances(features, features)
    apart = apart / (apart.detach().mean() + 1e-6)
    on_features = torch.stack([(-apart / (2 * variance)).exp() for variance in VARIANCES]).sum(0)
    disagreement = squared_distances(probabilities, probabilities)
    on_predictions = (-disagreement / (2 * PROBABILITY_WIDTH**2)).exp()
    return mmd_from_kernel(on_features * on_predictions, sources)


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

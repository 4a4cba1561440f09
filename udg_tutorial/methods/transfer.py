"""The second stage of UDG: a classifier for a pretrained backbone, from a few labels.

Objective: ERM's. Following Zhang et al. (2022), the backbone stays frozen below 10% labels and
is fine-tuned from there up.
Departure: the head standardises its input, so that one learning rate is fair to every encoder.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import torch

from udg_tutorial.data.augment import Augmentation
from udg_tutorial.data.batches import Feed
from udg_tutorial.data.splits import TrainingData
from udg_tutorial.methods.erm import ERM
from udg_tutorial.methods.supervised import SupervisedSettings
from udg_tutorial.nets.backbones import Backbone

FINE_TUNE_FROM = 0.1
CALIBRATION_BATCHES = 8
# With a handful of images in a class, colour looks like evidence unless it is varied widely.
FEW_LABEL_AUGMENTATION = Augmentation(min_area=0.6, strength=0.7, hue=0.5, grey=0.6, blur=0)


class FineTune(ERM):
    """ERM that starts from a pretrained backbone."""

    name = "fine-tune"
    for_pretrained: ClassVar[Mapping[str, Any]] = {}
    defaults = SupervisedSettings(
        steps=200,
        optimizer="sgd",
        learning_rate=3e-3,
        weight_decay=5e-4,
        selection="last",
        augmentation=FEW_LABEL_AUGMENTATION,
    )

    def start(self, feed: Feed) -> None:
        batches = (feed.labelled[step] for step in range(CALIBRATION_BATCHES))
        features = [self.backbone(self.settings.augmentation(batch.images)) for batch in batches]
        self.classifier.head.calibrate(torch.cat(features))


class LinearProbe(FineTune):
    """Only the head learns; the backbone's weights and BatchNorm statistics stay as they are."""

    name = "linear-probe"
    defaults = FineTune.defaults.changed({"learning_rate": 0.01, "weight_decay": 0.25})

    def __init__(
        self, backbone: Backbone, data: TrainingData, settings: SupervisedSettings
    ) -> None:
        super().__init__(backbone.requires_grad_(False), data, settings)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()
        return self


def transfer_method(label_fraction: float) -> type[FineTune]:
    """The protocol's choice between a linear probe and fine-tuning."""
    return FineTune if label_fraction >= FINE_TUNE_FROM else LinearProbe

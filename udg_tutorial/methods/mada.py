"""Meta-learning based adversarial domain augmentation, M-ADA (Qiao et al. 2020).

Objective: ADA's adversary also gains β ‖x⁺ − V(x⁺)‖², where V is a Wasserstein auto-encoder of
what has been seen so far, so it prefers images unlike those. The classifier takes a trial step on
real images, and must then do well on the made ones.
Data: labelled images; one domain is enough.
Departures: ADA's; and V is small, works at up to 32 px, uses the MMD form of the Wasserstein
auto-encoder (Tolstikhin et al. 2018), and learns alongside the classifier instead of beforehand.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.splits import TrainingData
from udg_tutorial.methods.ada import ADA, ADASettings
from udg_tutorial.methods.base import Terms
from udg_tutorial.methods.mldg import MLDG, MetaSettings, meta_losses, require_second_derivatives
from udg_tutorial.methods.mmd import mmd_squared
from udg_tutorial.methods.supervised import Examples
from udg_tutorial.nets.autoencoders import decoder, encoder, thumbnail
from udg_tutorial.nets.backbones import Backbone

CODE_DIM = 20
PRIOR_WEIGHT = 0.1


@dataclass(frozen=True)
class MADASettings(ADASettings, MetaSettings):
    """`novelty_weight` is β, on the mean squared error of a pixel."""

    novelty_weight: float = 20.0


class MADA(ADA[MADASettings]):
    """Adversarial augmentation that seeks images which an auto-encoder cannot redraw."""

    name = "mada"
    defaults = MADASettings()
    for_pretrained: ClassVar[Mapping[str, Any]] = MLDG.for_pretrained

    def __init__(self, backbone: Backbone, data: TrainingData, settings: MADASettings) -> None:
        super().__init__(backbone, data, settings)
        require_second_derivatives(self.classifier, settings)
        self.encoder, self.decoder = encoder(data.size, CODE_DIM), decoder(data.size, CODE_DIM)

    def novelty(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The auto-encoder's mean squared error on the images, and their codes."""
        small = thumbnail(images)
        codes = self.encoder(small)
        return F.mse_loss(self.decoder(codes).float(), small), codes

    def gain(self, images: Tensor, labels: Tensor, anchors: Tensor) -> Tensor:
        error, _ = self.novelty(images)
        return super().gain(images, labels, anchors) + self.settings.novelty_weight * error

    def losses(self, batch: Examples) -> Terms:
        batch = self.with_made_images(batch)
        rows = torch.arange(len(batch.labels), device=batch.labels.device)
        error, codes = self.novelty(batch.images)
        return meta_losses(self.classifier, batch, rows >= len(rows) // 2, self.settings) | {
            "reconstruction": error,
            "prior": PRIOR_WEIGHT * mmd_squared(codes, torch.randn_like(codes)),
        }

"""CrossNorm and SelfNorm: train on clean CIFAR-10, and test on corrupted copies of its test set.

Settings were worked out on corrupted copies of the held-out training images.
"""

from dataclasses import replace

import torch

from udg_tutorial.data.augment import Augmentation
from udg_tutorial.data.corruptions import CORRUPTIONS, SEVERITIES, corrupt
from udg_tutorial.data.domain import Domain
from udg_tutorial.data.loading import load
from udg_tutorial.data.splits import Split, dg_split
from udg_tutorial.experiments.dg_study import DgStudy
from udg_tutorial.experiments.experiment import EVERY_METHOD, Scale, Task, Variant
from udg_tutorial.experiments.tables import CLEAN

# Colour jitter would rehearse two of the corruptions, so the benchmark's rules leave it out.
CROP_AND_FLIP = Augmentation(min_area=0.7, jitter=0, grey=0, blur=0)
BUDGET = {"steps": 3000, "selection": "last", "augmentation": CROP_AND_FLIP}


def with_corruptions(domain: Domain) -> tuple[Domain, ...]:
    """The clean domain, and one for each corruption with a fifth of the images at each severity."""
    order = torch.randperm(len(domain), generator=torch.Generator().manual_seed(0))
    clean = replace(domain.subset(order), name=CLEAN)
    fifths = list(zip(clean.images.tensor_split(len(SEVERITIES)), SEVERITIES, strict=True))
    return clean, *(
        replace(clean, name=name, images=torch.cat([corrupt(x, name, s, s) for x, s in fifths]))
        for name in CORRUPTIONS
    )


def _clean_to_corrupted(task: Task, size: int) -> Split:
    split = dg_split(load("cifar10", size), "test", seed=task.seed)
    return replace(split, test=with_corruptions(split.test[0]))


CIFAR_C = DgStudy(
    name="cifar-c",
    summary="CrossNorm, SelfNorm and both, on CIFAR-10 under 15 corruptions",
    variants={name: Variant(name) for name in ("erm", "crossnorm", "selfnorm", "cnsn")},
    targets=("all",),
    seeds=(0, 1, 2),
    scales={"small": Scale("cnn", 32, {EVERY_METHOD: BUDGET})},
    make_split=_clean_to_corrupted,
)

"""Figures from papers and their authors' files. Only those whose source we have seen are here."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

# Zhang et al. (CVPR 2022), ResNet-18, as reprinted on the project page of DomCLP (AAAI 2025).
# We have seen no source for the paper's MoCo v2 rows or for its 10% column.
_PACS_UDG = {
    ("1%", "AdCo"): (17.1, 23.0, 26.1, 23.4, 22.4),
    ("1%", "SimCLR v2"): (17.4, 30.2, 30.9, 25.2, 25.9),
    ("1%", "DARLING"): (19.8, 27.5, 27.8, 29.5, 26.2),
    ("5%", "AdCo"): (28.2, 28.5, 37.7, 30.6, 31.2),
    ("5%", "SimCLR v2"): (35.9, 35.3, 54.7, 36.8, 40.7),
    ("5%", "DARLING"): (39.3, 36.4, 44.6, 36.5, 39.2),
}

# The result files of DomainBed (Gulrajani and Lopez-Paz 2021) and of DeepDG (Wang et al. 2022):
# averages over the targets, at 224 px, with selection by source validation.
_PACS_DG = {
    "erm": (85.5, 82.75),
    "mmd": (84.6, 83.21),
    "coral": (86.2, 82.83),
    "dann": (83.6, 83.57),
    "irm": (83.5, "–"),
    "vrex": (84.9, 83.85),
    "groupdro": (84.4, 82.19),
    "mixup": (84.6, 82.26),
    "mldg": (84.9, "–"),
}

# Arjovsky et al. (2019), and DomainBed's result files, whose network and search are their own.
_COLORED_MNIST = {
    "erm": (87.4, 17.1),
    "irm, settings chosen on the target": (70.8, 66.9),
    "erm on grey images": (73.5, 73.0),
    "irm in DomainBed, source validation": ("–", 10.2),
    "irm in DomainBed, oracle": ("–", 58.5),
}

# The authors' repository, for ResNet-50 on ImageNet. We have seen no source for their CIFAR table.
_CNSN = {"crossnorm": (23.3, 75.1), "selfnorm": (23.7, 73.8), "cnsn": (23.3, 69.7)}

_TABLES: dict[str, tuple[Mapping[Any, Any], list[str]]] = {
    "pacs-udg": (_PACS_UDG, ["art_painting", "cartoon", "photo", "sketch", "average"]),
    "pacs-dg": (_PACS_DG, ["DomainBed, ResNet-50", "DeepDG, ResNet-18"]),
    "colored-mnist": (_COLORED_MNIST, ["sources", "reversed"]),
    "cifar-c": (_CNSN, ["ImageNet error", "ImageNet-C error, as % of AlexNet's"]),
}


def published(experiment: str) -> pd.DataFrame | None:
    """The published figures to hold an experiment against, if there are any."""
    if experiment not in _TABLES:
        return None
    figures, columns = _TABLES[experiment]
    table = pd.DataFrame(figures, columns).T
    return table.rename_axis(["labels", "method"][-table.index.nlevels :])

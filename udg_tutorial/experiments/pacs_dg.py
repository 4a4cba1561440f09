"""Domain generalization on PACS, from ImageNet's weights.

Settings were worked out on the digits and with cartoon as the target, and on no other target.
"""

from dataclasses import replace

from udg_tutorial.data.loading import load
from udg_tutorial.data.splits import Split, dg_split
from udg_tutorial.experiments.dg_study import DgStudy
from udg_tutorial.experiments.experiment import EVERY_METHOD, Scale, Task, Variant
from udg_tutorial.experiments.pacs_udg import PACS_DOMAINS
from udg_tutorial.methods import METHODS
from udg_tutorial.methods.supervised import SUPERVISED_AUGMENTATION

BACKBONE = "timm/resnet18.tv_in1k"
BUDGET = {"steps": 150, "batch_size": 48, "frozen": "shallow", "selection": "last"}
FULL_SIZE_BUDGET = BUDGET | {
    "steps": 380,
    "batch_size": 24,
    "backbone_rate": 0.12,
    "augmentation": replace(SUPERVISED_AUGMENTATION, grey=0.4, distort=1),
}
THREE_SEEDS = ("erm", "coral", "dann", "irm", "mixup", "cnsn", "steam")


def _leave_one_out(task: Task, size: int) -> Split:
    return dg_split(load("pacs", size), task.target, seed=task.seed)


PACS_DG = DgStudy(
    name="pacs-dg",
    summary="every method of domain generalization on PACS, with one small budget",
    variants={
        name: Variant(name, seeds=None if name in THREE_SEEDS else (0,))
        for name, kind in METHODS.items()
        if kind.setting == "dg"
    },
    targets=PACS_DOMAINS,
    seeds=(0, 1, 2),
    scales={"small": Scale(BACKBONE, 96, {EVERY_METHOD: BUDGET})},
    make_split=_leave_one_out,
)

PACS_ERM = replace(
    PACS_DG,
    name="pacs-erm",
    summary="ERM on PACS at the full 224 px, to hold against the published baseline",
    variants={"erm": Variant("erm")},
    scales={"small": Scale(BACKBONE, 224, {EVERY_METHOD: FULL_SIZE_BUDGET})},
)

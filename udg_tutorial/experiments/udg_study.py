"""An experiment in the UDG setting: pretrain once, then spend each label budget."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from udg_tutorial.data.loading import load
from udg_tutorial.data.splits import udg_split
from udg_tutorial.experiments.experiment import Experiment, Row, Stages, Task, rows_of
from udg_tutorial.methods import METHODS
from udg_tutorial.methods.transfer import transfer_method
from udg_tutorial.training.runs import score, transfer
from udg_tutorial.training.stages import fit


@dataclass(frozen=True)
class UdgStudy(Experiment):
    """A task gives a row for each label fraction."""

    data: str
    label_fractions: tuple[float, ...]

    def stages(self, row: Row, scale: str) -> Stages:
        variant, sizes = self.variants[row["method"]], self.scales[scale]
        first, second = METHODS[variant.method], transfer_method(row["label_fraction"])
        stages: Stages = [(first, {**sizes.changes_for(first.name), **variant.changes})]
        if first.setting == "udg":
            stages.append((second, sizes.changes_for(second.name)))
        return stages

    def run(self, task: Task, scale: str, folder: Path, **options: Any) -> list[Row]:
        sizes, rows, encoder = self.scales[scale], [], None
        data = load(self.data, sizes.size)
        for fraction in self.label_fractions:
            split = udg_split(data, task.target, seed=task.seed, label_fraction=fraction)
            (kind, changes), *second = self.stages(vars(task) | {"label_fraction": fraction}, scale)
            first = {"backbone": sizes.backbone, "seed": task.seed, **changes, **options}
            checkpoint = folder / f"labels-{fraction}.pt"
            if second and split.pretrain:
                # The pretraining images are the same for every label fraction.
                encoder = encoder or fit(
                    kind, split.pretrain, checkpoint=folder / "encoder.pt", **first
                )
                run = transfer(encoder, split, checkpoint=checkpoint, **second[0][1], **options)
            else:
                run = score(split, fit(kind, split.train, checkpoint=checkpoint, **first))
            rows += rows_of(task, run)
        return rows

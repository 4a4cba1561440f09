"""An experiment in adaptation, whose methods share the stages that they have in common."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from udg_tutorial.data.splits import Split
from udg_tutorial.experiments.experiment import SHARED, Experiment, Row, Stages, Task, rows_of
from udg_tutorial.methods import METHODS
from udg_tutorial.training.runs import score
from udg_tutorial.training.stages import Stage, changes_by_stage, fit


@dataclass(frozen=True)
class AdaptationStudy(Experiment):
    """Its data comes from `make_split`, which is given the scale, the image size and the seed.

    A scale's changes are keyed by stage. A row says whether its test domain is ``open``.
    """

    make_split: Callable[[str, int, int], Split]

    def stages(self, row: Row, scale: str) -> Stages:
        variant, sizes = self.variants[row["method"]], self.scales[scale]
        kind = METHODS[variant.method]
        pairs = zip(kind.lineage(), changes_by_stage(kind, variant.changes), strict=True)
        return [(stage, {**sizes.changes_for(stage.name), **own}) for stage, own in pairs]

    def run(self, task: Task, scale: str, folder: Path, **options: Any) -> list[Row]:
        sizes, plan = self.scales[scale], self.stages(vars(task), scale)
        split = self.make_split(scale, sizes.size, task.seed)
        stages: list[Stage] = []
        for number, (kind, changes) in enumerate(plan, 1):
            # A finished checkpoint resumes at once, so tasks that begin alike train that part once.
            path = zlib.crc32(repr((sizes.backbone, sizes.size, plan[:number])).encode())
            file = folder.parent / SHARED / f"{kind.name}-seed{task.seed}-{path:08x}.pt"
            file.parent.mkdir(exist_ok=True)
            start: dict[str, Any] = (
                {"after": stages[-1]} if stages else {"backbone": sizes.backbone}
            )
            with FileLock(file.with_suffix(".lock")):
                given = start | dict(changes) | options
                stages.append(fit(kind, split.train, seed=task.seed, checkpoint=file, **given))
        rows = rows_of(task, score(split, *stages))
        return [row | {"open": row["target"] not in split.adapted} for row in rows]

"""`fit`: build a method, and train it for one stage."""

import copy
import operator
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from udg_tutorial.data.splits import TrainingData
from udg_tutorial.errors import require
from udg_tutorial.methods import MethodType, find_method
from udg_tutorial.methods.base import Method, Settings
from udg_tutorial.nets.backbones import Backbone, is_pretrained, make_backbone
from udg_tutorial.training.checkpoint import Checkpoint, checksum, data_checksum
from udg_tutorial.training.hardware import Hardware
from udg_tutorial.training.loop import Loop, Progress, Watcher
from udg_tutorial.training.randomness import seeded


@dataclass(frozen=True, repr=False)
class Stage:
    """A trained method, with the log of its training.

    Attributes:
        initial_weights: ``"random"``, the name of pretrained weights, or ``"given"`` if it
            started from a backbone.
        last_weights: The method's state at the last step, if validation chose an earlier one.
    """

    method: Method[Any]
    progress: Progress
    hardware: Hardware
    seed: int
    initial_weights: str
    last_weights: dict[str, Tensor] | None = None

    def __repr__(self) -> str:
        return f"Stage({self.method.name}, step {self.progress.selected_step})"

    def at_last_step(self) -> "Stage":
        """The stage as it would have ended with ``selection="last"``."""
        method = copy.deepcopy(self.method)
        method.settings = method.settings.changed({"selection": "last"})
        if self.last_weights:
            method.load_state_dict(self.last_weights)
        progress = replace(self.progress, selected_step=self.progress.step)
        return replace(self, method=method, progress=progress, last_weights=None)

    @property
    def backbone(self) -> Backbone:
        """The trained backbone."""
        return self.method.backbone

    @property
    def images(self) -> int:
        """How many images were drawn. One image counts once, however many views it gives."""
        return int(self.progress.step * self.method.settings.batch_size)

    def curve(self, name: str) -> tuple[list[float], list[float]]:
        """The steps at which `name` was logged, and its values: ready for ``plot(*curve)``."""
        rows = [row for row in self.progress.history if name in row]
        if not rows:
            raise KeyError(f"{self.method.name} logged nothing named {name!r}.")
        return [row["step"] for row in rows], [row[name] for row in rows]

    def describe(self) -> dict[str, Any]:
        """The stage's name and settings, for a report."""
        return {"name": self.method.name, **asdict(self.method.settings)}


def resolve_settings(
    kind: MethodType, backbone: str, changes: Mapping[str, Any], data: TrainingData | None = None
) -> Settings:
    """A method's defaults, suited to the backbone and the data, with `changes` applied."""
    suited = dict(kind.for_pretrained) if is_pretrained(backbone) else {}
    if data and data.augmentation:
        suited["augmentation"] = data.augmentation
    elif data and data.symbols:
        suited["augmentation"] = kind.defaults.augmentation.for_symbols()
    return kind.defaults.changed({**suited, **changes})


def fit(
    method: str | MethodType,
    data: TrainingData,
    *,
    backbone: str | Backbone = "cnn",
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    progress_bar: bool = True,
    watch: Watcher | None = None,
    **settings: Any,
) -> Stage:
    """Train one stage, such as ``fit("darling", split.pretrain, steps=500)``.

    Args:
        method: A name, or a subclass of `Method`.
        data: What the stage may see: ``split.train`` or ``split.pretrain``.
        backbone: A name from ``udg list``, or a backbone to start from, which is copied.
        seed: Decides the initial weights, the batches and the augmentation.
        device: ``"auto"``, ``"cpu"`` or ``"cuda"``.
        precision: ``"auto"``, ``"fp32"``, ``"bf16"`` or ``"fp16"``.
        checkpoint: A file to save to as training goes, and to resume from if it exists.
        progress_bar: Whether to show one.
        watch: Called with the method and the step count every few steps.
        **settings: Changes to the method's default settings.
    """
    require(isinstance(data, TrainingData), "fit takes split.train or split.pretrain as its data.")
    kind, hardware = find_method(method), Hardware.choose(device, precision)
    seed = operator.index(seed)
    name = backbone if isinstance(backbone, str) else backbone.name
    chosen = resolve_settings(kind, name, settings, data)
    with seeded(seed):
        if isinstance(backbone, str):
            network = make_backbone(backbone, data.size)
        else:
            network = copy.deepcopy(backbone).requires_grad_(True)
        built = kind(network, data, chosen)
    file = None
    if checkpoint is not None:
        start = backbone if isinstance(backbone, str) else checksum(backbone.state_dict().values())
        identity: dict[str, Any] = {"method": kind.name, "backbone": start, "seed": seed}
        identity |= asdict(chosen) | {"data": data_checksum(data)}
        file = Checkpoint(Path(checkpoint), identity, chosen.implied())
    loop = Loop(built, data, seed, hardware)
    progress = loop.run(file, progress_bar, watch)
    network.trained_on |= {domain.name for domain in data.labelled + data.unlabelled}
    by_name = name if is_pretrained(name) else "random"
    initial_weights = by_name if isinstance(backbone, str) else "given"
    return Stage(built, progress, hardware, seed, initial_weights, loop.last_weights)

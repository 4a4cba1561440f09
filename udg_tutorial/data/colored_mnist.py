"""Colored MNIST (Arjovsky et al. 2019): a task in which the better clue is the one that breaks.

The class is whether the digit is below 5, with a quarter of the answers flipped. The colour
follows that noisy class, and is flipped in turn at a rate that depends on the environment.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from udg_tutorial.data.augment import NO_AUGMENTATION
from udg_tutorial.data.domain import Domain
from udg_tutorial.data.loading import load
from udg_tutorial.data.splits import Split, TrainingData
from udg_tutorial.data.styled import mnist_sample
from udg_tutorial.errors import require

CLASSES = ("5 to 9", "0 to 4")
SOURCE_FLIPS = {"80%": 0.2, "90%": 0.1}
TARGET, TARGET_FLIP = "reversed", 0.9


def colour_digits(
    name: str, ink: Tensor, digits: Tensor, flip: float, noise: float, generator: torch.Generator
) -> Domain:
    """One environment, from ``uint8`` ink (N×H×W). But for flips, class 0 is red and 1 green."""
    coins = torch.rand(2, len(digits), generator=generator)
    labels = (digits < 5) ^ (coins[0] < noise)
    green = (labels ^ (coins[1] < flip)).view(-1, 1, 1)
    images = torch.stack([ink * ~green, ink * green, torch.zeros_like(ink)], dim=1)
    return Domain(name, images, labels.long(), CLASSES)


def colored_mnist(
    source: str = "digits",
    seed: int = 0,
    *,
    flips: Mapping[str, float] = SOURCE_FLIPS,
    noise: float = 0.25,
    count: int | None = None,
) -> Split:
    """The task as a split, at 14×14 pixels, with the target ``"reversed"``.

    Args:
        source: ``"mnist"`` is the paper's: 25,000 digits in each source and 10,000 in the target,
            with MNIST's test set for validation. ``"digits"`` needs no download: it has 4,000
            digits to share among the sources, 300 for validation and 700 for the target.
        seed: Decides the order of the digits, the label noise and the colours.
        flips: For each source, the chance that the colour disagrees with the class.
        noise: The chance that the class disagrees with the digit.
        count: The images in each source. Digits are reused if need be, each time with a fresh
            label and colour, so that a network cannot memorise the noise.
    """
    require(source in ("digits", "mnist"), f"source must be 'digits' or 'mnist', not {source!r}.")
    require(
        bool(flips) and all(0 <= chance <= 1 for chance in (noise, *flips.values())),
        "Give at least one source, and chances from 0 to 1.",
    )
    ink, digits, origin = _mnist() if source == "mnist" else _built_in()
    rows, generator = torch.arange(len(digits)), torch.Generator().manual_seed(seed)
    if source == "mnist":
        train, test, validation = rows.split([50_000, 10_000, len(rows) - 60_000])
    else:  # these come sorted by class
        rows = torch.randperm(len(rows), generator=generator)
        train, test, validation = rows.split([4000, 700, 300])
    train = train[torch.randperm(len(train), generator=generator)]
    count = count or len(train) // len(flips)

    def environment(name: str, rows: Tensor, size: int, flip: float) -> Domain:
        rows = rows[torch.arange(size) % len(rows)]
        return colour_digits(name, ink[rows], digits[rows], flip, noise, generator)

    def sources(rows: Tensor, size: int) -> tuple[Domain, ...]:
        return tuple(
            environment(name, rows[index :: len(flips)], size, flip)
            for index, (name, flip) in enumerate(flips.items())
        )

    labelled, held_out = sources(train, count), sources(validation, 5000)
    target = environment(TARGET, test, 10_000, TARGET_FLIP)
    # Colour jitter would scramble the very clue that the task is about.
    data = TrainingData(CLASSES, labelled, validation=held_out, augmentation=NO_AUGMENTATION)
    return Split("dg", data, (target,), held_out, f"Colored MNIST from {origin}", seed)


def _mnist() -> tuple[Tensor, Tensor, str]:
    mnist = load("mnist", 28)
    parts = [mnist["train"], mnist["test"]]
    ink = torch.cat([part.images[:, 0, ::2, ::2] for part in parts])
    return ink, torch.cat([part.labels for part in parts if part.labels is not None]), mnist.origin


def _built_in() -> tuple[Tensor, Tensor, str]:
    ink, digits = mnist_sample()
    return ink[:, ::2, ::2], digits, "the 5,000 built-in MNIST digits"

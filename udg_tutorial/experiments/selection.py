"""Three rules for choosing among trained candidates, of which only two are fair."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import pandas as pd

from udg_tutorial.data.splits import Split
from udg_tutorial.errors import require
from udg_tutorial.methods import find_method
from udg_tutorial.training.runs import train

VALIDATION, LEAVE_ONE_OUT, ORACLE = "source validation", "leave one out", "oracle"


def without_source(split: Split, name: str) -> Split:
    """The task in which one source plays the target, and the real targets are absent."""
    seen = split.train
    others = {
        part: tuple(domain for domain in getattr(seen, part) if domain.name != name)
        for part in ("labelled", "validation")
    }
    stand_in = tuple(domain for domain in seen.labelled if domain.name == name)
    rest = replace(seen, labelled=others["labelled"], validation=others["validation"])
    return replace(split, train=rest, test=stand_in, source_test=rest.validation)


def audition(
    split: Split, candidates: Sequence[tuple[str, Mapping[str, Any]]], **options: Any
) -> pd.DataFrame:
    """Train each (method, settings) once on all the sources, and once without each of them.

    The result has a row for each candidate: its score under the two fair rules, and its accuracy
    on each target. `options` go to every run.
    """
    require(
        split.setting == "dg" and len(split.train.labelled) > 1 and bool(split.source_test),
        "Give a dg_split with two sources or more, large enough to have held-out images.",
    )
    for method, _ in candidates:
        require(
            len(split.train.labelled) > 2
            or not getattr(find_method(method), "compares_domains", 0),
            f"{method} needs two sources, so leaving one out takes three.",
        )
    rehearsals = {part.name: without_source(split, part.name) for part in split.train.labelled}
    rows = []
    for method, changes in candidates:
        settings = {"selection": "last", "progress_bar": False, **options, **changes}
        run = train(method, split, **settings)
        left_out = [train(method, task, **settings).accuracy[n] for n, task in rehearsals.items()]
        fair = {VALIDATION: fmean(run.source_accuracy.values()), LEAVE_ONE_OUT: fmean(left_out)}
        rows.append(fair | run.accuracy)
    return pd.DataFrame(rows, pd.Index([method for method, _ in candidates], name="method"))


def chosen(scores: pd.DataFrame, target: str) -> pd.DataFrame:
    """For each method and rule, the target accuracy of the candidate that the rule prefers."""
    rules = {VALIDATION: VALIDATION, LEAVE_ONE_OUT: LEAVE_ONE_OUT, ORACLE: target}
    return pd.DataFrame(
        {
            method: {rule: rows[target].iloc[rows[by].argmax()] for rule, by in rules.items()}
            for method, rows in scores.groupby("method", sort=False)
        }
    ).T

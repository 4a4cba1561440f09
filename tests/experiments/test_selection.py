import pandas as pd

from udg_tutorial import dg_split
from udg_tutorial.experiments.selection import audition, chosen, without_source


def test_each_rule_picks_by_its_own_column():
    scores = pd.DataFrame(
        {"source validation": [9, 1, 1, 5], "leave one out": [1, 9, 1, 5], "t": [10, 20, 30, 7]},
        pd.Index(["m", "m", "m", "a"], name="method"),
    )
    assert chosen(scores, "t").T.to_dict("list") == {"m": [10, 20, 30], "a": [7, 7, 7]}


def test_the_source_that_plays_the_target_is_not_trained_or_validated_on(stripes):
    task = without_source(dg_split(stripes, "blue"), "red")
    seen = task.train.labelled + task.train.validation + task.source_test
    assert ({part.name for part in seen}, [part.name for part in task.test]) == ({"green"}, ["red"])


def test_the_fair_scores_do_not_depend_on_the_target(stripes):
    def scores():
        options = {"batch_size": 8, "device": "cpu"}
        return audition(dg_split(stripes, "blue"), [("erm", {"steps": 30})], **options)

    before = scores()
    stripes["blue"].labels.copy_(stripes["blue"].labels.roll(1))
    assert (before != scores()).iloc[0].tolist() == [False, False, True]

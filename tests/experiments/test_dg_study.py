from dataclasses import replace

from udg_tutorial import dg_split, reproduce
from udg_tutorial.experiments import tables
from udg_tutorial.experiments.cifar_c import with_corruptions
from udg_tutorial.experiments.dg_study import DgStudy
from udg_tutorial.experiments.experiment import Scale, Variant
from udg_tutorial.experiments.reproduction import outdated


def study_of(make_split, **changes):
    variants = {"erm": Variant("erm"), "mixup": Variant("mixup", {"alpha": 1.0}, seeds=(0,))}
    scales = {"small": Scale("cnn", 16, {"*": {"steps": 2, "batch_size": 6}})}
    return replace(DgStudy("tiny", "", variants, ("blue",), (0, 1), scales, make_split), **changes)


def test_one_run_is_recorded_under_both_rules(stripes, tmp_path):
    study = study_of(lambda task, size: dg_split(stripes, task.target), both_rules=True)
    rows = reproduce(study, out=tmp_path)
    assert [(row["method"], row["seed"], row["selection"]) for row in rows] == [
        (method, seed, rule)
        for method, seed in (("erm", 0), ("mixup", 0), ("erm", 1))
        for rule in ("last", "validation")
    ]
    assert outdated(study, "small", rows) == []
    assert tables.summary(rows).index.names == ["method", "selection"]
    rows[2]["settings"]["stages"][0]["alpha"] = 0.2
    assert list(map(str, outdated(study, "small", rows))) == ["mixup-blue-seed0"]


def test_a_task_with_many_test_domains_is_run_once(stripes, tmp_path):
    calls = []

    def make_split(task, size):
        calls.append(task)
        split = dg_split(stripes, "blue")
        return replace(split, test=with_corruptions(split.test[0]))

    study = study_of(make_split, targets=("all",))
    for _ in range(2):
        rows = reproduce(study, out=tmp_path, methods=["mixup"])
    assert (len(calls), len({row["target"] for row in rows})) == (1, 16)


def test_corrupted_copies_keep_each_image_with_its_label(stripes):
    for domain in with_corruptions(stripes["red"]):
        brightest_band = domain.images.float().mean(dim=(1, 3))[:, 1:].view(-1, 3, 5).mean(dim=2)
        assert (brightest_band.argmax(dim=1) == domain.labels).float().mean() > 0.7, domain.name

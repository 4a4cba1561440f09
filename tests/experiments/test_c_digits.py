import gzip
import io
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from torchvision.transforms.functional import to_pil_image

from udg_tutorial import UdgError, compound_split, load, reproduce
from udg_tutorial.data.house_numbers import house_numbers
from udg_tutorial.data.listing import encode
from udg_tutorial.experiments import tables
from udg_tutorial.experiments.c_digits import C_DIGITS, c_digits
from udg_tutorial.experiments.experiment import Scale
from udg_tutorial.methods.ocda_source import OcdaSource


@pytest.fixture
def local_copies(tmp_path, monkeypatch, empty_cache):
    """Printed digits in the place, and the format, of each file of C-Digits."""
    digits = house_numbers(110)
    digits.labels[-5:] = 0
    cells = [{"bytes": encode(to_pil_image(image))} for image in digits.images]
    table = pa.table({"image": cells, "label": digits.labels.tolist()})
    for name in ("svhn", "mnist", "mnist_m", "usps", "synnum"):
        (tmp_path / name).mkdir()
        for part, rows in {"train": 110, "test": 10}.items():
            pq.write_table(table[:rows], tmp_path / name / f"{part}.parquet")
    torch.save((digits.images.permute(0, 2, 3, 1), digits.labels), content := io.BytesIO())
    (tmp_path / "synnum/test.pt.gz").write_bytes(gzip.compress(content.getvalue()))
    monkeypatch.setenv("UDG_DATA", str(tmp_path))
    return digits


def test_the_papers_split(local_copies):
    split = c_digits("paper")
    assert split.train.labelled[0].labels.bincount().tolist() == [9] * 10
    assert [(part.name, len(part)) for part in split.train.unlabelled] == [("compound", 330)]
    sizes = {part.name: len(part) for part in split.test}
    assert sizes == {"mnist": 10, "mnist_m": 10, "usps": 10, "synnum": 110}
    assert torch.equal(split.test[-1].images, local_copies.images)
    assert torch.equal(split.test[-1].labels, local_copies.labels)


def test_a_damaged_archive_is_named(local_copies, tmp_path):
    (tmp_path / "synnum/test.pt.gz").write_text("<html>")
    with pytest.raises(UdgError, match=r"test\.pt\.gz is not"):
        load("c-digits")


def test_the_paper_scale_takes_a_few_steps(local_copies, tmp_path, device):
    paper = C_DIGITS.scales["paper"]
    brief = {name: own | {"steps": 2, "batch_size": 4} for name, own in paper.changes.items()}
    study = replace(C_DIGITS, scales={"paper": replace(paper, changes=brief)})
    rows = reproduce(study, "paper", out=tmp_path, methods=["ocda"], seeds=[0], device=device)
    assert [row["target"] for row in rows if row["open"]] == ["synnum"]
    rates = [stage["learning_rate"] for stage in rows[0]["settings"]["stages"]]
    assert (rows[0]["settings"]["backbone"], rates) == ("lenet", [1e-4, 1e-4, 1e-5])


def test_variants_share_their_first_stage_and_the_average_is_of_the_compound(
    stripes, tmp_path, monkeypatch
):
    study = replace(
        C_DIGITS,
        seeds=(0,),
        scales={"small": Scale("cnn", 16, {"*": {"steps": 1, "batch_size": 4}})},
        make_split=lambda *_: compound_split(stripes, "green", open_domains="blue"),
    )
    steps, losses = [], OcdaSource.losses
    monkeypatch.setattr(OcdaSource, "losses", lambda *both: steps.append(1) or losses(*both))
    rows = reproduce(study, out=tmp_path)
    assert (len(steps), len(rows)) == (1, 18)
    assert all(study.is_current(row, "small") for row in rows)
    assert not list(tmp_path.rglob("*.pt"))
    figures = {"a": 10, "b": 30, "0": 99}
    made = [rows[0] | {"target": t, "accuracy": a, "open": t == "0"} for t, a in figures.items()]
    found = list(tables.scores(made).iloc[0].items())
    assert found == [("a", 10), ("b", 30), ("average", 20), ("0 (open)", 99)]


def test_mnist_and_mnist_m_share_no_digit(real_data):
    split = c_digits()
    sizes = {part.name: len(part) for part in split.test}
    assert list(sizes.items())[:3] == [("mnist", 5000), ("mnist_m", 4000), ("usps", 2007)]
    assert len(split.train.unlabelled[0]) == 12_000 + 12_000 + 7_291
    # MNIST-M's test set ends at MNIST's row 9,001, so these begin at row 5,001.
    assert torch.equal(split.test[1].labels, load("mnist")["test"].labels[5001:9001])


def test_house_numbers_depend_on_their_seed_alone():
    state = torch.get_rng_state()
    first, again, other = (house_numbers(20, 16, seed) for seed in (0, 0, 1))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(first.images, again.images)
    assert not torch.equal(first.images, other.images)
    assert (first.images.shape, first.labels.bincount().tolist()) == ((20, 3, 16, 16), [2] * 10)

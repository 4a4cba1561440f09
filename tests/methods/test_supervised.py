"""What must hold of every method that learns from labelled sources."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from udg_tutorial import UdgError, da_split, dg_split, fit, load_model, outputs, train
from udg_tutorial.data.augment import NO_AUGMENTATION
from udg_tutorial.data.batches import Feed
from udg_tutorial.methods import METHODS
from udg_tutorial.methods.supervised import Examples
from udg_tutorial.nets.backbones import make_backbone
from udg_tutorial.training import loop
from udg_tutorial.training.randomness import seeded

NAMES = [name for name, kind in METHODS.items() if kind.setting == "dg"]
BRIEF = {"batch_size": 9, "selection": "last", "progress_bar": False}


def built(name, data, **changes):
    kind, plain = METHODS[name], {"batch_size": 9, "augmentation": NO_AUGMENTATION, "steps": 10}
    with seeded(0):
        method = kind(make_backbone("cnn", 16), data, kind.defaults.changed(plain | changes))
        feed = Feed(data, 9, 0, torch.device("cpu"))
        with torch.no_grad():
            method.start(feed)
    return method, feed


def reaches(term, module):
    parameters = list(module.parameters())
    found = torch.autograd.grad(term, parameters, allow_unused=True, retain_graph=True)
    return any(gradient is not None and bool(gradient.any()) for gradient in found)


@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_its_saved_model_gives_the_same_logits(name, stripes, tmp_path, device):
    run = train(name, dg_split(stripes, "blue"), steps=50, out=tmp_path, device=device, **BRIEF)
    assert min(run.source_accuracy.values()) > 80
    images = stripes["blue"].images
    assert torch.allclose(
        outputs(load_model(tmp_path), images), outputs(run.model, images), atol=1e-3
    )
    assert torch.allclose(outputs(run.model, images[:1]), outputs(run.model, images)[:1], atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_it_resumes_to_the_weights_of_an_unbroken_run(name, stripes, tmp_path, monkeypatch):
    def interrupt(method, step):
        if step == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SECONDS_PER_CHECKPOINT", 0)
    data, options = dg_split(stripes, "blue").train, {"steps": 21, "device": "cpu", **BRIEF}
    with pytest.raises(KeyboardInterrupt):
        fit(name, data, checkpoint=tmp_path / "c", watch=interrupt, **options)
    resumed = fit(name, data, checkpoint=tmp_path / "c", **options).method.state_dict()
    unbroken = fit(name, data, **options).method.state_dict()
    assert all(torch.equal(resumed[key], unbroken[key]) for key in unbroken)


@pytest.mark.parametrize("name", NAMES)
def test_blank_images_in_half_precision_leave_everything_finite(name, stripes, device):
    for domain in stripes.values():
        domain.images.zero_()
    extra = {"interval": 1, "ascent_steps": 1} if name in ("ada", "mada") else {}
    data = dg_split(stripes, "blue").train
    stage = fit(name, data, steps=2, precision="fp16", device=device, **BRIEF, **extra)
    assert all(value.isfinite().all() for value in stage.method.state_dict().values())


@pytest.mark.parametrize(
    ("name", "off"),
    [
        *[
            (name, {"penalty_weight": 0})
            for name in ("mmd", "coral", "dann", "ccsa", "irm", "vrex")
        ],
        ("mixup", {"alpha": 0}),
        ("mixup", {"alpha": 0, "mix": "features"}),
        ("crossgrad", {"moved_share": 0}),
        ("crossnorm", {"chance": 0}),
        ("mldg", {"inner_rate": 0}),
        ("groupdro", {"weight_rate": 0}),
        ("undo-bias", {"shared_weight": 0}),
    ],
)
def test_switched_off_it_has_erms_gradient(name, off, stripes):
    data, gradients = dg_split(stripes, "blue").train, []
    for method, _ in (built("erm", data, batch_size=8), built(name, data, batch_size=8, **off)):
        total = sum(method(Feed(data, 8, 0, torch.device("cpu")), 5).values())
        gradients.append(torch.autograd.grad(total, list(method.classifier.parameters())))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        *[(name, ["alignment"], []) for name in ("mmd", "coral", "dann", "ccsa")],
        *[(name, ["penalty"], []) for name in ("irm", "vrex")],
        ("crossgrad", ["cross_entropy"], ["domain"]),
        ("mada", ["meta_train", "meta_test"], ["reconstruction", "prior"]),
        ("undo-bias", ["own", "shared"], ["bias"]),
        ("diva", ["cross_entropy", "reconstruction", "kl"], ["domain"]),
        ("steam", ["style", "jury", "orthogonality"], []),
        ("mldg", ["meta_train", "meta_test"], []),
        ("ensemble", ["domain"], []),
    ],
)
def test_which_terms_reach_the_backbone(name, inside, outside, stripes):
    method, feed = built(name, dg_split(stripes, "blue").train)
    terms = method(feed, 5)
    assert [t for t in inside + outside if reaches(terms[t], method.backbone)] == inside


@pytest.mark.parametrize("name", ["mmd", "coral", "dann"])
def test_adaptation_uses_the_targets_images_and_not_its_labels(name, stripes):
    def weights():
        run = train(name, da_split(stripes, "blue", "red"), steps=3, device="cpu", **BRIEF)
        return run.model.head.linear.weight

    before = weights()
    stripes["blue"].labels.copy_(stripes["blue"].labels.roll(1))
    assert torch.equal(before, weights())
    stripes["blue"].images.floor_divide_(2)
    assert not torch.equal(before, weights())


@pytest.mark.parametrize("name", [name for name in NAMES if METHODS[name].compares_domains])
def test_comparing_domains_needs_two_and_room_for_them(name, stripes):
    with pytest.raises(UdgError, match="two labelled sources"):
        fit(name, dg_split(stripes, "blue", "red").train)
    with pytest.raises(UdgError, match="raise batch_size to 4"):
        fit(name, dg_split(stripes, "blue").train, batch_size=3)


@given(batch_size=st.integers(3, 20), step=st.integers(0, 200))
def test_by_domain_follows_the_streams_turns(stripes, batch_size, step):
    data = replace(dg_split(stripes, "blue").train, labelled=tuple(stripes.values()))
    drawn = Feed(data, batch_size, 0, torch.device("cpu")).labelled[step]
    batch = Examples(drawn.images, drawn.labels, drawn.domains, 3, step)
    parts = batch.by_domain(drawn.domains)
    assert [part.unique().tolist() for part in parts] == [[0], [1], [2]]
    assert sum(map(len, parts)) == batch_size


def test_frozen_layers_and_the_backbones_rate(stripes):
    data, start = dg_split(stripes, "blue").train, make_backbone("cnn", 16)
    options = {"steps": 1, "schedule": "constant", "weight_decay": 0, "device": "cpu", **BRIEF}
    end = fit("erm", data, backbone=start, frozen="shallow", backbone_rate=0.1, **options).backbone
    torch.testing.assert_close(end.shallow.state_dict(), start.shallow.state_dict(), rtol=0, atol=0)
    # Adam's first step moves a weight by its learning rate.
    moved = (end.deep[0][0].weight - start.deep[0][0].weight).abs().max()
    assert moved.item() == pytest.approx(3e-4, rel=0.01)


def test_l2_is_the_sum_of_squares(stripes):
    method, feed = built("erm", dg_split(stripes, "blue").train, l2=0.5)
    for parameter in method.parameters():
        torch.nn.init.constant_(parameter, 2)
    assert method(feed, 0)["l2"] == 2 * sum(p.numel() for p in method.parameters())


def test_the_last_step_can_be_had_from_a_run_that_selected_another(stripes, monkeypatch):
    falling = iter(range(100, 0, -1))
    monkeypatch.setattr(loop, "accuracy", lambda *_: next(falling))
    data, options = dg_split(stripes, "blue").train, {"steps": 20, "device": "cpu", **BRIEF}
    selected = fit("erm", data, **options | {"selection": "validation"})
    last, recovered = fit("erm", data, **options), selected.at_last_step()
    assert (selected.progress.selected_step, recovered.progress.selected_step) == (10, 20)
    torch.testing.assert_close(recovered.method.state_dict(), last.method.state_dict())
    assert not torch.equal(selected.backbone.deep[0][0].weight, last.backbone.deep[0][0].weight)

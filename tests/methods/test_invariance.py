import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from udg_tutorial import dg_split, train
from udg_tutorial.data.augment import NO_AUGMENTATION
from udg_tutorial.data.batches import Feed
from udg_tutorial.data.colored_mnist import colored_mnist
from udg_tutorial.methods import METHODS
from udg_tutorial.methods.irm import irm_penalty
from udg_tutorial.methods.supervised import Examples
from udg_tutorial.nets.backbones import make_backbone


def built(name, stripes, **changes):
    data, kind = dg_split(stripes, "blue").train, METHODS[name]
    method = kind(make_backbone("cnn", 16), data, kind.defaults.changed(changes))
    return method, Feed(data, 8, 0, torch.device("cpu"))


@given(seed=st.integers(0, 999), classes=st.integers(2, 5))
def test_the_written_out_slope_is_autograds(seed, classes):
    generator = torch.Generator().manual_seed(seed)
    logits = (3 * torch.randn(9, classes, generator=generator)).requires_grad_()
    labels, w = (
        torch.randint(classes, (9,), generator=generator),
        torch.ones((), requires_grad=True),
    )
    (slope,) = torch.autograd.grad(F.cross_entropy(w * logits, labels), w, create_graph=True)
    theirs, ours = slope**2, irm_penalty(logits, labels)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(value, logits) for value in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_only_the_halves_are_unbiased_for_a_calibrated_predictor():
    logits = torch.tensor([[0, math.log(3)]] * 2)  # class 1 has the chance 3/4
    chances = {(1, 1): 9 / 16, (1, 0): 3 / 16, (0, 1): 3 / 16, (0, 0): 1 / 16}
    square, halves = (
        sum(p * irm_penalty(logits, torch.tensor(y), split) for y, p in chances.items())
        for split in (False, True)
    )
    assert (square, halves) == pytest.approx((math.log(3) ** 2 * 3 / 32, 0), abs=1e-6)


def test_the_weight_switches_on_and_the_loss_is_divided_by_it(stripes):
    method, feed = built("irm", stripes, steps=501, anneal=190 / 501, penalty_weight=1000.0)
    for step, divisor in ((189, 1), (190, 1000)):
        terms = method(feed, step)
        assert terms["cross_entropy"].item() == pytest.approx(method.observed["risk"] / divisor)
        assert terms["penalty"].item() == pytest.approx(method.observed["violation"].item())


def two_risks():
    """Logits on which domain 0 has the risk log 2 and domain 1 the risk log 4."""
    logits = torch.tensor([[0, 0], [0, math.log(3)]] * 2)
    return logits, Examples(logits, torch.zeros(4).long(), torch.arange(4) % 2, 2, 0)


def test_vrex_by_hand(stripes):
    assert built("vrex", stripes)[0].penalty(*two_risks()) == pytest.approx(math.log(2) ** 2 / 4)


def test_groupdro_moves_its_weights_to_the_worse_domain(stripes):
    method, _ = built("groupdro", stripes, weight_rate=1.0)
    method.classifier = torch.nn.Identity()
    for share in (4 / 6, 16 / 20):
        expected = (1 - share) * math.log(2) + share * math.log(4)
        assert method.losses(two_risks()[1])["weighted_risk"].item() == pytest.approx(expected)


def test_colored_mnist_has_the_papers_rates():
    split = colored_mnist(count=8000)
    for domain, agreement in zip(
        (*split.train.labelled, *split.test), (0.8, 0.9, 0.1), strict=True
    ):
        green = domain.images[:, 1].flatten(1).any(dim=1)
        assert (green == domain.labels).float().mean().item() == pytest.approx(agreement, abs=0.015)

    def shapes(domain):
        return [bytes(ink.flatten().tolist()) for ink in domain.images.amax(dim=1)[:2000]]

    parts = [set(shapes(d)) for d in (*split.train.labelled, *split.test, *split.source_test)]
    assert sum(map(len, parts)) == len(set().union(*parts)) == 5000
    copies = split.train.labelled[0].labels.view(4, 2000)  # each digit, with four noisy labels
    assert (copies[0] != copies[1]).float().mean().item() == pytest.approx(0.375, abs=0.03)


def test_erm_follows_the_colour_on_real_mnist(real_data):
    split = colored_mnist("mnist")
    assert [len(d) for d in (*split.train.labelled, *split.test)] == [25_000, 25_000, 10_000]
    run = train("erm", split, backbone="mlp", steps=50)
    assert run.stages[0].method.settings.augmentation == NO_AUGMENTATION
    assert run.accuracy["reversed"] < 25 < 75 < min(run.source_accuracy.values())

"""Mixup, CrossGrad, ADA and M-ADA."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from udg_tutorial import dg_split, fit
from udg_tutorial.data.augment import to_float
from udg_tutorial.methods.ada import transport_cost
from udg_tutorial.methods.ascent import uphill
from udg_tutorial.methods.mixup import blend, choose_partners, mixup_loss
from udg_tutorial.methods.supervised import Examples

BRIEF = {"batch_size": 8, "selection": "last", "device": "cpu", "progress_bar": False}


def test_mixup_by_hand():
    partners, logits = torch.tensor([1, 0]), torch.tensor([[0.8, 0.2], [0.5, 0.5]]).log()
    assert blend(torch.tensor([0.0, 8.0]), partners, 0.75).tolist() == [2, 6]
    expected = (-0.75 * math.log(0.8) - 0.25 * math.log(0.2) + math.log(2)) / 2
    assert mixup_loss(logits, torch.tensor([0, 1]), partners, 0.75).item() == pytest.approx(
        expected
    )


@given(sources=st.integers(2, 5), extra=st.integers(0, 9), first=st.integers(0, 4))
def test_partners_come_from_the_domains_that_were_asked_for(sources, extra, first):
    rows = torch.arange(2 * sources + extra)
    domains = (rows + first) % sources
    batch = Examples(rows, rows, domains, sources, 0)
    within, across = choose_partners(batch, "within"), choose_partners(batch, "across")
    assert (domains[within] == domains).all()
    assert (within != rows).all()
    assert (domains[across] != domains).all()


def test_each_image_moves_by_the_same_length_unless_the_loss_is_flat():
    images = torch.ones(3, 1, 1, 2, requires_grad=True)
    slopes = torch.tensor([[3e-6, -4e-6], [30, 40], [0, 0]]).view(3, 1, 1, 2)
    expected = torch.tensor([[0.6, -0.8], [0.6, 0.8], [0, 0]]) * math.sqrt(2)
    torch.testing.assert_close(uphill((images * slopes).sum(), images).view(3, 2), expected)


def test_crossgrads_move_raises_the_loss_that_it_follows(stripes):
    method = fit("crossgrad", dg_split(stripes, "blue").train, steps=20, **BRIEF).method
    images, domains = to_float(stripes["red"].images).requires_grad_(), torch.zeros(60).long()
    before = F.cross_entropy(method.domain_network(images), domains)
    moved = method.moved(images, before)
    assert F.cross_entropy(method.domain_network(moved), domains) > before
    assert 0.03 < (moved - images).square().mean().sqrt() < 0.0501
    assert not moved.requires_grad


def test_the_transport_cost_by_hand():
    anchors = torch.tensor([[2.0, 2.0]], requires_grad=True)
    cost = transport_cost(torch.tensor([[2.0, 6.0]]), anchors)
    assert (cost.item(), cost.requires_grad) == (pytest.approx(1, rel=1e-4), False)


def test_the_adversary_trades_hardness_against_distance_and_changes_no_statistic(stripes):
    method = fit("ada", dg_split(stripes, "blue").train, steps=30, **BRIEF).method
    images, labels = to_float(stripes["red"].images), stripes["red"].labels
    before, found = {name: value.clone() for name, value in method.state_dict().items()}, []
    for weight in (0.0, 1000.0):
        method.settings = method.settings.changed({"transport_weight": weight})
        hard = method.train().harden(images, labels)
        features = method.eval().backbone(hard)
        loss = F.cross_entropy(method.classifier.head(features), labels)
        found.append(torch.stack([loss, transport_cost(features, method.backbone(images))]))
    assert (found[0] > found[1]).all()
    torch.testing.assert_close(method.state_dict(), before, rtol=0, atol=0)


def test_the_pool_fills_in_turn_and_its_images_keep_their_labels(stripes):
    options = {"steps": 7, "interval": 2, "step_size": 0.001, "augmentation.min_area": 1}
    method = fit("ada", dg_split(stripes, "blue").train, **options, **BRIEF).method
    assert method.pool_images.flatten(1).any(dim=1).tolist() == [True] * 3 + [False] * 5
    rows = method.pool_images[:3].view(24, 3, 16, 16).float().mean(dim=(1, 3))
    assert torch.equal(rows.argmax(dim=1) // 5, method.pool_labels[:3].flatten())


def test_madas_adversary_seeks_what_the_autoencoder_cannot_redraw(stripes):
    method = fit("mada", dg_split(stripes, "blue").train, steps=30, **BRIEF).method
    images, labels, errors = to_float(stripes["red"].images), stripes["red"].labels, []
    for weight in (0.0, 1e5):
        method.settings = method.settings.changed({"novelty_weight": weight})
        errors.append(method.novelty(method.harden(images, labels))[0])
    assert errors[1] > 1.5 * errors[0]


def test_an_image_that_the_network_is_sure_of_still_moves_in_half_precision():
    images = torch.ones(1, 1, 1, 2, requires_grad=True)
    with torch.autocast("cpu", torch.float16):
        logits = F.linear(images.flatten(1), 0.01 * torch.eye(2), torch.tensor([14.0, 0]))
        loss = F.cross_entropy(logits, torch.tensor([0]))
    assert uphill(loss, images).flatten().tolist() == pytest.approx([-1, 1], abs=0.1)

"""Undo-Bias, DIVA and STEAM."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from udg_tutorial import dg_split, fit, outputs
from udg_tutorial.data.batches import Feed
from udg_tutorial.methods.steam import jury_loss, orthogonality_loss, style_loss
from udg_tutorial.methods.supervised import Examples

BRIEF = {"batch_size": 8, "selection": "last", "device": "cpu", "progress_bar": False}


def trained(name, stripes, **changes):
    return fit(name, dg_split(stripes, "blue").train, **{"steps": 1} | changes, **BRIEF).method


def red_batch(stripes, domains=(0, 0, 0, 0)):
    red = stripes["red"]
    return Examples(red.images[:4] / 255, red.labels[:4], torch.tensor(domains), 2, 100)


@pytest.mark.parametrize("name", ["undo-bias", "diva", "steam"])
def test_predictions_use_nothing_that_is_specific_to_a_domain(name, stripes):
    method, images = trained(name, stripes), stripes["blue"].images
    before, shared = outputs(method.classifier, images), set(method.classifier.parameters())
    for parameter in set(method.parameters()) - shared:
        parameter.data.fill_(math.nan)
    assert torch.equal(outputs(method.classifier, images), before)


def test_an_image_trains_only_its_own_domains_bias(stripes):
    method = trained("undo-bias", stripes)
    method.losses(red_batch(stripes))["own"].backward()
    assert method.deltas.grad.flatten(1).any(dim=1).tolist() == [True, False]


def test_divas_terms_by_hand(stripes):
    method = trained("diva", stripes, code_dim=2, beta=3.0, elbo_weight=0.5, pixel_std=0.25)
    one = math.log(math.expm1(0.999))  # the scale that gives a standard deviation of 1
    with torch.no_grad():
        for parameter in method.parameters():
            parameter.zero_()
        method.class_scale.bias.fill_(one)
        method.domain_encoder[1][-1].bias.copy_(torch.tensor([0, 0, one, one]))
        method.rest_encoder[1][-1].bias.copy_(torch.tensor([3, 0, one, one]))
        method.class_prior.weight.copy_(torch.tensor([0, 0, one, one]))
        method.domain_prior.weight.copy_(torch.tensor([[0, 1, one, one], [9, 9, one, one]]))
    batch = red_batch(stripes)
    terms = method.losses(batch)
    # Between unit Gaussians, KL is half the squared distance of the means: 0 + 1/2 + 9/2.
    assert terms["kl"].item() == pytest.approx(0.5 * 3 * 5 / 768, rel=1e-4)
    squared_error = (batch.images - 0.5).square().mean().item()
    assert terms["reconstruction"].item() == pytest.approx(0.5 * squared_error * 8, rel=1e-4)


@given(domains=st.integers(1, 4), entries=st.integers(1, 6))
def test_the_style_loss_when_all_styles_are_alike(domains, entries):
    loss = style_loss(torch.ones(3, 2), torch.zeros(3).long(), torch.ones(domains, entries, 2), 0.1)
    assert loss.item() == pytest.approx(math.log(1 + (domains - 1) * entries), abs=1e-5)


def test_the_style_loss_by_hand():
    banks = torch.tensor([[[1.0, 0], [0, 2]], [[-3, 0], [-1, 0]]])
    expected = (math.log(1 + 2 * math.exp(-2)) + math.log(1 + 2 * math.exp(-1))) / 2
    loss = style_loss(torch.tensor([[5.0, 0]]), torch.tensor([0]), banks, 1)
    assert loss.item() == pytest.approx(expected)


def test_the_jury_is_content_when_the_codes_agree():
    codes, bank = torch.tensor([[2.0, 0]], requires_grad=True), torch.eye(2)
    p = 1 / (1 + math.exp(-2))
    agreed = jury_loss(codes, codes, bank, 0.5)
    assert agreed.item() == pytest.approx(-p * math.log(p) - (1 - p) * math.log(1 - p))
    assert torch.autograd.grad(agreed, codes)[0].abs().max() < 1e-6
    assert jury_loss(codes, codes.flip(1), bank, 0.5) > agreed + 1


def test_orthogonality_is_between_dimensions_and_not_between_codes():
    same, opposed = torch.tensor([[1.0, 0], [1, 0]]), torch.tensor([[1.0, 0], [-1, 0]])
    assert orthogonality_loss(same, opposed) == 0
    assert orthogonality_loss(same, 7 * same.flip(1)) == 1


def test_each_style_bank_takes_its_own_domain_first_in_first_out(stripes):
    method, batch = trained("steam", stripes, bank_size=3), red_batch(stripes, (0, 1, 0, 1))
    before, (_, styles) = method.style_banks.clone(), method.memory(batch.images)
    method.remember(batch)
    for d in (0, 1):
        assert torch.equal(method.style_banks[d], torch.cat([styles[d::2], before[d, :1]]))
    assert not any(parameter.requires_grad for parameter in method.memory.parameters())


def test_classmates_have_the_class_and_come_from_every_domain(stripes):
    stream = Feed(dg_split(stripes, "blue").train, 8, 0, torch.device("cpu")).labelled
    labels = torch.arange(300) % 3
    images = stream.classmates(labels).float()
    assert torch.equal(images.mean(dim=(1, 3)).argmax(dim=1) // 5, labels)
    assert images.mean(dim=(2, 3)).argmax(dim=1).unique().tolist() == [0, 1]

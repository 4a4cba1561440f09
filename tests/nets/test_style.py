import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from udg_tutorial import UdgError, dg_split, fit
from udg_tutorial.methods import cnsn
from udg_tutorial.nets.style import SelfNorm, cross_norm, random_box, restyle
from udg_tutorial.training.randomness import seeded

SWAP = torch.tensor([1, 0])


@pytest.fixture
def maps():
    with seeded(0):
        return torch.randn(2, 3, 6, 6) * torch.rand(2, 3, 1, 1).add(1) + torch.randn(2, 3, 1, 1)


def moments(maps):
    return torch.stack(torch.std_mean(maps, dim=(2, 3)))


def test_a_swap_exchanges_the_statistics_and_a_second_undoes_it(maps):
    swapped = restyle(maps, SWAP)
    torch.testing.assert_close(moments(swapped), moments(maps[SWAP]), atol=1e-4, rtol=0)
    torch.testing.assert_close(restyle(swapped, SWAP), maps, atol=1e-4, rtol=0)


def test_the_boxes_say_what_is_restyled_and_after_what(maps):
    top, left = (slice(0, 2), slice(None)), (slice(None), slice(0, 3))
    swapped = restyle(maps, SWAP, content=top, style=left)
    assert torch.equal(swapped[:, :, 2:], maps[:, :, 2:])
    expected = moments(maps[SWAP][..., :3])
    torch.testing.assert_close(moments(swapped[:, :, :2]), expected, atol=1e-4, rtol=0)


def test_the_gradient_reaches_the_partner(maps):
    restyle(maps.requires_grad_(), SWAP)[0].square().sum().backward()
    assert maps.grad[1].abs().min() > 0


@given(height=st.integers(1, 20), width=st.integers(1, 20), seed=st.integers(0, 99))
def test_boxes_are_large_enough_and_any_map_stays_finite(height, width, seed):
    with seeded(seed):
        assert torch.ones(height, width)[random_box(height, width)].sum() > 0.1 * height * width
        assert cross_norm(torch.zeros(2, 1, height, width), "both").isfinite().all()


@pytest.mark.parametrize("gates", [1, 2])
def test_self_norm_scales_the_spread_by_g_and_the_mean_by_f(maps, gates):
    unit = SelfNorm(3, gates).eval().requires_grad_(False)
    unit.weight.zero_()
    unit.norm.bias.copy_(torch.tensor([0, math.log(3)])[:gates].repeat_interleave(3))
    factors = torch.tensor([0.5, 0.5 if gates == 1 else 0.75]).view(2, 1, 1)
    torch.testing.assert_close(moments(unit(maps)), factors * moments(maps))
    assert sum(parameter.numel() for parameter in unit.parameters()) == 4 * 3 * gates


def test_the_consistency_term_runs_from_0_to_log_3():
    certain = 100 * torch.eye(3)[:, None]
    assert cnsn.jensen_shannon(*[certain[0]] * 3).item() == pytest.approx(0, abs=1e-6)
    assert cnsn.jensen_shannon(*certain).item() == pytest.approx(math.log(3))


def test_exactly_so_many_units_fire_and_only_in_training(stripes, monkeypatch):
    fired = []
    monkeypatch.setattr(cnsn, "cross_norm", lambda maps, crop: fired.append(crop) or maps)
    data = dg_split(stripes, "blue").train
    fit("cnsn", data, steps=3, batch_size=4, chance=1, units=3, sites=4)  # and it validates
    assert fired == ["both"] * 9
    with pytest.raises(UdgError, match="'mlp' shows none"):
        fit("cnsn", data, backbone="mlp")

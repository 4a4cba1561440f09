"""MLDG and the ensemble."""

import pytest
import torch
from torch import nn

from udg_tutorial.methods.mldg import MetaSettings, look_ahead, meta_losses
from udg_tutorial.methods.supervised import Examples
from udg_tutorial.nets.heads import EnsembleHead


@pytest.mark.parametrize(("second_order", "expected"), [(True, 2.4 * 0.8), (False, 2.4)])
def test_the_gradient_through_a_trial_step_by_hand(second_order, expected):
    # F = θ² and G = (θ + 0.4)² at θ = 1: θ′ = 0.8, G′(θ′) = 2.4, and dθ′/dθ = 0.8.
    network = nn.ParameterDict({"theta": torch.ones(())})
    stepped = look_ahead(network, network["theta"] ** 2, 0.1, second_order)
    ((stepped["theta"] + 0.4) ** 2).backward()
    assert network["theta"].grad.item() == pytest.approx(expected)


def test_the_held_out_rows_are_scored_after_a_step_on_the_others_alone():
    network = nn.Sequential(nn.BatchNorm1d(1, affine=False), nn.Linear(1, 2, bias=False))
    nn.init.zeros_(network[1].weight)
    inputs, labels = torch.tensor([[-1.0], [1], [-1], [1]]), torch.tensor([0, 1, 1, 0])
    batch, held_out = Examples(inputs, labels, labels, 2, 0), torch.arange(4) >= 2
    terms = meta_losses(network, batch, held_out, MetaSettings(inner_rate=1.0, meta_weight=3.0))
    # The step opens a margin of 1 for the first two rows, and so against the last two.
    expected = [0.25 * 0.69315, 0.75 * 1.31326]
    assert [term.item() for term in terms.values()] == pytest.approx(expected, rel=1e-4)
    assert network[0].num_batches_tracked == 1


def test_the_ensemble_weighs_its_experts_as_training_does_on_average():
    head = EnsembleHead(1, classes=2, domains=2, agnostic=0.25).requires_grad_(False)
    head.experts.bias.copy_(torch.tensor([8.0, 0, 0, 16]))
    head.gate.bias.copy_(torch.tensor([3.0, 1]).log())
    expected = torch.tensor([8 * 11 / 16, 16 * 5 / 16])  # 3/4 × 3/4 + 1/4 × 1/2 = 11/16
    torch.testing.assert_close(head.eval()(torch.zeros(1, 1))[0], expected)
    torch.manual_seed(0)
    average = head.train()(torch.zeros(20_000, 1)).mean(dim=0)
    torch.testing.assert_close(average, expected, atol=0.05, rtol=0)

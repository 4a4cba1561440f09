import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from udg_tutorial.nets import winograd
from udg_tutorial.nets.backbones import make_backbone
from udg_tutorial.nets.winograd import WinogradConv2d, use_winograd, winograd_conv2d


@given(st.integers(1, 11), st.integers(1, 11), st.integers(3, 5), st.booleans())
def test_values_and_two_derivatives_are_those_of_a_plain_convolution(height, width, tile, last):
    torch.manual_seed(height + width)
    layout = torch.channels_last if last else torch.contiguous_format
    maps = torch.randn(3, 4, height, width).contiguous(memory_format=layout).requires_grad_()
    weight = (torch.randn(5, 4, 3, 3) / 6).contiguous(memory_format=layout).requires_grad_()

    def results(output):
        first = torch.autograd.grad(output.sin().mean(), (maps, weight), create_graph=True)
        return output, *first, *torch.autograd.grad(first[0].square().sum(), weight)

    expected = results(F.conv2d(maps.double(), weight.double(), padding=1).float())
    found = results(winograd_conv2d(maps, weight, tile))
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


def test_a_batch_in_several_chunks(monkeypatch):
    monkeypatch.setattr(winograd, "VALUES_PER_CHUNK", 1)
    maps, weight = torch.rand(7, 2, 6, 6), torch.rand(2, 2, 3, 3)
    torch.testing.assert_close(winograd_conv2d(maps, weight, 4), F.conv2d(maps, weight, padding=1))


@pytest.mark.parametrize(
    "change",
    [
        {"stride": 2},
        {"padding": 0},
        {"dilation": 2},
        {"groups": 2},
        {"bias": True},
        {"padding_mode": "reflect"},
        {"kernel_size": 1},
    ],
)
def test_other_convolutions_are_left_alone(change):
    layer = nn.Conv2d(64, 64, **{"kernel_size": 3, "padding": 1, "bias": False} | change)
    use_winograd(layer)
    assert type(layer) is nn.Conv2d


def test_only_fp32_on_a_cpu_takes_the_route(monkeypatch):
    taken = []
    monkeypatch.setattr(winograd, "winograd_conv2d", lambda *arguments: taken.append(arguments[2]))
    layers = [m for m in make_backbone("resnet18", 64).modules() if isinstance(m, WinogradConv2d)]
    assert len(layers) == 13
    maps = torch.rand(8, 64, 14, 14)
    with torch.autocast("cpu", torch.bfloat16):
        assert layers[0](maps).dtype == torch.bfloat16
    assert layers[0](maps[:1]).shape == (1, 64, 14, 14)
    assert not taken
    layers[0](maps)
    assert taken == [5]


def test_training_can_follow_inference_mode():
    winograd._transforms.cache_clear()
    maps, weight = torch.ones(1, 1, 13, 2), torch.ones(1, 1, 3, 3)
    with torch.inference_mode():
        winograd_conv2d(maps, weight, 3)
    winograd_conv2d(maps.requires_grad_(), weight, 3).sum().backward()
    assert maps.grad[0, 0, 5, 0].item() == pytest.approx(6, abs=1e-4)

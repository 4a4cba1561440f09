import pytest
import torch

from udg_tutorial import UdgError
from udg_tutorial.data.rendering import FACTORS, render_digits


def test_with_nothing_varied_a_class_is_one_picture():
    plain = render_digits(20, [])
    assert torch.equal(plain.images[:10], plain.images[10:])
    assert len(plain.images.unique(dim=0)) == 10
    assert plain.images[1].sum() < plain.images[8].sum()  # a 1 takes less ink than an 8


@pytest.mark.parametrize("factor", FACTORS)
def test_each_factor_varies_the_pictures_and_a_seed_fixes_them(factor):
    images = render_digits(40, [factor]).images
    assert len(images.unique(dim=0)) > 30
    assert torch.equal(images, render_digits(40, [factor]).images)
    assert not torch.equal(images, render_digits(40, [factor], seed=1).images)


def test_in_context_every_digit_shows_on_its_paper():
    def faintest(in_context):
        images = render_digits(300, ["colour"], in_context=in_context, size=32).images / 255
        grey = torch.einsum("nchw,c->nhw", images, torch.tensor([0.299, 0.587, 0.114]))
        return (grey.amax(dim=(1, 2)) - grey.amin(dim=(1, 2))).min()

    assert faintest(False) < 0.05 < 0.3 < faintest(True)


def test_an_unknown_factor():
    with pytest.raises(UdgError, match="font, pose"):
        render_digits(1, ["color"])

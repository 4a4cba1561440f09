import colorsys

import pytest
import torch
from sklearn.datasets import load_sample_images

from udg_tutorial import UdgError, load
from udg_tutorial.data.corruptions import CORRUPTIONS, corrupt

PHOTO = torch.tensor(load_sample_images().images[0][:384:3, :384:3]).permute(2, 0, 1)
PATCHES = PHOTO.unfold(1, 32, 32).unfold(2, 32, 32).permute(1, 2, 0, 3, 4).flatten(0, 1)
GREY = torch.full((20, 3, 32, 32), 128, dtype=torch.uint8)


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_severity_raises_the_damage_and_a_seed_fixes_it(name):
    state = torch.get_rng_state()
    mild, severe, again = (corrupt(PATCHES, name, severity) for severity in (1, 5, 5))
    assert 0 < (mild.float() - PATCHES).abs().mean() < (severe.float() - PATCHES).abs().mean() < 80
    assert torch.equal(severe, again)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("name", [n for n in CORRUPTIONS if "blur" in n] + ["elastic", "pixelate"])
def test_moving_pixels_about_leaves_a_flat_image_alone(name):
    assert torch.equal(corrupt(GREY, name, 5), GREY)


def test_the_noises_have_the_benchmarks_strength():
    def change(name):
        return (corrupt(GREY, name, 5) - GREY.float()) / 255

    assert change("gaussian_noise").std() == pytest.approx(0.1, rel=0.02)
    assert change("shot_noise").std() == pytest.approx((0.5 / 50) ** 0.5, rel=0.02)
    assert (change("impulse_noise") != 0).float().mean() == pytest.approx(0.07, rel=0.05)


@pytest.mark.parametrize("colour", [(0, 0, 0), (100, 50, 20), (250, 10, 90)])
def test_brightness_raises_hsvs_value(colour):
    hue, saturation, value = colorsys.rgb_to_hsv(*colour)
    image = torch.tensor(colour, dtype=torch.uint8).view(1, 3, 1, 1)
    expected = colorsys.hsv_to_rgb(hue, saturation, min(value + 51, 255))
    assert corrupt(image, "brightness", 4).flatten().tolist() == pytest.approx(expected, abs=0.51)


def test_wrong_arguments():
    for arguments, message in (
        ((GREY, "rain", 1), "gaussian_noise, shot_noise"),
        ((GREY, "fog", 0), "1, 2, 3, 4, 5"),
        ((GREY / 255, "fog", 1), "uint8"),
    ):
        with pytest.raises(UdgError, match=message):
            corrupt(*arguments)


def test_real_cifar(real_data):
    data = load("cifar10")
    assert (list(data), data.classes[9]) == (["train", "test"], "truck")

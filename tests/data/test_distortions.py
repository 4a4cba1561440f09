import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms.v2 import functional as T

from udg_tutorial.data.distortions import KINDS, distort

IMAGE = torch.randint(256, (3, 20, 20), generator=torch.Generator().manual_seed(0)) / 255


def shifted(image):
    return torch.nn.functional.pad(image[:, 3:, 3:], (0, 3, 0, 3), value=1)


@pytest.mark.parametrize(
    ("kind", "strength", "expected"),
    [
        ("turn", 1, lambda image: image.rot90(1, (1, 2))),
        ("shift", 1, shifted),
        ("brightness", -0.5, lambda image: T.adjust_brightness(image, 0.55)),
        ("contrast", 1, lambda image: T.adjust_contrast(image, 1.9)),
        ("saturation", -1, lambda image: T.rgb_to_grayscale(image, 3)),
        ("solarize", -0.25, lambda image: T.solarize(image, 0.75)),
        ("posterize", 1, lambda image: (3 * image).round() / 3),
        ("invert", 0.1, T.invert),
    ],
)
def test_each_changes_its_own_image_alone(kind, strength, expected):
    kinds = torch.tensor([KINDS.index(kind), -1])
    changed, kept = distort(IMAGE.expand(2, -1, -1, -1), kinds, torch.full((2,), float(strength)))
    torch.testing.assert_close(changed, expected(IMAGE), atol=0.003, rtol=0)
    torch.testing.assert_close(kept, IMAGE)


def test_a_shear_slides_each_line_in_proportion():
    cross = torch.ones(2, 3, 9, 9)
    cross[0, :, :, 4], cross[1, :, 4] = 0, 0
    across, down = distort(cross, torch.tensor([1, 2]), torch.full((2,), 0.625))
    assert across[0, ::2].argmin(dim=1).tolist() == [6, 5, 4, 3, 2]
    torch.testing.assert_close(down, across.mT)


@given(st.floats(-1, 1))
def test_values_stay_in_range(strength):
    count = len(KINDS)
    views = distort(
        IMAGE.expand(count, -1, -1, -1), torch.arange(count), torch.full((count,), strength)
    )
    assert 0 <= views.min() <= views.max() <= 1

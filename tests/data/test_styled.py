import torch

from udg_tutorial.data.styled import Style, styled_digits


def test_no_digit_is_in_two_domains_and_rare_classes_are_thinned():
    data = styled_digits({"all": Style(), "few": Style(common="07", rare=0.1)})
    assert data["all"].labels.bincount().tolist() == [250] * 10
    assert data["few"].labels.bincount().tolist() == [250, *[25] * 6, 250, 25, 25]
    assert len(torch.cat([part.images for part in data.values()]).unique(dim=0)) == 3200


def test_a_style_sets_the_colours_and_turns_anticlockwise():
    ink = torch.zeros(1, 28, 28, dtype=torch.uint8)
    ink[:, :, 14:] = 255
    image = Style(pen=(1, 0.2, 0), paper=(0, 0, 1), angle=90).draw(ink, 16, torch.Generator())[0]
    assert (image[:, 4, 8].tolist(), image[:, 12, 8].tolist()) == ([255, 51, 0], [0, 0, 255])

"""A tiny renderer of digits, whose every knob can be randomised: a simulator to train in."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.data.digits import FONTS
from udg_tutorial.data.domain import Domain
from udg_tutorial.data.image_ops import gaussian_blur, luminance
from udg_tutorial.errors import require, require_choice

FACTORS = ("font", "pose", "wobble", "colour", "clutter", "noise")
GLYPH_SIDE = 32
LEGIBLE_CONTRAST = 0.35


@cache
def glyphs(fonts: tuple[str, ...], side: int, points: int, stroke: int = 0) -> Tensor:
    """Centred digits in matplotlib's fonts, as ink from 0 to 1: fonts×10×1×`side`×`side`."""
    import matplotlib

    def draw(font: ImageFont.FreeTypeFont, digit: str) -> Tensor:
        canvas, (left, top, right, bottom) = Image.new("L", (side, side)), font.getbbox(digit)
        corner = ((side - left - right) / 2, (side - top - bottom) / 2)
        ImageDraw.Draw(canvas).text(corner, digit, 255, font, stroke_width=stroke)
        return torch.from_numpy(np.array(canvas))[None] / 255

    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    faces = [ImageFont.truetype(folder / f"{name}.ttf", points) for name in fonts]
    return torch.stack([torch.stack([draw(face, d) for d in "0123456789"]) for face in faces])


def spread(reach: float, *shape: int) -> Tensor:
    """Uniform draws from −`reach` to `reach`."""
    return torch.empty(shape).uniform_(-reach, reach)


def _place(ink: Tensor, pose: bool, wobble: bool, turn: float) -> Tensor:
    count = len(ink)
    angle, slant = pose * spread(turn, count).deg2rad(), pose * spread(0.3, count)
    cos, sin = angle.cos(), angle.sin()
    linear = torch.stack([cos, slant - sin, sin, cos], dim=1).view(count, 2, 2)
    linear *= (pose * spread(0.2, count, 2, 1)).exp()
    matrices = torch.cat([linear, pose * spread(0.12, count, 2, 1)], dim=2)
    grid = F.affine_grid(matrices, list(ink.shape), align_corners=False)
    bends = F.interpolate(wobble * spread(0.2, count, 2, 5, 5), GLYPH_SIDE, mode="bilinear")
    return F.grid_sample(ink, grid + bends.permute(0, 2, 3, 1), align_corners=False)


def colours(count: int, in_context: bool) -> tuple[Tensor, Tensor]:
    """Paper and pen. In context, the pen is the first of many draws that shows on the paper."""
    paper, pens = torch.rand(count, 3, 1, 1), torch.rand(count, 3, 1, 64)
    if not in_context:
        return paper, pens[..., :1]
    shows = (luminance(pens) - luminance(paper)).abs().clamp(max=LEGIBLE_CONTRAST)
    return paper, pens.gather(3, shows.argmax(dim=3, keepdim=True).expand(-1, 3, -1, -1))


def render_digits(
    count: int,
    vary: Collection[str] = FACTORS,
    *,
    in_context: bool = False,
    turn: float = 15.0,
    size: int = 16,
    seed: int = 0,
) -> Domain:
    """Draw digits. What is not varied stays fixed: one font, upright, white on black.

    Args:
        count: How many images.
        vary: Which of `FACTORS` are drawn at random.
        in_context: Draw the pen's colour given the paper's, so that the digit can be read.
        turn: The largest rotation of a pose, in degrees.
        size: The side of the images.
        seed: Decides every draw, so that two calls differ only in what they vary.
    """
    for factor in vary:
        require_choice("factor", factor, FACTORS)
    require(count > 0 and size >= 8, "count must be above 0, and size at least 8.")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        labels, fonts = torch.arange(count) % 10, torch.randint(len(FONTS), (count,))
        ink = glyphs(tuple(FONTS), GLYPH_SIDE, 28)[fonts * ("font" in vary), labels]
        ink = _place(ink, "pose" in vary, "wobble" in vary, turn)
        ink = F.interpolate(ink, size, mode="bilinear", antialias=True)
        paper, pen = colours(count, in_context)
        if "colour" not in vary:
            paper, pen = torch.zeros_like(paper), torch.ones_like(pen)
        blotches = F.interpolate(spread(0.2, count, 3, 4, 4), size, mode="bilinear")
        images = (paper + ("clutter" in vary) * blotches).lerp(pen, ink)
        if "noise" in vary:
            images = gaussian_blur(images, 0.05 + torch.rand(count) * size / 32, radius=size // 8)
            images += 0.06 * torch.rand(count, 1, 1, 1) * torch.randn_like(ink)
    pixels = (255 * images.clamp(0, 1)).round().byte()
    return Domain("rendered", pixels, labels, tuple("0123456789"))

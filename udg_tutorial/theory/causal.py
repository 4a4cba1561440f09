"""A linear causal model in which every risk is known exactly.

X₁ ~ N(0, 1) causes Y = X₁ + N(0, 1), which causes X₂ = Y + N(0, s). An environment sets the
variance s, and nothing else. A predictor is a X₁ + b X₂, scored by squared error. The functions
are plain arithmetic, so they take numbers, arrays or tensors.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray


def sample(s: float, count: int, seed: int = 0) -> NDArray[np.float64]:
    """Draws of X₁, X₂ and Y, as the three rows."""
    cause, own_noise, effect_noise = np.random.default_rng(seed).normal(size=(3, count))
    return np.stack([cause, cause + own_noise + s**0.5 * effect_noise, cause + own_noise])


def risk(a: Any, b: Any, s: Any) -> Any:
    """E(a X₁ + b X₂ − Y)²: one square for each of the three independent noises."""
    return (a + b - 1) ** 2 + (b - 1) ** 2 + b**2 * s


def slope(a: Any, b: Any, s: Any) -> Any:
    """The derivative of ``risk(w * a, w * b, s)`` at w = 1."""
    return 2 * ((a + b - 1) * (a + b) + (b - 1) * b + b**2 * s)


def least_squares(variances: Sequence[float]) -> tuple[float, float]:
    """The (a, b) with the least mean risk over some environments."""
    b = 1 / (1 + fmean(variances))
    return 1 - b, b

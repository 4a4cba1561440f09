import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from udg_tutorial.theory import causal

weights = st.floats(-2, 2)


@given(a=weights, b=weights, s=st.floats(0, 9))
def test_the_risk_is_the_simulated_one_and_the_slope_its_derivative(a, b, s):
    x1, x2, y = causal.sample(s, 100_000)
    simulated = np.mean((a * x1 + b * x2 - y) ** 2)
    assert causal.risk(a, b, s) == pytest.approx(simulated, rel=0.03, abs=1e-9)
    rise = causal.risk(1.01 * a, 1.01 * b, s) - causal.risk(0.99 * a, 0.99 * b, s)
    assert causal.slope(a, b, s) == pytest.approx(rise / 0.02, abs=1e-6)


def test_least_squares_is_what_a_pooled_sample_gives():
    x1, x2, y = np.hstack([causal.sample(0.1, 100_000, 0), causal.sample(2, 100_000, 1)])
    fitted = np.linalg.lstsq(np.stack([x1, x2], axis=1), y)[0]
    assert causal.least_squares([0.1, 2]) == pytest.approx(fitted, abs=0.01)

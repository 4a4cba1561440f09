import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import calinski_harabasz_score
from sklearn.neighbors import NearestNeighbors

from udg_tutorial import UdgError, measures


def clouds(seed):
    torch.manual_seed(seed)
    groups = torch.arange(50) % 4 % 3
    return torch.randn(50, 6) + torch.randn(3, 6)[groups], groups


@given(st.integers(0, 999))
def test_variance_share_agrees_with_scikit_learns_ratio(seed):
    features, groups = clouds(seed)
    between_to_within = calinski_harabasz_score(features.double(), groups) * 2 / 47
    expected = 100 * between_to_within / (1 + between_to_within)
    assert measures.variance_share(features, groups) == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(1, 10))
def test_neighbour_agreement_agrees_with_scikit_learns_neighbours(monkeypatch, seed, count):
    monkeypatch.setattr(measures, "ROWS_PER_CHUNK", 16)
    features, groups = clouds(seed)
    _, nearest = NearestNeighbors(n_neighbors=count, metric="cosine").fit(features).kneighbors()
    expected = 100 * (groups[nearest] == groups[:, None]).double().mean().item()
    assert measures.neighbour_agreement(features, groups, count) == pytest.approx(expected)


@pytest.mark.parametrize("measure", [measures.variance_share, measures.neighbour_agreement])
def test_bad_features_are_refused(measure):
    features, groups = clouds(0)
    with pytest.raises(UdgError, match="N group indices"):
        measure(features, groups[1:])
    with pytest.raises(UdgError, match="NaN or infinite"):
        measure(features / 0, groups)


def test_calibration_by_hand():
    # Three at 95% of which two are right, and one at 65% that is right.
    logits, labels = (
        torch.tensor([[0.95, 0.05]] * 3 + [[0.35, 0.65]]).log(),
        torch.tensor([0, 0, 1, 1]),
    )
    assert measures.reliability(logits, labels).flatten().tolist() == pytest.approx(
        [65, 95, 100, 200 / 3, 25, 75]
    )
    assert measures.calibration_error(logits, labels) == pytest.approx(35 / 4 + 85 / 4)

"""What features say about a grouping of their images, and how far confidence can be trusted."""

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.errors import require

ROWS_PER_CHUNK = 1024


def _check(features: Tensor, groups: Tensor) -> None:
    require(
        features.ndim == 2 and groups.shape == features.shape[:1],
        "Give an N×F matrix of features and N group indices, "
        f"not shapes {tuple(features.shape)} and {tuple(groups.shape)}.",
    )
    require(bool(features.isfinite().all()), "The features hold NaN or infinite values.")


def variance_share(features: Tensor, groups: Tensor) -> float:
    """The percentage of the features' total variance that lies between the groups' means."""
    _check(features, groups)
    centred = features.double() - features.double().mean(dim=0)
    total = float(centred.square().sum())
    require(total > 0, "The features are all the same, so they have no variance to share.")
    members = (centred[groups == group] for group in groups.unique())
    between = sum(len(rows) * float(rows.mean(dim=0).square().sum()) for rows in members)
    return 100 * between / total


def neighbour_agreement(features: Tensor, groups: Tensor, neighbours: int = 10) -> float:
    """The percentage of an image's nearest neighbours, by cosine, that are in its own group."""
    _check(features, groups)
    require(0 < neighbours < len(features), f"neighbours must lie from 1 to {len(features) - 1}.")
    directions, agreeing = F.normalize(features.float(), dim=1), 0
    for start in range(0, len(features), ROWS_PER_CHUNK):
        rows = slice(start, start + ROWS_PER_CHUNK)
        similarities = directions[rows] @ directions.T
        similarities.diagonal(start).fill_(-torch.inf)  # an image is not its own neighbour
        nearest = similarities.topk(neighbours, dim=1).indices
        agreeing += int((groups[nearest] == groups[rows, None]).sum())
    return 100 * agreeing / (len(features) * neighbours)


def reliability(logits: Tensor, labels: Tensor, bins: int = 10) -> Tensor:
    """Sort predictions into equal bins of confidence, and describe those that are not empty.

    The three rows are each bin's mean confidence, its accuracy and its share of the images.
    """
    _check(logits, labels)
    confidence, predictions = logits.double().softmax(dim=1).max(dim=1)
    places = (confidence * bins).long().clamp(max=bins - 1)
    counts = places.bincount()
    correct = (predictions == labels).double()
    means = [places.bincount(values) / counts for values in (confidence, correct)]
    return 100 * torch.stack([*means, counts / len(labels)])[:, counts > 0]


def calibration_error(logits: Tensor, labels: Tensor, bins: int = 10) -> float:
    """The expected calibration error: the mean gap, in points, between confidence and accuracy."""
    confidence, accuracy, share = reliability(logits, labels, bins)
    return float(((confidence - accuracy).abs() * share).sum() / 100)

"""Alignment without a network: projections of a kernel's features, found by one eigenproblem.

Both look for coefficients B (N×k), and map a point x to k(x, X) B. Both maximise
tr(Bᵀ keep B) while holding tr(Bᵀ lose B) fixed, where `lose` holds the distance between domains.

TCA (Pan et al. 2011) keeps variance. With over two domains we use the variance of the domains'
mean embeddings, which for two is a quarter of the paper's MMD².
DICA (Muandet et al. 2013) keeps the variance that the labels explain.
Departures: with classes, that is the variance between the classes' means, the limit of the
paper's regularised estimate. Both scale each component to unit variance.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from udg_tutorial.errors import require

MAX_POINTS = 5000  # time grows with the cube of the number


def gaussian_kernel(x: Tensor, y: Tensor, width: float) -> Tensor:
    """exp(−‖x − y‖² / 2 `width`²) between the rows of x and of y, in double precision."""
    return (-torch.cdist(x.double(), y.double()).square() / (2 * width**2)).exp()


@dataclass(frozen=True)
class Projection:
    """Call it on points (M×F) to get their components (M×k), of unit variance in training."""

    points: Tensor
    width: float
    coefficients: Tensor
    offset: Tensor

    def __call__(self, x: Tensor) -> Tensor:
        kernel = gaussian_kernel(x, self.points, self.width)
        return (kernel @ self.coefficients - self.offset).float()


def scatter_of_means(kernel: Tensor, groups: Tensor) -> Tensor:
    """The covariance (N×N) of the groups' mean rows of `kernel`, with every group counted once."""
    members = F.one_hot(groups.unique(return_inverse=True)[1]).T.to(kernel.dtype)
    means = members @ kernel / members.sum(dim=1, keepdim=True)
    return means.T.cov(correction=0)


def tca(
    points: Tensor, domains: Tensor, components: int, width: float, ridge: float = 1e-4
) -> Projection:
    """Transfer component analysis of `points` (N×F). A larger `ridge` aligns less."""
    kernel = _kernel(points, components, width, ridge, domains)
    keep = kernel.cov(correction=0)
    lose = scatter_of_means(kernel, domains) + ridge * torch.eye(len(points), device=points.device)
    return _solve(keep, lose, components, points, width, kernel)


def dica(
    points: Tensor,
    domains: Tensor,
    labels: Tensor,
    components: int,
    width: float,
    ridge: float = 1e-4,
) -> Projection:
    """Domain-invariant component analysis. K classes give at most K − 1 components."""
    kernel = _kernel(points, components, width, ridge, domains, labels)
    classes = len(labels.unique())
    require(components < classes, f"{classes} classes give at most {classes - 1} components.")
    keep = scatter_of_means(kernel, labels)
    norm = kernel + 1e-3 * torch.eye(len(points), device=points.device)
    lose = scatter_of_means(kernel, domains) + ridge * norm
    return _solve(keep, lose, components, points, width, kernel)


def _kernel(points: Tensor, components: int, width: float, ridge: float, *groups: Tensor) -> Tensor:
    require(
        points.ndim == 2 and all(group.shape == points.shape[:1] for group in groups),
        "Give an N×F matrix of points, with N domain indices (and N labels).",
    )
    require(len(points) <= MAX_POINTS, f"The limit is {MAX_POINTS} points: give a sample of them.")
    require(0 < components < len(points), f"components must lie from 1 to {len(points) - 1}.")
    require(width > 0 and ridge > 0, "width and ridge must be above 0.")
    require(bool(points.isfinite().all()), "The points hold NaN or infinite values.")
    return gaussian_kernel(points, points, width)


def _solve(
    keep: Tensor, lose: Tensor, components: int, points: Tensor, width: float, kernel: Tensor
) -> Projection:
    from scipy.linalg import eigh

    top = (len(points) - components, len(points) - 1)
    _, vectors = eigh(keep.cpu().numpy(), lose.cpu().numpy(), subset_by_index=top)
    coefficients = torch.from_numpy(vectors).flip(1).to(kernel.device)
    spread, mean = torch.std_mean(kernel @ coefficients, dim=0)
    return Projection(points, width, coefficients / spread, mean / spread)

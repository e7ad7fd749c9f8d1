"""A Gaussian mixture with one covariance, which smooths the ragged borders of merged groups."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot


def class_posterior(points: Tensor, membership: Tensor) -> Tensor:
    """A linear discriminant, fitted to (n_cells, n_clusters) soft labels and applied to the same cells."""
    points = points - points.mean(0)
    sizes = membership.sum(0) + 1e-9
    means = membership.T @ points / sizes[:, None]
    total = points.T @ points
    within = (total - (means.T * sizes) @ means) / len(points)
    within.diagonal().add_(1e-4 * total.diagonal().mean() / len(points) + 1e-12)
    slopes = torch.linalg.solve(within, means.T)
    return (points @ slopes - (means * slopes.T).sum(1) / 2 + sizes.log()).softmax(1)


def refine(points: Tensor, labels: np.ndarray, n_iterations: int = 10) -> Tensor:
    """Each cell's posterior after a few steps of EM, which stop before they would empty a cluster."""
    membership = one_hot(torch.from_numpy(labels)).double()
    for _ in range(n_iterations):
        posterior = class_posterior(points.double(), membership)
        if torch.bincount(posterior.argmax(1), minlength=posterior.shape[1]).min() == 0:
            break
        membership = posterior
    return membership.float()

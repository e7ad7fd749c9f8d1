"""Deep embedded clustering (Xie et al. 2016): of cells in FSSC, of genes in ClearF++."""

import torch
from torch import Tensor


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    """Return the (n_points, n_centres) squared Euclidean distances, from one matrix product."""
    squared_norms = points.square().sum(1, keepdim=True) + centres.square().sum(1)
    return torch.addmm(squared_norms, points, centres.T, alpha=-2).clamp_min(0)


def soft_assignment(latent: Tensor, centres: Tensor) -> Tensor:
    """Return Q, where :math:`q_{ij} \\propto (1 + \\|z_i - \\mu_j\\|^2)^{-1}`, with rows that sum to 1."""
    kernel = 1 / (1 + squared_distances(latent, centres))
    return kernel / kernel.sum(1, keepdim=True)


def target_distribution(assignment: Tensor) -> Tensor:
    """Return P, where :math:`p_{ij} \\propto q_{ij}^2 / \\sum_i q_{ij}`, with rows that sum to 1."""
    sharpened = assignment.square() / assignment.sum(0)
    return sharpened / sharpened.sum(1, keepdim=True)


def clustering_loss(target: Tensor, assignment: Tensor) -> Tensor:
    """Return KL(P‖Q), averaged over the rows."""
    divergence = torch.xlogy(target, target) - target * assignment.log()
    return divergence.sum(1).mean()

"""Clusters of genes, with each gene a point whose coordinates are its samples."""

import numpy as np
import torch
from torch import Tensor

from scglean._torch.dec import clustering_loss, soft_assignment, target_distribution
from scglean._torch.device import to_array, to_tensor
from scglean._torch.k_means import k_means, nearest
from scglean._torch.minibatches import minibatches
from scglean._torch.mlp import MLP
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay
from scglean.estimators.clearf.z_scores import ZScores

#: Coordinates of a gene: its leading principal components, on at most ``_SAMPLES`` samples.
_DIMENSIONS, _SAMPLES = 32, 1000
_HIDDEN, _LATENT, _BATCH = 64, 10, 256
_PRETRAINING_STEPS, _CLUSTERING_STEPS = 150, 50
_GENES_PER_CLUSTER = 25


def cluster_genes(
    z: ZScores, method: str, n_clusters: int | None, rng: np.random.Generator, device: torch.device
) -> np.ndarray:
    """Each gene's cluster, from 0, largest first. ``n_clusters=None`` chooses the number."""
    coordinates, n_programmes = gene_coordinates(z, rng)
    if n_clusters is None:  # the paper finds 5 to 20 safe
        n_clusters = min(int(np.clip(n_programmes, 5, 20)), z.shape[1] // _GENES_PER_CLUSTER)
    if n_clusters <= 1:
        return np.zeros(z.shape[1], dtype=np.int64)
    points = to_tensor(coordinates, device)
    if method == "dec":
        labels = deep_embedded_clustering(points, n_clusters, rng)
    else:
        labels = to_array(k_means(points, n_clusters, rng, n_starts=2)[1])
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def gene_coordinates(z: ZScores, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """(n_genes, n_dimensions), and how many components stand above Marchenko and Pastur's noise edge."""
    z = z.rows(np.sort(rng.choice(z.shape[0], min(z.shape[0], _SAMPLES), replace=False)))
    basis = rng.standard_normal((z.shape[0], min(_DIMENSIONS, *z.shape)))
    for _ in range(3):
        basis = np.linalg.qr(z.times(np.ascontiguousarray(z.projected(basis).T)))[0]
    coordinates = z.projected(basis).T
    variances, axes = np.linalg.eigh(coordinates.T.astype(np.float64) @ coordinates)
    edge = (np.sqrt(z.shape[0]) + np.sqrt(z.shape[1])) ** 2
    coordinates = coordinates @ axes
    # On one scale, a gene's place follows its pattern and not how much of it is noise.
    lengths = np.linalg.norm(coordinates, axis=1, keepdims=True)
    return coordinates * (np.sqrt(len(axes)) / np.maximum(lengths, 1e-6)), int((variances > edge).sum())


def deep_embedded_clustering(points: Tensor, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Pretrain an autoencoder, start from k-means on its latent space, then minimise KL(P‖Q)."""
    widths = (points.shape[1], _HIDDEN, _LATENT)
    encoder, decoder = MLP.random(widths, rng, points.device), MLP.random(widths[::-1], rng, points.device)
    batches = ((rows,) for rows in minibatches(len(points), _BATCH, rng))

    def reconstruction_loss(rows: Tensor) -> Tensor:
        batch = points[rows]
        return (decoder(encoder(batch)) - batch).square().mean()

    optimiser = Adam([*encoder.parameters(), *decoder.parameters()], 1e-2)
    run_steps(reconstruction_loss, batches, optimiser, _PRETRAINING_STEPS, rate=warm_up_and_decay)
    with torch.no_grad():
        centres = k_means(encoder(points), n_clusters, rng, n_iterations=15)[0].to(points.device)

    def dec_loss(rows: Tensor) -> Tensor:
        assignment = soft_assignment(encoder(points[rows]), centres)
        return clustering_loss(target_distribution(assignment.detach()), assignment)

    optimiser = Adam([*encoder.parameters(), centres.requires_grad_()], 1e-3)
    run_steps(dec_loss, batches, optimiser, _CLUSTERING_STEPS)
    with torch.no_grad():
        return to_array(nearest(encoder(points), centres))

"""Clusters of genes, with each gene a point whose coordinates are its samples."""

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.sampling import uniform_sample
from scglean._torch.dec import clustering_loss, soft_assignment, target_distribution
from scglean._torch.device import to_array, to_tensor
from scglean._torch.k_means import k_means, nearest_centre
from scglean._torch.minibatches import minibatches
from scglean._torch.mlp import MLP
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps, warm_up_and_decay
from scglean.estimators.clearf.z_scores import ZScores
from scglean.estimators.metrics.noise_edge import noise_edge

#: A gene's coordinates are so many leading principal components, of at most so many samples.
_N_COMPONENTS = 32
_MAX_SAMPLES = 1000
_N_POWER_ITERATIONS = 3
#: The paper finds from 5 to 20 clusters safe. Few genes get fewer, so that each cluster can be embedded.
_MIN_CLUSTERS = 5
_MAX_CLUSTERS = 20
_MIN_GENES_PER_CLUSTER = 25
#: DEC's autoencoder and its two stages of training.
_HIDDEN_WIDTH = 64
_LATENT_WIDTH = 10
_BATCH_SIZE = 256
_PRETRAINING_STEPS = 150
_PRETRAINING_LEARNING_RATE = 1e-2
_CLUSTERING_STEPS = 50
_CLUSTERING_LEARNING_RATE = 1e-3


def cluster_genes(
    z: ZScores, method: str, n_clusters: int | None, rng: np.random.Generator, device: torch.device
) -> np.ndarray:
    """Return each gene's cluster, numbered from 0 by falling size.

    With ``n_clusters=None`` there is one cluster for each principal component above the noise.
    """
    n_genes = z.shape[1]
    coordinates, n_above_noise = gene_coordinates(z, rng)
    if n_clusters is None:
        n_clusters = int(np.clip(n_above_noise, _MIN_CLUSTERS, _MAX_CLUSTERS))
        n_clusters = min(n_clusters, n_genes // _MIN_GENES_PER_CLUSTER)
    if n_clusters <= 1:
        return np.zeros(n_genes, dtype=np.int64)

    points = to_tensor(coordinates, device)
    if method == "dec":
        labels = deep_embedded_clustering(points, n_clusters, rng)
    else:
        labels = to_array(k_means(points, n_clusters, rng, n_starts=2)[1])
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size)[labels]


def gene_coordinates(z: ZScores, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Return the genes' (n_genes, n_components) principal components, and how many stand above the noise."""
    z = z.rows(uniform_sample(z.shape[0], _MAX_SAMPLES, rng)).by_rows()
    n_samples, n_genes = z.shape
    n_components = min(_N_COMPONENTS, n_samples, n_genes)

    # This is a randomised SVD. scikit-learn's needs Z dense, which made a fit on cells at least 19% slower.
    basis = rng.standard_normal((n_samples, n_components))
    for _ in range(_N_POWER_ITERATIONS):
        loadings = np.ascontiguousarray(z.projected(basis).T)
        basis, _ = np.linalg.qr(z.times(loadings))
    coordinates = z.projected(basis).T
    sums_of_squares, axes = np.linalg.eigh(coordinates.T.astype(np.float64) @ coordinates)
    coordinates = coordinates @ axes
    n_above_noise = int((sums_of_squares / n_samples > noise_edge(n_samples, n_genes)).sum())

    # At one length, a gene's place follows its pattern and not how much of it is noise.
    lengths = np.maximum(np.linalg.norm(coordinates, axis=1, keepdims=True), 1e-6)
    return coordinates * (np.sqrt(n_components) / lengths), n_above_noise


def deep_embedded_clustering(points: Tensor, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Pretrain an autoencoder, start from k-means on its latent space, then minimise KL(P‖Q)."""
    widths = (points.shape[1], _HIDDEN_WIDTH, _LATENT_WIDTH)
    encoder = MLP.random(widths, rng, points.device)
    decoder = MLP.random(widths[::-1], rng, points.device)
    batches = ((rows,) for rows in minibatches(len(points), _BATCH_SIZE, rng))

    def reconstruction_loss(rows: Tensor) -> Tensor:
        batch = points[rows]
        return (decoder(encoder(batch)) - batch).square().mean()

    optimiser = Adam([*encoder.parameters(), *decoder.parameters()], _PRETRAINING_LEARNING_RATE)
    run_steps(reconstruction_loss, batches, optimiser, _PRETRAINING_STEPS, annealing=warm_up_and_decay)
    with torch.no_grad():
        centres = k_means(encoder(points), n_clusters, rng, n_iterations=15)[0].to(points.device)

    def dec_loss(rows: Tensor) -> Tensor:
        assignment = soft_assignment(encoder(points[rows]), centres)
        return clustering_loss(target_distribution(assignment.detach()), assignment)

    optimiser = Adam([*encoder.parameters(), centres.requires_grad_()], _CLUSTERING_LEARNING_RATE)
    run_steps(dec_loss, batches, optimiser, _CLUSTERING_STEPS)
    with torch.no_grad():
        return to_array(nearest_centre(encoder(points).cpu(), centres.detach().cpu()))

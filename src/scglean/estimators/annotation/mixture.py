"""Cells as a mixture of negative-binomial profiles, each at several depths."""

import numpy as np
import torch

from scglean._matrix.moments import group_means
from scglean._torch.k_means import k_means

#: The negative binomial's θ, for every gene. Wide, so that no single gene decides.
DISPERSION = 2.0
#: The depths, relative to its profile's, at which a cell may have been measured.
SCALES = np.exp(np.linspace(-2, 2, 7))
#: A type is split into states, each with a profile of its own, as far as it has the cells for them.
_MAX_STATES = 8
_MIN_CELLS_PER_STATE = 20


def log_likelihood_by_scale(counts: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Return (n_cells, n_profiles, n_scales) log-likelihoods, less a term that depends on the cell alone."""
    means = (profiles[:, None] * SCALES[:, None]).reshape(-1, profiles.shape[1])
    per_molecule = -np.log1p(DISPERSION / means).astype(np.float32)
    per_cell = -DISPERSION * np.log1p(means / DISPERSION).sum(1).astype(np.float32)
    terms = counts @ per_molecule.T
    terms += per_cell
    return terms.reshape(len(counts), len(profiles), len(SCALES))


def profile_log_likelihood(counts: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Return (n_cells, n_profiles) log-likelihoods, with the scales summed out."""
    parts = np.array_split(counts, 1 + len(counts) * len(profiles) // 2**16)  # each fits the cache
    return np.concatenate([log_sum_exp(log_likelihood_by_scale(part, profiles)) for part in parts])


def own_profile_log_likelihood(counts: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Return each cell's log-likelihood under its own row of ``profiles``, with the scales summed out."""
    counts = counts.astype(np.float32, copy=False)
    profiles = profiles.astype(np.float32, copy=False)
    by_scale = [_own_log_likelihood(counts, profiles * scale) for scale in SCALES.tolist()]
    return log_sum_exp(np.stack(by_scale, axis=-1))


def _own_log_likelihood(counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    # On most CPUs NumPy vectorises log, but not log1p.
    return -(counts * np.log(1 + DISPERSION / means) + DISPERSION * np.log(1 + means / DISPERSION)).sum(1)


def log_sum_exp(terms: np.ndarray) -> np.ndarray:
    """Return ln Σ exp over the last axis. Terms are floored, since denormal numbers are very slow."""
    largest = terms.max(-1)
    return largest + np.log(np.exp(np.maximum(terms - largest[..., None], -30)).sum(-1))


def cluster_cells(points: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Return k-means labels from 0, with no empty cluster."""
    labels = k_means(torch.from_numpy(points.astype(np.float32)), n_clusters, rng, n_iterations=10)[1]
    return np.unique(labels.numpy(), return_inverse=True)[1]


def smoothed_means(counts: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return each cluster's mean counts, as if it also had one cell of ``prior``, which is positive."""
    sizes = np.bincount(labels)[:, None]
    return (group_means(counts, labels, len(sizes)) * sizes + prior) / (sizes + 1)


def reference_profiles(
    counts: np.ndarray, classes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Split each type into up to eight states. Return their mean counts, and each cell's state."""
    labels = np.empty(len(counts), dtype=np.int64)
    floor = 0.3 * counts.mean(0).clip(max=1) + 0.01
    profiles: list[np.ndarray] = []
    for code in np.unique(classes):
        cells = counts[classes == code]
        n_states = int(np.clip(len(cells) // _MIN_CELLS_PER_STATE, 1, _MAX_STATES))
        states = cluster_cells(np.log1p(cells), n_states, rng)
        labels[classes == code] = states + len(profiles)
        profiles.extend(smoothed_means(cells, states, cells.mean(0) + floor))
    return np.array(profiles), labels

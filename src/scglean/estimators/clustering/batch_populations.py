"""The populations of each batch, found without comparing a cell with one of another batch."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd

from scglean._matrix.cells import Cells
from scglean._matrix.moments import group_means
from scglean._scale.normalise import log_normalise
from scglean._torch.k_means import k_means
from scglean.estimators.metrics.noise_edge import noise_edge
from scglean.estimators.selection.candidates import choose_candidates, excess_variance

N_GENES = 1000
#: The principal components above the noise are used, within these limits.
MIN_COMPONENTS = 3
MAX_COMPONENTS = 30
#: A larger batch is sampled, since a population's mean is precise enough by then.
MAX_CELLS = 1500
#: k-means first cuts a batch into at most so many groups, of at least so many cells on average.
MAX_GROUPS = 15
CELLS_PER_GROUP = 3
#: Groups closer than so many standard deviations are one population: the halves of a normal
#: distribution are 2.65 apart.
MIN_SEPARATION = 2.7
#: A population needs this share of its batch, so that a few doublets or stray cells are no evidence.
MIN_SHARE = 0.04
MIN_CELLS = 3


@dataclass(frozen=True)
class Populations:
    """The populations of one batch, a row for each."""

    profiles: np.ndarray  #: (n_populations, n_genes) mean z-scores
    noise: np.ndarray  #: the expected squared error of each profile, from its number of cells
    positions: np.ndarray  #: (n_populations, n_components) means along the axes of variation within batches

    def __len__(self) -> int:
        return len(self.noise)


def find_populations(cells: Cells) -> list[Populations]:
    """The populations of each batch, in the genes that vary most within batches.

    The generator is not the fit's, so that the result is a property of the data and not of the seed.
    """
    rng = np.random.default_rng(0)
    sampled = [rng.permutation(rows)[:MAX_CELLS] for rows in _batch_rows(cells.batches)]
    cells = cells[np.concatenate(sampled)]
    scores = excess_variance(log_normalise(cells.counts, cells.size_factors), cells.batches)
    cells = cells.genes(choose_candidates(cells.counts, scores, n_candidates=N_GENES))
    members = _batch_rows(cells.batches)
    z_scores = log_normalise(cells.counts, cells.size_factors).toarray()
    z_scores -= z_scores.mean(0)
    z_scores /= np.sqrt(z_scores.var(0) + 0.01)
    z_scores.clip(-10, 10, out=z_scores)
    points = _components_within_batches(z_scores, np.log(cells.size_factors), members, rng)
    return [_describe(z_scores[rows], points[rows], distinct_groups(points[rows], rng)) for rows in members]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between each row of ``a`` and each row of ``b``."""
    return (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T


def _batch_rows(batches: np.ndarray) -> list[np.ndarray]:
    """The rows of each batch, ascending."""
    return np.split(np.argsort(batches, kind="stable"), np.cumsum(np.bincount(batches))[:-1])


def _components_within_batches(
    z_scores: np.ndarray, depth: np.ndarray, members: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Principal components of what is left without each batch's mean and the trend with ``depth``."""
    residuals = z_scores.copy()
    depth = depth.copy()
    for rows in members:
        residuals[rows] -= residuals[rows].mean(0)
        depth[rows] -= depth[rows].mean()
    residuals -= np.outer(depth, depth @ residuals / (depth @ depth + 1e-9))
    _, singular_values, axes = randomized_svd(
        residuals, MAX_COMPONENTS, n_oversamples=0, n_iter=3, random_state=int(rng.integers(2**31))
    )
    # Axes of noise would blur a weak contrast. The edge is scaled, since the genes' variances are unequal.
    gene_variances = (residuals**2).mean(0, dtype=np.float64)
    noise_variance = (gene_variances**2).sum() / (gene_variances.sum() + 1e-12)
    edge = noise_variance * noise_edge(max(len(residuals) - len(members), 1), len(gene_variances))
    n_above_edge = int((singular_values**2 / len(residuals) > edge).sum())
    return (residuals @ axes[: max(n_above_edge, MIN_COMPONENTS)].T).astype(np.float64)


def distinct_groups(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each cell's group: k-means makes too many, and the two closest merge until all are distinct."""
    n_groups = min(MAX_GROUPS, len(points) // CELLS_PER_GROUP)
    if n_groups < 2:
        return np.zeros(len(points), dtype=np.int64)
    labels = k_means(torch.from_numpy(points), n_groups, rng, n_iterations=10)[1].numpy()
    labels = np.unique(labels, return_inverse=True)[1]
    while labels.any():
        separations = _separations(points, labels)
        a, b = sorted(np.unravel_index(separations.argmin(), separations.shape))
        if separations[a, b] > MIN_SEPARATION:
            break
        labels = np.where(labels == b, a, labels - (labels > b))
    return labels


def _separations(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Standard deviations between each two groups, along the line through their means."""
    membership = np.eye(labels.max() + 1)[labels]
    sizes = membership.sum(0)
    means = membership.T @ points / sizes[:, None]
    # Entry (i, b) is the deviation of cell i from its group's mean, along the line from there to group b.
    deviations = points - means[labels]
    along = deviations @ means.T
    along -= along[np.arange(len(points)), labels][:, None]
    squares = membership.T @ along**2
    distances = squared_distances(means, means).clip(0)
    # A cell or two have no spread to measure, so each group gets one more cell of the usual spread.
    usual = (deviations**2).sum() / (points.shape[1] * (len(points) - len(sizes)))
    variances = (squares + usual * distances) / sizes[:, None]
    separations = distances / np.sqrt((variances + variances.T) / 2 + 1e-12)
    # Small groups part by chance.
    separations -= 3 * np.sqrt(1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(separations, np.inf)
    return separations


def _describe(z_scores: np.ndarray, points: np.ndarray, labels: np.ndarray) -> Populations:
    sizes = np.bincount(labels)
    large = np.flatnonzero(sizes >= max(MIN_CELLS, MIN_SHARE * len(labels)))
    profiles = group_means(z_scores, labels, len(sizes))[large]
    mean_squares = np.bincount(labels, (z_scores**2).sum(1))[large] / sizes[large]
    variances = mean_squares - (profiles**2).sum(1)
    positions = group_means(points, labels, len(sizes))[large]
    return Populations(profiles, variances / (sizes[large] - 1), positions)

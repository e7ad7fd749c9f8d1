"""k-means that gives the same answer on every run.

scikit-learn's adds up its threads' sums in the order in which they finish, and changes the
process's BLAS thread count while it runs.
"""

import numpy as np
import torch
from torch import Tensor

from scglean._torch.rows import map_rows

#: Greedy k-means++ tries so many points for each centre.
_N_TRIALS = 4
#: So many distances stay in the cache, and are worth a thread.
_DISTANCES_AT_ONCE = 2**19


def group_means(points: Tensor, labels: Tensor, n_groups: int) -> Tensor:
    """Return the (n_groups, n_dimensions) means of each group's points. An empty group gets zeros."""
    # Each of Lloyd's iterations calls this, and the group_means of _matrix takes 2.6 to 4 times as long.
    sums = points.new_zeros(n_groups, points.shape[1]).index_add_(0, labels, points)
    sizes = torch.bincount(labels, minlength=n_groups)
    return sums / sizes.clamp_min(1)[:, None]


def nearest_centre(points: Tensor, centres: Tensor) -> Tensor:
    """Return the number of each point's closest centre. Both are on the CPU."""
    # A point's own squared norm is the same for every centre, so it is left out of the distances.
    squared_norms = centres.square().sum(1)

    def nearest(rows: slice) -> Tensor:
        distances = torch.addmm(squared_norms, points[rows], centres.T, alpha=-2)
        return torch.from_numpy(distances.numpy().argmin(1))  # four times as fast as torch's

    if len(points) * len(centres) <= _DISTANCES_AT_ONCE:
        return nearest(slice(None))
    return map_rows(nearest, len(points), max(_DISTANCES_AT_ONCE // len(centres), 1), points.device)


def k_means_plus_plus(points: Tensor, n_centres: int, rng: np.random.Generator) -> Tensor:
    """Choose initial centres among the points, by greedy k-means++.

    For each centre, a few points are drawn in proportion to their squared distance from the centres
    so far. The one that lowers the sum of those distances most is kept.
    """
    coordinates = np.ascontiguousarray(points.numpy().T)
    squared_norms = (coordinates**2).sum(0)

    def distances_from(rows: list[int] | np.ndarray) -> np.ndarray:
        products = coordinates[:, rows].T @ coordinates
        return np.maximum(squared_norms[rows, None] + squared_norms - 2 * products, 0)

    chosen = [int(rng.integers(len(points)))]
    distances = distances_from(chosen)[0]
    for _ in range(n_centres - 1):
        cumulative = distances.cumsum(dtype=np.float64)
        draws = rng.random(_N_TRIALS) * cumulative[-1]
        trials = np.minimum(np.searchsorted(cumulative, draws), len(points) - 1)
        distances_after = np.minimum(distances_from(trials), distances)
        best = int(distances_after.sum(1).argmin())
        chosen.append(int(trials[best]))
        distances = distances_after[best]
    return points[chosen]


def lloyd_iterations(points: Tensor, centres: Tensor, n_iterations: int) -> tuple[Tensor, Tensor]:
    """Run Lloyd's iterations, and return the centres and labels. A centre without points stays put."""
    labels = nearest_centre(points, centres)
    for _ in range(n_iterations):
        has_points = torch.bincount(labels, minlength=len(centres)) > 0
        means = group_means(points, labels, len(centres))
        centres = torch.where(has_points[:, None], means, centres)
        previous_labels = labels
        labels = nearest_centre(points, centres)
        if torch.equal(labels, previous_labels):
            break
    return centres, labels


def k_means(
    points: Tensor, n_clusters: int, rng: np.random.Generator, *, n_starts: int = 1, n_iterations: int = 30
) -> tuple[Tensor, Tensor]:
    """Return the centres and labels of the start with the smallest inertia, on the CPU."""
    points = points.detach().cpu()
    solutions = []
    inertias = []
    for _ in range(n_starts):
        initial_centres = k_means_plus_plus(points, n_clusters, rng)
        centres, labels = lloyd_iterations(points, initial_centres, n_iterations)
        solutions.append((centres, labels))
        inertias.append(float((points - centres[labels]).square().sum()))
    return solutions[int(np.argmin(inertias))]

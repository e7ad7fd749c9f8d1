"""Linked batches: laid over one another before the cells are clustered, and kept out of the genes."""

import numpy as np
import torch
from torch import Tensor

from scglean._matrix import moments
from scglean._matrix.cells import Cells
from scglean._matrix.storage import spans
from scglean._scale.normalise import log_normalise
from scglean._torch.k_means import group_means
from scglean.estimators.clustering.batch_populations import (
    distinct_groups,
    squared_distances,
)

#: Neighbours are sought among at most so many cells of each side, and at most so many pairs are kept.
MAX_CELLS = 2000
MAX_PAIRS = 1000
#: A cell's neighbours on the other side, or a tenth of that side if this is fewer.
N_NEIGHBOURS = 20
#: A cell moves by the mean offset of so many paired cells near it.
N_SMOOTHED = 30
#: The first pairs join the facing edges of two clouds, so one move does not cover the whole offset. Moves
#: are repeated until one is under this share of the first.
MAX_ITERATIONS = 12
MIN_MOVE = 0.1
#: The squared difference of two groups' offsets may be this share of their squared distance. For two
#: different types that are as far from each other as from a shared one, the share is 4/3.
MAX_DISAGREEMENT = 0.4
#: A gene is out if batches move it, within clusters, by more than this share of what clusters do.
_BATCH_SHARE = 0.5


def align(latent: Tensor, batches: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Within each group of linked batches, move one batch after another onto the larger ones.

    The offsets come from mutual nearest neighbours (Haghverdi et al. 2018). They are local, since a
    condition changes some cell types and spares others. Cells of group -1 stay where they are.
    """
    aligned = latent.clone()
    for group in np.unique(groups[groups >= 0]):
        rows = np.flatnonzero(groups == group)
        codes, sizes = np.unique(batches[rows], return_counts=True)
        largest, *others = codes[np.argsort(-sizes, kind="stable")]
        placed = rows[batches[rows] == largest]
        for code in others:
            moving = rows[batches[rows] == code]
            reference = aligned[rng.permutation(placed)[:MAX_CELLS]]
            aligned[moving] = _move_onto(reference, latent[moving], rng)
            placed = np.concatenate([placed, moving])
    return aligned


def _move_onto(reference: Tensor, points: Tensor, rng: np.random.Generator) -> Tensor:
    """Subtract a batch's offsets. A cell without a counterpart moves as the paired cells nearest to it do."""
    sampled = torch.from_numpy(rng.permutation(len(points))[:MAX_CELLS])
    moved = points.clone()
    move_lengths = []
    for _ in range(MAX_ITERATIONS):
        pairs = _mutual_neighbours(moved[sampled], reference)
        pairs = pairs[rng.permutation(len(pairs))[:MAX_PAIRS]]
        own = sampled[pairs[:, 0]]
        counterparts = reference[pairs[:, 1]]
        kept = _consistent_pairs(moved[own].double().numpy(), counterparts.double().numpy(), rng)
        anchors, anchor_of_pair = own[kept].unique(return_inverse=True)
        offsets = group_means(counterparts[kept], anchor_of_pair, len(anchors)) - moved[anchors]
        for rows in spans(len(points), MAX_CELLS):
            distances = torch.cdist(points[rows], points[anchors])
            nearest = distances.topk(min(N_SMOOTHED, len(anchors)), largest=False).indices
            moved[rows] += offsets[nearest].mean(1)
        move_lengths.append(offsets.mean(0).norm())
        if move_lengths[-1] < MIN_MOVE * move_lengths[0]:
            break
    return moved


def _mutual_neighbours(points: Tensor, reference: Tensor) -> Tensor:
    """(n_pairs, 2) rows of ``points`` and ``reference`` that are among each other's nearest."""
    distances = torch.cdist(points, reference)
    mutual = torch.ones_like(distances, dtype=torch.bool)
    for axis, n_cells in enumerate(distances.shape):
        n_neighbours = min(N_NEIGHBOURS, 1 + n_cells // 10)
        mutual &= distances <= distances.topk(n_neighbours, axis, largest=False).values.amax(axis, True)
    return mutual.nonzero()


def _consistent_pairs(points: np.ndarray, counterparts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flag the pairs whose offset a batch effect can explain.

    A type that one batch alone has still finds mutual neighbours, in its nearest relative. But the offset
    of those pairs is then a difference of types, unlike that of the pairs nearby. Of two groups of pairs
    that disagree, the one with the shorter offset is believed.
    """
    labels = distinct_groups(np.hstack([points, counterparts]), rng)
    offsets = moments.group_means(counterparts - points, labels, labels.max() + 1)
    midpoints = moments.group_means(counterparts + points, labels, labels.max() + 1) / 2
    allowed = MAX_DISAGREEMENT * squared_distances(midpoints, midpoints)
    disagree = squared_distances(offsets, offsets) > allowed
    believed = np.zeros(len(offsets), dtype=bool)
    for group in np.argsort((offsets**2).sum(1), kind="stable"):
        believed[group] = not disagree[group, believed].any()
    return believed[labels]


def follows_batch(cells: Cells, labels: np.ndarray) -> np.ndarray:
    """Flag the genes that differ between the batches of a cluster nearly as much as between clusters."""
    values = log_normalise(cells.counts, cells.size_factors)
    mean, variance = moments.mean_and_variance(values)

    def explained(groups: np.ndarray) -> tuple[np.ndarray, int]:
        """Return each gene's variance between the groups, and their number."""
        names, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        sums = moments.group_sums(values, codes, len(names))
        return (sums**2 / sizes[:, None]).sum(0) / len(cells) - mean**2, len(names)

    by_cluster, n_clusters = explained(labels)
    by_both, n_groups = explained(labels * (cells.batches.max() + 1) + cells.batches)
    by_chance = (variance - by_both) * (n_groups - n_clusters) / max(len(cells) - n_groups, 1)
    return by_both - by_cluster - 2 * by_chance > _BATCH_SHARE * by_cluster + 1e-12

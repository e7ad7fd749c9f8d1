"""A second look within each cluster, for a rare type that the first look missed.

Among all cells, the few genes of a rare type are lost in the differences between lineages. Within its
lineage they stand out. Only rare groups are taken from this look: larger divisions of one cluster often
follow the donor or the cells' quality, and the first look judges those against the other types.
"""

import numpy as np
import torch
from torch import Tensor

from scglean._calls.threads import in_parallel
from scglean._matrix.cells import Cells
from scglean._matrix.moments import variance_within_groups
from scglean._scale.normalise import log_normalise
from scglean._torch.eigenpairs import principal_components
from scglean.estimators.clustering.geometry import Geometry
from scglean.estimators.clustering.merging import MIN_SHARE, merge_groups, small_groups
from scglean.estimators.selection.candidates import excess_variance

#: A group is rare with less than this share of all cells.
_RARE_SHARE = 0.012
#: The second look makes many more tests than the first, and so asks for more evidence. With 3, it split
#: off clumps of a dozen odd cells in real data.
_MIN_EVIDENCE = 4.3
#: Even a clear gap needs about so many cells to give that evidence.
_MIN_CELLS = 14
_N_GENES = 100
_N_COMPONENTS = 10
#: This is added to each gene's variance, so that one molecule of a rare gene is no large z-score.
_VARIANCE_FLOOR = 0.05
_MIN_GROUPS = 8
_MAX_GROUPS = 60
_CELLS_PER_GROUP = 25


def find_rare_groups(
    components: Tensor, cells: Cells, weights: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return each cell's rare group, from 0, or -1 if it is in none.

    A cluster is looked at twice: in the ``components`` of all cells, which are denoised but may lack a rare
    type's genes, and in the components of its own variable genes.
    """
    rare_groups = np.full(len(cells), -1)
    if _RARE_SHARE * len(cells) < _MIN_CELLS:
        return rare_groups
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    members = [rows for rows in members if len(rows) >= 2 * _MIN_CELLS]

    def look_within(task: tuple[np.ndarray, np.random.Generator]) -> list[list[np.ndarray]]:
        rows, own_rng = task
        views = components[rows], _own_components(cells[rows], own_rng)
        return [
            [rows[node] for node in _rare_nodes(view, weights[rows] / weights.sum(), own_rng)]
            for view in views
        ]

    for by_view in in_parallel(look_within, zip(members, rng.spawn(len(members)), strict=True)):
        for nodes in by_view:
            was_found = rare_groups >= 0
            for rows in nodes:
                if was_found[rows].mean() < 0.5:
                    rare_groups[rows] = rare_groups.max() + 1
    # A later group can take most cells of an earlier one, whose remnant is no group.
    sizes = np.bincount(rare_groups + 1)[rare_groups + 1]
    return np.where(sizes >= _MIN_CELLS // 2, rare_groups, -1)


def _rare_nodes(components: Tensor, shares: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Grow one cluster's own tree, and return the rows of each rare side of a real split, from the top."""
    geometry = Geometry.of(components, rng)
    n_groups = np.clip(len(shares) // _CELLS_PER_GROUP, _MIN_GROUPS, _MAX_GROUPS)
    tree, leaves = merge_groups(geometry, shares, small_groups(geometry, n_groups, rng))
    is_real = (tree.splits["resolution"] <= 1) & (tree.splits["evidence"] >= _MIN_EVIDENCE)
    node_shares = tree.sizes(leaves, shares)[1:]
    is_rare = (node_shares > MIN_SHARE) & (node_shares < _RARE_SHARE)
    nodes = 1 + np.flatnonzero(np.repeat(is_real, 2) & is_rare)
    return [tree.cells_of(int(node), leaves) for node in nodes]


def _own_components(cells: Cells, rng: np.random.Generator) -> Tensor:
    """Return the principal components of the genes that vary most among these cells, within batches."""
    batches = np.unique(cells.batches, return_inverse=True)[1]
    values = log_normalise(cells.counts, cells.size_factors)
    values = values[:, np.argsort(-excess_variance(values, batches), kind="stable")[:_N_GENES]]
    batch_means, variances = variance_within_groups(values, batches)
    z_scores = (values.toarray() - batch_means[batches]) / np.sqrt(variances + _VARIANCE_FLOOR)
    return principal_components(torch.from_numpy(z_scores).float(), _N_COMPONENTS, rng)

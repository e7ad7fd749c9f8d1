"""The few genes that tell the two sides of each split apart."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import group_sums
from scglean.estimators.clustering.tree import Tree

N_SPLIT_GENES = 3
#: This is added to each gene's variance within the sides, so that a faint gene does not lead.
_VARIANCE_FLOOR = 0.05
#: A gene is named only if it is so many standard deviations higher than on the other side.
_MIN_EFFECT = 0.5


def split_genes(
    log_values: sparse.csr_array, weights: np.ndarray, tree: Tree, leaves: np.ndarray
) -> np.ndarray:
    """Return, for each node, the columns that are highest in it against its sibling, or -1 for too few."""
    n_nodes = len(tree.parents)
    sizes = np.maximum(tree.sizes(leaves, weights), 1e-12)[:, None]

    def node_means(entries: np.ndarray) -> np.ndarray:
        weighted = with_values(log_values, entries * per_entry(log_values, weights))
        return tree.totals(group_sums(weighted, leaves, n_nodes)) / sizes

    means = node_means(log_values.data)
    variances = np.maximum(node_means(log_values.data**2) - means**2, 0)
    nodes = np.arange(1, n_nodes)
    siblings = np.where(nodes % 2, nodes + 1, nodes - 1)
    spreads = np.sqrt((variances[nodes] + variances[siblings]) / 2 + _VARIANCE_FLOOR)
    effects = (means[nodes] - means[siblings]) / spreads
    # A gene that is off on the other side makes a better key than one that is a little lower there, as
    # ribosomal genes are.
    own_shares = 1 - np.minimum(means[siblings] / np.maximum(means[nodes], 1e-12), 1)
    scores = np.where(effects >= _MIN_EFFECT, effects * own_shares, 0)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :N_SPLIT_GENES]
    genes = np.full((n_nodes, N_SPLIT_GENES), -1)
    genes[1:, : best.shape[1]] = np.where(np.take_along_axis(scores, best, axis=1) > 0, best, -1)
    return genes

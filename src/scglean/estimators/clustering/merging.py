"""The growing of the tree: k-means makes many small groups, which are merged pair by pair.

Merging groups a and b costs ‖m_a − m_b‖² (1/s_a + 1/s_b)^−0.3, with m their mean directions and s their
shares of the cells. Ward's method has the power −1, and so cuts large types in two before it sets a small
one apart; the power 0 spends clusters on a few outliers. The cheapest merge is made first.

Size counts because a small, distant group is often just the tail of a large one. Where a real valley
shows that it is not, and the group is far from its neighbour, it stays apart at resolution 1.
"""

import numpy as np
import pandas as pd

from scglean._matrix.moments import group_sums
from scglean._torch.k_means import k_means
from scglean.estimators.clustering.geometry import Geometry
from scglean.estimators.clustering.tree import COST_LIMIT, Tree
from scglean.estimators.clustering.valley import Valley, valley_between

_SIZE_POWER = 0.3
#: A group under this share of the cells can stay apart behind a real valley.
_SMALL_SHARE = 0.03
#: It must be far, in standard deviations or in direction. The first finds a tight type near the centre of
#: all cells, and the second a loose one beside a wide neighbour.
_MIN_SEPARATION = 7
_MIN_SQUARED_DISTANCE = 0.6
#: Under this share, a real valley does not make a cluster. An atlas has dozens of such clumps.
MIN_SHARE = 7e-4
#: Fewer cells than this are outliers, however far away.
_MIN_CELLS = 6
_K_MEANS_ITERATIONS = 15


def small_groups(geometry: Geometry, n_groups: int, rng: np.random.Generator) -> np.ndarray:
    """Return each cell's group, from 0. There are fewer than ``n_groups`` if many cells are identical."""
    _, groups = k_means(geometry.smoothed, n_groups, rng, n_iterations=_K_MEANS_ITERATIONS)
    return np.unique(groups.numpy(), return_inverse=True)[1]


def merge_groups(
    geometry: Geometry,
    weights: np.ndarray,
    groups: np.ndarray,
    *,
    stays_apart: np.ndarray | None = None,
    cost_scale: float = 1.0,
) -> tuple[Tree, np.ndarray]:
    """Merge the groups into a tree, and return it with each cell's leaf.

    A cell counts by its weight. ``stays_apart`` flags groups that are to be clusters at resolution 1.
    ``cost_scale`` multiplies every cost.
    """
    n_groups = groups.max() + 1
    members = [np.flatnonzero(groups == group) for group in range(n_groups)]
    n_cells = np.bincount(groups)
    shares = np.bincount(groups, weights) / weights.sum()
    weighted = geometry.smoothed.double().numpy() * (weights / weights.sum())[:, None]
    means = group_sums(weighted, groups, n_groups) / shares[:, None]
    is_left = np.ones(n_groups, dtype=bool)
    is_apart = np.zeros(n_groups, dtype=bool) if stays_apart is None else stays_apart

    def costs_of(a: int) -> np.ndarray:
        costs = cost_scale * ((means - means[a]) ** 2).sum(1) * (1 / shares + 1 / shares[a]) ** -_SIZE_POWER
        is_few = n_cells < _MIN_CELLS
        costs = np.where(is_few | is_few[a], _below_limit(costs), costs)
        costs = np.where(is_apart | is_apart[a], _above_limit(costs), costs)
        costs[a] = np.inf
        return np.where(is_left, costs, np.inf)

    costs = np.array([costs_of(group) for group in range(n_groups)])
    merges: list[tuple[int, int, float, Valley]] = []
    while len(merges) < n_groups - 1:
        a, b = divmod(int(costs.argmin()), n_groups)
        valley = valley_between(geometry.points, weights, members[a], members[b])
        is_small = MIN_SHARE < shares[[a, b]].min() < _SMALL_SHARE
        squared_distance = ((means[a] - means[b]) ** 2).sum()
        is_far = valley.separation > _MIN_SEPARATION or squared_distance > _MIN_SQUARED_DISTANCE
        if costs[a, b] <= COST_LIMIT and is_small and is_far and valley.is_real:
            costs[a, b] = costs[b, a] = _above_limit(costs[a, b])
            continue
        merges.append((a, b, costs[a, b], valley))
        means[a] = np.average(means[[a, b]], axis=0, weights=shares[[a, b]])
        shares[a] += shares[b]
        n_cells[a] += n_cells[b]
        members[a] = np.concatenate([members[a], members[b]])
        is_left[b] = False
        costs[b] = costs[:, b] = np.inf
        costs[a] = costs[:, a] = costs_of(a)
    tree, leaf_of_group = _as_tree(merges, n_groups)
    return tree, leaf_of_group[groups]


def _below_limit(costs: np.ndarray) -> np.ndarray:
    """Move costs that are over the limit to between 98% and 99% of it, in the same order."""
    return np.minimum(costs, COST_LIMIT * (0.99 - 0.01 / (1 + costs)))


def _above_limit(costs: np.ndarray) -> np.ndarray:
    """Move costs that are under the limit to between 101% and 126% of it, in the same order."""
    return np.maximum(costs, COST_LIMIT * (1.01 + np.minimum(costs, COST_LIMIT)))


def _as_tree(merges: list[tuple[int, int, float, Valley]], n_groups: int) -> tuple[Tree, np.ndarray]:
    """Read the merges backwards as splits. Returns the tree, and each group's leaf."""
    node_of_group = np.zeros(n_groups, dtype=np.int64)
    # A merge can be cheaper than an earlier one. Its split must still come before that one's.
    costs = np.maximum.accumulate([cost for _, _, cost, _ in merges])[::-1]
    rows = []
    for split, (a, b, _, valley) in enumerate(reversed(merges)):
        resolution = COST_LIMIT / max(costs[split], 1e-9)
        rows.append((node_of_group[a], resolution, valley.evidence, valley.density, valley.separation))
        node_of_group[a] = 2 * split + 1
        node_of_group[b] = 2 * split + 2
    splits = pd.DataFrame(
        rows, columns=["node", "resolution", "evidence", "valley", "separation"], dtype=float
    )
    return Tree(splits.astype({"node": np.int64})), node_of_group

"""The first clustering, and the number of clusters: many small groups, merged into a tree.

Merging groups a and b costs ‖m_a − m_b‖² (1/n_a + 1/n_b)^−0.3, with m their mean directions and
n their shares of the cells. Ward's method has the power −1, and so cuts large types in two
before it sets a rare one apart; the power 0 spends clusters on a few outliers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import normalize

from scglean._torch.k_means import k_means, lloyd_iterations
from scglean.estimators.clustering.mixture import refine

#: The least number of leaves. Large data get one for so many cells, and the further ones start among
#: the cells that the first fit worst, so many for each: that is where a rare type lies.
_N_LEAVES, _CELLS_PER_LEAF, _MISFITS_PER_LEAF = 80, 250, 40
#: Of the viewpoint above the centre, as a share of a typical cell's distance from that centre.
_HEIGHT = 0.5
_SIZE_POWER = 0.3
#: At resolution 1, merging stops where it costs more than this.
_COST_LIMIT = 0.21
#: Groups closer than so many standard deviations are one cloud, whatever their cost: the halves
#: of a normal distribution are 2.65 apart. So are groups too small to tell.
_MIN_SEPARATION, _MIN_CELLS = 2.7, 5
#: In more dimensions than this, noise is spread too thin for half a cloud to cost much, and
#: neighbouring types, which vary within, need be only so far apart.
_FEW_DIMENSIONS, _MIN_SEPARATION_IN_MANY = 8, 2.3
#: A group under this share of the cells can hardly reach the cost limit. If it has twice the
#: least cells, it stays apart from any group that is so many standard deviations away.
_RARE_SHARE, _RARE_SEPARATION = 0.025, 4.4
#: It also stays apart from a wide group if it is so far from each of that group's leaves. The nearest
#: of many leaves is a noisy measure, so its margin is wide, and only large data can pass it.
_RARE_GAP, _GAP_MARGIN = 3.5, 15
#: An atlas has many tiny clumps. Under this share, both distances grow as the group shrinks, and under
#: half of it a leaf is no bridge between groups.
_TINY_SHARE = 1e-3


@dataclass(frozen=True)
class ClusterTree:
    """Row k − 1 of ``levels``, ``costs`` and ``separations`` describes the cut into k clusters."""

    points: Tensor  #: the cells' :func:`directions`
    leaves: np.ndarray  #: each cell's leaf
    levels: np.ndarray  #: (n_leaves, n_leaves) each leaf's cluster
    costs: np.ndarray  #: of the cheapest merge that is left; infinite for one cluster
    separations: np.ndarray  #: of that merge's two groups, in standard deviations

    def labels(self, n_clusters: int) -> np.ndarray:
        """Each cell's cluster, in as many clusters as there are leaves at most."""
        return self.levels[min(n_clusters, len(self.levels)) - 1][self.leaves]

    def posterior(self, n_clusters: int) -> Tensor:
        """The (n_cells, n_clusters) probabilities of the cut into so many clusters, with smooth borders."""
        return refine(self.points, self.labels(n_clusters))

    def resolutions(self) -> np.ndarray:
        """For each k, the least resolution that gives k clusters or more."""
        return _COST_LIMIT / np.maximum.accumulate(self.costs[::-1])[::-1].clip(1e-9)

    def n_clusters(self, resolution: float) -> int:
        """Those left when the cheapest merge first costs more than the limit over ``resolution``."""
        return int((self.resolutions() <= resolution).sum())

    def evidence(self) -> pd.DataFrame:
        """A row for each number of clusters from 2, with the log range of resolutions that give it."""
        resolutions = self.resolutions()[1:]
        table = {
            "n_clusters": np.arange(2, len(self.costs) + 1),
            "merge_cost": self.costs[1:],
            "separation": self.separations[1:],
            "resolution": resolutions,
            "lifetime": np.diff(np.log(resolutions), append=np.log(resolutions[-1:])),
        }
        return pd.DataFrame(table, index=table["n_clusters"].astype(str))


def directions(latent: Tensor) -> Tensor:
    """Points on a sphere: a cell's distance from the centre follows its depth more than its type.

    The axes are first evened out a little, or the few that part lineages would hide the types within
    them. The points are seen from above their centre, since a rare type without the markers of any common
    one lies there, and would be scattered in all directions. The radius keeps a typical cell's scale.
    """
    axes, spreads, _ = torch.linalg.svd(latent - latent.mean(0), full_matrices=False)
    points = axes * spreads**0.75
    height = _HEIGHT * points.norm(dim=1).median()
    return normalize(torch.cat([points, height.expand(len(points), 1)], dim=1)) * (1 + _HEIGHT**2) ** 0.5


def grow_tree(
    latent: Tensor,
    weights: np.ndarray,
    n_clusters: int | None,
    rng: np.random.Generator,
    *,
    weak_signal: bool = False,
) -> ClusterTree:
    """Split the cells by k-means into many more groups than are wanted, then merge them pair by pair.

    Shares, means and spreads are those of the whole population, in which a cell counts by its weight.
    With a ``weak_signal``, only a rare type can be real, so every split must be as clear as one.
    """
    n_cells, wanted = len(latent), n_clusters or 1
    n_leaves = min(n_cells, max(2 * wanted, min(_N_LEAVES, n_cells // _MIN_CELLS)))
    on_sphere = directions(latent)
    leaves = _leaves(on_sphere, n_leaves, rng)
    points = on_sphere.double().numpy()
    groups = _Groups.of(latent.double().numpy(), points, leaves, weights)
    # Between two groups' nearest leaves.
    gaps = _Groups.of(points, points, leaves, weights).separations(_GAP_MARGIN)
    slight = (groups.sizes < 2 * _MIN_CELLS) | (groups.masses < _TINY_SHARE / 2 * weights.sum())
    gaps[slight] = gaps[:, slight] = np.nan
    needed = _MIN_SEPARATION if latent.shape[1] <= _FEW_DIMENSIONS else _MIN_SEPARATION_IN_MANY
    cluster, levels, costs, separations = np.arange(len(groups.sizes)), [], [], []
    while len(groups.sizes) > 1:
        separation = groups.separations()
        cost = groups.costs(separation, gaps, _RARE_SEPARATION if weak_signal else needed)
        a, b = sorted(divmod(int(cost.argmin()), len(cost)))
        levels.append(cluster)
        costs.append(cost[a, b])
        separations.append(separation[a, b])
        groups = groups.merged(a, b)
        gaps[a] = gaps[:, a] = np.fmin(gaps[a], gaps[b])
        gaps = np.delete(np.delete(gaps, b, 0), b, 1)
        cluster = np.where(cluster == b, a, cluster - (cluster > b))
    return ClusterTree(
        on_sphere,
        leaves,
        np.array([*levels, cluster][::-1]),
        np.array([*costs, np.inf][::-1]),
        np.array([*separations, np.inf][::-1]),
    )


def _leaves(points: Tensor, n_leaves: int, rng: np.random.Generator) -> np.ndarray:
    """Each cell's leaf, from 0. Among many cells, those that k-means fits worst get further leaves."""
    centres, leaves = k_means(points, n_leaves, rng, n_iterations=15)
    if (n_further := len(points) // _CELLS_PER_LEAF - n_leaves) > 0:
        misfit = (points - centres[leaves]).norm(dim=1).numpy()
        worst = points[np.argsort(-misfit, kind="stable")[: _MISFITS_PER_LEAF * n_further]]
        leaves = lloyd_iterations(points, torch.cat([centres, k_means(worst, n_further, rng)[0]]), 5)[1]
    return np.unique(leaves.numpy(), return_inverse=True)[1]


class _Groups(NamedTuple):
    """Sums over each group's cells, which add when groups merge."""

    sizes: np.ndarray
    masses: np.ndarray  #: of the weights, by which the rest are multiplied
    directions: np.ndarray
    points: np.ndarray
    products: np.ndarray

    @classmethod
    def of(
        cls, points: np.ndarray, on_sphere: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> "_Groups":
        members = (np.flatnonzero(labels == group) for group in range(labels.max() + 1))
        on_sphere, weighted = on_sphere * weights[:, None], points * weights[:, None]
        sums = [
            (len(m), weights[m].sum(), on_sphere[m].sum(0), weighted[m].sum(0), weighted[m].T @ points[m])
            for m in members
        ]
        return cls(*(np.array(values, dtype=np.float64) for values in zip(*sums, strict=True)))

    def merged(self, a: int, b: int) -> "_Groups":
        joined = [np.delete(values, b, axis=0) for values in self]
        for new, old in zip(joined, self, strict=True):
            new[a] += old[b]
        return _Groups(*joined)

    def separations(self, margin: float = 3) -> np.ndarray:
        """Standard deviations between each two groups along the line through their means, less a margin."""
        means = self.points / self.masses[:, None]
        covariances = self.products / self.masses[:, None, None] - means[:, :, None] * means[:, None]
        lines = means[:, None] - means
        spread = np.einsum("abi,abi->ab", lines @ covariances, lines).clip(0)
        separation = (lines**2).sum(2) / np.sqrt((spread + spread.T) / 2 + 1e-12)
        # Small groups part by chance.
        separation -= margin * np.sqrt(1 / self.sizes[:, None] + 1 / self.sizes)
        return np.where(np.minimum(self.sizes[:, None], self.sizes) < _MIN_CELLS, 0, separation.clip(0))

    def costs(self, separations: np.ndarray, gaps: np.ndarray, needed: float) -> np.ndarray:
        """Separation can move a cost to just the other side of the limit, where the order is kept."""
        means, shares = self.directions / self.masses[:, None], self.masses / self.masses.sum()
        cost = ((means[:, None] - means) ** 2).sum(2) * (1 / shares[:, None] + 1 / shares) ** -_SIZE_POWER
        rare = (shares < _RARE_SHARE) & (self.sizes >= 2 * _MIN_CELLS)
        doubt = np.maximum(_TINY_SHARE / np.minimum(shares[:, None], shares), 1)
        distinct = (separations > _RARE_SEPARATION * doubt) | (gaps > _RARE_GAP * doubt)
        least = np.where((rare[:, None] | rare) & distinct, 1 + cost / 2, 0)
        most = np.where(separations < needed, 1 - 0.1 / (1 + cost), np.inf)
        cost = cost.clip(least * _COST_LIMIT, most * _COST_LIMIT)
        np.fill_diagonal(cost, np.inf)
        return cost

"""What a cell's neighbours in the tissue add to its own evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

_N_NEIGHBOURS = 10
#: Added to a type's share of the neighbours, so that a cell can be of a type that none of them has.
_STRAY_SHARE = 0.1
#: The neighbours count for at most this share of a cell's foreignness.
_MAX_NEIGHBOUR_WEIGHT = 0.5


@dataclass(frozen=True)
class Tissue:
    """Where the cells lie."""

    positions: np.ndarray  #: (n_cells, 2 or 3)
    sections: np.ndarray  #: (n_cells,) codes; positions compare only within one

    def neighbour_means(self, has_counts: np.ndarray) -> sparse.csr_array:
        """Return the (n_cells, n_cells) matrix that averages over each cell's nearest cells in its section.

        A cell without counts or without a place of its own is nobody's neighbour, and has an empty row.
        """
        n_cells = len(self.positions)
        neighbours = np.zeros((n_cells, _N_NEIGHBOURS), dtype=np.int32)
        weights = np.zeros((n_cells, _N_NEIGHBOURS), dtype=np.float32)
        placed = np.flatnonzero(has_counts & np.isfinite(self.positions).all(axis=1))
        by_section = placed[np.argsort(self.sections[placed], kind="stable")]
        for section in np.split(by_section, np.flatnonzero(np.diff(self.sections[by_section])) + 1):
            # Cells that share a placeholder, such as (0, 0), would also take the tree quadratic time.
            cells = section[~pd.DataFrame(self.positions[section]).duplicated(keep=False)]
            if len(cells) <= _N_NEIGHBOURS:
                continue
            tree = KDTree(self.positions[cells], balanced_tree=False)
            in_tree_order = cells[tree.indices]  # near queries one after another stay in the cache
            _, nearest = tree.query(self.positions[in_tree_order], range(2, _N_NEIGHBOURS + 2))
            neighbours[in_tree_order] = cells[nearest]
            weights[cells] = 1 / _N_NEIGHBOURS
        starts = np.arange(n_cells + 1) * _N_NEIGHBOURS
        return sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), shape=(n_cells, n_cells))


def with_neighbour_prior(means: sparse.csr_array, probabilities: np.ndarray) -> np.ndarray:
    """Weigh each cell's probabilities by the types' shares among its neighbours."""
    weighted = means @ probabilities
    weighted += _STRAY_SHARE
    weighted *= probabilities
    weighted /= weighted.sum(axis=1, keepdims=True)
    return weighted


def smoothed_foreignness(means: sparse.csr_array, foreignness: np.ndarray) -> np.ndarray:
    """Mix each cell's foreignness with its neighbours', as far as the two are correlated in this tissue.

    Foreign tissue comes in regions, whereas cells of a known type that were measured badly lie scattered.
    """
    around = means @ foreignness
    has_neighbours = means.sum(axis=1) > 0
    pairs = np.stack([foreignness[has_neighbours], around[has_neighbours]])
    if not has_neighbours.any() or np.ptp(pairs, axis=1).min() == 0:
        return foreignness
    weight = np.clip(np.corrcoef(pairs)[0, 1], 0, _MAX_NEIGHBOUR_WEIGHT)
    return (foreignness + weight * has_neighbours * (around - foreignness)).astype(np.float32)

"""A quick two-dimensional layout of a few thousand points, for data that have no UMAP.

Neighbours attract and random pairs repel, as in UMAP, which takes longer to compile than a report to write.
scikit-learn's t-SNE takes several seconds.
"""

import numpy as np

_N_NEIGHBOURS = 10
_N_STEPS = 200
#: At each step, each point is pushed away by so many random others.
_N_REPELLING = 10
#: The standard deviation of the first principal component at the start. Neighbours settle about 1 apart.
_START_SPREAD = 5
#: Keeps the push between two points finite as they meet.
_MIN_SQUARED_DISTANCE = 0.05


def lay_out(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (n_points, 2) places, at which points that were neighbours are near each other."""
    from sklearn.neighbors import kneighbors_graph

    n_points = len(points)
    if n_points < 2:
        return np.zeros((n_points, 2))
    points = points.astype(np.float64) - points.mean(0, dtype=np.float64)
    heads, tails = kneighbors_graph(points, min(_N_NEIGHBOURS, n_points - 1)).nonzero()
    _, directions = np.linalg.eigh(points.T @ points)
    components = points @ directions
    # A place is a complex number, so that one operation moves both of its coordinates.
    places = components[:, -1] + 1j * components[:, -2]
    places *= _START_SPREAD / max(places.real.std(), 1e-12)
    for learning_rate in np.linspace(0.5, 0, _N_STEPS, endpoint=False):
        offsets = places[tails] - places[heads]
        pulls = offsets / (1 + _squared(offsets))
        moves = _sums(heads, pulls, n_points) - _sums(tails, pulls, n_points)
        offsets = places - places[rng.integers(n_points, size=(_N_REPELLING, n_points))]
        squared = _squared(offsets)
        pushes = offsets / ((_MIN_SQUARED_DISTANCE + squared) * (1 + squared))
        places += learning_rate * (moves / 4 + pushes.sum(0))
    return np.column_stack([places.real, places.imag])


def _squared(offsets: np.ndarray) -> np.ndarray:
    return offsets.real**2 + offsets.imag**2


def _sums(rows: np.ndarray, forces: np.ndarray, n_points: int) -> np.ndarray:
    """Add up the complex forces on each point."""
    return np.bincount(rows, forces.real, n_points) + 1j * np.bincount(rows, forces.imag, n_points)

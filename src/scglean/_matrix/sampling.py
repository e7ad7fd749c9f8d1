"""The ways to take some rows of many. Rows come in ascending order, so that one pass can gather them."""

import numpy as np

#: A stratified sample keeps at least so many rows of each group, if it has them.
_MIN_GROUP_SIZE = 10


def evenly_spaced(n_rows: int, n_wanted: int) -> slice:
    """Select from ``n_wanted`` to twice as many rows at equal steps, for a look that needs no seed."""
    return slice(None, None, max(1, n_rows // n_wanted))


def uniform_sample(n_rows: int, n_wanted: int, rng: np.random.Generator) -> np.ndarray:
    """Draw up to ``n_wanted`` rows, each with the same chance."""
    return np.sort(rng.choice(n_rows, min(n_rows, n_wanted), replace=False))


def stratified_sample(groups: np.ndarray, n_wanted: int, rng: np.random.Generator) -> np.ndarray:
    """Draw about ``n_wanted`` rows by cutting the largest groups to one size, so that rare ones stay whole.

    Rows of group -1 are left out.
    """
    sizes = np.sort(np.bincount(groups[groups >= 0]))
    max_size = n_wanted
    if sizes.sum() > n_wanted:
        # What each group could keep if the smaller ones stayed whole and the larger ones were cut alike.
        room = (n_wanted - np.cumsum(sizes) + sizes) // np.arange(len(sizes), 0, -1)
        max_size = max(room[np.argmax(room < sizes)], _MIN_GROUP_SIZE)
    members = (np.flatnonzero(groups == group) for group in range(len(sizes)))
    return np.sort(np.concatenate([rng.permutation(rows)[:max_size] for rows in members]))


def rarity_weights(groups: np.ndarray) -> np.ndarray:
    """Weigh each row so that a group is drawn in proportion to the square root of its size."""
    return np.bincount(groups)[groups] ** -0.5

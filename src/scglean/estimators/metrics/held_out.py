"""How well an estimate of expression predicts molecules that it has not seen."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry

#: The share of the average cell that is mixed into every estimate, so that a zero costs a finite amount.
_MIXED_IN = 0.01


def log_gains(estimate: np.ndarray, hidden: sparse.csr_array, average: np.ndarray) -> np.ndarray:
    """For each cell, the nats by which ``estimate`` beats ``average`` at naming its hidden molecules' genes.

    Both are (n_cells, n_genes) on a linear scale, and only their shares within a cell count.
    """
    rows = per_entry(hidden, np.arange(len(estimate)))
    share, reference = (
        values[rows, hidden.indices] / np.maximum(values.sum(1, dtype=np.float64), 1e-30)[rows]
        for values in (estimate, average)
    )
    nats = np.log((1 - _MIXED_IN) * share / reference + _MIXED_IN)
    return np.bincount(rows, hidden.data * nats, len(estimate))


def per_molecule(nats: np.ndarray, molecules: np.ndarray) -> tuple[float, float]:
    """The cells' nats per molecule, and its standard error with cells as the independent units."""
    total = max(molecules.sum(), 1e-30)
    mean = nats.sum() / total
    return float(mean), float(np.linalg.norm(nats - mean * molecules) / total)


def constant_fill(counts: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Zeros filled with half of what the average cell would show, and at most half a molecule."""
    return np.where(counts > 0, counts, 0.5 * np.minimum(average, 1))

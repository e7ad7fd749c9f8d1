"""How well an estimate of expression predicts molecules that it has not seen."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry

#: The share of the average cell that is mixed into every estimate, so that a zero costs a finite amount.
_AVERAGE_SHARE = 0.01


def log_gains(estimate: np.ndarray, hidden: sparse.csr_array, average: np.ndarray) -> np.ndarray:
    """Return each cell's log-likelihood ratio of ``estimate`` to ``average``, on its ``hidden`` counts.

    Both are (n_cells, n_genes) on a linear scale. Each is read as the multinomial probabilities of the
    genes that a cell's molecules come from, so only the shares within a cell count.
    """
    n_cells = len(estimate)
    rows = per_entry(hidden, np.arange(n_cells))
    estimated_shares = _shares(estimate, rows, hidden.indices)
    average_shares = _shares(average, rows, hidden.indices)
    log_ratios = np.log((1 - _AVERAGE_SHARE) * estimated_shares / average_shares + _AVERAGE_SHARE)
    return np.bincount(rows, hidden.data * log_ratios, n_cells)


def per_molecule(gains: np.ndarray, molecules: np.ndarray) -> tuple[float, float]:
    """Return the cells' gain per molecule, and its standard error with cells as the independent units."""
    total = max(molecules.sum(), 1e-30)
    mean = gains.sum() / total
    standard_error = np.linalg.norm(gains - mean * molecules) / total
    return float(mean), float(standard_error)


def constant_fill(counts: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Fill zeros with half of what the average cell would show, and with at most half a molecule."""
    return np.where(counts > 0, counts, 0.5 * np.minimum(average, 1))


def _shares(values: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return some entries, each as a share of its row's total."""
    totals = np.maximum(values.sum(1, dtype=np.float64), 1e-30)
    return values[rows, columns] / totals[rows]

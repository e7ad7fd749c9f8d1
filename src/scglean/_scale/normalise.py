"""Size factors and the log transform, on sparse rows."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import per_entry, with_values


def size_factors(library_sizes: np.ndarray, target_sum: float) -> np.ndarray:
    """Divide each library by ``target_sum``. An empty cell gets 1, so that dividing by it is safe."""
    return np.where(library_sizes > 0, library_sizes / target_sum, 1).astype(np.float32)


def log_normalise(counts: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Return ``log1p(counts / factors)``, as scanpy's ``normalize_total`` and ``log1p`` give."""
    return with_values(counts, np.log1p(counts.data / per_entry(counts, factors)))

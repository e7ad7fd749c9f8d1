"""Gather some rows of sparse counts and thin them, in one pass on the CPU. ``thinning`` has the formula."""

import numpy as np
from numba import njit

#: Counts up to this are thinned by a table, which has one quantile for each value of a random byte.
MAX_TABULATED_COUNT = 127
N_QUANTILES = 256


@njit(nogil=True, cache=True, error_model="numpy")
def split_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    noise: np.ndarray,
    share_kept: np.float32,
    of_small: np.ndarray,
    normal: np.ndarray,
    skew: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows' ``indptr`` and ``indices``, the molecules kept and the rest.

    The length of ``noise`` is a power of two.
    """
    new_indptr = np.zeros(len(rows) + 1, indptr.dtype)
    for i, row in enumerate(rows):
        new_indptr[i + 1] = new_indptr[i] + indptr[row + 1] - indptr[row]
    new_indices = np.empty(new_indptr[-1], indices.dtype)
    kept = np.empty(new_indptr[-1], np.float32)
    rest = np.empty(new_indptr[-1], np.float32)
    last_byte = len(noise) - 1
    for i, row in enumerate(rows):
        place = np.uint64(new_indptr[i])  # an unsigned index needs no check for a negative one
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            count = counts[entry]
            whole = np.ceil(count)
            byte = noise[np.uint64((starts[i] + indices[entry]) & last_byte)]
            if whole > MAX_TABULATED_COUNT:
                n_kept = np.rint(whole * share_kept + np.sqrt(whole) * normal[byte] + skew[byte])
                n_kept = min(max(n_kept, np.float32(0)), whole)
            else:
                n_kept = of_small[np.uint64(np.int64(max(whole, 0)) * N_QUANTILES + byte)]
            new_indices[place] = indices[entry]
            kept[place] = n_kept if count == whole else n_kept * (count / max(whole, np.float32(1)))
            rest[place] = count - kept[place]
            place += np.uint64(1)
    return new_indptr, new_indices, kept, rest

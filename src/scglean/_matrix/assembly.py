"""Build a large sparse result from blocks of rows, without ever holding it twice."""

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import with_values


def overlay(block: sparse.csr_array, values: np.ndarray, columns: np.ndarray) -> sparse.csr_array:
    """Return ``block`` with its ``columns`` replaced by the dense ``values``. Zeros are not stored."""
    order = np.argsort(columns)
    kept = np.ones(block.shape[1], dtype=np.float32)
    kept[columns] = 0
    n_rows, n_columns = values.shape
    indices = np.tile(columns[order].astype(np.int32), n_rows)
    indptr = np.arange(n_rows + 1, dtype=np.int32) * n_columns
    dense = sparse.csr_array((values.take(order, axis=1).ravel(), indices, indptr), shape=block.shape)
    return with_values(block, block.data * kept[block.indices]) + dense


class RowStack:
    """A CSR matrix that grows in place. ``sparse.vstack`` needs the parts and the whole at once."""

    def __init__(self, n_columns: int) -> None:
        self._n_columns = n_columns
        self._data = np.empty(0, dtype=np.float32)
        self._indices = np.empty(0, dtype=np.int32)
        self._row_ends = [np.zeros(1, dtype=np.int64)]

    def append(self, block: sparse.csr_array) -> None:
        """Add rows at the bottom."""
        start = len(self._data)
        for whole, part in ((self._data, block.data), (self._indices, block.indices)):
            whole.resize(start + block.nnz, refcheck=False)  # nothing else sees it before `matrix`
            whole[start:] = part
        self._row_ends.append(block.indptr[1:].astype(np.int64) + start)

    def matrix(self) -> sparse.csr_matrix:
        """Return all the rows, in the class that every scanpy function takes. Append no more after it."""
        indptr = np.concatenate(self._row_ends)
        shape = (len(indptr) - 1, self._n_columns)
        return sparse.csr_matrix((self._data, self._indices, indptr), shape=shape)

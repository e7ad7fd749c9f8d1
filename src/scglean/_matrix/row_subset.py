"""Some rows of a matrix of any storage, as a matrix of their own."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from scglean._matrix.matrix import BlockFunction, Matrix, Result, among


class RowSubset(Matrix):
    """A pass still reads every block of the data, and hands on only the ascending ``rows``.

    It serves :meth:`map` and :meth:`take`, which are all that a fit calls.
    """

    def __init__(self, matrix: Matrix, rows: np.ndarray) -> None:
        super().__init__(matrix.data, matrix.columns, progress=matrix.progress)
        self.rows = rows

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chosen cells and of genes."""
        return len(self.rows), super().shape[1]

    def map(self, function: BlockFunction[Result]) -> Iterator[Result]:
        """Yield ``function`` of each block's chosen rows, with their place among all chosen rows."""
        rows = self.rows

        def of_block(span: slice, block: sparse.csr_array) -> list[Result]:
            start, stop = np.searchsorted(rows, [span.start, span.stop]).tolist()
            return [function(slice(start, stop), among(rows, span, block))] if start < stop else []

        for results in Matrix(self.data, self.columns, progress=self.progress).map(of_block):
            yield from results

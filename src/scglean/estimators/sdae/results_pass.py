"""The pass that imputes every cell of a matrix, as a sparse layer, a dense block or a lazy layer."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from scglean._calls.messages import InputError
from scglean._calls.threads import side_by_side
from scglean._calls.torch_state import default_torch_state
from scglean._matrix.assembly import RowStack, overlay
from scglean._matrix.matrix import Matrix
from scglean.estimators.sdae.bounds import CellBounds
from scglean.estimators.sdae.fit_bounds import BATCH_COLUMN, as_levels, bounds_of_cells
from scglean.estimators.sdae.imputer import ImputedBlock, Imputer
from scglean.estimators.sdae.inputs import match_batches

if TYPE_CHECKING:
    from scglean.estimators.sdae.estimator import SDAE

#: Puts the values of some cells into the form that the result has.
Arrangement = Callable[[ImputedBlock], Any]


class Layout:
    """Where the input's columns go in a layer of ``n_columns``.

    ``imputed_columns`` has the layer's column for each imputed gene, in the network's order.
    ``input_columns`` has that for each column of the input, or -1 to leave it out. Without it, the
    layer has the input's own columns.
    """

    def __init__(
        self, n_columns: int, imputed_columns: np.ndarray, input_columns: np.ndarray | None = None
    ) -> None:
        self.n_columns = n_columns
        self.imputed_columns = imputed_columns
        #: A product with this matrix of zeros and ones moves the input's columns to their places.
        self._moves = None
        if input_columns is not None:
            kept = np.flatnonzero(input_columns >= 0)
            ones = np.ones(len(kept), dtype=np.float32)
            shape = (len(input_columns), n_columns)
            self._moves = sparse.csr_array((ones, (kept, input_columns[kept])), shape=shape)

    def lay_out(self, block: ImputedBlock) -> sparse.csr_array:
        """Return a block's rows of the layer: the observed values, with the imputed genes over them."""
        observed = block.observed
        if self._moves is not None:
            observed = (observed @ self._moves).sorted_indices()
        return overlay(observed, block.values, self.imputed_columns)


@dataclass(frozen=True)
class ResultsPass:
    """All that is needed to impute one matrix. Each form of the result comes with the latent points.

    The matrix itself is not kept, so that Dask can send this object to its workers.
    """

    imputer: Imputer
    gene_columns: np.ndarray | None  #: the matrix's columns that are the fit's genes; None for all
    batches: np.ndarray  #: (n_cells,), each cell's code among the fit's batches
    bounds: CellBounds
    layout: Layout

    @classmethod
    def of(
        cls,
        model: "SDAE",
        matrix: Matrix,
        layout: Layout,
        *,
        gene_columns: np.ndarray | None,
        imputed_genes: np.ndarray,
        batches: np.ndarray | None,
        samples: Any,
    ) -> "ResultsPass":
        """Match the cells of ``matrix`` to a fitted model's batches and bounds.

        ``imputed_genes`` are the places of the genes that the network reads among ``gene_columns``.
        The matrix is read here only if ``samples`` has levels that the fit did not see.
        """
        n_cells = matrix.shape[0]
        imputer = replace(model.imputer_, columns=imputed_genes)
        codes = match_batches(model.batches_, batches, n_cells)
        is_bounded_by_batch = model.bounds_ is not None and BATCH_COLUMN in model.bounds_.factors
        levels = as_levels(samples, batches if is_bounded_by_batch else None, n_cells)
        bounds = bounds_of_cells(model.bounds_, imputer, matrix.genes(gene_columns), codes, levels)
        return cls(imputer, gene_columns, codes, bounds, layout)

    def layer(self, matrix: Matrix) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Impute into a sparse matrix of all genes."""
        layer = RowStack(self.layout.n_columns)
        latent = self._impute_matrix(matrix, self.layout.lay_out, layer.append)
        return layer.matrix(), latent

    def dense_block(self, matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
        """Impute into a dense array of the imputed genes alone, in the order that the layer has them."""
        order = np.argsort(self.layout.imputed_columns)
        values = np.empty((matrix.shape[0], len(order)), dtype=np.float32)
        start = 0

        def store(rows: np.ndarray) -> None:
            nonlocal start
            values[start : start + len(rows)] = rows
            start += len(rows)

        latent = self._impute_matrix(matrix, lambda part: part.values.take(order, axis=1), store)
        return values, latent

    def lazy_layer(self, matrix: Matrix, matrix_later: Matrix) -> tuple[Any, np.ndarray]:
        """Return the :meth:`layer` as a Dask array, which reads ``matrix_later`` when it is computed.

        ``matrix`` is read now, for the latent points and a checksum of each block. If its values have
        changed by the time that they are read again, the layer refuses them.
        """
        checksums = {}
        latent = []
        for first_row, checksum, points in matrix.map(self._checksum_and_embed):
            checksums[first_row] = checksum
            latent.append(points)
        layer = matrix_later.lazy(partial(self._rows_of_lazy_layer, checksums), self.layout.n_columns)
        return layer, np.concatenate(latent)

    def _impute_matrix(
        self, matrix: Matrix, arrange: Arrangement, store: Callable[[Any], None]
    ) -> np.ndarray:
        """Give ``store`` the arranged values of a few cells at a time, in order. Return the latent points."""
        latent = []
        waiting: list[tuple[Any, np.ndarray]] = []

        def store_waiting() -> None:
            for values, points in waiting:
                store(values)
                latent.append(points)

        # New memory is slow to fill, so one block is stored while the next is imputed.
        for rows, block in matrix.blocks():
            _, *waiting = side_by_side(store_waiting, *self._steps(rows, block, arrange))
        store_waiting()
        return np.concatenate(latent)

    def _steps(self, rows: slice, block: sparse.csr_array, arrange: Arrangement) -> list[Callable[[], Any]]:
        """Split the matrix's ``rows`` into steps, each of which gives arranged values and latent points."""
        batches = self.batches[rows]
        bounds = self.bounds[rows]

        def impute(part: slice) -> tuple[Any, np.ndarray]:
            imputed = self.imputer.impute(block[part], batches[part], self.gene_columns, bounds[part])
            return arrange(imputed), imputed.latent

        return [partial(impute, part) for part in self.imputer.dense_spans(block)]

    def _checksum_and_embed(self, rows: slice, block: sparse.csr_array) -> tuple[int, int, np.ndarray]:
        genes = block if self.gene_columns is None else block[:, self.gene_columns]
        return rows.start, _checksum(block), self.imputer.embed(genes, self.batches[rows])

    def _rows_of_lazy_layer(
        self, checksums: dict[int, int], rows: slice, block: sparse.csr_array
    ) -> sparse.csr_array:
        if _checksum(block) != checksums.get(rows.start):
            raise matrix_changed()
        with default_torch_state():  # this runs after the public call has returned
            parts = side_by_side(*self._steps(rows, block, self.layout.lay_out))
        return sparse.vstack([values for values, _ in parts], format="csr")


def matrix_changed() -> InputError:
    """Return the error of a lazy layer whose input is no longer what was imputed."""
    return InputError(
        "The matrix that scsdae_impute read has changed since, so its lazy layer can no longer be computed.",
        remedy="Impute again, and save the result with sg.write before you change the input.",
    )


def _checksum(block: sparse.csr_array) -> int:
    """Return a number that changes if any value of a clean block does."""
    checksum = 0
    for array in (block.data, block.indices, block.indptr):
        checksum = zlib.crc32(array, checksum)
    return checksum

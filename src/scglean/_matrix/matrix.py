"""Passes over a matrix of any storage. Everything else sees clean CSR blocks."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.messages import (
    InputError,
)
from scglean._calls.progress import progress_bar
from scglean._calls.threads import in_parallel, map_ahead, n_threads
from scglean._matrix.storage import bands, blocks_of, is_dask, on_disk, opened, read_band, read_blocks, spans

#: Dask chunks that are computed together: enough for a large cluster, and a step of the progress bar.
_CHUNKS_AT_ONCE = 256
_HEAD_ROWS = 200
#: So many stored entries are worth a task, and their temporary arrays are still small.
_PART_ENTRIES = 2**19

Result = TypeVar("Result")
#: Takes the place of some consecutive rows, and their values.
BlockFunction = Callable[[slice, sparse.csr_array], Result]


class Matrix:
    """A cells-by-genes matrix of any storage, read block by block and never modified.

    A block is float32 and sorted, without duplicates or stored zeros.

    Parameters
    ----------
    data
        Dense, sparse, backed or Dask: anything two-dimensional whose rows can be sliced.
    columns
        The columns of ``data`` that are genes, in the order wanted; all of them by default.
    progress
        Show a bar for a pass that takes long.
    """

    def __init__(self, data: Any, columns: np.ndarray | None = None, *, progress: bool = False) -> None:
        refuse_anndata(data)
        if getattr(getattr(data, "dtype", None), "kind", "") == "c":
            raise InputError("Complex data not supported: expression values are real numbers.")
        if sparse.issparse(data):
            data = data.tocsr()  # row slices of the other formats cost a whole pass each
        elif isinstance(data, pd.DataFrame) or not hasattr(data, "shape"):
            data = np.asarray(data, dtype=np.float32)
        if len(data.shape) != 2 or 0 in data.shape:
            raise InputError(f"Expected a matrix of cells by genes, but its shape is {tuple(data.shape)}.")
        self.data = data
        self.columns = columns
        self.progress = progress
        self._bands = bands(data)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of cells and of genes."""
        return self.data.shape[0], self.data.shape[1] if self.columns is None else len(self.columns)

    @property
    def in_memory(self) -> bool:
        """False for a matrix on disk or on Dask."""
        return sparse.issparse(self.data) or isinstance(self.data, np.ndarray)

    def genes(self, columns: np.ndarray | None) -> "Matrix":
        """Return the matrix of these columns, in this order. Nothing is read."""
        chosen = copy(self)
        if columns is not None:
            chosen.columns = columns if self.columns is None else self.columns[columns]
        return chosen

    def with_all_features(self) -> "Matrix":
        """Return the matrix of every column of the data, gene or not."""
        return Matrix(self.data, progress=self.progress)

    def map(self, function: BlockFunction[Result]) -> Iterator[Result]:
        """Make a pass: yield ``function`` of each block, in order. It runs in threads or on Dask."""
        with progress_bar("Reading cells", self.shape[0], show=self.progress) as bar:
            by_band = self._on_dask(function) if is_dask(self.data) else self._in_threads(function)
            for span, results in by_band:
                yield from results
                bar.update(span.stop - span.start)

    def blocks(self, columns: np.ndarray | None = None) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Yield the blocks themselves, each with the rows that it holds."""
        if not is_dask(self.data):
            return self.genes(columns).map(lambda span, block: (span, block))
        # One chunk at a time, or the whole matrix would come to this process at once.
        return (pair for _, pairs in self.genes(columns)._on_dask(lambda *pair: pair, 1) for pair in pairs)

    def take(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> sparse.csr_array:
        """Load the given rows (ascending) and columns (any order)."""
        parts = self.genes(columns).map(
            lambda span, block: block if rows is None else among(rows, span, block)
        )
        return sparse.vstack(list(parts), format="csr")

    def head(self) -> sparse.csr_array:
        """Load the first rows, for a look at the values that costs no pass."""
        rows = read_band(self.data, slice(0, min(self.shape[0], _HEAD_ROWS)))
        rows = rows.compute() if is_dask(rows) else rows
        return sparse.vstack([block for _, block in blocks_of(rows, 0, self.columns)], format="csr")

    def lazy(self, function: BlockFunction[sparse.csr_array], n_columns: int) -> Any:
        """Return a sparse Dask array whose rows are ``function`` of the blocks. Nothing is read yet."""
        import dask.array

        def chunk(span: slice, task: Any) -> Any:
            stacked = dask.delayed(_stack)(task)
            empty = sparse.csr_matrix((0, 0), dtype=np.float32)
            return dask.array.from_delayed(stacked, (span.stop - span.start, n_columns), meta=empty)

        return dask.array.concatenate([chunk(*pair) for pair in self._tasks(function)])

    def _in_threads(self, function: BlockFunction[Result]) -> Iterator[tuple[slice, list[Result]]]:
        data = opened(self.data)

        def of_band(band: slice) -> tuple[slice, list[Result]]:
            return band, [function(*pair) for pair in read_blocks(data, band, self.columns)]

        if on_disk(self.data, "csc"):  # whose bands are large
            return map(of_band, self._bands)
        return map_ahead(of_band, self._bands, lead=n_threads())

    def _on_dask(
        self, function: BlockFunction[Result], at_once: int = _CHUNKS_AT_ONCE
    ) -> Iterator[tuple[slice, list[Result]]]:
        import dask

        tasks = self._tasks(function)
        for some in spans(len(tasks), at_once):
            places, delayed = zip(*tasks[some], strict=True)
            yield from zip(places, dask.compute(*delayed), strict=True)

    def _tasks(self, function: BlockFunction[Result]) -> list[tuple[slice, Any]]:
        """Return, for each chunk of rows, a delayed list of the results of its blocks."""
        from dask import delayed

        if is_dask(data := self.data):
            chunks = list(data.rechunk({1: -1}).to_delayed().ravel())
        else:
            read = delayed(lambda band: read_band(data, band))
            chunks = [read(band) for band in self._bands]
        shared = delayed(_BlockWise(function, self.columns), traverse=False)  # sent once to each worker
        places = zip(self._bands, chunks, strict=True)
        return [(band, shared.apply(band.start, chunk)) for band, chunk in places]


class _BlockWise:
    """A block function, for chunks of any height."""

    def __init__(self, function: BlockFunction, columns: np.ndarray | None) -> None:
        self.function = function
        self.columns = columns

    def apply(self, first_row: int, chunk: Any) -> list:
        return [self.function(span, block) for span, block in blocks_of(chunk, first_row, self.columns)]


def _stack(blocks: list[sparse.csr_array]) -> sparse.csr_matrix:
    return sparse.csr_matrix(sparse.vstack(blocks, format="csr"))


def refuse_anndata(data: Any) -> None:
    """An AnnData has a shape and rows too, so it would pass for a matrix, and fail much later."""
    if hasattr(data, "obs_names"):
        raise InputError(
            "The estimators take a matrix.", remedy="Pass adata.X, or call the function of sg.tl or sg.pp."
        )


def as_matrix(data: Any, *, progress: bool = False) -> Matrix:
    """Wrap ``data``, unless it is a :class:`Matrix` already."""
    return data if isinstance(data, Matrix) else Matrix(data, progress=progress)


def among(rows: np.ndarray, span: slice, block: sparse.csr_array) -> sparse.csr_array:
    """Pick, from a block that holds the rows ``span``, those that are among the ascending ``rows``."""
    wanted = rows[slice(*np.searchsorted(rows, [span.start, span.stop]))] - span.start
    return block if len(wanted) == block.shape[0] else block[wanted]


def with_values(like: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """Return a matrix with the pattern of ``like`` and other values.

    The pattern is copied: SciPy sorts indices in place unasked, which would scramble ``like``.
    """
    return sparse.csr_array((values, like.indices.copy(), like.indptr.copy()), shape=like.shape)


def in_row_parts(
    function: Callable[[slice, slice], Result], block: sparse.csr_array, min_entries: int = 0
) -> list[Result]:
    """Return ``function`` of the rows, and the stored entries, of each part of a block. They share the cores.

    A part's temporary arrays stay in the cache. The parts depend on the block alone, and so do their sums.
    """
    n_parts = block.nnz // max(_PART_ENTRIES, min_entries)
    if n_parts < 2:
        return [function(slice(0, block.shape[0]), slice(0, block.nnz))]
    parts = spans(block.shape[0], -(-block.shape[0] // n_parts))
    return in_parallel(lambda rows: function(rows, slice(*block.indptr[[rows.start, rows.stop]])), parts)


def per_entry(block: sparse.csr_array, of_row: np.ndarray) -> np.ndarray:
    """Repeat a value for each row once for each of the row's stored entries."""
    return np.repeat(of_row, np.diff(block.indptr))

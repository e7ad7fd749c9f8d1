"""The one place that knows matrix types: how each gives up its rows, as clean CSR blocks.

A band is the rows that are read at once. It is one block, unless the storage makes that wasteful.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

#: Entries, zeros included, in one block of rows: 64 MB if the block is dense float32.
BLOCK_ENTRIES = 2**24
#: A file that is stored gene by gene is read whole for each band, so a band has so many stored entries.
BAND_ENTRIES = 2**25

PlacedBlock = tuple[slice, sparse.csr_array]


class OpenRows(NamedTuple):
    """The arrays of a CSR matrix in a file, opened once: each look-up waits for any thread that reads."""

    data: Any
    indices: Any
    indptr: np.ndarray
    shape: tuple[int, int]


def opened(data: Any) -> Any:
    """Return what gives the same bands as ``data``, and is cheaper to read many of."""
    if not on_disk(data, "csr"):
        return data
    group = data.group
    return OpenRows(group["data"], group["indices"], group["indptr"][:], data.shape)


def is_dask(data: Any) -> bool:
    """Tell a Dask array, without importing Dask."""
    return hasattr(data, "__dask_graph__")


def spans(length: int, step: int) -> list[slice]:
    """Return consecutive slices that cover ``length``."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def bands(data: Any) -> list[slice]:
    """Return the rows of each band. Those of a Dask array are its chunks."""
    if is_dask(data):
        ends = np.cumsum(data.chunks[0]).tolist()
        return [slice(end - height, end) for end, height in zip(ends, data.chunks[0], strict=True)]
    height = _block_height(data)
    if on_disk(data, "csc"):
        height = max(height, data.shape[0] * BAND_ENTRIES // max(data.group["data"].shape[0], 1))
    return spans(data.shape[0], height)


def read_band(data: Any, rows: slice) -> Any:
    """Load these rows. A sparse result is CSR, and shares nothing with ``data``."""
    if sparse.issparse(data) or isinstance(data, OpenRows):
        return _csr_rows(data.data, data.indices, data.indptr, rows, data.shape[1])
    if on_disk(data, "csr"):  # anndata's own slicing can take longer than the reading
        group = data.group
        return _csr_rows(group["data"], group["indices"], group["indptr"], rows, data.shape[1])
    if on_disk(data, "csc"):
        genes = spans(data.shape[1], -(-data.shape[1] // (4 * len(bands(data)))))
        return sparse.hstack([data[:, some][rows] for some in genes], format="csc").tocsr()
    return data[rows]


def read_blocks(data: Any, band: slice, columns: np.ndarray | None) -> Iterator[PlacedBlock]:
    """Yield a band's blocks with their rows: float32 and sorted, without duplicates or stored zeros."""
    rows = read_band(data, band)
    if rows.shape[0] <= _block_height(rows):
        yield band, _clean(rows, columns)  # without a second copy
    else:
        yield from blocks_of(rows, band.start, columns)


def blocks_of(band: Any, first_row: int, columns: np.ndarray | None) -> Iterator[PlacedBlock]:
    """Yield the blocks of a band of any height that is in memory, and must stay as it is."""
    band = band.tocsr() if sparse.issparse(band) else band
    for span in bands(band):
        yield slice(first_row + span.start, first_row + span.stop), _clean(read_band(band, span), columns)


def on_disk(data: Any, layout: str) -> bool:
    """Whether it is anndata's view of a sparse matrix in an HDF5 or Zarr group."""
    return hasattr(data, "group") and data.format == layout


def with_sorted_indices(block: sparse.csr_array) -> sparse.csr_array:
    """Put each row's entries in the order of their columns, twice as fast as ``sort_indices`` does."""
    return block if block.has_sorted_indices else block.tocsc().tocsr()


def _block_height(data: Any) -> int:
    return max(1, BLOCK_ENTRIES // data.shape[1])


def _csr_rows(values: Any, indices: Any, indptr: Any, rows: slice, n_columns: int) -> sparse.csr_array:
    # SciPy's own slice converts the whole matrix if its two index arrays differ in type, as a file's may.
    ends = indptr[rows.start : rows.stop + 1]
    entries = slice(int(ends[0]), int(ends[-1]))
    copy = isinstance(values, np.ndarray)  # what comes from a file is ours already
    values = values[entries].astype(np.float32, copy=copy)
    indices = indices[entries].astype(np.int32, copy=copy)
    indptr = (ends - ends[0]).astype(np.int32)
    return sparse.csr_array((values, indices, indptr), shape=(len(ends) - 1, n_columns))


def _clean(raw: Any, columns: np.ndarray | None) -> sparse.csr_array:
    """Turn rows of any type into a clean block. A sparse ``raw`` may be changed."""
    raw = sparse.csr_array(raw, dtype=np.float32) if sparse.issparse(raw) else np.asarray(raw)
    if columns is not None:
        raw = raw[:, columns]
    if not sparse.issparse(raw):
        # SciPy's own conversion goes through coordinates, and takes five times as long.
        values = raw.astype(np.float32, copy=False)
        stored = values != 0
        indices = np.broadcast_to(np.arange(raw.shape[1], dtype=np.int32), raw.shape)[stored]
        indptr = np.append(0, np.cumsum(np.count_nonzero(stored, axis=1))).astype(np.int32)
        return sparse.csr_array((values[stored], indices, indptr), shape=raw.shape)
    raw = with_sorted_indices(raw)
    raw.indices = raw.indices.astype(np.int32, copy=False)
    raw.indptr = raw.indptr.astype(np.int32, copy=False)
    raw.sum_duplicates()
    if not raw.data.all():
        raw.eliminate_zeros()
    return raw

"""A matrix that is read again later, when its file may have been closed, moved or overwritten."""

import zlib
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
from anndata.io import sparse_dataset
from scipy import sparse

from scglean._matrix.matrix import Matrix
from scglean._matrix.storage import read_band


def checksum(block: sparse.csr_array) -> int:
    """Return a number that changes if any value of a clean block does."""
    total = 0
    for array in (block.data, block.indices, block.indptr):
        total = zlib.crc32(array, total)
    return total


def require_unchanged(block: sparse.csr_array, expected: int | None) -> None:
    """Refuse a block that is not the one whose :func:`checksum` was taken."""
    if checksum(block) != expected:
        raise ValueError(_CHANGED)


_CHANGED = (
    "The matrix that scsdae_impute read has changed since, so its lazy layer can no longer be computed. "
    "Impute again, and save the result with sg.write before you change the input."
)


@dataclass(frozen=True)
class _Reopened:
    path: Path
    name: str
    shape: tuple[int, int]

    def __getitem__(self, rows: slice) -> Any:
        with h5py.File(self.path, "r") as file:
            element = file.get(self.name)
            data = sparse_dataset(element) if isinstance(element, h5py.Group) else element
            if data is None or data.shape != self.shape:
                raise ValueError(_CHANGED)
            return read_band(data, rows)


def reopened(matrix: Matrix) -> Matrix:
    """The same matrix. If it is in an HDF5 file, which anndata closes at will, each band opens it anew."""
    element = getattr(matrix.data, "group", matrix.data)
    if not isinstance(element, h5py.Group | h5py.Dataset):
        return matrix
    matrix = copy(matrix)
    matrix.data = _Reopened(Path(element.file.filename).resolve(), element.name, matrix.data.shape)
    return matrix

"""A backed matrix that outlasts its file handle, which anndata closes in ``to_memory`` and ``write_h5ad``."""

from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
from anndata.io import sparse_dataset

from scglean._data.matrix import Matrix
from scglean._data.storage import read_band


@dataclass(frozen=True)
class _Reopened:
    path: Path
    name: str
    shape: tuple[int, int]

    def __getitem__(self, rows: slice) -> Any:
        with h5py.File(self.path, "r") as file:
            element = file[self.name]
            is_sparse = isinstance(element, h5py.Group)
            return read_band(sparse_dataset(element) if is_sparse else element, rows)


def reopened(matrix: Matrix) -> Matrix:
    """The same matrix. If it is in an open HDF5 file, each band opens the file anew."""
    element = getattr(matrix.data, "group", matrix.data)
    if not isinstance(element, h5py.Group | h5py.Dataset):
        return matrix
    matrix = copy(matrix)
    matrix.data = _Reopened(Path(element.file.filename).resolve(), element.name, matrix.data.shape)
    return matrix

"""A matrix that is read again later, when its file may have been closed, moved or overwritten."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
from anndata.io import sparse_dataset

from scglean._matrix.matrix import Matrix
from scglean._matrix.storage import read_band


@dataclass(frozen=True)
class _MatrixInFile:
    """A matrix in an HDF5 file that is open only while rows are read."""

    path: Path
    name: str
    shape: tuple[int, int]
    changed_error: Callable[[], Exception]

    def __getitem__(self, rows: slice) -> Any:
        with h5py.File(self.path, "r") as file:
            element = file.get(self.name)
            data = sparse_dataset(element) if isinstance(element, h5py.Group) else element
            if data is None or data.shape != self.shape:
                raise self.changed_error()
            return read_band(data, rows)


def reopened(matrix: Matrix, changed_error: Callable[[], Exception]) -> Matrix:
    """Return the same matrix, which opens its HDF5 file anew for each read, as anndata closes it at will.

    A read raises ``changed_error()`` if the file no longer has a matrix of this name and shape. A
    matrix that is not in an HDF5 file is returned as it is.
    """
    element = getattr(matrix.data, "group", matrix.data)
    if not isinstance(element, h5py.Group | h5py.Dataset):
        return matrix
    path = Path(element.file.filename).resolve()
    matrix = copy(matrix)
    matrix.data = _MatrixInFile(path, element.name, matrix.data.shape, changed_error)
    return matrix

"""Save an AnnData, whether it is in memory, backed or lazy."""

import io
import pickle
from _thread import LockType
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import gene_names, in_memory, is_lazy_table
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import (
    InputError,
)
from scglean._io.scratch import move_all, scratch_folder
from scglean._matrix.storage import is_dask

_SUFFIXES = (".h5ad", ".zarr")


@entry_point
def write(adata: AnnData, path: str | PathLike[str]) -> None:
    """Save ``adata`` with its results, as ``.h5ad`` or ``.zarr``.

    Unlike anndata's own methods, it writes what ``read_lazy`` opened, and it replaces an old file
    only once the new one is complete. Matrices on disk, and a lazy imputed layer, are copied block
    by block.

    Parameters
    ----------
    adata
        The data to save. It is not changed.
    path
        A path that ends in ``.h5ad`` or ``.zarr``. It cannot be a file that ``adata`` still reads from.

    Examples
    --------
    >>> adata = ad.experimental.read_lazy("atlas.zarr")
    >>> sg.tl.fssc(adata)
    >>> sg.write(adata, "clustered.zarr")
    """
    named = Path(path).expanduser()
    suffix = named.suffix.lower()
    target = named.resolve()
    _check_target(adata, target, suffix)
    writable = _writable(adata)
    with scratch_folder(target.parent) as scratch:
        draft = scratch / f"new{suffix}"
        try:
            if suffix == ".zarr":
                writable.write_zarr(draft)
            else:
                _write_h5ad(writable, draft)
        except OSError as error:
            if error.errno is None or (error.filename and scratch not in Path(error.filename).parents):
                raise
            raise OSError(error.errno, error.strerror, str(named)) from None
        aside = [(target, scratch / "old")] if target.is_dir() else []
        move_all([*aside, (draft, target)])


def _check_target(adata: AnnData, target: Path, suffix: str) -> None:
    if suffix not in _SUFFIXES:
        raise InputError(f"The path must end in .h5ad or .zarr, but is {target.name!r}.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(target.parent)!r} does not exist. Create it first.")
    if target.is_dir() and (suffix != ".zarr" or (any(target.iterdir()) and not _is_store(target))):
        raise InputError(f"{str(target)!r} is a folder of other files, and would be lost. Pass another path.")
    for source in _files_read_by(adata):
        if target.is_relative_to(source) or source.is_relative_to(target):
            raise InputError(
                f"adata still reads from {str(source)!r}, so that cannot be replaced. Pass another path, or "
                "write adata.to_memory()."
            )


def _files_read_by(adata: AnnData) -> set[Path]:
    """Find the files and stores behind the elements of ``adata`` that are not in memory."""
    elements = [*adata.layers.values(), *adata.obsm.values(), adata.obs, adata.var]
    paths = [adata.filename] if adata.isbacked else []
    if not adata.isbacked:
        elements += [adata.X, None if adata.raw is None else adata.raw.X]
    for element in elements:
        if is_dask(element) or is_lazy_table(element):
            paths += _paths_within(element, import_module("cloudpickle"))  # which comes with Dask
        elif hasattr(element, "group") or hasattr(element, "chunks"):
            paths += _paths_within(element, pickle)
    return {path.resolve() for path in paths if path.is_file() or _is_store(path)}


def _paths_within(element: Any, pickling: Any) -> list[Path]:
    """Pickling is the one way to visit all that a Dask array holds."""
    paths = []

    class Visitor(pickling.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if isinstance(value, h5py.Group | h5py.Dataset):
                paths.append(Path(value.file.filename))
            elif isinstance(value, Path) or (isinstance(value, str) and value.endswith(_SUFFIXES)):
                paths.append(Path(value))
            elif not isinstance(value, np.ndarray | LockType):
                return None
            return 0

    Visitor(io.BytesIO()).dump(element)
    return paths


def _is_store(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


def _writable(adata: AnnData) -> AnnData:
    """The same data with its tables in memory. The matrices are shared, and stay where they are."""

    def loaded(elements: Any) -> dict[str, Any]:
        return {k: in_memory(v) if is_lazy_table(v) else v for k, v in elements.items() if k is not None}

    raw = adata.raw
    writable = AnnData(
        adata.X,
        obs=in_memory(adata.obs).copy(),
        var=_storable_genes(adata.var),
        uns=in_memory(adata.uns),
        raw=None if raw is None else {"X": raw.X, "var": _storable_genes(raw.var), "varm": loaded(raw.varm)},
        **{slot: loaded(getattr(adata, slot)) for slot in ("layers", "obsm", "varm", "obsp", "varp")},
    )
    writable.strings_to_categoricals()
    return writable


def _storable_genes(var: Any) -> pd.DataFrame:
    """SeuratDisk leaves the genes' names in a column whose heading anndata reserves."""
    var = in_memory(var).copy()
    names = gene_names(var).index.rename(var.index.name)
    return var.drop(columns="_index", errors="ignore").set_axis(names)


def _write_h5ad(adata: AnnData, path: Path) -> None:
    with _FileForHDF5(path, "w+") as stream:
        try:
            with h5py.File(stream, "w") as file:
                ad.io.write_elem(file, "/", adata)
                if adata.raw is None:  # readers older than anndata 0.12 do not know its way to store None
                    file.pop("raw", None)
        finally:
            if stream.error is not None:
                raise stream.error


class _FileForHDF5(io.FileIO):
    """Keeps the first error of writing for later: HDF5 crashes the process if closing a file fails."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while len(rest) and self.error is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0

"""Matrices that other programs wrote: ``.h5ad``, Zarr, and Cell Ranger's ``.h5`` or folder."""

import math
from pathlib import Path
from typing import Any

import anndata as ad
from anndata import AnnData

from scglean._calls.messages import InputError
from scglean._io.tables.limits import check_limit

#: An input is loaded whole. Larger data are for the library, which reads them block by block.
MAX_LOADED_BYTES = 128_000_000_000


def is_matrix(path: Path) -> bool:
    """Whether a path is one for :func:`read_matrix`, and not a table."""
    return path.is_dir() or path.suffix.lower() in (".h5ad", ".h5")


def read_matrix(path: Path) -> AnnData:
    """Load an .h5ad, a Zarr store, or Cell Ranger's .h5 or folder."""
    is_zarr = any((path / name).is_file() for name in ("zarr.json", ".zgroup"))
    if not is_matrix(path) or (path.is_dir() and not is_zarr and not any(path.glob("*matrix.mtx*"))):
        raise InputError(f"{path} is not an .h5ad, a 10x .h5, a Zarr store or a folder with a matrix.mtx.")
    try:
        size = _expanded_size(path, is_zarr)
        adata = _load(path, is_zarr) if size <= MAX_LOADED_BYTES else None
    except MemoryError:
        raise
    except Exception as error:  # the readers have no exception of their own, and scanpy raises a bare one
        raise InputError(f"{path} is damaged, or is not what its name says: {error}") from None
    remedy = "Open it backed in Python, where scglean reads it block by block."
    check_limit(path, size, MAX_LOADED_BYTES, "bytes when expanded", remedy)
    return adata


def _load(path: Path, is_zarr: bool) -> AnnData:
    if is_zarr or path.suffix.lower() == ".h5ad":
        return ad.read_zarr(path) if is_zarr else ad.read_h5ad(path)
    import scanpy as sc

    if path.is_file():
        adata = sc.read_10x_h5(path, gex_only=False)
    else:
        (prefix,) = {file.name.partition("matrix.mtx")[0] for file in path.glob("*matrix.mtx*")}
        adata = sc.read_10x_mtx(path, gex_only=False, prefix=prefix)
    adata.var_names_make_unique()
    return adata


def _expanded_size(path: Path, is_zarr: bool) -> int:
    """Add up the bytes from the shapes of the stored arrays, none of which is read."""
    import h5py
    import zarr

    def size(node: Any) -> int:
        if hasattr(node, "shape"):
            return math.prod(node.shape or ()) * node.dtype.itemsize
        return sum(size(node[name]) for name in node)

    if path.is_dir():
        return size(zarr.open_group(path, mode="r")) if is_zarr else 0
    with h5py.File(path) as file:
        return size(file)

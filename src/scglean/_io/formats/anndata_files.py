"""AnnData's own files: ``.h5ad``, and a Zarr store."""

from pathlib import Path
from typing import Any

import anndata as ad
import h5py
import zarr
from anndata import AnnData

from scglean._calls.messages import InputError
from scglean._io.damage import explaining_damage
from scglean._io.limits import check_store_size


def is_zarr(path: Path) -> bool:
    """Whether a path is the folder of a Zarr group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup"))


def is_anndata(path: Path) -> bool:
    """Whether a path is one for :func:`read_anndata`."""
    return is_zarr(path) if path.is_dir() else path.suffix.lower() == ".h5ad"


def read_anndata(path: Path) -> AnnData:
    """Load the whole object, as it was saved."""
    with explaining_damage(path):
        if path.is_dir():
            return _load(path, zarr.open_group(path, mode="r"), ad.read_zarr)
        with h5py.File(path) as file:
            return _load(path, file, ad.read_h5ad)


def _load(path: Path, root: Any, reader: Any) -> AnnData:
    check_store_size(path, root)
    if "obs" not in root or "var" not in root:
        remedy = "Save the data with AnnData.write_h5ad."
        if "tables" in root:  # SpatialData
            remedy = f"Pass one of the stores in {path / 'tables'}."
        elif "matrix" in root:
            remedy = "If it is Cell Ranger's, end its name with .h5."
        raise InputError(
            f"{path.name} is not AnnData: it holds {sorted(root)[:5]}, and no obs and var.", remedy=remedy
        )
    try:
        return reader(path)
    except Exception as error:
        if type(error).__name__ != "IORegistryError":  # anndata does not export the class
            raise
        raise InputError(
            f"{path.name} was written by a newer anndata than this one.", remedy="Run: pip install -U anndata"
        ) from None

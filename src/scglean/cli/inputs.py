"""From the paths that a user types to one AnnData."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import gene_names
from scglean._io.tables import read_genes, read_table
from scglean._io.tables.limits import check_limit
from scglean._io.tables.sample_sheet import read_sheet, with_samples

#: An input is loaded whole. Larger data are for the library, which reads them block by block.
MAX_LOADED_BYTES = 128_000_000_000
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".xls", ".gz")


def read_gene_options(values: Sequence[str], encoding: str | None) -> list[str]:
    """Each value is a file of genes, or names between commas."""
    genes = []
    for value in values:
        if value.lower().endswith(_LIST_SUFFIXES) or os.path.isfile(value):  # noqa: PTH113 (Path raises on a long list)
            genes += read_genes(value, encoding=encoding)
        else:
            genes += filter(None, map(str.strip, value.split(",")))
    return genes


def read_inputs(
    paths: Sequence[Path], samples: Path | None, table: Mapping[str, Any]
) -> tuple[AnnData, str | None]:
    """The data and, of several inputs, the column of ``obs`` that says which each cell came from."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError("The same input is given twice. Give each once.")
    sheet, parts = None if samples is None else read_sheet(samples, table["encoding"]), []
    with warnings.catch_warnings():
        if len(paths) > 1:  # one sheet serves them all
            warnings.filterwarnings("ignore", "The matrix lacks")
        for path in paths:
            if not _is_matrix(path):
                parts.append(read_table(path, sheet, **table))
            elif sheet is None:
                parts.append(read_matrix(path))
            else:
                parts.append(with_samples(read_matrix(path), sheet, table["sample_column"]))
    adata, batch_key = (parts[0], None) if len(parts) == 1 else _joined(parts, _batch_names(paths))
    for annotations in (adata.obs, adata.var):
        annotations.columns = annotations.columns.map(storable)
    return adata, batch_key


def storable(column: str) -> str:
    """A column's name as .h5ad can hold it."""
    return column.replace("/", "_")


def _is_matrix(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (".h5ad", ".h5")


def read_matrix(path: Path) -> AnnData:
    """An .h5ad, a Zarr store, or Cell Ranger's .h5 or folder."""
    is_zarr = any((path / name).is_file() for name in ("zarr.json", ".zgroup"))
    if not _is_matrix(path) or (path.is_dir() and not is_zarr and not any(path.glob("*matrix.mtx*"))):
        raise ValueError(f"{path} is not an .h5ad, a 10x .h5, a Zarr store or a folder with a matrix.mtx.")
    try:
        size = _expanded_size(path, is_zarr)
        adata = _load(path, is_zarr) if size <= MAX_LOADED_BYTES else None
    except MemoryError:
        raise
    except Exception as error:  # the readers have no exception of their own, and scanpy raises a bare one
        raise ValueError(f"{path} is damaged, or is not what its name says: {error}") from None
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
        (matrix,) = {file.name.partition("matrix.mtx")[0] for file in path.glob("*matrix.mtx*")}
        adata = sc.read_10x_mtx(path, gex_only=False, prefix=matrix)
    adata.var_names_make_unique()
    return adata


def _expanded_size(path: Path, is_zarr: bool) -> int:
    """From the shapes of the stored arrays, none of which is read."""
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


def _batch_names(paths: Sequence[Path]) -> list[str]:
    """The last part in which all the paths differ: Cell Ranger gives every sample's files the same name."""
    parts = [(*path.resolve().parent.parts, path.name.partition(".")[0], path.name)[::-1] for path in paths]
    levels = list(zip(*parts, strict=False))
    levels[:2] = levels[1::-1]  # a name without its suffix is the better one
    distinct = (names for names in levels if len(set(names)) == len(paths))
    return list(next(distinct, [f"input{i + 1}" for i in range(len(paths))]))


def _joined(parts: list[AnnData], names: list[str]) -> tuple[AnnData, str]:
    """On the genes that all have: one that an input did not measure is not zero there."""
    first = gene_names(parts[0].var)
    columns = np.array([gene_names(part.var).locate(first) for part in parts])
    shared = (columns >= 0).all(axis=0)
    n_shared = int(shared.sum())
    if 2 * n_shared < min(part.n_vars for part in parts):
        examples = ", ".join(
            f"{name} has {part.var_names[0]!r}" for name, part in zip(names, parts, strict=True)
        )
        raise ValueError(f"The inputs share only {n_shared} genes ({examples}). Name the genes alike in all.")
    if n_left_out := _n_genes_in_any(parts) - n_shared:
        warnings.warn(f"{n_left_out:,} genes that not every input has are left out.", stacklevel=1)
    var_names = ad.utils.make_index_unique(first.index[shared])
    parts = [_with_genes(part, found[shared], var_names) for part, found in zip(parts, columns, strict=True)]
    column = "batch"
    while any(column in part.obs for part in parts):
        column = f"input_{column}"
    obs = pd.concat([part.obs for part in parts])  # concat's inner join would drop a column that one lacks
    adata = ad.concat(
        parts, merge="same", label=column, keys=names, index_unique="-" if obs.index.has_duplicates else None
    )
    for part in parts:  # symbols and feature types count even if only one input has them
        for name in part.var.select_dtypes(["object", "category", "string"]):
            if name not in adata.var:
                adata.var[name] = part.var[name].array
    for name in obs.columns.difference(adata.obs.columns):
        adata.obs[name] = obs[name].array if obs[name].dtype != object else pd.Categorical(obs[name])
    return adata, column


def _n_genes_in_any(parts: list[AnnData]) -> int:
    seen = [gene_names(part.var) for part in parts]
    is_new = ([earlier.locate(genes) < 0 for earlier in seen[:i]] for i, genes in enumerate(seen) if i)
    return len(seen[0]) + sum(int(np.all(flags, axis=0).sum()) for flags in is_new)


def _with_genes(part: AnnData, columns: np.ndarray, var_names: pd.Index) -> AnnData:
    """These columns of an input, under the names that the first input has for them."""
    if not np.array_equal(columns, np.arange(part.n_vars)):
        part = part[:, columns].copy()
    part.var_names = var_names
    return part

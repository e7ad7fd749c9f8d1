"""The ``.h5`` matrix of Cell Ranger, Space Ranger and Xenium, by scanpy."""

import warnings
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scglean._calls.messages import InputError, InputWarning
from scglean._io.damage import explaining_damage
from scglean._io.limits import check_store_size


def read_cell_ranger(path: Path) -> AnnData:
    """Read every feature. Version 2 has a matrix for each genome, and they are put side by side."""
    import scanpy as sc

    read_10x_h5 = getattr(sc, "io", sc).read_10x_h5  # scanpy 1.13 moved it, and warns at the old place
    with explaining_damage(path):
        with h5py.File(path) as file:
            check_store_size(path, file)
            groups = _matrix_groups(path, file)
        if "matrix" in groups:
            genomes = {"": read_10x_h5(path, gex_only=False)}
        else:
            genomes = {genome: read_10x_h5(path, genome=genome) for genome in groups}
        for part in genomes.values():  # SciPy trusts the indices, and crashes on one that is out of range
            part.X.check_format()
    adata = _side_by_side(genomes)
    adata.X = adata.X.astype(np.float32, copy=False)
    adata.var_names_make_unique()
    return adata


def _matrix_groups(path: Path, file: h5py.File) -> list[str]:
    """Return the groups that hold a matrix, or say what the file is instead."""
    groups = [name for name in file if f"{name}/barcodes" in file and f"{name}/indptr" in file]
    if groups:
        return groups
    if "obs" in file and "var" in file:
        raise InputError(
            f"{path.name} is not what its name says: it is AnnData.", remedy="End its name with .h5ad."
        )
    raise InputError(
        f"{path.name} is HDF5, but not a 10x matrix: it holds {sorted(file)[:5]}.",
        remedy="Pass the run's filtered_feature_bc_matrix.h5, or an .h5ad.",
    )


def _side_by_side(genomes: dict[str, AnnData]) -> AnnData:
    """Join the genomes' genes. A filtered file lists, under each genome, only the cells of that species."""
    parts = list(genomes.values())
    if len(parts) == 1:
        return parts[0]
    for genome, part in genomes.items():
        part.var["genome"] = genome
    if all(part.obs_names.equals(parts[0].obs_names) for part in parts):
        return ad.concat(parts, axis="var")
    barcodes = pd.concat([part.obs for part in parts]).index.unique()
    blocks = [
        sparse.eye(len(barcodes), format="csc")[:, barcodes.get_indexer(part.obs_names)] @ part.X
        for part in parts
    ]
    message = "The file lists some cells under one genome only. Their counts of the other are taken as 0."
    warnings.warn(InputWarning(message), stacklevel=1)
    var = pd.concat([part.var for part in parts])
    return AnnData(sparse.hstack(blocks, format="csr"), obs=pd.DataFrame(index=barcodes), var=var)

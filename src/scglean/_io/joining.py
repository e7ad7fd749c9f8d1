"""Several inputs as one AnnData, with a column that says which each cell came from."""

import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.tables import gene_names
from scglean._calls.messages import InputError, InputWarning
from scglean._genes.names import GeneNames
from scglean._io import non_genes


def input_names(paths: Sequence[Path]) -> list[str]:
    """Name each input by the last part in which all the paths differ.

    That is the file's name without its suffix, or a folder's: Cell Ranger names all samples' files alike.
    """
    candidates = [
        (path.name.partition(".")[0], path.name, *path.resolve().parent.parts[::-1]) for path in paths
    ]
    for names in zip(*candidates, strict=False):
        if len(set(names)) == len(paths):
            return list(names)
    return [f"input{number}" for number in range(1, len(paths) + 1)]


def join_inputs(inputs: list[AnnData], names: list[str], taken: Collection[str]) -> tuple[AnnData, str]:
    """Stack the cells, and return the name of the new column too, which is none of ``taken``.

    Only the genes that all inputs have are kept: one that an input did not measure is not zero there.
    """
    inputs = _on_shared_genes(inputs, names)
    other_features = non_genes.keep_shared(inputs)
    column = "batch"
    while column in taken or any(column in adata.obs for adata in inputs):
        column = f"input_{column}"
    obs = pd.concat([adata.obs for adata in inputs])
    separator = "-" if obs.index.has_duplicates else None
    joined = ad.concat(inputs, merge="same", label=column, keys=names, index_unique=separator)
    if len(other_features):
        joined.uns[non_genes.KEY] = other_features
    # concat drops a column that one input lacks, but labels, symbols and feature types count all the same.
    for name in obs.columns.difference(joined.obs.columns):
        joined.obs[name] = obs[name].array if obs[name].dtype != object else pd.Categorical(obs[name])
    for adata in inputs:
        for name in adata.var.select_dtypes(["object", "category", "string"]).columns.difference(
            joined.var.columns
        ):
            joined.var[name] = adata.var[name].array
    return joined, column


def _on_shared_genes(inputs: list[AnnData], names: list[str]) -> list[AnnData]:
    """Give every input the same genes, in the order and under the names of the first."""
    genes = [gene_names(adata.var) for adata in inputs]
    columns = np.array([of_input.locate(genes[0]) for of_input in genes])
    is_shared = (columns >= 0).all(axis=0)
    n_shared = int(is_shared.sum())
    if 2 * n_shared < min(map(len, genes)):
        examples = ", ".join(f"{name} has {of.index[0]!r}" for name, of in zip(names, genes, strict=True))
        raise InputError(
            f"The inputs share only {n_shared} genes ({examples}).", remedy="Name the genes alike in all."
        )
    if n_left_out := _n_different(genes) - n_shared:
        warnings.warn(
            InputWarning(f"{n_left_out:,} genes that not every input has are left out."), stacklevel=1
        )
    var_names = ad.utils.make_index_unique(genes[0].index[is_shared])
    aligned = []
    for adata, shared in zip(inputs, columns[:, is_shared], strict=True):
        if not np.array_equal(shared, np.arange(adata.n_vars)):
            adata = adata[:, shared].copy()
        adata.var_names = var_names
        aligned.append(adata)
    return aligned


def _n_different(genes: list[GeneNames]) -> int:
    """Count the genes that any input has."""
    n_genes = 0
    for place, of_input in enumerate(genes):
        is_new = np.ones(len(of_input), dtype=bool)
        for earlier in genes[:place]:
            if is_new.any():
                is_new[is_new] = earlier.locate(of_input[is_new]) < 0
        n_genes += int(is_new.sum())
    return n_genes

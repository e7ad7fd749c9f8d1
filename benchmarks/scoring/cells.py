"""The steps that the scores of single cells share: hiding labels, splitting and normalising."""

import anndata as ad
import numpy as np
import scanpy as sc
from sklearn.model_selection import train_test_split


def unlabelled(adata):
    """Copy the counts and batches alone, for a method that must not see the cell types."""
    return ad.AnnData(adata.X.copy(), obs=adata.obs.filter(["batch"]), var=adata.var[[]])


def split(adata, seed=0):
    """Give the rows of 70% of each type's cells to train on, and those of the other 30% to test on.

    To compare methods, keep this seed at 0 and vary the method's own.
    """
    rows = np.arange(adata.n_obs)
    return train_test_split(rows, test_size=0.3, stratify=adata.obs["cell_type"], random_state=seed)


def training_cells(adata, seed=0):
    """Copy the cells that a method may see when it is given the cell types."""
    train, _ = split(adata, seed)
    return adata[train].copy()


def variable_genes(adata):
    """Flag the 2,000 most variable genes by Seurat v3's method, which needs scikit-misc."""
    table = sc.pp.highly_variable_genes(adata, flavor="seurat_v3", n_top_genes=2000, inplace=False)
    return table["highly_variable"].to_numpy()


def log_normalised(adata, target_sum=None):
    """Copy the cells, scaled to ``target_sum`` molecules (by default the median) and logged."""
    logged = ad.AnnData(adata.X.astype(np.float32), obs=adata.obs.copy(), var=adata.var[[]])
    sc.pp.normalize_total(logged, target_sum=target_sum)
    sc.pp.log1p(logged)
    return logged


def total_counts(counts, axis):
    """Sum a sparse matrix to a flat array: over each cell for ``axis=1``, over each gene for 0."""
    return np.asarray(counts.sum(axis)).ravel()

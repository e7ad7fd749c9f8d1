"""Data for the timings that is larger than any real set at hand, made from real cells."""

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from benchmarks.data import load_cells
from benchmarks.scoring.cells import total_counts, variable_genes
from benchmarks.scoring.imputation import log_per_10k

#: The share of a grown file's cells that are of its rare type.
RARE_SHARE = 0.002
#: Deeper sets are thinned to this many molecules in the average cell, which bounds the files' size.
MAX_MEAN_DEPTH = 2200
N_NEIGHBOURS = 15
#: A grown file is written in this many pieces, so that it is never in memory as a whole.
N_PIECES = 100


def resampled(source, n_cells, kept_share):
    """Draw cells with replacement, and keep only a share of the molecules, so that no two are alike."""
    real = load_cells(source)
    rng = np.random.default_rng(0)
    rows = rng.integers(real.n_obs, size=n_cells)
    counts = real.X[rows]
    counts.data = rng.binomial(counts.data, kept_share).astype(np.float32)
    counts.eliminate_zeros()
    obs = real.obs.iloc[rows].reset_index(drop=True).rename(index=str)
    return ad.AnnData(counts, obs=obs, var=real.var)


def grown_file(folder, n_cells, source="pbmc3k"):
    """Give the path of a file of ``n_cells`` cells, which is written if ``folder`` lacks it.

    Each cell draws its molecules from a real cell and those of its 15 neighbours that have the same
    type. The file is sorted by cell type. ``uns["rare"]`` names its rare type: the dendritic cells of
    pbmc3k, or the smallest type of any other source.
    """
    path = folder / f"{source}_{n_cells}.h5ad"
    if path.exists():
        return path
    real = load_cells(source)
    real = real[np.argsort(real.obs["cell_type"].to_numpy(), kind="stable")].copy()
    cell_types = real.obs["cell_type"].to_numpy()
    rare_type = "DC" if source == "pbmc3k" else real.obs["cell_type"].value_counts().index[-1]
    profiles = _pooled_profiles(real)
    depths = total_counts(real.X, axis=1)
    depths = (depths * min(MAX_MEAN_DEPTH / depths.mean(), 1)).astype(int)

    rng = np.random.default_rng(0)
    is_rare = cell_types == rare_type
    shares = np.where(is_rare, RARE_SHARE / is_rare.sum(), (1 - RARE_SHARE) / (~is_rare).sum())
    n_copies = rng.multinomial(n_cells, shares)
    obs = pd.DataFrame({"cell_type": pd.Categorical(np.repeat(cell_types, n_copies))}).rename(index=str)

    folder.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    ad.AnnData(obs=obs, var=real.var[[]], uns={"rare": rare_type}).write_h5ad(unfinished)
    with h5py.File(unfinished, "a") as file:
        empty = sparse.csr_matrix((0, real.n_vars), dtype=np.float32)
        ad.io.write_elem(file, "X", empty, dataset_kwargs={"chunks": (2**18,), "indptr_dtype": "int64"})
        for cells in np.array_split(np.flatnonzero(n_copies), N_PIECES):
            blocks = [_draw_cells(profiles[[cell]], n_copies[cell], depths[cell], rng) for cell in cells]
            ad.io.sparse_dataset(file["X"]).append(sparse.vstack(blocks, format="csr"))
    return unfinished.rename(path)


def _pooled_profiles(real):
    """Sum the counts of each cell and its neighbours of the same type, to (n_cells, n_genes)."""
    logged = log_per_10k(real.X.toarray())[:, variable_genes(real)]
    components = sc.pp.pca(logged, n_comps=20)
    graph = kneighbors_graph(components, N_NEIGHBOURS + 1, include_self=True)
    cell_types = real.obs["cell_type"].to_numpy()
    within_types = graph.multiply(cell_types[:, None] == cell_types)
    return sparse.csr_array(within_types) @ sparse.csr_array(real.X)


def _draw_cells(profile, n_cells, depth, rng):
    """Make cells of ``depth`` molecules each, drawn with replacement from a profile of one row."""
    molecules = np.repeat(profile.indices.astype(np.int32), profile.data.astype(int))
    drawn = rng.integers(len(molecules), size=(n_cells, depth), dtype=np.int32)
    genes = np.sort(molecules[drawn], axis=1).ravel()
    ones = np.ones(len(genes), dtype=np.float32)
    row_starts = np.arange(n_cells + 1, dtype=np.int32) * depth
    counts = sparse.csr_matrix((ones, genes, row_starts), shape=(n_cells, profile.shape[1]))
    counts.sum_duplicates()
    return counts

"""Large data grown from real cells: FSSC beside scanpy, from disk, on Dask, and on each device.

python -m benchmarks.atlas FOLDER [route] [rare] [others] [disk] [workers] [growth] [devices]

The files take 17 GB in FOLDER. Each measurement has a process of its own. Linux only.
"""

import os
import sys
from itertools import product
from pathlib import Path
from unittest.mock import patch

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

import scglean as sg
from benchmarks.harness import CELL_SETS, load_cells, save, timed, yardstick
from benchmarks.processes import apart, peak_megabytes

RARE_SHARE, MOLECULES = 0.002, 2200


def grow(folder, n_cells, source="pbmc3k"):
    """Each cell draws its molecules from a real cell and that cell's 15 neighbours of the same type.

    The file is sorted by cell type. Its rare type is the source's smallest, or pbmc3k's dendritic cells.
    """
    if (path := folder / f"{source}_{n_cells}.h5ad").exists():
        return path
    real, rng = load_cells(source), np.random.default_rng(0)
    real = real[np.argsort(real.obs["cell_type"].to_numpy(), kind="stable")].copy()
    types = real.obs["cell_type"].to_numpy()
    rare = "DC" if source == "pbmc3k" else real.obs["cell_type"].value_counts().index[-1]
    logs = yardstick.lognorm(real.X.toarray())[:, yardstick.variable_genes(real)]
    graph = kneighbors_graph(sc.pp.pca(logs, n_comps=20), 16, include_self=True)
    profiles = sparse.csr_array(graph.multiply(types[:, None] == types)) @ sparse.csr_array(real.X)
    shares = np.where(
        types == rare, RARE_SHARE / np.sum(types == rare), (1 - RARE_SHARE) / np.sum(types != rare)
    )
    copies = rng.multinomial(n_cells, shares)
    depths = np.asarray(real.X.sum(1)).ravel()
    depths = (depths * min(MOLECULES / depths.mean(), 1)).astype(int)
    obs = pd.DataFrame({"cell_type": pd.Categorical(np.repeat(types, copies))}).rename(index=str)
    ad.AnnData(obs=obs, var=real.var[[]], uns={"rare": rare}).write_h5ad(partial := path.with_suffix(".part"))
    with h5py.File(partial, "a") as file:
        empty = sparse.csr_matrix((0, real.n_vars), dtype=np.float32)
        ad.io.write_elem(file, "X", empty, dataset_kwargs={"chunks": (2**18,), "indptr_dtype": "int64"})
        for cells in np.array_split(np.flatnonzero(copies), 100):
            blocks = [draw(profiles[[i]], copies[i], depths[i], rng) for i in cells]
            ad.io.sparse_dataset(file["X"]).append(sparse.vstack(blocks, format="csr"))
    return partial.rename(path)


def draw(profile, n_cells, depth, rng):
    pool = np.repeat(profile.indices.astype(np.int32), profile.data.astype(int))
    genes = np.sort(pool[rng.integers(len(pool), size=(n_cells, depth), dtype=np.int32)], axis=1)
    parts = (
        np.ones(genes.size, dtype=np.float32),
        genes.ravel(),
        np.arange(n_cells + 1, dtype=np.int32) * depth,
    )
    counts = sparse.csr_matrix(parts, shape=(n_cells, profile.shape[1]))
    counts.sum_duplicates()
    return counts


def cluster(path, method, backed=None, seed=0, device="cpu"):
    adata = ad.read_h5ad(path, backed=backed)
    rare = adata.uns["rare"]
    if method == "fssc":
        seconds = timed(sg.tl.fssc, adata, random_state=seed, device=device, progress=False)[1]
        labels = adata.obs["fssc"]
    else:
        result, seconds = timed(yardstick.scanpy_route, adata)
        labels = result.obs["leiden"]
    table = pd.crosstab(adata.obs["cell_type"], labels)
    jaccard = (table / (table.sum(axis=1).to_numpy()[:, None] + table.sum().to_numpy() - table)).max(axis=1)
    row = {
        "method": method,
        "seconds": seconds,
        "peak_mb": peak_megabytes(),
        "ari": yardstick.ari(adata, labels),
        "clusters": labels.nunique(),
        "jaccard_rare": jaccard[rare],
    }
    if method == "fssc":
        row["rare_markers"] = " ".join(sg.get.markers(adata).get(table.loc[rare].idxmax(), ())[:5])
    return row


def read_twice(path):
    counts = ad.read_h5ad(path, backed="r").X
    return sum(counts[start : start + 10_000].nnz for start in [*range(0, counts.shape[0], 10_000)] * 2) / 2


def route(folder):
    return [apart(cluster, grow(folder, 200_000), method) for method in ("fssc", "scanpy")]


def rare(folder):
    return [apart(cluster, grow(folder, 200_000), "fssc", None, seed) for seed in range(5)]


def others(folder):
    """The same comparison on the other sets, whose smallest type is the rare one."""
    runs = [("fssc", 0), ("fssc", 1), ("fssc", 2), ("scanpy", 0)]
    return [
        {"data": source} | apart(cluster, grow(folder, 200_000, source), method, None, seed)
        for source in CELL_SETS
        if source != "pbmc3k"
        for method, seed in runs
    ]


def prepare_cache(path, *, cached):
    """Put the whole file into the system's cache, or none of it."""
    if cached:
        read_twice(path)
        return
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk(folder):
    path, rows = grow(folder, 1_000_000), []
    for cached in (False, True) * 3:
        prepare_cache(path, cached=cached)
        reading = timed(read_twice, path)[1]
        prepare_cache(path, cached=cached)
        rows.append(
            {"cached": cached, "reading_twice": reading} | apart(cluster, path, "fssc", "r", len(rows))
        )
    return rows


def warm_call(path, device):
    cluster(grow(path.parent, 5000), "fssc", device=device)
    return cluster(path, "fssc", device=device)


def devices(folder):
    """In memory, after a first call: on the CPU, and on the GPU if there is one."""
    from scglean._torch.device import device_names

    paths = {n_cells: grow(folder, n_cells) for n_cells in (5000, 1_000_000)}
    return [
        {"device": device, "cells": n_cells} | apart(warm_call, path, device)
        for device in device_names()
        if ":" not in device
        for n_cells, path in paths.items()
    ]


def workers(folder):
    """The two passes of `predict`, which reads the file on the workers."""
    from distributed import Client

    path, rows = grow(folder, 1_000_000), []
    model = sg.FSSC().fit(ad.read_h5ad(grow(folder, 20_000)).X)
    for n_workers in (1, 2):
        with (
            patch.dict(os.environ),  # Dask sets thread limits, which later measurements would inherit
            Client(n_workers=n_workers, threads_per_worker=1, dashboard_address=None),
            h5py.File(path) as file,
        ):
            counts = ad.experimental.read_elem_lazy(file["X"], chunks=(10_000, -1))
            model.predict(counts[:40_000])  # the workers load their libraries
            rows.append({"workers": n_workers, "seconds": timed(model.predict, counts[:500_000])[1]})
    return rows


def call(path, name):
    adata = ad.read_h5ad(path, backed="r")
    reference = ad.read_h5ad(grow(path.parent, 20_000))[np.arange(0, 20_000, 10)].copy()
    sg.tl.design_panel(reference, 50, groupby="cell_type")
    calls = {
        "fssc": lambda: sg.tl.fssc(adata, progress=False),
        "clearf_pp": lambda: sg.tl.clearf_pp(adata, "cell_type"),
        "design_panel": lambda: sg.tl.design_panel(adata, 50, groupby="cell_type"),
        "scsdae_impute": lambda: sg.pp.scsdae_impute(adata, progress=False),
        "evaluate": lambda: sg.tl.evaluate(adata, "cell_type", selectors="anova", n_genes=20, progress=False),
        "annotate": lambda: sg.tl.annotate(adata, reference),
    }
    return {
        "function": name,
        "cells": adata.n_obs,
        "seconds": timed(calls[name])[1],
        "peak_mb": peak_megabytes(),
    }


def growth(folder):
    names = ("fssc", "clearf_pp", "design_panel", "scsdae_impute", "evaluate", "annotate")
    rows = []
    for name, n_cells in product(names, (100_000, 1_000_000)):
        prepare_cache(path := grow(folder, n_cells), cached=True)
        rows.append(apart(call, path, name))
    return rows


if __name__ == "__main__":
    parts = {part.__name__: part for part in (route, rare, others, disk, workers, growth, devices)}
    for name in sys.argv[2:] or parts:
        print(save(f"atlas_{name}", parts[name](Path(sys.argv[1]))).round(3).to_string(), flush=True)

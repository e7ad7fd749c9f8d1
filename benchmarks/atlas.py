"""Large data grown from real cells: FSSC beside scanpy, from disk, on Dask, and on each device.

python -m benchmarks.atlas FOLDER [route] [rare] [others] [disk] [workers] [growth] [devices]

The grown files take 17 GB in FOLDER. Each measurement has a process of its own. Linux only.
"""

import os
import sys
from pathlib import Path
from unittest.mock import patch

import anndata as ad
import h5py
import numpy as np
import pandas as pd

import scglean as sg
from benchmarks.data import TUNED
from benchmarks.harness import chosen_parts, save, seconds_of, show, timed
from benchmarks.processes import in_new_process, peak_megabytes
from benchmarks.scoring.clusters import ari, jaccard_indices, scanpy_route
from benchmarks.synthetic import grown_file

#: The rows that are read at a time.
BLOCK_SIZE = 10_000
#: Each call takes the large data and a small annotated reference that has a panel.
CALLS = {
    "fssc": lambda adata, _: sg.tl.fssc(adata, progress=False),
    "clearf_pp": lambda adata, _: sg.tl.clearf_pp(adata, "cell_type"),
    "design_panel": lambda adata, _: sg.tl.design_panel(adata, 50, groupby="cell_type"),
    "scsdae_impute": lambda adata, _: sg.pp.scsdae_impute(adata, progress=False),
    "evaluate": lambda adata, _: sg.tl.evaluate(
        adata, "cell_type", selectors="anova", n_genes=20, progress=False
    ),
    "annotate": lambda adata, reference: sg.tl.annotate(adata, reference),
}


def cluster_scores(adata, labels):
    """Give the peak memory so far, and how well the clusters match all types and the rare one."""
    return {
        "peak_mb": peak_megabytes(),
        "ari": ari(adata, labels),
        "clusters": labels.nunique(),
        "jaccard_rare": jaccard_indices(adata, labels).loc[adata.uns["rare"]].max(),
    }


def measure_fssc(path, *, backed=None, seed=0, device="cpu"):
    """Time and score FSSC, and name the markers of the cluster that holds most of the rare type."""
    adata = ad.read_h5ad(path, backed=backed)
    seconds = seconds_of(sg.tl.fssc, adata, random_state=seed, device=device, progress=False)
    labels = adata.obs["fssc"]
    row = {"method": "fssc", "seconds": seconds, **cluster_scores(adata, labels)}
    rare_cluster = pd.crosstab(adata.obs["cell_type"], labels).loc[adata.uns["rare"]].idxmax()
    markers = sg.get.markers(adata).get(rare_cluster, ())
    row["rare_markers"] = " ".join(markers[:5])
    return row


def measure_scanpy(path):
    """Time and score scanpy's usual route."""
    adata = ad.read_h5ad(path)
    result, seconds = timed(scanpy_route, adata)
    return {"method": "scanpy", "seconds": seconds, **cluster_scores(adata, result.obs["leiden"])}


def measure_warm_fssc(path, device):
    """Measure FSSC after a first call on few cells, which loads and compiles what it needs."""
    measure_fssc(grown_file(path.parent, 5000), device=device)
    return measure_fssc(path, device=device)


def measure_call(path, name):
    """Time one of ``CALLS`` on a file that stays on disk."""
    adata = ad.read_h5ad(path, backed="r")
    reference = ad.read_h5ad(grown_file(path.parent, 20_000))
    reference = reference[np.arange(0, reference.n_obs, 10)].copy()
    sg.tl.design_panel(reference, 50, groupby="cell_type")
    seconds = seconds_of(CALLS[name], adata, reference)
    return {"function": name, "cells": adata.n_obs, "seconds": seconds, "peak_mb": peak_megabytes()}


def read_twice(path):
    """Read all counts twice and do nothing with them: the least that two passes can cost."""
    counts = ad.read_h5ad(path, backed="r").X
    for _ in range(2):
        for start in range(0, counts.shape[0], BLOCK_SIZE):
            counts[start : start + BLOCK_SIZE]


def prepare_cache(path, *, cached):
    """Put the whole file into the system's cache, or none of it."""
    if cached:
        read_twice(path)
        return
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def route(folder):
    """Compare FSSC with scanpy's usual route, in memory."""
    path = grown_file(folder, 200_000)
    yield in_new_process(measure_fssc, path)
    yield in_new_process(measure_scanpy, path)


def rare(folder):
    """Check with three seeds whether FSSC finds the rare type."""
    path = grown_file(folder, 200_000)
    for seed in range(3):
        yield in_new_process(measure_fssc, path, seed=seed)


def others(folder):
    """Check whether FSSC finds the rare type of each tuned set, grown to 60,000 cells."""
    for source in TUNED:
        yield {"data": source, **in_new_process(measure_fssc, grown_file(folder, 60_000, source))}


def disk(folder):
    """Time FSSC on a file that stays on disk, beside only reading it, with and without the cache."""
    path = grown_file(folder, 1_000_000)
    for seed, cached in enumerate([False, True] * 3):
        prepare_cache(path, cached=cached)
        reading_seconds = seconds_of(read_twice, path)
        prepare_cache(path, cached=cached)
        row = in_new_process(measure_fssc, path, backed="r", seed=seed)
        yield {"cached": cached, "reading_twice": reading_seconds, **row}


def workers(folder):
    """Time the two passes of ``FSSC.predict``, which reads the file on Dask's workers."""
    from distributed import Client

    path = grown_file(folder, 1_000_000)
    training = ad.read_h5ad(grown_file(folder, 20_000))
    model = sg.FSSC().fit(training.X)
    for n_workers in (1, 2):
        with (
            patch.dict(os.environ),  # Dask sets thread limits, which later measurements would inherit.
            Client(n_workers=n_workers, threads_per_worker=1, dashboard_address=None),
            h5py.File(path) as file,
        ):
            counts = ad.experimental.read_elem_lazy(file["X"], chunks=(BLOCK_SIZE, -1))
            model.predict(counts[:40_000])  # The workers load their libraries outside the timing.
            seconds = seconds_of(model.predict, counts[:500_000])
        yield {"workers": n_workers, "seconds": seconds}


def growth(folder):
    """Measure how each call's time and memory grow with ten times as many cells."""
    for name in CALLS:
        for n_cells in (100_000, 1_000_000):
            path = grown_file(folder, n_cells)
            prepare_cache(path, cached=True)
            yield in_new_process(measure_call, path, name)


def devices(folder):
    """Time FSSC in memory, after a first call: on the GPU if there is one, and on the CPU."""
    import torch

    accelerator = torch.accelerator.current_accelerator(check_available=True)
    names = ["cpu"] if accelerator is None else [accelerator.type, "cpu"]
    for device in names:
        for n_cells in (5000, 1_000_000):
            row = in_new_process(measure_warm_fssc, grown_file(folder, n_cells), device)
            yield {"device": device, "cells": n_cells, **row}


PARTS = {part.__name__: part for part in (route, rare, others, disk, workers, growth, devices)}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    for part in chosen_parts(sys.argv[2:], PARTS):
        rows = PARTS[part](Path(sys.argv[1]))
        show(save(f"atlas_{part}", rows), part)

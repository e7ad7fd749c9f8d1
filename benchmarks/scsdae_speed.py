"""scSDAE's time in plain steps on the nine tuned sets, and its time and memory beside MAGIC's.

python -m benchmarks.scsdae_speed [sets] [large] [warm]      (large and warm need magic-impute)
"""

import sys

import scglean as sg
from benchmarks.calls import magic
from benchmarks.data import TUNED, load_cells
from benchmarks.harness import chosen_parts, save, seconds_of, show
from benchmarks.processes import in_new_process, peak_megabytes
from benchmarks.scoring.cells import unlabelled
from benchmarks.scoring.imputation import magic_estimate
from benchmarks.scoring.plain_step import plain_step_seconds
from benchmarks.synthetic import resampled

N_LARGE = 50_000
WARM_SIZES = (5000, N_LARGE)


def impute(adata):
    sg.pp.scsdae_impute(adata, progress=False)


METHODS = {"scsdae": impute, "magic": magic_estimate}


def sets():
    """Time the whole call on all genes, once the kernel is compiled and the libraries are loaded."""
    impute(load_cells("baron_mouse1")[:100].copy())
    step = plain_step_seconds()
    rows = []
    for name in TUNED:
        seconds = seconds_of(impute, unlabelled(load_cells(name)))
        rows.append({"data": name, "seconds": seconds, "plain_steps": seconds / step})
    show(save("scsdae_speed", rows), f"A plain step takes {1000 * step:.0f} ms.", decimals=1)


def measure_large(method, n_cells):
    """Measure one method on cells that are drawn from the kidney set."""
    adata = resampled("young_kidney_top2000", n_cells, kept_share=0.8)
    adata.obs = adata.obs[[]]
    seconds = seconds_of(METHODS[method], adata)
    return {"method": method, "seconds": seconds, "peak_gb": peak_megabytes() / 1000}


def large():
    """Measure each method in a new process, so that its time and peak memory include its imports."""
    rows = [in_new_process(measure_large, method, N_LARGE) for method in METHODS]
    show(save("scsdae_large", rows), decimals=2)


def warm():
    """Time both methods warm on the cells of ``benchmarks.everything``."""
    rows = []
    for n_cells in WARM_SIZES:
        adata = sg.datasets.simulate(n_cells, 10_000, n_types=12, signal=1.5, depth=0.2, random_state=7)
        adata.X = adata.X.astype("float32")
        for call in (impute, magic):
            call(adata[: WARM_SIZES[0]].copy())
        magic_seconds = seconds_of(magic, adata.copy())
        seconds = seconds_of(impute, adata.copy())
        ratio = magic_seconds / seconds
        rows.append({"cells": n_cells, "scsdae": seconds, "magic": magic_seconds, "times_as_fast": ratio})
    show(save("scsdae_warm", rows), decimals=2)


PARTS = {"sets": sets, "large": large, "warm": warm}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        PARTS[part]()

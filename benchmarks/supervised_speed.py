"""The time of ClearF++, panels, evaluation and annotation on real data. Run it on a quiet machine.

python -m benchmarks.supervised_speed
"""

from itertools import chain

import numpy as np
import scanpy as sc

import scglean as sg
from benchmarks.data import TUNED, load_bulk, load_cells
from benchmarks.harness import save, seconds_of, show
from benchmarks.scoring.cells import log_normalised
from benchmarks.scoring.plain_step import plain_step_seconds
from benchmarks.synthetic import resampled


def wilcoxon_seconds(adata):
    """Time the test alone, without the normalisation that it needs."""
    logged = log_normalised(adata)
    return seconds_of(sc.tl.rank_genes_groups, logged, "cell_type", method="wilcoxon")


def bulk_cases():
    """Yield the name and seconds of each case on dense samples."""
    leukaemia = load_bulk("allaml")
    sg.tl.clearf_pp(leukaemia, "label")  # This loads the libraries outside the timing.
    yield "clearf_pp, 72 x 7,129", seconds_of(sg.tl.clearf_pp, leukaemia, "label")
    seconds = seconds_of(sg.tl.evaluate, leukaemia, "label", progress=False)
    yield "evaluate, the same, clearf and 4 baselines", seconds
    values = np.random.default_rng(0).random((5000, 5000))
    labels = np.arange(len(values)) % 2
    yield "ClearF, 5,000 x 5,000", seconds_of(sg.ClearF().fit, values, labels)


def panel_cases():
    """Yield the name and seconds of a panel for each of the nine tuned sets."""
    for name in TUNED:
        adata = load_cells(name)
        seconds = seconds_of(sg.tl.design_panel, adata, 100, groupby="cell_type")
        yield f"design_panel, 100 genes, {name}", seconds
        if name == "pbmc3k":
            seconds = seconds_of(sg.tl.evaluate, adata, "cell_type", selectors="panel", progress=False)
            yield "evaluate, that panel", seconds


def large_cases(n_cells=100_000):
    """Yield the name and seconds of each case on many cells."""
    adata = resampled("pbmc4k_top2000", n_cells, kept_share=0.9)
    wilcoxon_seconds(adata[:500])  # This compiles scanpy's kernels outside the timing.
    yield f"scanpy's Wilcoxon, {adata.n_obs:,} x {adata.n_vars:,}", wilcoxon_seconds(adata)
    yield "clearf_pp, the same", seconds_of(sg.tl.clearf_pp, adata, "cell_type")
    yield "design_panel, the same", seconds_of(sg.tl.design_panel, adata, 100, groupby="cell_type")
    yield "annotate, the same", seconds_of(sg.tl.annotate, adata, adata)


if __name__ == "__main__":
    step = plain_step_seconds()
    cases = chain(bulk_cases(), panel_cases(), large_cases())
    rows = ({"case": case, "seconds": seconds, "plain_steps": seconds / step} for case, seconds in cases)
    show(save("supervised_speed", rows), decimals=2)

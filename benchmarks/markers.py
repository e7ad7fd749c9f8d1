"""`tl.markers` beside scanpy's Wilcoxon test and COSG: the precision of the markers, and the time.

python -m benchmarks.markers [precision] [speed]

COSG is left out unless it is installed (``pip install cosg``).
"""

import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
import scanpy as sc

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, set_means, show
from benchmarks.scoring.cells import log_normalised
from benchmarks.scoring.markers import marker_precision, wilcoxon_markers

#: Three whole transcriptomes, and two sets of 2,000 genes, of which the last has few zeros to skip.
TIMED_SETS = ("pbmc3k", "zheng_facs", "baron_mouse1", "pbmc4k_top2000", "segerstolpe_top2000")
N_TIMED_CELLS = 5000
N_REPEATS = 3


def scglean_markers(train):
    sg.tl.markers(train, "cell_type")
    return sg.get.markers(train, "markers")


def cosg_markers(train):
    import cosg

    logged = log_normalised(train)
    cosg.cosg(logged, groupby="cell_type", key_added="cosg", n_genes_user=10)
    return pd.DataFrame(logged.uns["cosg"]["names"]).to_dict("list")


def precision_rows():
    """Score each method on each set. Below 20,000 cells, no seed changes a ranking."""
    methods = {"scglean": scglean_markers, "wilcoxon": wilcoxon_markers}
    if find_spec("cosg"):
        methods["cosg"] = cosg_markers
    for name in cell_sets():
        adata = load_cells(name)
        yield {"data": name} | {method: marker_precision(adata, find) for method, find in methods.items()}


def least_seconds(n_repeats, function, *args, **kwargs):
    """Give the processor time of the fastest of several calls, which leaves out any compiling."""
    seconds = []
    for _ in range(n_repeats):
        start = time.process_time()
        function(*args, **kwargs)
        seconds.append(time.process_time() - start)
    return min(seconds)


def speed_rows(names=TIMED_SETS, n_repeats=N_REPEATS):
    """Time both on the same log-normalised cells, and `tl.markers` on their counts. Cells may repeat."""
    for name in names:
        adata = load_cells(name)
        rows = np.random.default_rng(0).choice(
            adata.n_obs, N_TIMED_CELLS, replace=adata.n_obs < N_TIMED_CELLS
        )
        counts = adata[rows].copy()
        logged = log_normalised(counts)
        wilcoxon = least_seconds(n_repeats, sc.tl.rank_genes_groups, logged, "cell_type", method="wilcoxon")
        on_logged = least_seconds(n_repeats, sg.tl.markers, logged, "cell_type")
        on_counts = least_seconds(n_repeats, sg.tl.markers, counts, "cell_type")
        yield {
            "data": name,
            "genes": adata.n_vars,
            "wilcoxon_seconds": wilcoxon,
            "logged_seconds": on_logged,
            "counts_seconds": on_counts,
            "logged_ratio": on_logged / wilcoxon,
            "counts_ratio": on_counts / wilcoxon,
        }


if __name__ == "__main__":
    parts = chosen_parts(sys.argv[1:], ("precision", "speed"))
    if "precision" in parts:
        show(set_means(save("markers_precision", precision_rows())), "marker_precision")
    if "speed" in parts:
        table = save("markers_speed", speed_rows()).set_index("data")
        show(table, f"Processor seconds at {N_TIMED_CELLS:,} cells, and their ratio to Wilcoxon's")

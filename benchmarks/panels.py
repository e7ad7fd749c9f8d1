"""Panels for imaging: on measured cells, as ordered within the budget, their load, and the time of long ones.

python -m benchmarks.panels [measured] [ordered] [load] [speed]
"""

import sys

import scglean as sg
from benchmarks.data import load_cells, load_pair
from benchmarks.harness import chosen_parts, save, seconds_of, set_means, show, show_set_means
from benchmarks.scoring.markers import labelled_wilcoxon
from benchmarks.scoring.orders import ORDERED_SIZES, ordered_f1, panel_load, wilcoxon_order
from benchmarks.scoring.panels import MEASURED_SIZES, measured_f1

#: The assays that share enough genes with their reference to leave a choice.
PAIRS = ("merfish_hypothalamus", "seqfish_embryo", "starmap_visp", "xenium_breast")
#: Whole transcriptomes with gene symbols.
TRANSCRIPTOMES = ("pbmc3k", "zheng_facs", "kang_ifnb", "baron_mouse1", "mca_gut", "bastidas_pancreas")
N_SEEDS = 3


def designed_order(reference, n_genes, **options):
    """Give a panel's genes and their shares of probes."""
    sg.tl.design_panel(reference, n_genes, groupby="cell_type", **options)
    selected = sg.get.ranking(reference, "panel").query("selected")
    return selected.index, selected["probe_share"].to_numpy()


def measured_rows(name):
    spatial, reference = load_pair(name)
    rankers = [("Wilcoxon", labelled_wilcoxon)]
    for seed in range(N_SEEDS):
        options = {"n_genes": max(MEASURED_SIZES), "random_state": seed}
        rankers.append(("design_panel", lambda cells, options=options: designed_order(cells, **options)[0]))
    for method, rank in rankers:
        scores = measured_f1(spatial, reference, rank)
        yield {"data": name, "method": method, **{f"f1_{size}": f1 for size, f1 in scores.items()}}


def ordered_rows(name):
    adata = load_cells(name)
    designs = [("Wilcoxon", wilcoxon_order)]
    for seed in range(N_SEEDS):
        designs.append(
            ("design_panel", lambda train, n, seed=seed: designed_order(train, n, random_state=seed))
        )
    for method, design in designs:
        scores = {f"f1_{size}": ordered_f1(adata, design, size) for size in ORDERED_SIZES}
        yield {"data": name, "method": method, **scores}


def load_row(name):
    """Give the highest load of any type, with each assay and size."""
    adata = load_cells(name)
    row = {"data": name}
    for assay in ("imaging", "sequencing"):
        for size in (100, 500):
            row[f"{assay}_{size}"] = panel_load(adata, *designed_order(adata, size, assay=assay)).max()
    return row


def measured():
    show_set_means(save("panels_measured", (row for name in PAIRS for row in measured_rows(name))), "method")


def ordered():
    rows = (row for name in TRANSCRIPTOMES for row in ordered_rows(name))
    show_set_means(save("panels_ordered", rows), "method")


def load():
    show(set_means(save("panels_load", map(load_row, TRANSCRIPTOMES))), "highest load", decimals=1)


def speed():
    """Time 5,000 genes against 500, and imaging against sequencing. Run it on a quiet machine."""
    rows = []
    for name in ("pbmc3k", "mca_gut"):
        adata = load_cells(name)
        designed_order(adata, 10)  # This loads the libraries outside the timing.
        short, long = (seconds_of(designed_order, adata, size, assay="sequencing") for size in (500, 5000))
        imaging = seconds_of(designed_order, adata, 500)
        rows.append({"data": name, "500": short, "5000": long, "ratio": long / short, "imaging_500": imaging})
    show(save("panels_speed", rows), "seconds", decimals=2)


PARTS = {"measured": measured, "ordered": ordered, "load": load, "speed": speed}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], PARTS):
        PARTS[part]()

"""The macro-F1 of ClearF++'s genes and of panels for sequencing on the single-cell sets, over three seeds.

python -m benchmarks.supervised_cells [design_panel] [clearf_pp] [unlabelled]
"""

import sys

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, set_means, show
from benchmarks.scoring.cells import training_cells, unlabelled
from benchmarks.scoring.panels import PANEL_SIZES, panel_f1

N_GENES = max(PANEL_SIZES)


def designed_panel(train, seed):
    sg.tl.design_panel(train, N_GENES, groupby="cell_type", assay="sequencing", random_state=seed)
    return sg.get.genes(train, "panel")


def clearf_genes(train, seed):
    sg.tl.clearf_pp(train, "cell_type", n_genes=N_GENES, random_state=seed)
    return sg.get.genes(train, "clearf")


def panel_without_labels(train, seed):
    train = unlabelled(train)
    sg.tl.design_panel(train, N_GENES, assay="sequencing", random_state=seed, progress=False)
    return sg.get.genes(train, "panel")


def f1_scores(adata, ranking, sizes=PANEL_SIZES):
    """Score the top genes at each size. The ranking must have been made from `training_cells` alone."""
    n_distinct = len(set(ranking[: max(sizes)]))
    if n_distinct != max(sizes):
        raise ValueError(f"asked for {max(sizes)} genes, got {n_distinct}")
    return {f"f1_{size}": panel_f1(adata, ranking[:size]) for size in sizes}


def score_sets(rank, n_seeds):
    """Score ``rank(train, seed)`` on every set. Its lists are nested, so one call serves every size."""
    for name in cell_sets():
        adata = load_cells(name)
        for seed in range(n_seeds):
            ranking = list(rank(training_cells(adata), seed))
            yield {"data": name, **f1_scores(adata, ranking)}


#: Each method, and its number of seeds.
METHODS = {
    "design_panel": (designed_panel, 3),
    "clearf_pp": (clearf_genes, 3),
    "unlabelled": (panel_without_labels, 1),
}

if __name__ == "__main__":
    for method in chosen_parts(sys.argv[1:], METHODS):
        rank, n_seeds = METHODS[method]
        table = save(f"cells_{method}", score_sets(rank, n_seeds))
        show(set_means(table), method)

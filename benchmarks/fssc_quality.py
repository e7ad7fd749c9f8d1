"""FSSC's clusters and genes on the single-cell sets, with default settings and three seeds.

python -m benchmarks.fssc_quality
"""

from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import save, show_set_means
from benchmarks.scoring.cells import unlabelled
from benchmarks.scoring.clusters import ari, matching_cells
from benchmarks.scoring.panels import panel_f1

SEEDS = (0, 1, 2)
SIZES = (10, 20, 25, 50)
#: The markers of these sets are printed, because those of their types are well known.
FAMILIAR_SETS = ("pbmc3k", "baron_mouse1")


def fit(adata, seed, arguments):
    """Run FSSC on a copy that has no cell types."""
    return sg.tl.fssc(unlabelled(adata), random_state=seed, progress=False, copy=True, **arguments)


def scores_against_types(adata, result):
    """Score one result's clusters and genes, and whether its confidence marks the misplaced cells."""
    labels = result.obs["fssc"]
    cell_types = adata.obs["cell_type"]
    main_types = cell_types.groupby(labels, observed=True).transform(lambda members: members.mode()[0])
    scores = {
        "ari": ari(adata, labels),
        "clusters": labels.nunique(),
        "genes": result.var["fssc_selected"].sum(),
        "confidence_auc": roc_auc_score(main_types == cell_types, result.obs["fssc_confidence"]),
    }
    for size in SIZES:
        scores[f"f1_{size}"] = panel_f1(adata, sg.get.genes(result, n_genes=size))
    return scores


def scores_between_seeds(results):
    """Score how well the seeds agree, and whether the confidence marks the cells that keep their cluster."""
    agreements = []
    aucs = []
    for first, second in combinations(results, 2):
        agreements.append(adjusted_rand_score(first.obs["fssc"], second.obs["fssc"]))
        stays = matching_cells(first.obs["fssc"], second.obs["fssc"])
        if not stays.all():
            aucs.append(roc_auc_score(stays, first.obs["fssc_confidence"]))
    return {"ari_seeds": np.mean(agreements), "stays_auc": np.mean(aucs)}


def quality():
    """Score each set with the number of clusters unknown and given, and with its batches if it has any."""
    for name in cell_sets():
        adata = load_cells(name)
        modes = {"unknown": {}, "told": {"n_clusters": adata.obs["cell_type"].nunique()}}
        if "batch" in adata.obs:
            modes["batch_key"] = {"batch_key": "batch"}
        for mode, arguments in modes.items():
            results = [fit(adata, seed, arguments) for seed in SEEDS]
            stability = scores_between_seeds(results)
            for result in results:
                if mode == "unknown" and name in FAMILIAR_SETS:
                    print(name, sg.get.markers(result), flush=True)
                yield {"mode": mode, "data": name, **scores_against_types(adata, result), **stability}


if __name__ == "__main__":
    show_set_means(save("fssc_quality", quality()), by="mode")

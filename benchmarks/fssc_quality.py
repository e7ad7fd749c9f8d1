"""FSSC's clusters and genes on the single-cell sets, with default settings and three seeds.

python -m benchmarks.fssc_quality [default] [told] [batch_key] [path]
"""

import sys
from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import scglean as sg
from benchmarks.data import cell_sets, load_cells
from benchmarks.harness import chosen_parts, save, show_set_means
from benchmarks.scoring.cells import unlabelled
from benchmarks.scoring.clusters import ari, matching_cells, type_recovery
from benchmarks.scoring.panels import panel_f1

MODES = ("default", "told", "batch_key", "path")
SEEDS = (0, 1, 2)
SIZES = (10, 25, 50)
#: The markers of these sets are printed, because those of their types are well known.
FAMILIAR_SETS = ("pbmc3k", "baron_mouse1")


def fit(adata, seed, arguments):
    """Run FSSC on a copy that has no cell types."""
    return sg.tl.fssc(unlabelled(adata), random_state=seed, progress=False, copy=True, **arguments)


def cuts(result, n_types):
    """Give the tree's cuts, down to well below the number of types."""
    n_leaves = sg.get.tree(result)["is_leaf"].sum()
    for n_clusters in range(1, min(3 * n_types + 9, n_leaves) + 1):
        sg.tl.cut(result, n_clusters)
        yield result.obs["fssc_cut"]


def scores_of_tree_and_genes(adata, result):
    """Score what does not depend on the number of clusters."""
    scores = {"tree_recovery": type_recovery(adata, cuts(result, adata.obs["cell_type"].nunique()))}
    for size in SIZES:
        scores[f"f1_{size}"] = panel_f1(adata, sg.get.genes(result, n_genes=size))
    return scores


def scores_against_types(adata, result):
    """Score one result's clusters, and whether its confidence marks the misplaced cells."""
    labels = result.obs["fssc"]
    cell_types = adata.obs["cell_type"]
    main_types = cell_types.groupby(labels, observed=True).transform(lambda members: members.mode()[0])
    return {
        "ari": ari(adata, labels),
        "recovery": type_recovery(adata, [labels]),
        "clusters": labels.nunique(),
        "genes": result.var["fssc_selected"].sum(),
        "confidence_auc": roc_auc_score(main_types == cell_types, result.obs["fssc_confidence"]),
    }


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


def arguments_of(mode, adata):
    """Give FSSC's arguments in one mode, or None if the set does not suit it."""
    return {
        "default": {},
        "told": {"n_clusters": adata.obs["cell_type"].nunique()},
        "batch_key": {"batch_key": "batch"} if "batch" in adata.obs else None,
        "path": {"order": "path"},
    }[mode]


def quality(mode):
    """Score each set in one mode. The lasso's own order, which leaves the clusters alone, gets one seed."""
    for name in cell_sets():
        adata = load_cells(name)
        arguments = arguments_of(mode, adata)
        if arguments is None:
            continue
        results = [fit(adata, seed, arguments) for seed in (SEEDS[:1] if mode == "path" else SEEDS)]
        stability = scores_between_seeds(results) if len(results) > 1 else {}
        for result in results:
            if mode == "default" and name in FAMILIAR_SETS:
                print(name, sg.get.markers(result, n_genes=5), flush=True)
            scores = scores_against_types(adata, result)
            if mode in ("default", "path"):
                scores |= scores_of_tree_and_genes(adata, result)
            yield {"mode": mode, "data": name, **scores, **stability}


if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:], MODES):
        show_set_means(save(f"fssc_quality_{part}", quality(part)), by="mode")

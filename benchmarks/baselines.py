"""The scores of the baselines, which scglean's own are compared with. This does not use scglean.

python -m benchmarks.baselines cells|markers|denoise|bulk|labels|panels|orders|cohorts [data set ...]

``denoise`` needs magic-impute.
"""

import sys
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import data
from benchmarks.harness import chosen_parts, save, set_means, show, timed
from benchmarks.scoring import imputation
from benchmarks.scoring.annotation import as_query, ceiling_f1, centroid_labels, label_scores
from benchmarks.scoring.bulk import anova_ranking, bulk_auc
from benchmarks.scoring.cells import training_cells
from benchmarks.scoring.clusters import ari, leiden_labels, leiden_with_k, scanpy_route, type_recovery
from benchmarks.scoring.cohorts import anova_signature, cohort_scores
from benchmarks.scoring.markers import labelled_wilcoxon, marker_precision, wilcoxon_markers
from benchmarks.scoring.orders import ORDERED_SIZES, ordered_f1, wilcoxon_order
from benchmarks.scoring.panels import PANEL_SIZES, measured_f1, panel_f1


def cells_row(name):
    """Score Leiden's and k-means' clusters, and Wilcoxon panels from Leiden's clusters or the true types."""
    adata = data.load_cells(name)
    scanpy_route(adata)  # This compiles scanpy's kernels outside the timing.
    route, seconds = timed(scanpy_route, adata)
    n_types = adata.obs["cell_type"].nunique()
    row = {"seconds": seconds, "types": n_types, "ari_leiden": ari(adata, route.obs["leiden"])}

    sweep = {resolution: leiden_labels(route, resolution) for resolution in (0.1, 0.2, 0.3, 0.5, 1, 2)}
    for resolution in (0.1, 0.2, 0.3, 0.5):
        row[f"ari_leiden_{resolution}"] = ari(adata, sweep[resolution])
    row["recovery_leiden_0.5"] = type_recovery(adata, [sweep[0.5]])
    row["recovery_leiden_sweep"] = type_recovery(adata, sweep.values())
    row["ari_leiden_k"] = ari(adata, leiden_with_k(route, n_types))
    k_means = KMeans(n_types, n_init=20, random_state=0)
    row["ari_kmeans"] = ari(adata, k_means.fit_predict(route.obsm["X_pca"]))

    rankings = {"leiden": route.uns["ranking"], "labelled": labelled_wilcoxon(training_cells(adata))}
    for method, ranking in rankings.items():
        for size in PANEL_SIZES:
            row[f"{method}_{size}"] = panel_f1(adata, ranking[:size])
    return row


def markers_row(name):
    """Score each type's Wilcoxon markers."""
    return {"wilcoxon": marker_precision(data.load_cells(name), wilcoxon_markers)}


def denoise_row(name):
    """Score the counts as they are, and three ways to impute them."""
    seen, hidden = imputation.split_molecules(data.load_cells(name))
    estimates = {
        "none": seen.X.toarray(),
        "constant": imputation.constant_estimate(seen),
        "magic": imputation.magic_estimate(seen),
        "neighbours": imputation.neighbours_estimate(seen),
    }
    row = {}
    for method, estimate in estimates.items():
        for score, value in imputation.imputation_scores(seen, hidden, estimate).items():
            row[f"{score}_{method}"] = value
    return row


def bulk_row(name):
    """Score ANOVA's biomarkers."""
    aucs = bulk_auc(data.load_bulk(name), anova_ranking)
    return {f"anova_{size}": auc for size, auc in aucs.items()}


def labels_row(name):
    """Score the nearest centroid's labels for measured cells, beside a classifier trained on those."""
    spatial, reference = data.load_pair(name)
    labels, foreignness = centroid_labels(as_query(spatial), reference)
    scores = label_scores(spatial, reference, labels, foreignness)
    return {
        "centroid_f1": scores["f1"],
        "centroid_absent_auc": scores.get("absent_auc", np.nan),
        "ceiling_f1": ceiling_f1(spatial),
    }


def panels_row(name):
    """Score the reference's Wilcoxon panels on measured cells."""
    spatial, reference = data.load_pair(name)
    scores = measured_f1(spatial, reference, labelled_wilcoxon)
    return {f"wilcoxon_{size}": f1 for size, f1 in scores.items()}


def orders_row(name):
    """Score Wilcoxon panels under a limit on their load."""
    adata = data.load_cells(name)
    return {f"wilcoxon_{size}": ordered_f1(adata, wilcoxon_order, size) for size in ORDERED_SIZES}


def cohorts_row(name):
    """Score ANOVA's signature on cohorts that it has not seen."""
    adata = data.load_cohorts(name)
    row = {}
    for how in ("values", "ranks", "cohort"):
        for score, value in cohort_scores(adata, partial(anova_signature, how=how)).items():
            row[f"{how}_{score}"] = value
    return row


#: For each table, the function that scores one data set and the one that lists the data sets.
PARTS = {
    "cells": (cells_row, data.cell_sets),
    "markers": (markers_row, data.cell_sets),
    "denoise": (denoise_row, data.cell_sets),
    "bulk": (bulk_row, data.bulk_sets),
    "labels": (labels_row, data.spatial_pairs),
    "panels": (panels_row, data.spatial_pairs),
    "orders": (orders_row, data.cell_sets),
    "cohorts": (cohorts_row, data.cohort_sets),
}

if __name__ == "__main__":
    for part in chosen_parts(sys.argv[1:2], PARTS):
        score_set, list_sets = PARTS[part]
        rows = ({"data": name, **score_set(name)} for name in sys.argv[2:] or list_sets())
        table = save(f"baselines_{part}", rows)
        show(set_means(table), part)

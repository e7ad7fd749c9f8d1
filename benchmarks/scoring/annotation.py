"""Scores of labels that were carried from a sequenced reference to cells that an assay measured.

The two studies name their types differently, so both are compared in ``obs["common_type"]``.
"""

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from benchmarks.scoring.classifier import macro_f1

#: With fewer cells of types that the reference lacks, the scores for those are left out.
MIN_ABSENT_CELLS = 100


def as_query(spatial):
    """Copy what a method may see: the counts, positions and sections, but no labels."""
    obs = spatial.obs.filter(["batch"])
    return ad.AnnData(spatial.X.copy(), obs=obs, var=spatial.var[[]], obsm=dict(spatial.obsm))


def known_cells(spatial):
    """Flag the cells whose type the reference has, and give the common types of those."""
    is_known = spatial.obs["common_type"].notna().to_numpy()
    truth = spatial.obs["common_type"].astype(str).to_numpy()
    return is_known, truth[is_known]


def label_scores(spatial, reference, labels, foreignness=None):
    """Score ``labels``, which are values of the reference's ``cell_type`` or "unknown".

    For a cell whose type the reference has, "unknown" is wrong. For the others it is right, and
    ``foreignness``, a number for each cell, should be higher.
    """
    own_names = reference.obs["cell_type"].astype(str)
    common_names = reference.obs["common_type"].astype(str)
    to_common = dict(zip(own_names, common_names, strict=True))
    labels = np.asarray(labels).astype(str)
    is_known, truth = known_cells(spatial)
    predicted = np.array([to_common.get(label, "") for label in labels[is_known]])
    scores = {
        "f1": macro_f1(truth, predicted),
        "accuracy": np.mean(truth == predicted),
        "known_called_unknown": np.mean(labels[is_known] == "unknown"),
    }
    is_absent = (spatial.obs["common_status"] == "no counterpart").to_numpy()
    if is_absent.sum() < MIN_ABSENT_CELLS:
        return scores
    scores["absent_called_unknown"] = np.mean(labels[is_absent] == "unknown")
    if foreignness is not None:
        is_scored = is_known | is_absent
        scores["absent_auc"] = roc_auc_score(is_absent[is_scored], np.asarray(foreignness)[is_scored])
    return scores


def z_scores(adata):
    """Give the (n_cells, n_genes) log-normalised values, with each gene standardised."""
    counts = adata.X.toarray().astype(np.float64)
    totals = counts.sum(axis=1, keepdims=True)
    normalised = counts / np.maximum(totals, 1) * np.median(totals)
    return scale(np.log1p(normalised))


def centroid_labels(query, reference):
    """Label each cell with the type whose mean it correlates with most, as the simple baseline.

    Also gives each cell's foreignness: one minus that correlation.
    """
    cell_types = reference.obs["cell_type"].astype(str).to_numpy()
    centroids = pd.DataFrame(z_scores(reference)).groupby(cell_types).mean()
    cells = scale(z_scores(query), axis=1)
    correlations = cells @ scale(centroids, axis=1).T / query.n_vars
    labels = centroids.index.to_numpy()[correlations.argmax(axis=1)]
    return labels, 1 - correlations.max(axis=1)


def ceiling_f1(spatial):
    """Give the cross-validated macro-F1 of a classifier trained on the measured cells' own labels."""
    is_known, truth = known_cells(spatial)
    model = LogisticRegression(C=0.1, max_iter=300)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    predicted = cross_val_predict(model, z_scores(spatial)[is_known], truth, cv=folds)
    return macro_f1(truth, predicted)

"""Scores of a signature that is frozen and carried to another ``obs["cohort"]`` of bulk samples."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.preprocessing import scale

from benchmarks.scoring.bulk import anova_ranking
from benchmarks.scoring.classifier import logistic_regression

SIGNATURE_SIZE = 30


def cohort_scores(adata, predict):
    """Hold out each cohort in turn, and average its AUC and its balanced accuracy.

    ``predict(train, test)`` gives a table with a column of probabilities for each class. The AUC
    asks only that the samples' order is right. The balanced accuracy asks that the threshold is, too.
    """
    rows = []
    for cohort in adata.obs["cohort"].unique():
        is_held_out = (adata.obs["cohort"] == cohort).to_numpy()
        test = adata[is_held_out]
        truth = test.obs["label"].astype(str).to_numpy()
        unlabelled = ad.AnnData(test.X.copy(), obs=test.obs[[]], var=test.var[[]])
        probabilities = predict(adata[~is_held_out].copy(), unlabelled)
        aucs = [roc_auc_score(truth == label, probabilities[label]) for label in np.unique(truth)]
        accuracy = balanced_accuracy_score(truth, probabilities.idxmax(axis=1))
        rows.append({"auc": np.mean(aucs), "balanced_accuracy": accuracy})
    return pd.DataFrame(rows).mean().to_dict()


def anova_signature(train, test, how):
    """Predict from ANOVA's 30 best genes with a logistic regression, as the baseline.

    ``how`` says what the classifier reads: the "values", each sample's "ranks" of those genes, or
    the values standardised within each "cohort".
    """
    train_values = _on_log_scale(train)
    test_values = _on_log_scale(test)
    standardised = np.empty_like(train_values)
    for rows in train.obs.groupby("cohort", observed=True).indices.values():
        standardised[rows] = scale(train_values[rows])
    labels = train.obs["label"].astype(str).to_numpy()
    genes = anova_ranking(standardised, labels)[:SIGNATURE_SIZE]

    train_values = train_values[:, genes]
    test_values = test_values[:, genes]
    if how == "cohort":
        train_values = standardised[:, genes]
        test_values = scale(test_values)
    elif how == "ranks":
        train_values = rankdata(train_values, axis=1)
        test_values = rankdata(test_values, axis=1)
    model = logistic_regression().fit(train_values, labels)
    return pd.DataFrame(model.predict_proba(test_values), columns=model.classes_)


def _on_log_scale(adata):
    """Normalise and log integers, which are counts, and take any other values as they are."""
    values = np.asarray(adata.X)
    if values.dtype.kind != "i":
        return values.astype(np.float64)
    shares = values / values.sum(axis=1, keepdims=True)
    return np.log1p(1e7 * shares)

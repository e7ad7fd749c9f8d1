"""The cross-validated score of biomarkers in dense bulk data, whose classes are ``obs["label"]``."""

import numpy as np
from sklearn.feature_selection import f_classif
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.scoring.classifier import logistic_regression

#: The numbers of genes in Table 1 of the ClearF++ paper.
BULK_SIZES = (15, 30, 45, 60)
MAX_FOLDS = 10


def anova_ranking(values, labels):
    """Give the columns in the order of their F statistic, best first, as the baseline."""
    statistics, _ = f_classif(values, labels)
    return np.argsort(-np.nan_to_num(statistics), kind="stable")


def bulk_auc(adata, rank, repeats=3):
    """Give the AUC of the pooled out-of-fold predictions at each size, as the mean of the repeats.

    ``rank(values, labels)`` sees the training fold only, and gives its columns, best first.
    """
    values = np.asarray(adata.X, dtype=np.float64)
    labels = adata.obs["label"].cat.codes.to_numpy()
    class_sizes = np.bincount(labels)
    n_folds = min(MAX_FOLDS, int(class_sizes.min()))
    folds = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=repeats, random_state=0)
    probabilities = {size: np.zeros((repeats, len(labels), len(class_sizes))) for size in BULK_SIZES}
    for fold, (train, test) in enumerate(folds.split(values, labels)):
        repeat = fold // n_folds
        ranking = rank(values[train], labels[train])
        for size in BULK_SIZES:
            genes = ranking[:size]
            model = logistic_regression(class_weight=None).fit(values[train][:, genes], labels[train])
            probabilities[size][repeat, test] = model.predict_proba(values[test][:, genes])
    return {size: _mean_auc(labels, probabilities[size]) for size in BULK_SIZES}


def _mean_auc(labels, probabilities):
    """Average the AUC of (n_repeats, n_samples, n_classes) probabilities over the repeats."""
    if probabilities.shape[2] == 2:
        probabilities = probabilities[:, :, 1]
    aucs = [roc_auc_score(labels, of_repeat, multi_class="ovr") for of_repeat in probabilities]
    return float(np.mean(aucs))

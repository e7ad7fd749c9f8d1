"""The selectors to beat. Each takes prepared training rows and gives all columns, best first."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._matrix.matrix import per_entry
from scglean._matrix.moments import group_means, mean_and_variance
from scglean._scale.detection import looks_bulk
from scglean.estimators.selection.candidates import excess_variance

Baseline = Callable[[sparse.csr_array, np.ndarray, np.random.Generator], np.ndarray]


def anova(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By the share of variance between classes, which orders genes as the F statistic does."""
    sizes, (mean, variance) = np.bincount(classes), mean_and_variance(values)
    return np.argsort(
        -(sizes @ (group_means(values, classes, len(sizes)) - mean) ** 2) / variance, kind="stable"
    )


def wilcoxon(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each class's best marker against the rest, then each one's second best, as from scanpy."""
    classes = np.unique(classes, return_inverse=True)[1]
    return pd.unique(np.argsort(-rank_sums(values, classes), axis=1, kind="stable").T.ravel())


def variable(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Without the labels."""
    return by_variability(values)


def random(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The floor."""
    return rng.permutation(values.shape[1])


BASELINES: dict[str, Baseline] = {
    "anova": anova,
    "wilcoxon": wilcoxon,
    "variable": variable,
    "random": random,
}


def by_variability(values: sparse.csr_array) -> np.ndarray:
    """By variance; in cells, by its excess over that of genes with a similar mean."""
    if looks_bulk(values) or values.shape[1] < 200:  # too few for a trend
        return np.argsort(-mean_and_variance(values)[1], kind="stable")
    return np.argsort(-excess_variance(values, np.zeros(values.shape[0], dtype=np.int64)), kind="stable")


def rank_sums(values: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """(n_classes, n_genes) sums of mid-ranks. Only the non-zeros are sorted."""
    (n_rows, n_genes), sizes = values.shape, np.bincount(classes)
    # Gene, value and class packed into one integer sort ten times as fast as three keys.
    bits = values.data.astype(np.float32).view(np.int32).astype(np.int64)
    ordinal = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) + 2**31
    keys = np.sort(
        ((values.indices.astype(np.int64) << 32) + ordinal) * len(sizes) + per_entry(values, classes)
    )
    keys, labels = np.divmod(keys, len(sizes))
    genes, positive = keys >> 32, (keys & 0xFFFFFFFF) > 2**31
    stored = np.bincount(genes, minlength=n_genes)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    ties = np.diff(starts, append=len(keys))
    ranks = np.repeat(starts + (ties + 1) / 2, ties) - (np.cumsum(stored) - stored)[genes]
    ranks += positive * (n_rows - stored)[genes]
    rank_of_zero = np.bincount(genes[~positive], minlength=n_genes) + (n_rows - stored + 1) / 2
    excess = np.bincount(labels * n_genes + genes, ranks - rank_of_zero[genes], len(sizes) * n_genes)
    return excess.reshape(len(sizes), n_genes) + np.outer(sizes, rank_of_zero)

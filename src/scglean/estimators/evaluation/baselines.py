"""The selectors to beat. Each takes prepared training rows, and gives all their columns, best first."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from scglean._calls.threads import in_parallel
from scglean._matrix.matrix import per_entry
from scglean._matrix.moments import group_means, mean_and_variance
from scglean._matrix.storage import spans
from scglean.estimators.selection.variability import by_variability

Baseline = Callable[[sparse.csr_array, np.ndarray, np.random.Generator], np.ndarray]

#: So many genes are ranked together, so that their values stay in a core's cache.
_GENES_AT_ONCE = 200


def anova(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Order by the share of variance that lies between the classes, as the F statistic does."""
    sizes = np.bincount(classes)
    mean, variance = mean_and_variance(values)
    between = sizes @ (group_means(values, classes, len(sizes)) - mean) ** 2
    return np.argsort(-between / variance, kind="stable")


def wilcoxon(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take each class's best marker against the rest, then each one's second best, as users of scanpy do."""
    classes = np.unique(classes, return_inverse=True)[1]
    markers = np.argsort(-rank_sums(values, classes), axis=1, kind="stable")
    return pd.unique(markers.T.ravel())


def variable(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Order by variability, without the labels."""
    return by_variability(values)


def random(values: sparse.csr_array, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Order by chance."""
    return rng.permutation(values.shape[1])


BASELINES: dict[str, Baseline] = {
    "anova": anova,
    "wilcoxon": wilcoxon,
    "variable": variable,
    "random": random,
}


def rank_sums(values: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """Return the (n_classes, n_genes) sums of mid-ranks, which order genes as Wilcoxon's test does.

    Only the non-zeros are sorted. SciPy's ``rankdata`` needs a dense matrix, and took six times as long.
    """
    by_gene = values.tocsc().T
    blocks = in_parallel(
        lambda span: _rank_sums(by_gene[span], classes), spans(values.shape[1], _GENES_AT_ONCE)
    )
    return np.hstack(blocks)


def _rank_sums(values: sparse.csr_array, classes: np.ndarray) -> np.ndarray:
    """Take a matrix of genes by rows."""
    n_genes, n_rows = values.shape
    sizes = np.bincount(classes)
    n_classes = len(sizes)

    # Gene, value and class packed into one integer sort ten times as fast as three keys. The bits of a
    # float are turned into an unsigned number of the same order, in which zero is 2**31.
    bits = values.data.astype(np.float32).view(np.int32).astype(np.int64)
    ordinal = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits) + 2**31
    genes = per_entry(values, np.arange(n_genes))
    class_bits = n_classes.bit_length()
    keys = np.sort((((genes << 32) + ordinal) << class_bits) + classes[values.indices])
    labels = keys & (2**class_bits - 1)
    keys >>= class_bits
    is_positive = (keys & 0xFFFFFFFF) > 2**31

    # Equal values share the mean of their ranks, and zeros stand between negatives and positives.
    n_stored = np.diff(values.indptr)
    n_zeros = n_rows - n_stored
    tie_starts = np.flatnonzero(np.diff(keys, prepend=-1))
    tie_sizes = np.diff(tie_starts, append=len(keys))
    ranks = np.repeat(tie_starts + (tie_sizes + 1) / 2, tie_sizes) - (np.cumsum(n_stored) - n_stored)[genes]
    ranks += is_positive * n_zeros[genes]
    rank_of_zero = np.bincount(genes[~is_positive], minlength=n_genes) + (n_zeros + 1) / 2

    # Every row counts as a zero first, and each stored entry adds its difference.
    excess = np.bincount(labels * n_genes + genes, ranks - rank_of_zero[genes], n_classes * n_genes)
    return excess.reshape(n_classes, n_genes) + np.outer(sizes, rank_of_zero)

"""The one definition of ``log2_fold_change``: a gene in its group against all other cells or samples."""

import numpy as np


def log2_fold_change(
    sums: np.ndarray, sizes: np.ndarray, groups: np.ndarray, *, log_base: float | None = None
) -> np.ndarray:
    """Return log2 of each gene's mean in its group over its mean in all other cells or samples.

    As in scanpy, the others are pooled, so a large group counts for more among them than a small one.
    If there are no others, the result is NaN.

    Parameters
    ----------
    sums
        The (n_groups, n_genes) sums of expression in each group.
    sizes
        The number of cells or samples in each group.
    groups
        For each gene, the group that is compared with the rest.
    log_base
        The base, if the sums are of logarithms. The means are then geometric, as is usual for bulk data.
        Otherwise one molecule is added to each side's sum, so that a side of zeros gives a finite change.
    """
    sum_in = sums[groups, np.arange(len(groups))]
    sum_out = sums.sum(0) - sum_in
    n_in = np.where(sizes > 0, sizes, 1)[groups]
    n_out = np.where(n_in < sizes.sum(), sizes.sum() - n_in, np.nan)
    if log_base is not None:
        return (sum_in / n_in - sum_out / n_out) * np.log2(log_base)
    return np.log2((sum_in + 1) / n_in) - np.log2((sum_out + 1) / n_out)

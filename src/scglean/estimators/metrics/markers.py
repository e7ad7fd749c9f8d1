"""What a gene says about groups of cells. There are no p-values, as the groups may come from these genes."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import group_sums
from scglean.estimators.metrics.fold_change import log2_fold_change


def cluster_specific_score(means: np.ndarray) -> np.ndarray:
    """Return 1 − √JSD, in bits, between each gene's profile and expression in its highest group alone.

    ``means`` is (n_groups, n_genes). The Jensen–Shannon divergence from a single group depends only on
    that group's share, and falls as the share rises, so the highest group gives the largest score.
    """
    share = means.max(0) / np.maximum(means.sum(0), 1e-300)
    divergence = entr((1 + share) / 2) + (1 - share) * np.log(2) / 2 - entr(share) / 2
    return 1 - np.sqrt(np.clip(divergence / np.log(2), 0, 1))


def expressing_shares(
    n_expressing: np.ndarray, sizes: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of the cells that express each gene in its group of ``groups``, and in all others.

    ``n_expressing`` is (n_groups, n_genes). If there are no other cells, their share is NaN.
    """
    n_expressing_in = n_expressing[groups, np.arange(len(groups))]
    n_in = np.where(sizes > 0, sizes, 1)[groups]
    n_out = np.where(n_in < sizes.sum(), sizes.sum() - n_in, np.nan)
    return n_expressing_in / n_in, (n_expressing.sum(0) - n_expressing_in) / n_out


def describe_markers(
    log_normalised: sparse.csr_array, groups: np.ndarray, names: list[str], weights: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Tell, for each gene, in which group it is highest and by how much.

    ``groups`` holds each cell's index into ``names``, and each cell counts by its weight. Returns a table
    with a row for each gene, and the (n_groups, n_genes) mean log values.
    """
    entry_weights = per_entry(log_normalised, weights)

    def weighted_sums(entries: np.ndarray | int) -> np.ndarray:
        return group_sums(with_values(log_normalised, entries * entry_weights), groups, len(names))

    sizes = np.bincount(groups, weights, len(names))
    divisors = np.where(sizes > 0, sizes, 1)
    log_means = weighted_sums(log_normalised.data) / divisors[:, None]
    highest = log_means.argmax(0)
    expression_sums = weighted_sums(np.expm1(log_normalised.data))

    share_in, share_out = expressing_shares(weighted_sums(1), sizes, highest)
    table = {
        "group": pd.Categorical.from_codes(highest, names),
        "log2_fold_change": log2_fold_change(expression_sums, sizes, highest),
        "share_in": share_in,
        "share_out": share_out,
        "specificity": cluster_specific_score(expression_sums / divisors[:, None]),
    }
    return pd.DataFrame(table), log_means

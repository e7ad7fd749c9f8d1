"""What a gene says about groups of cells. No p-values: the groups may come from these genes."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import entr

from scglean._matrix.matrix import per_entry, with_values
from scglean._matrix.moments import group_sums


def cluster_specific_score(means: np.ndarray) -> np.ndarray:
    """1 − √JSD, in bits, between a gene's profile and expression in its highest group alone.

    ``means`` is (n_groups, n_genes). The divergence from a single group depends only on that
    group's share, and falls as the share rises, so the highest group gives the largest score.
    """
    share = means.max(0) / np.maximum(means.sum(0), 1e-300)
    divergence = entr((1 + share) / 2) + (1 - share) * np.log(2) / 2 - entr(share) / 2
    return 1 - np.sqrt(np.clip(divergence / np.log(2), 0, 1))


def describe_markers(
    log_normalised: sparse.csr_array, groups: np.ndarray, names: list[str], weights: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """For each gene, the group in which it is highest and by how much; and the groups' mean log values.

    ``groups`` holds each cell's index into ``names``, and each cell counts by its weight. The fold
    change is of mean normalised expression, inside the group over outside it, with one molecule
    added to each side.
    """
    n_groups, genes = len(names), np.arange(log_normalised.shape[1])
    sizes, of_entry = np.bincount(groups, weights, n_groups), per_entry(log_normalised, weights)
    logs, levels, expressing = (
        group_sums(with_values(log_normalised, values * of_entry), groups, n_groups)
        for values in (log_normalised.data, np.expm1(log_normalised.data), 1)
    )
    divisors = np.where(sizes > 0, sizes, 1)
    means = logs / divisors[:, None]
    best = means.argmax(0)
    n_in = divisors[best]
    n_out = np.where(n_in < sizes.sum(), sizes.sum() - n_in, np.nan)
    level_in, level_out = levels[best, genes], levels.sum(0) - levels[best, genes]
    table = {
        "group": pd.Categorical.from_codes(best, names),
        "log2_fold_change": np.log2((level_in + 1) / n_in) - np.log2((level_out + 1) / n_out),
        "share_in": expressing[best, genes] / n_in,
        "share_out": (expressing.sum(0) - expressing[best, genes]) / n_out,
        "specificity": cluster_specific_score(levels / divisors[:, None]),
    }
    return pd.DataFrame(table), means

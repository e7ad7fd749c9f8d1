"""From scores to a list that covers every class and passes over near-copies."""

import numpy as np
import pandas as pd

from scglean.estimators.clearf.z_scores import ZScores
from scglean.estimators.selection.separation import ROUND_SIZE, separating_order

#: Each class's share of the genes that greedy separation chooses from.
_POOL_PER_CLASS = 150


def class_means(z: ZScores, classes: np.ndarray) -> np.ndarray:
    """(n_classes, n_genes) mean z-scores."""
    member = classes[:, None] == np.unique(classes)
    return z.projected(member / member.sum(0))


def marked_classes(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The class whose mean stands furthest from the others', and whether it is above them.

    Of two classes, which stand equally far, it is the higher.
    """
    contrast = means - means.mean(0)
    up = (contrast.max(0) >= -contrast.min(0)) | (len(means) == 2)
    return np.where(up, contrast.argmax(0), contrast.argmin(0)), up


def covering_order(z: ZScores, deviations: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Every gene, best first. Any score will do that is a sum of squares of ``z``.

    The classes take turns to name their best-scored genes, and greedy separation orders the first
    of those, with each gain weighted by the score. It sees differences of means only, so a gene
    that owes most of its score to something else keeps its place in the plain order.
    """
    means, plain = class_means(z, classes), np.argsort(-scores, kind="stable")
    groups = marked_classes(means)[0][plain]
    turns = plain[np.argsort(pd.Series(groups).groupby(groups).cumcount().to_numpy(), kind="stable")]
    pool = turns[: _POOL_PER_CLASS * len(means)]
    values = z.genes(pool).dense() * deviations[pool].astype(np.float32)
    noise = 0.2 * float(np.median(deviations[pool] ** 2))
    ridge = 0.1 + 100 / len(classes)  # a few dozen samples say little about correlations
    merit = np.maximum(scores[pool], 1e-6)
    found = separating_order(values, classes, 2 * ROUND_SIZE, merit=merit, noise=noise, ridge=ridge)
    order = pd.unique(np.concatenate([pool[found.order], turns]))
    kept = (scores > 2 * (np.bincount(classes) @ means**2))[plain]
    plain[~kept] = order[~np.isin(order, plain[kept])]
    return plain

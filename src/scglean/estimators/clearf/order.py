"""From scores to a list that covers every class and passes over near-copies."""

import numpy as np
import pandas as pd

from scglean.estimators.clearf.z_scores import ZScores
from scglean.estimators.selection.class_pairs import RIDGE
from scglean.estimators.selection.separation import ROUND_SIZE, separating_order

#: Greedy separation chooses from so many of the best-scored genes for each class, and orders so many.
_POOL_PER_CLASS = 150
_N_ORDERED = 2 * ROUND_SIZE
#: The noise that it adds to each gene's variance, as a share of the median gene's, whatever the scale.
_NOISE_SHARE = 0.2
#: Its ridge rises by 1 with so few samples, since a few dozen say little about correlations.
_RIDGE_SAMPLES = 100


def class_means(z: ZScores, classes: np.ndarray) -> np.ndarray:
    """Return the (n_classes, n_genes) mean z-scores, from which the batch effects are gone.

    ``group_means`` cannot give these, because the matrix of z-scores is never formed.
    """
    is_member = classes[:, None] == np.unique(classes)
    return z.projected(is_member / is_member.sum(0))


def marked_classes(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each gene, the class whose mean is furthest from the others', and whether it is above.

    Of two classes, which stand equally far, it is the higher.
    """
    contrast = means - means.mean(0)
    is_up = (contrast.max(0) >= -contrast.min(0)) | (len(means) == 2)
    return np.where(is_up, contrast.argmax(0), contrast.argmin(0)), is_up


def covering_order(z: ZScores, stds: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return every gene's column, best first. Any score will do that is a sum of squares of ``z``.

    The classes take turns to name their best-scored genes. Greedy separation then orders the first of
    those, with each gain weighted by the score. ``stds`` are what the z-scores were divided by.
    """
    means = class_means(z, classes)
    groups, _ = marked_classes(means)
    by_score = np.argsort(-scores, kind="stable")
    rank_in_group = pd.Series(by_score).groupby(groups[by_score]).cumcount().to_numpy()
    in_turns = by_score[np.argsort(rank_in_group, kind="stable")]

    pool = in_turns[: _POOL_PER_CLASS * len(means)]
    separation = separating_order(
        z.genes(pool).dense() * stds[pool].astype(np.float32),
        classes,
        _N_ORDERED,
        merit=np.maximum(scores[pool], 1e-6),
        noise=_NOISE_SHARE * float(np.median(stds[pool] ** 2)),
        ridge=RIDGE + _RIDGE_SAMPLES / len(classes),
    )
    covering = pd.unique(np.concatenate([pool[separation.order], in_turns]))

    # Separation sees differences of means only. A gene that owes most of its score to something else
    # keeps the rank that its score gives it, and the other genes fill the ranks between.
    squares_between_classes = np.bincount(classes) @ means**2
    keeps_rank = scores > 2 * squares_between_classes
    order = by_score.copy()
    order[~keeps_rank[by_score]] = covering[~keeps_rank[covering]]
    return order

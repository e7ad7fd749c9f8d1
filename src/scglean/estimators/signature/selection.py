"""ClearF++'s best genes, among those whose difference would outlast a change of platform."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import stats

from scglean.estimators.clearf.gene_clusters import cluster_genes
from scglean.estimators.clearf.order import marked_classes
from scglean.estimators.clearf.reconstruction import Embedding, clearf_scores
from scglean.estimators.clearf.z_scores import ZScores

#: ClearF++ scores so many genes: those whose class means differ most.
_N_SCORED = 1000
#: Another platform adds so many times the typical gene's variance, and that between the known sites. With
#: the power by which a turn's genes lose worth, these were chosen on the cohorts of benchmarks/signature.py.
_PLATFORM_NOISE = 2.0
_SITE_NOISE = 2.0
_TURN_POWER = 4.0
#: The first few genes of a turn lose little, so that a very short list is of the strongest.
_TURN_LENGTH = 5
#: Only genes within this false discovery rate take turns, or a class without markers would bring in noise.
_MAX_FDR = 0.05
_N_FDR_RANKS = 200
_EMBEDDING = Embedding("rbf", 1, None)


@dataclass(frozen=True)
class Ranking:
    """Candidate genes, best first."""

    genes: np.ndarray  #: columns
    scores: np.ndarray  #: ClearF++'s, for each of those; NaN beyond the shortlist
    clusters: np.ndarray  #: of genes, likewise


def platform_noise(variance: np.ndarray, site_variance: np.ndarray) -> np.ndarray:
    """Return the variance that another platform is expected to add to each gene.

    A small difference in a quiet gene passes any test in one cohort, and drowns in the next.
    """
    return _PLATFORM_NOISE * np.median(variance[variance > 0]) + _SITE_NOISE * site_variance


def rank_genes(
    adjusted: Callable[[np.ndarray], np.ndarray],
    classes: np.ndarray,
    means: np.ndarray,
    variance: np.ndarray,
    noise: np.ndarray,
    candidates: np.ndarray,
    rng: np.random.Generator,
    *,
    clusters_genes: bool,
    device: torch.device,
) -> Ranking:
    """Rank the ``candidates`` (columns) of adjusted values, with the classes taking turns.

    ``adjusted`` gives those values for some columns, and ``means`` are theirs in each class that occurs.
    The score of a gene that clearly differs is discounted by the share of its variance that ``noise`` would
    be. Among the others, that would only favour loud noise.
    Without ``clusters_genes`` the score is ClearF-one's, which is far cheaper and ranks much alike.
    """
    classes = np.unique(classes, return_inverse=True)[1]
    groups, is_up = marked_classes(means)
    turns = 2 * groups + is_up
    is_clear = _differ_clearly(variance, means, classes)
    turns[~is_clear] = -1
    reliability = np.where(is_clear, variance / (variance + noise), 1)
    separation = reliability * means.var(axis=0) / np.maximum(variance, 1e-12)
    order = candidates[_in_turns(separation[candidates], turns[candidates])]
    is_scored = (np.arange(len(order)) < _N_SCORED) & (variance[order] > 0)
    shortlist = order[is_scored]

    values = adjusted(shortlist).astype(np.float32, copy=False)
    values -= values.mean(axis=0)
    values /= np.sqrt(variance[shortlist]).astype(np.float32)
    no_batches = np.empty((len(values), 0), dtype=np.float32), np.empty((0, len(shortlist)), dtype=np.float32)
    z = ZScores(values, *no_batches)
    clusters = np.zeros(len(shortlist), dtype=np.int64)
    if clusters_genes:
        clusters = cluster_genes(z, "dec", None, rng, device)
    scores = clearf_scores(z, classes, clusters, _EMBEDDING, rng)
    best = _in_turns(scores * reliability[shortlist], turns[shortlist])
    unscored = np.full(len(order) - len(shortlist), np.nan)
    return Ranking(
        np.concatenate([shortlist[best], order[~is_scored]]),
        np.concatenate([scores[best], unscored]),
        np.concatenate([clusters[best], unscored]),
    )


def _differ_clearly(variance: np.ndarray, means: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Flag the genes that ANOVA finds, at a low false discovery rate."""
    shares = np.bincount(classes) / len(classes)
    explained = shares @ (means - shares @ means) ** 2 / np.maximum(variance, 1e-12)
    # Benjamini and Hochberg's limits are taken at a few ranks only: a p-value for every gene took half the
    # fit.
    ranks = np.unique(np.geomspace(1, len(explained), _N_FDR_RANKS).astype(np.int64))
    freedom = len(means) - 1, max(len(classes) - len(means), 1)
    limits = stats.beta.isf(_MAX_FDR * ranks / len(explained), freedom[0] / 2, freedom[1] / 2)
    is_met = np.sort(explained)[::-1][ranks - 1] >= limits
    return explained >= limits[is_met].min(initial=np.inf)


def _in_turns(merit: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Order genes so that each class names its best raised and lowered gene, then its second best, and so on.

    Weights of both signs cancel a shift of the whole sample. A turn is worth the less the more genes it has
    had, so one whose genes are far weaker waits. Genes of turn -1 may be noise, and follow by merit alone.
    """
    by_merit = np.argsort(-merit, kind="stable")
    n_before = pd.Series(by_merit).groupby(turns[by_merit]).cumcount().to_numpy()
    worth = np.where(
        turns[by_merit] < 0, -1, merit[by_merit].clip(0) / (1 + n_before / _TURN_LENGTH) ** _TURN_POWER
    )
    return by_merit[np.argsort(-worth, kind="stable")]

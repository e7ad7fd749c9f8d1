"""The loop of an evaluation: in each fold, choose genes, train a classifier, and predict the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from scglean._calls.messages import Argument, InputError
from scglean._calls.progress import progress_bar
from scglean._calls.threads import serial_libraries
from scglean.estimators.evaluation.evidence import (
    Neighbours,
    failure_losses,
    redundancy,
    reference_neighbours,
    thinned_predictions,
)
from scglean.estimators.evaluation.selectors import N_RANKED, Selector
from scglean.estimators.evaluation.study import Fold, Study
from scglean.estimators.metrics.classifier import Predictor, fit_predictor


@dataclass(frozen=True)
class Scoring:
    """How the genes of a fold are put to the test."""

    classifier: Any  #: an unfitted scikit-learn classifier
    evidence: bool  #: whether the first repeat also takes the measures of the module ``evidence``
    depths: Sequence[float]  #: the shares of the molecules that counts of cells are thinned to, falling

    def __post_init__(self) -> None:
        if not all(0 < depth < 1 for depth in self.depths):
            raise InputError(
                Argument("depths", self.depths), " must be shares of the molecules, between 0 and 1."
            )


@dataclass
class FoldResult:
    """What one fold showed of one selector. A prediction is (n_held_out, n_classes) scores."""

    repeat: int
    test: np.ndarray  #: the held-out rows
    selected: np.ndarray  #: the genes at the main size
    ranking: np.ndarray  #: the best genes, for the fold-integrated rank
    predictions: dict[int, np.ndarray] = field(default_factory=dict)  #: by size
    #: By size, from the genes and the covariates together. Size 0 is the covariates alone.
    with_covariates: dict[int, np.ndarray] = field(default_factory=dict)
    neighbours_kept: dict[int, float] = field(default_factory=dict)  #: by size
    redundancy: dict[int, float] = field(default_factory=dict)  #: by size
    #: By gene: the macro-F1 that is lost if it fails, followed by the recall that each class loses.
    failures: dict[int, np.ndarray] = field(default_factory=dict)
    thinned: list[np.ndarray] = field(default_factory=list)  #: the predictions at each depth
    counts_per_cell: list[float] = field(default_factory=list)  #: at full depth, and then at each


def cross_validate(
    study: Study, selectors: Sequence[Selector], scoring: Scoring, rng: np.random.Generator, *, progress: bool
) -> list[list[FoldResult]]:
    """Take every selector through the same folds, and return each one's results, fold by fold.

    The folds run in turn, or side by side as ``joblib.parallel_config`` says.
    """
    tasks = (delayed(_run_fold)(fold, selectors, scoring) for fold in study.folds(rng))
    by_fold = []
    with progress_bar("evaluate", study.design.n_repeats * study.design.n_folds, show=progress) as bar:
        for results in Parallel(return_as="generator")(tasks):
            by_fold.append(results)
            bar.update()
    return [list(results) for results in zip(*by_fold, strict=True)]


@serial_libraries()
def _run_fold(fold: Fold, selectors: Sequence[Selector], scoring: Scoring) -> list[FoldResult]:
    fold = replace(fold)  # a copy, so that what it caches goes when the fold is done
    if fold.repeat > 0:
        scoring = replace(scoring, evidence=False)
    neighbours = reference_neighbours(fold) if scoring.evidence else None
    return [_score_selector(fold, selector, scoring, neighbours) for selector in selectors]


def _score_selector(
    fold: Fold, selector: Selector, scoring: Scoring, neighbours: Neighbours | None
) -> FoldResult:
    model = None if selector.own_model is None else selector.own_model(fold, selector.sizes)
    if selector.order is not None:
        panels, probe_shares = selector.order(fold)
    else:
        panels = selector.choose(fold) if model is None else model.panels
        probe_shares = {}
    result = FoldResult(fold.repeat, fold.test, panels[selector.main_size], panels[max(panels)][:N_RANKED])
    confounders = fold.study.design.confounders

    def fitted_on(features: np.ndarray) -> Predictor:
        classes = fold.classes
        return fit_predictor(
            scoring.classifier, features[fold.train], classes.codes[fold.train], len(classes.names)
        )

    if confounders.has_covariates:
        result.with_covariates[0] = fitted_on(confounders.covariates)(confounders.covariates[fold.test])
    if model is not None:
        result.predictions |= model.predictions
        result.with_covariates |= model.with_covariates
        if not scoring.evidence:
            return result
    for size in selector.sizes:
        genes = np.concatenate([panels[size], selector.base])
        as_ordered = fold.with_probes(panels[size], probe_shares[size]) if probe_shares else fold
        features = as_ordered.features(genes)
        predict = fitted_on(features)
        if model is None:
            result.predictions[size] = predict(features[fold.test])
        if model is None and confounders.has_covariates:
            both = np.column_stack([features, confounders.covariates])
            result.with_covariates[size] = fitted_on(both)(both[fold.test])
        if not scoring.evidence:
            continue
        result.neighbours_kept[size] = np.nan if neighbours is None else neighbours.share_kept(features)
        result.redundancy[size] = redundancy(features[fold.train])
        if size == selector.main_size:
            result.failures = dict(zip(genes.tolist(), failure_losses(fold, features, predict), strict=False))
            if fold.study.is_counts_of_cells and scoring.depths:
                result.thinned, result.counts_per_cell = thinned_predictions(
                    as_ordered, genes, scoring.depths, scoring.classifier
                )
    return result

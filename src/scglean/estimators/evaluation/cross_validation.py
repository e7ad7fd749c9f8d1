"""The loop of an evaluation: in each fold, choose genes, train a classifier, and predict the rest."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from scglean._calls.messages import Argument, InputError
from scglean._calls.progress import progress_bar
from scglean._calls.threads import in_parallel, n_threads, serial_libraries
from scglean._matrix.storage import spans
from scglean.estimators.evaluation.classifiers import is_thread_safe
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

#: The folds of a study with fewer values are mostly Python, which threads only slow down.
_MIN_VALUES_FOR_THREADS = 1_000_000
#: The folds that run at once hold at most so many values together, which bounds their memory to a few GB.
_MAX_VALUES_AT_ONCE = 60_000_000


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

    The folds share the cores, or go where ``joblib.parallel_config`` says.
    """
    folds = list(study.folds(rng))
    if effective_n_jobs(None) > 1:
        tasks = (delayed(_run_fold)(fold, selectors, scoring) for fold in folds)
        outcomes = Parallel(return_as="generator")(tasks)
    else:
        outcomes = _in_threads(folds, selectors, scoring)
    by_fold = []
    with progress_bar("evaluate", len(folds), show=progress) as bar:
        for results in outcomes:
            by_fold.append(results)
            bar.update()
    return [list(results) for results in zip(*by_fold, strict=True)]


def _in_threads(
    folds: list[Fold], selectors: Sequence[Selector], scoring: Scoring
) -> Iterator[list[FoldResult]]:
    """Run a fold on each core at a time. One that is left over, or must run alone, has all the cores."""
    n_values = folds[0].study.values.nnz
    are_safe = is_thread_safe(scoring.classifier) and all(selector.is_thread_safe for selector in selectors)
    n_at_once = 1
    if are_safe and n_values >= _MIN_VALUES_FOR_THREADS:
        n_at_once = max(min(n_threads(), _MAX_VALUES_AT_ONCE // n_values), 1)
    for span in spans(len(folds), n_at_once):
        with warnings.catch_warnings():  # libraries that set filters in two threads can leave one behind
            outcomes = in_parallel(lambda fold: _run_fold(fold, selectors, scoring), folds[span])
        yield from outcomes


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

"""From labels and groups to a study: which rows take part, and how they are dealt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scglean._calls.arguments import check_count
from scglean._calls.messages import Argument
from scglean._labels.classes import Classes
from scglean._matrix.matrix import Matrix
from scglean._matrix.sampling import stratified_sample
from scglean._scale.preparation import read_rows
from scglean.estimators.evaluation.classifiers import resolve_classifier
from scglean.estimators.evaluation.folds import deal_folds
from scglean.estimators.evaluation.trial import Study

#: Below this many rows, the luck of one deal matters enough to average over three.
_FEW_ROWS = 500


def design_study(
    matrix: Matrix,
    classes: Classes,
    groups: np.ndarray | None,
    rng: np.random.Generator,
    *,
    n_folds: int,
    n_repeats: int | None,
    max_cells: int,
    classifier: Any,
    prepare: str,
    depths: Sequence[float],
    evidence: bool,
) -> tuple[np.ndarray, Study]:
    """The rows of ``matrix`` that take part, and the study of them. ``groups`` are held out whole."""
    for name, value in {"n_folds": n_folds, "n_repeats": n_repeats or 1, "max_cells": max_cells}.items():
        check_count(name, value)
    if n_folds < 2:
        raise ValueError(f"n_folds={n_folds} leaves nothing to hold out. Ask for at least 2.")
    if not all(0 < depth < 1 for depth in depths):
        raise ValueError(f"depths={list(depths)} must be shares of the molecules, between 0 and 1.")
    classifier = resolve_classifier(classifier, int(rng.integers(2**31)))
    rows, taking_part, weights, units, deals = plan_folds(
        classes, groups, rng, n_folds=n_folds, n_repeats=n_repeats, max_cells=max_cells
    )
    sample, method = read_rows(matrix, rows, prepare)
    depths = sorted(depths, reverse=True) if method == "cells" else []
    n_units = int(units.max()) + 1
    return rows, Study(sample, method, taking_part, weights, deals, n_units, classifier, depths, evidence)


def plan_folds(
    classes: Classes,
    groups: np.ndarray | None,
    rng: np.random.Generator,
    *,
    n_folds: int,
    n_repeats: int | None,
    max_cells: int,
) -> tuple[np.ndarray, Classes, np.ndarray, np.ndarray, np.ndarray]:
    """The rows that take part, with their classes, weights, independent units and folds."""
    if groups is not None:
        spread = np.array([len(set(groups[classes.codes == code])) for code in range(len(classes.names))])
        reason = (
            "all members in one group of ",
            Argument("split_by"),
            ", which cannot be both trained on and held out",
        )
        classes = classes.without(spread < 2, Argument("groupby"), *reason)
    rows = stratified_sample(classes.codes, max_cells, rng)
    taking_part = classes[rows]
    units = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    deals = deal_folds(taking_part, units, n_folds, n_repeats or (3 if len(rows) < _FEW_ROWS else 1), rng)
    weights = (classes.sizes / taking_part.sizes)[taking_part.codes]
    return rows, taking_part, weights, units, deals

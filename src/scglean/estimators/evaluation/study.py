"""Which rows take part in an evaluation, which are held out together, and what one fold knows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from scglean._calls.arguments import check_count
from scglean._calls.messages import Argument, InputError, Part, Wording
from scglean._labels.classes import MIN_CLASS_SIZE, Classes
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import varies
from scglean._matrix.sampling import stratified_sample
from scglean._scale.normalise import log1p
from scglean._scale.preparation import Preparation
from scglean.estimators.evaluation.depth import thin, with_equal_depth
from scglean.estimators.evaluation.units import merge_units
from scglean.estimators.selection.candidates import canonical_order
from scglean.estimators.selection.confounders import Confounders

#: Below this many rows, the luck of one assignment to folds matters enough to average over three.
_FEW_ROWS = 500
_SPLIT_BY = Argument("split_by")


@dataclass(frozen=True)
class Design:
    """The rows that take part, and their folds. It follows from the annotations alone."""

    rows: np.ndarray  #: of the whole data, ascending
    classes: Classes
    weights: np.ndarray  #: how many rows of the whole data each row stands for
    fold_assignments: np.ndarray  #: (n_repeats, n_rows) the fold in which each row is held out
    units: np.ndarray  #: codes from 0 of the independent samples, or of the groups that are held out whole
    confounders: Confounders
    min_class_size: int = MIN_CLASS_SIZE  #: two classes need so many training rows in every fold

    @property
    def n_repeats(self) -> int:
        return len(self.fold_assignments)

    @property
    def n_folds(self) -> int:
        return int(self.fold_assignments.max()) + 1

    def holding_out(self, groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> "Design":
        """Return the design of the same rows in which these groups, too, are held out whole."""
        units = merge_units([self.units, groups])
        assignments = assign_folds(self.classes, units, self.confounders.sites, n_folds, self.n_repeats, rng)
        _require_trainable(self.classes, assignments, self.min_class_size)
        return replace(self, units=units, fold_assignments=assignments)


def plan_design(
    classes: Classes,
    groups: np.ndarray | None,
    rng: np.random.Generator,
    *,
    n_folds: int,
    n_repeats: int | None = None,
    max_cells: int = 10_000,
    confounders: Confounders | None = None,
    groups_name: Part = _SPLIT_BY,
    min_class_size: int = MIN_CLASS_SIZE,
) -> Design:
    """Sample the labelled rows and assign them to folds. ``groups``, such as patients, are held out whole."""
    for name, value in {"n_folds": n_folds, "n_repeats": n_repeats, "max_cells": max_cells}.items():
        if value is not None:
            check_count(name, value)
    if n_folds < 2:
        raise InputError(
            Argument("n_folds", n_folds), " leaves nothing to hold out.", remedy="Ask for at least 2."
        )
    if groups is not None:
        n_groups = np.array([len(set(groups[classes.codes == code])) for code in range(len(classes.names))])
        reason = "all members in one group of ", groups_name, ", which cannot be both trained on and held out"
        classes = classes.without(n_groups < 2, Argument("groupby"), *reason)
    rows = stratified_sample(classes.codes, max_cells, rng)
    sampled = classes[rows]
    confounders = Confounders.none(len(rows)) if confounders is None else confounders[rows]
    weights = (classes.sizes / sampled.sizes)[sampled.codes]
    units = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    if n_repeats is None:
        n_repeats = 3 if len(rows) < _FEW_ROWS else 1
    fold_assignments = assign_folds(sampled, units, confounders.sites, n_folds, n_repeats, rng)
    _require_trainable(sampled, fold_assignments, min_class_size)
    return Design(rows, sampled, weights, fold_assignments, units, confounders, min_class_size)


def assign_folds(
    classes: Classes,
    units: np.ndarray,
    sites: np.ndarray,
    n_folds: int,
    n_repeats: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (n_repeats, n_rows) fold numbers. Each class's units (codes from 0) go to the folds in turn.

    They do so site by site, so that every fold has its share of each.
    A unit counts as the class of which it holds the largest share. With a fold for each unit there is
    only one assignment, and so one repeat. scikit-learn's ``StratifiedGroupKFold`` refuses more folds than
    any class has members, as in leave-one-out, and took 0.9 s against 1 ms for 10,000 units.
    """
    n_units = int(units.max()) + 1
    n_classes = len(classes.names)
    n_members = np.bincount(units * n_classes + classes.codes, minlength=n_units * n_classes)
    main_class = (n_members.reshape(n_units, n_classes) / classes.sizes).argmax(axis=1)
    unit_sites = np.empty(n_units, dtype=np.int64)
    unit_sites[units] = sites
    unit_folds = np.empty((n_repeats if n_folds < n_units else 1, n_units), dtype=np.int64)
    for folds in unit_folds:
        shuffled_within_class = np.lexsort((rng.random(n_units), unit_sites, main_class))
        folds[shuffled_within_class] = np.arange(n_units) % n_folds
    return unit_folds[:, units]


def _require_trainable(classes: Classes, assignments: np.ndarray, min_class_size: int) -> None:
    for folds in assignments:
        for fold in np.unique(folds):
            if (classes[folds != fold].sizes >= min_class_size).sum() < 2:
                raise InputError(
                    f"A fold leaves fewer than two classes with {min_class_size} samples to train on.",
                    remedy=(
                        "More samples are needed, or more folds, or a ",
                        Argument("split_by"),
                        " with smaller groups.",
                        Wording("", " To select without testing, pass --no-evaluate."),
                    ),
                )


@dataclass(frozen=True)
class Study:
    """A design together with the values of its rows."""

    design: Design
    values: sparse.csr_array  #: (n_rows, n_genes), as they were read
    preparation: str  #: the key of ``STEPS`` that says how they are to be prepared
    #: Whether the confounders' effects are taken out of what the classifier and the baselines read.
    is_adjusted: bool = False

    @property
    def is_counts_of_cells(self) -> bool:
        return self.preparation == "cells"

    def for_biomarkers(self, *, equal_depth: bool) -> "Study":
        """Return the study in which sites, covariates and, if so asked, depth earn a gene nothing."""
        confounders = self.design.confounders
        values = self.values
        if equal_depth:
            values = with_equal_depth(values, self.preparation, self.design.classes.codes, confounders.sites)
        return replace(self, values=values, is_adjusted=confounders.has_sites or confounders.has_covariates)

    @property
    def whole(self) -> "Fold":
        """The fold that trains on every row."""
        rows = np.arange(len(self.design.rows))
        return Fold(self, 0, rows, rows[:0], 0)

    def folds(self, rng: np.random.Generator) -> Iterator["Fold"]:
        """Yield every fold of every repeat, each with a seed of its own."""
        for repeat, assignment in enumerate(self.design.fold_assignments):
            for number in np.unique(assignment):
                train = np.flatnonzero(assignment != number)
                test = np.flatnonzero(assignment == number)
                yield Fold(self, repeat, train, test, int(rng.integers(2**31)))


@dataclass(frozen=True)
class Fold:
    """One split of a study's rows. Whatever it fits, it fits on ``train`` alone."""

    study: Study
    repeat: int
    train: np.ndarray
    test: np.ndarray
    seed: int

    @property
    def classes(self) -> Classes:
        return self.study.design.classes

    @cached_property
    def preparation(self) -> Preparation:
        return Preparation.fit(self.study.values[self.train], self.study.preparation)

    @cached_property
    def prepared(self) -> sparse.csr_array:
        """All rows, prepared as the training rows say."""
        return self.preparation(self.study.values)

    @cached_property
    def candidates(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The genes that vary in training, in canonical order, and their prepared training rows."""
        training = self.prepared[self.train]
        order = canonical_order(training)
        genes = order[(varies(training) & self.preparation.usable)[order]]
        return genes, training[:, genes]

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """What one selector has worked out for this fold, for another to use."""
        return {}

    def with_probes(self, genes: np.ndarray, shares: np.ndarray) -> "Fold":
        """Return the fold in which each of these genes gives only its share of its molecules."""
        if (shares == 1).all():
            return self
        counts = self.study.values.copy()
        rng = np.random.default_rng(self.seed)
        for share in np.unique(shares[shares < 1]):
            is_thinned = np.isin(counts.indices, genes[shares == share]) & (counts.data > 0)
            counts.data[is_thinned] = thin(counts.data[is_thinned], float(share), rng)
        return replace(self, study=replace(self.study, values=counts))

    def features(self, genes: np.ndarray) -> np.ndarray:
        """Return what a classifier is given of these genes, for all rows: (n_rows, n_genes)."""
        return self.adjusted(self._all_features[:, genes].toarray(order="C"))

    def adjusted(self, values: np.ndarray) -> np.ndarray:
        """Return values of all rows without the effects of sites and covariates, if the study says so."""
        if not self.study.is_adjusted:
            return values
        return self.study.design.confounders.removed_from(values, self.classes.codes, self.train)

    @cached_property
    def _all_features(self) -> sparse.csc_array:
        if not self.study.is_counts_of_cells:
            return self.prepared.tocsc()
        # A targeted assay does not measure the other genes, so a cell's library size is not used.
        counts = self.study.values
        return with_values(counts, log1p(counts.data)).tocsc()

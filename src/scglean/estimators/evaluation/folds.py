"""Which rows are held out together, and what one fold's training rows make of the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from scglean._labels.classes import MIN_CLASS_SIZE, Classes
from scglean._matrix.matrix import with_values
from scglean._matrix.moments import varies
from scglean._scale.preparation import Preparation
from scglean.estimators.selection.candidates import canonical_order


def deal_folds(
    classes: Classes, units: np.ndarray, n_folds: int, n_repeats: int, rng: np.random.Generator
) -> np.ndarray:
    """(n_repeats, n_rows) fold numbers. ``units`` (codes from 0) are dealt whole, class by class.

    A unit counts as the class of which it holds the largest share. With a fold for each unit
    there is only one way to deal, and so one repeat.
    """
    n_units, n_classes = int(units.max()) + 1, len(classes.names)
    held = np.bincount(units * n_classes + classes.codes, minlength=n_units * n_classes)
    main_class = (held.reshape(n_units, n_classes) / classes.sizes).argmax(1)
    deals = np.empty((n_repeats if n_folds < n_units else 1, n_units), dtype=np.int64)
    for deal in deals:
        deal[np.lexsort((rng.random(n_units), main_class))] = np.arange(n_units) % n_folds
    for deal in deals[:, units]:
        for fold in np.unique(deal):
            if (classes[deal != fold].sizes >= MIN_CLASS_SIZE).sum() < 2:
                raise ValueError(
                    f"A fold leaves fewer than two classes with {MIN_CLASS_SIZE} samples to train on. "
                    "More samples are needed, or more folds, or a split_by with smaller groups."
                )
    return deals[:, units]


@dataclass(frozen=True)
class Fold:
    """One split of the rows."""

    sample: sparse.csr_array  #: all rows, as they were read
    method: str  #: how they are to be prepared
    classes: Classes
    weights: np.ndarray  #: the rows of the whole data that each row stands for
    train: np.ndarray
    test: np.ndarray
    seed: int

    @cached_property
    def preparation(self) -> Preparation:
        """Fitted on the training rows alone."""
        return Preparation.fit(self.sample[self.train], self.method)

    @cached_property
    def prepared(self) -> sparse.csr_array:
        """All rows."""
        return self.preparation(self.sample)

    @cached_property
    def candidates(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The genes that vary in training, in canonical order, and their prepared training rows."""
        training = self.prepared[self.train]
        order = canonical_order(training)
        genes = order[(varies(training) & self.preparation.usable)[order]]
        return genes, training[:, genes]

    @cached_property
    def _features(self) -> sparse.csc_array:
        # A targeted assay does not measure the other genes, so a cell's library size is not used.
        counts = self.method == "cells"
        return (with_values(self.sample, np.log1p(self.sample.data)) if counts else self.prepared).tocsc()

    def features(self, columns: np.ndarray) -> np.ndarray:
        """(n_rows, n_columns) what a classifier is given of these genes."""
        return self._features[:, columns].toarray(order="C")

"""Rows that are not independent: those of one patient, and copies of one sample."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import scale

from scglean._matrix.matrix import with_values
from scglean._matrix.moments import mean_and_variance, variance_within_groups, varies
from scglean._scale.preparation import Preparation

#: Rows with fewer values than this can be equal, or nearly so, by chance.
_MIN_VALUES = 30
#: Near-copies are sought among at most so many samples, on so many of the most variable genes.
_MAX_COMPARED_ROWS = 3000
_MAX_COMPARED_GENES = 2000
#: Two samples are copies if their squared distance is below this share of that to a sample's tenth
#: neighbour in its class. Replicates whose noise is half the spread between patients have 0.2.
_MAX_COPY_DISTANCE = 0.25
_N_NEIGHBOURS = 10
#: More near-copies than this that make up most of a class, or several of different classes, are a small
#: site with a scale of its own.
_MAX_COPIES = 5
#: The rows of a unit are alike if they vary by less than this share of the variance between all rows.
_MAX_WITHIN_SHARE = 0.9
#: Fewer rows that repeat a unit can be alike by chance.
_MIN_REPEATS = 3


def merge_units(groupings: Iterable[np.ndarray]) -> np.ndarray:
    """Return codes from 0 for the finest units that split no group of any of the groupings."""
    groupings = list(groupings)
    n_rows = len(groupings[0])
    firsts = []
    for groups in groupings:
        _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
        firsts.append(first_rows[codes])
    rows = np.tile(np.arange(n_rows), len(groupings))
    links = sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(firsts))), shape=(n_rows, n_rows))
    return connected_components(links, directed=False)[1].astype(np.int64)


def label_agreement(groups: np.ndarray, classes: np.ndarray) -> float:
    """Return how far a row's class is that of the others in its group: 1 if always, and 0 as by chance."""
    group_sizes = np.bincount(groups)[groups]
    cells = pd.factorize(groups * (classes.max() + 1) + classes)[0]
    has_others = group_sizes > 1
    if not has_others.any():
        return 0.0
    agreement = np.mean((np.bincount(cells)[cells] - 1)[has_others] / (group_sizes - 1)[has_others])
    by_chance = np.sum((np.bincount(classes) / len(classes)) ** 2)
    return float((agreement - by_chance) / (1 - by_chance))


def are_alike(values: sparse.csr_array, preparation: str, units: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the rows of a unit are more alike than those of a coarser group. Both are codes from 0."""
    n_rows = len(units)
    if n_rows - units.max() - 1 < _MIN_REPEATS:
        return False
    prepared = Preparation.fit(values, preparation)(values)

    def variance_within(codes: np.ndarray) -> float:
        return variance_within_groups(prepared, codes)[1].sum() / (n_rows - codes.max() - 1)

    return bool(variance_within(units) < _MAX_WITHIN_SHARE * variance_within(groups))


def find_copies(values: sparse.csr_array, preparation: str, classes: np.ndarray) -> np.ndarray:
    """Return a code for each row, which it shares with its copies: exact ones and, in bulk, near ones."""
    n_rows, n_genes = values.shape
    known = with_values(values, np.nan_to_num(values.data).astype(np.float64))
    projections = known @ np.random.default_rng(0).normal(size=n_genes)
    is_telling = np.diff(values.indptr) >= _MIN_VALUES
    groupings = [np.where(is_telling, pd.factorize(projections)[0], n_rows + np.arange(n_rows))]
    if preparation != "cells" and n_rows <= _MAX_COMPARED_ROWS and is_telling.any():
        fitted = Preparation.fit(values, preparation)
        prepared = fitted(values)
        genes = np.flatnonzero(fitted.usable & varies(prepared))
        if len(genes) >= _MIN_VALUES:
            groupings.append(_near_copies(prepared[:, genes], classes, is_telling))
    return merge_units(groupings)


def _near_copies(prepared: sparse.csr_array, classes: np.ndarray, is_telling: np.ndarray) -> np.ndarray:
    variable = np.argsort(-mean_and_variance(prepared)[1], kind="stable")[:_MAX_COMPARED_GENES]
    points = prepared[:, variable].toarray().astype(np.float64)
    # A copy may have been normalised again, with another level and spread.
    points = scale(points, axis=1)
    distances = euclidean_distances(scale(points), squared=True)
    usual = np.empty(len(points))
    for code in np.unique(classes):
        members = np.flatnonzero(classes == code)
        neighbour = min(_N_NEIGHBOURS, (len(members) + 1) // 2, len(members) - 1)
        usual[members] = np.sort(distances[np.ix_(members, members)], axis=1)[:, neighbour]
    usual[~is_telling] = 0
    are_copies = distances < _MAX_COPY_DISTANCE * np.minimum.outer(usual, usual)
    groups = connected_components(sparse.csr_array(are_copies), directed=False)[1]
    sizes = np.bincount(groups)[groups]
    is_mixed = pd.Series(classes).groupby(groups).transform("nunique").to_numpy() > 1
    is_most_of_class = 2 * sizes > np.bincount(classes)[classes]
    is_site = (is_most_of_class & (sizes > _MAX_COPIES)) | (is_mixed & (sizes > 2))
    return np.where(is_site, len(groups) + np.arange(len(groups)), groups)

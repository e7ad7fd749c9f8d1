"""What ``obs`` says about a cross-validation: its units, its sites, and what goes with the labels."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.covariates import covariate_coding, read_covariates
from scglean._adata.labels import read_batches, read_classes, read_groups
from scglean._adata.results import read_result, result_keys
from scglean._adata.samples import holds_conditions, is_measure_of_cells, names_units
from scglean._adata.source import Source
from scglean._adata.tables import column
from scglean._calls.messages import InputError, InputWarning, Suggestion
from scglean._labels.classes import MIN_CLASS_SIZE, Classes
from scglean._scale.detection import looks_bulk
from scglean._scale.preparation import read_rows
from scglean.estimators.evaluation.comparison import N_RISK_STRATA, Comparison, cross, quantile_strata
from scglean.estimators.evaluation.study import Design, Study, plan_design
from scglean.estimators.evaluation.units import are_alike, find_copies, label_agreement, merge_units
from scglean.estimators.selection.confounders import Confounders

logger = logging.getLogger(__name__)

#: The label is a property of the unit if its rows agree this well. A few patients may have changed class.
_MIN_UNIT_AGREEMENT = 0.5
#: Patients with a few samples each are held out whole even if their labels differ, as in tumour and normal
#: pairs, if their samples are alike: the other one then misleads the classifier.
_MIN_PAIRED_UNITS = 10
_MAX_PAIRED_ROWS = 6


@dataclass(frozen=True)
class Plan:
    """A study, and how it came about."""

    study: Study
    comparison: Comparison
    unit_columns: list[str]  #: the columns whose groups are held out whole, asked for or not
    compared_within: list[str]  #: the columns of the cohorts, and of the sites
    n_copies: int  #: samples that are held out with another of which they are a copy
    coding: pd.DataFrame  #: of the covariates

    def record(self, scored: Study) -> dict[str, object]:
        """Return what a result stores of it, and of what was done to the values before they were scored."""
        return {
            "held_out_whole": [str(name) for name in self.unit_columns],
            "compared_within": self.compared_within,
            "n_copies": self.n_copies,
            "is_bulk": looks_bulk(self.study.values),
            "is_adjusted": scored.is_adjusted,
            "is_thinned": scored.values is not self.study.values,
        }


@dataclass(frozen=True)
class Planner:
    """The arguments that decide the folds."""

    groupby: str
    split_by: str | None
    auto_split: bool
    batch_key: str | None
    covariates: Sequence[str]
    n_folds: int
    n_repeats: int | None
    max_cells: int
    min_class_size: int = MIN_CLASS_SIZE

    @property
    def params(self) -> dict[str, Any]:
        """The arguments that every result with folds records."""
        names = "groupby", "split_by", "auto_split", "batch_key", "covariates", "n_folds"
        return {name: getattr(self, name) for name in names}

    def plan(self, source: Source, prepare: str, rng: np.random.Generator) -> Plan:
        """Choose the rows and their folds, and read their values."""
        adata = source.adata
        classes = read_classes(adata, self.groupby)
        batches = read_batches(adata, self.batch_key)
        sites = pd.Categorical(np.zeros(adata.n_obs) if batches is None else batches)
        coding = covariate_coding(adata, self.covariates, self.groupby)
        confounders = Confounders(sites.codes.astype(np.int64), read_covariates(adata, coding))
        design, unit_columns = self._design(adata, classes, confounders, rng)
        design.classes.require_crossed(design.confounders.sites)
        values, preparation = read_rows(source.matrix, design.rows, prepare)

        for name, codes in self._unit_columns(adata, design.units, design.rows):
            if self.split_by is None and self._are_related(adata, codes, Study(design, values, preparation)):
                logger.info("The samples or cells of one %s are alike, and are held out together.", name)
                design = design.holding_out(codes, self.n_folds, rng)
                unit_columns.append(name)

        n_copies = 0
        if self.auto_split:
            copies = find_copies(values, preparation, design.classes.codes)
            n_copies = int(design.units.max() - merge_units([design.units, copies]).max())
        if n_copies:
            logger.info("%d samples are copies of others, and are held out with them.", n_copies)
            with _explaining_units("Many samples are copies of each other, and are held out together. "):
                design = design.holding_out(copies, self.n_folds, rng)

        groups = None
        if self.split_by is not None:
            groups = pd.Categorical(column(adata.obs, self.split_by, "split_by", "obs").astype(str))[
                design.rows
            ]
        comparison = Comparison.of(design, groups, None if batches is None else sites[design.rows])
        has_cohorts = groups is not None and comparison.cohorts is groups
        within = dict.fromkeys([self.split_by if has_cohorts else None, self.batch_key])
        names = [str(name) for name in within if name is not None]
        return Plan(Study(design, values, preparation), comparison, unit_columns, names, n_copies, coding)

    def _are_related(self, adata: AnnData, units: np.ndarray, study: Study) -> bool:
        """Whether units that each have several classes must be held out whole all the same.

        They may be pairs, or be numbered anew in each class, as in "replicate 1" of every condition.
        """
        classes = study.design.classes.codes
        sizes = np.bincount(units)
        are_paired = len(sizes) >= _MIN_PAIRED_UNITS and sizes.mean() <= _MAX_PAIRED_ROWS
        if are_paired and are_alike(study.values, study.preparation, units, np.zeros_like(units)):
            return True
        if pd.Series(units).groupby(classes).nunique().min() < 2:
            return False
        if not looks_bulk(study.values):  # a donor's effect is too small to show here, yet gives it away
            return holds_conditions(adata, self.groupby)
        return are_alike(study.values, study.preparation, cross(units, classes), classes)

    def _design(
        self, adata: AnnData, classes: Classes, confounders: Confounders, rng: np.random.Generator
    ) -> tuple[Design, list[str]]:
        groups = read_groups(adata, self.split_by)
        asked = [] if self.split_by is None else [self.split_by]
        rows = np.arange(adata.n_obs)
        labelled = rows[classes.codes >= 0]
        found = {
            name: codes
            for name, codes in self._unit_columns(adata, rows if groups is None else groups, rows)
            if label_agreement(codes[labelled], classes.codes[labelled]) >= _MIN_UNIT_AGREEMENT
        }
        plan = partial(
            plan_design,
            n_folds=self.n_folds,
            n_repeats=self.n_repeats,
            max_cells=self.max_cells,
            confounders=confounders,
            min_class_size=self.min_class_size,
        )
        if not found:
            return plan(classes, groups, rng), asked
        logger.info("The samples or cells that share a value of %s are held out together.", list(found))
        units = merge_units([*found.values(), *([] if groups is None else [groups])])
        name = " and ".join(f"obs[{name!r}]" for name in found)
        plan(classes, None, np.random.default_rng(0))  # a fault of the arguments is none of these columns
        with _explaining_units(f"The rows that share a value of {name} are not independent. "):
            return plan(classes, units, rng, groups_name=name), [*asked, *found]

    def _unit_columns(
        self, adata: AnnData, units: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the columns that name patients or samples which ``units`` split, with the rows' codes."""
        for name, codes in _named_units(adata, rows) if self.auto_split else ():
            is_split = merge_units([codes, units]).max() + 1 < len(np.unique(units))
            if is_split and name not in (self.groupby, self.split_by):
                yield name, codes

    def other_columns(self, adata: AnnData, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the levels, as codes, of each annotation that the design does not already allow for.

        A measurement is cut into fifths, unless its values repeat as a donor's age does.
        """
        written = [read_result(adata, key)["written"].get("obs", ()) for key in result_keys(adata)]
        known = {self.groupby, self.split_by, self.batch_key, *self.covariates}.union(*written)
        columns = {}
        for name in _plain_columns(adata):
            if name in known or is_measure_of_cells(name):
                continue
            values = column(adata.obs, name, "column", "obs").iloc[rows]
            levels = pd.factorize(values.astype(str) if values.dtype == object else values)[0] + 1
            is_measured = values.dtype.kind in "iuf" and values.nunique() > 2 * N_RISK_STRATA
            if is_measured and (values.nunique() > len(rows) / 4 or values.dtype.kind == "f"):
                is_known = values.notna().to_numpy()
                levels[is_known] = quantile_strata(values[is_known].to_numpy(dtype=float)) + 1
            columns[str(name)] = np.unique(levels, return_inverse=True)[1]
        return columns


def is_sorted_reference(adata: AnnData, groupby: str) -> bool:
    """Say, with a warning, whether types were sorted into samples, and some into only one.

    Holding out such a sample would leave its type untested.
    """
    classes = read_classes(adata, groupby).codes
    rows = np.flatnonzero(classes >= 0)
    for name, codes in _named_units(adata, rows):
        n_units = pd.Series(codes).groupby(classes[rows]).nunique()
        is_sorted = name != groupby and label_agreement(codes, classes[rows]) >= _MIN_UNIT_AGREEMENT
        if is_sorted and (n_units == 1).any():
            message = (
                f"{(n_units == 1).sum()} of {len(n_units)} types each come from a single {name}, so cells "
                "are held out singly. The scores cannot tell such a type from its sample, and may be high."
            )
            warnings.warn(InputWarning(message), stacklevel=2)
            return True
    return False


def repeated_units(adata: AnnData, rows: np.ndarray, *, besides: str) -> np.ndarray:
    """Return a code for each of the rows, which it shares with those of the same patient or sample."""
    return merge_units([rows, *(codes for name, codes in _named_units(adata, rows) if name != besides)])


def _named_units(adata: AnnData, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each column of patients or samples, with the rows' codes. A row without an id stands alone."""
    for name in filter(names_units, _plain_columns(adata)):
        codes = pd.factorize(column(adata.obs, name, "column", "obs"))[0][rows]
        yield name, merge_units([np.where(codes < 0, -1 - rows, codes)])


def _plain_columns(adata: AnnData) -> list[str]:
    return sorted(pd.Index(list(adata.obs.columns)).drop_duplicates(keep=False), key=str)


@contextmanager
def _explaining_units(cause: str) -> Iterator[None]:
    """Say why groups that the user did not ask for stop the run, and how to overrule that."""
    try:
        yield
    except InputError as error:
        remedy = (
            "More of them are needed to tell a class from its units. To treat every row as independent, pass "
        )
        raise InputError(
            cause, *error.problem, remedy=(remedy, Suggestion("auto_split", False), ".")
        ) from None

"""Annotations that go with the labels, and the score once each is allowed for.

Only the user knows whether such a column is a confounder or a part of the disease, so both figures are given.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from scglean._calls.messages import InputError, InputWarning, Suggestion
from scglean.estimators.evaluation.comparison import Comparison, cross
from scglean.estimators.evaluation.cross_validation import FoldResult, Scoring, cross_validate
from scglean.estimators.evaluation.held_out import HeldOut
from scglean.estimators.evaluation.selectors import Selector
from scglean.estimators.evaluation.study import Design, Study
from scglean.estimators.evaluation.tables import Rows, as_table
from scglean.estimators.evaluation.units import label_agreement, merge_units

HELD_OUT = "held out"
WITHIN = "within"
#: A column nests within the labels if the rows of a level agree in their class this well.
MIN_NESTED_AGREEMENT = 0.85
#: Fewer rows that share a level with another can agree by chance.
_MIN_REPEATED_ROWS = 10
#: A column predicts the label if the chi-squared test and Cramér's V both say so.
_MAX_P_VALUE = 0.01
_MIN_ASSOCIATION = 0.2
#: Each nested column costs a cross-validation, and a reader takes in only a few figures.
_MAX_COLUMNS = 3


def allowing_for_columns(
    columns: Mapping[str, np.ndarray],
    study: Study,
    comparison: Comparison,
    selectors: Sequence[Selector],
    results: Sequence[list[FoldResult]],
    scoring: Scoring,
    *,
    progress: bool,
) -> dict[str, pd.DataFrame]:
    """Return the table ``columns``, if any column nests within the labels or predicts them.

    It has the AUC with each nested column held out, and within the levels of each predicting one.
    ``columns`` are codes for the study's rows. The figures are of each selector at its main size; of the
    baselines only if there is nothing else.
    """
    design = study.design
    pairs = list(zip(selectors, results, strict=True))
    pairs = [pair for pair in pairs if pair[0].kind != "baseline"] or pairs[:1]
    nested, predicting = _sort_columns(columns, comparison)

    def row(selector: Selector, name: str, how: str, held_out: HeldOut) -> Rows:
        n_genes = len(selector.base) + selector.main_size
        which = {"selector": selector.name, "n_genes": n_genes, "column": name, "how": how}
        return which | held_out.columns("auc")

    rows = []
    one_repeat = replace(design, fold_assignments=design.fold_assignments[:1])
    for name, groups in nested.items():
        try:
            regrouped = one_repeat.holding_out(groups, design.n_folds, np.random.default_rng(0))
        except InputError:  # too few levels to train without one
            continue
        at_main_size = [replace(selector, sizes=[selector.main_size]) for selector, _ in pairs]
        rerun = cross_validate(
            replace(study, design=regrouped),
            at_main_size,
            replace(scoring, evidence=False),
            np.random.default_rng(0),
            progress=progress,
        )
        for selector, folds in zip(at_main_size, rerun, strict=True):
            held_out = _at_main_size(replace(comparison, design=regrouped), selector, folds)
            rows.append(row(selector, name, HELD_OUT, held_out))
    for name, levels in predicting.items():
        for selector, folds in pairs:
            rows.append(
                row(selector, name, WITHIN, _at_main_size(comparison, selector, folds).within(levels))
            )
    for selector, folds in pairs if rows else ():
        own = [row for row in rows if row["selector"] == selector.name]
        _warn_if_explained(
            _at_main_size(comparison, selector, folds).columns("auc"), repr(selector.name), own
        )
    return {"columns": as_table(rows)} if rows else {}


def within_columns(
    columns: Mapping[str, np.ndarray], comparison: Comparison, probabilities: np.ndarray
) -> dict[str, pd.DataFrame]:
    """Return the table ``columns`` of a signature's out-of-fold probabilities, if any predicts the labels."""
    held_out = HeldOut.of_probabilities(comparison, probabilities, is_selected=True)
    rows: list[Rows] = [
        {"column": name, "how": WITHIN, **held_out.within(levels).columns("auc")}
        for name, levels in _sort_columns(columns, comparison)[1].items()
    ]
    _warn_if_explained(held_out.columns("auc"), "the signature's probabilities", rows)
    return {"columns": as_table(rows)} if rows else {}


def _warn_if_explained(overall: Mapping[str, float], scored: str, rows: list[Rows]) -> None:
    """Warn of each column without which a selector that seemed to beat chance no longer does."""
    for row in rows:
        if row["auc_low"] <= 0.5 and max(row["auc"], 0.5) < overall["auc_low"]:
            how = "with each held out whole" if row["how"] == HELD_OUT else "within its levels"
            message = (
                f"obs[{row['column']!r}] goes with the labels. The AUC of {scored} is "
                f"{overall['auc']:.2f} over all, but {row['auc']:.2f} {how}."
            )
            argument = Suggestion("split_by" if row["how"] == HELD_OUT else "batch_key", row["column"])
            remedy = "Unless it is a part of the condition, pass ", argument, "."
            warnings.warn(InputWarning(message, remedy=remedy, is_recorded=True), stacklevel=5)


def _at_main_size(comparison: Comparison, selector: Selector, folds: list[FoldResult]) -> HeldOut:
    return HeldOut.of(comparison, folds, [fold.predictions[selector.main_size] for fold in folds])


def _sort_columns(
    columns: Mapping[str, np.ndarray], comparison: Comparison
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the groups of the nested columns, and the levels of the predicting ones, strongest first."""
    design = comparison.design
    classes = design.classes.codes
    nested: dict[str, np.ndarray] = {}
    associations = {}
    for name, levels in columns.items():
        is_repeated = np.bincount(levels)[levels] > 1
        if is_repeated.sum() < _MIN_REPEATED_ROWS or np.array_equal(cross(classes, levels), classes):
            continue  # an id, or the labels again or coarser ones
        is_mixed = pd.Series(classes).groupby(levels).nunique() > 1
        if label_agreement(levels, classes) >= MIN_NESTED_AGREEMENT:
            groups = _groups_to_hold_out(levels, design)
            if not any(
                np.array_equal(groups, other) for other in (merge_units([design.units]), *nested.values())
            ):
                nested[name] = groups
        is_allowed_for = cross(comparison.strata, levels).max() == comparison.strata.max()
        if name not in nested and is_mixed.any() and not is_allowed_for:
            associations[name] = _association(levels, design)
    strongest = sorted(filter(associations.get, associations), key=associations.__getitem__, reverse=True)
    coarsest = sorted(nested, key=lambda name: nested[name].max())
    return (
        {name: nested[name] for name in coarsest[:_MAX_COLUMNS]},
        {name: columns[name] for name in strongest[:_MAX_COLUMNS]},
    )


def _groups_to_hold_out(levels: np.ndarray, design: Design) -> np.ndarray:
    """A level that is most of its class, as "no subtype" is of the controls, cannot be held out."""
    classes = design.classes
    cells = cross(levels, classes.codes)
    share_of_class = np.bincount(cells)[cells] / classes.sizes[classes.codes]
    is_whole_class = np.isin(levels, levels[share_of_class > 0.9])
    return merge_units([design.units, np.where(is_whole_class, -1 - np.arange(len(levels)), levels)])


def _association(levels: np.ndarray, design: Design) -> float:
    """Return Cramér's V of a column with the labels, or 0 if it is weak or could be chance."""
    table = pd.crosstab(levels, design.classes.codes).to_numpy()
    strength = stats.contingency.association(table)
    is_clear = stats.chi2_contingency(table).pvalue < _MAX_P_VALUE and strength >= _MIN_ASSOCIATION
    return float(strength) if is_clear else 0.0

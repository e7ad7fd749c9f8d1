"""Which parts of a stored evaluation are about the results and labels that are there now."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean._adata.provenance import RecordedLabels, are_nested, recorded_labels
from scglean._adata.results import read_result, result_keys


@dataclass
class CurrentEvaluation:
    """An evaluation without the selectors that it no longer speaks for."""

    result: dict[str, Any] | None  #: None if nothing of interest is left
    groupby: str  #: what the column of its labels is called now
    #: For each selector that is the refit of a result which is still there, that result's key.
    subjects: dict[str, str] = field(default_factory=dict)
    omissions: list[str] = field(default_factory=list)  #: why each part was left out


def current_evaluation(adata: AnnData, key: str, *, any_labels: bool = False) -> CurrentEvaluation:
    """Read an evaluation, and leave out the selectors that were run again since.

    Unless ``any_labels`` is set, a selector is also left out if it was fitted on other labels than
    those that it was scored on.
    """
    result = read_result(adata, key, "scores")
    labels = recorded_labels(adata, result["inputs"], "groupby")
    current = CurrentEvaluation(None, result["params"]["groupby"] if labels is None else labels.column)
    if labels is None and result["format_version"] > 1:
        current.omissions.append(
            f"the labels in {current.groupby} are no longer known to be those that it scored"
        )
        return current
    if labels is not None and not _labels_hold(adata, result, labels):
        current.omissions.append(f"the labels in {current.groupby} have changed since it was made")
        return current

    stored = {name: read_result(adata, name) for name in result_keys(adata, "ranking")}
    selectors = result["selectors"].astype({"selector": str}).set_index("selector")
    dropped = []
    for name, row in selectors[selectors["kind"] == "selector"].iterrows():
        subject = row.get("result") or name
        if subject not in stored:
            continue
        fitted_on = recorded_labels(adata, stored[subject]["inputs"], "groupby")
        same_labels = fitted_on is None or labels is None or are_nested(fitted_on.labels, labels.labels)
        if not _is_same_run(result, row, stored[subject], same_labels):
            current.omissions.append(f"{subject} was run again since it was evaluated")
            dropped.append(name)
        elif same_labels:
            current.subjects[name] = subject
        elif not any_labels:
            current.omissions.append(f"{subject} was scored on other labels than those that it was fitted on")
            dropped.append(name)
    if not dropped or (selectors["kind"].drop(dropped) != "baseline").any():
        current.result = {name: _without(entry, dropped) for name, entry in result.items()}
    return current


def _labels_hold(adata: AnnData, result: Mapping[str, Any], labels: RecordedLabels) -> bool:
    if result["format_version"] == 1:  # only the classes' names can be compared
        scored = set(result["recall"]["group"])
        sizes = labels.labels.value_counts()
        return len(scored.intersection(sizes.index[sizes > 0])) > 0
    return labels.unchanged or labels.column not in adata.obs.columns


def _is_same_run(
    evaluation: Mapping[str, Any], row: pd.Series, subject: Mapping[str, Any], same_labels: bool
) -> bool:
    if evaluation["format_version"] == 1:  # it recorded no run, but cannot be of a later release's
        return subject["format_version"] == 1 and same_labels
    return row["fingerprint"] == subject["inputs"]["fingerprint"]


def _without(entry: Any, selectors: list[str]) -> Any:
    if not isinstance(entry, pd.DataFrame):
        return entry
    named = entry.filter(["selector", "baseline"])
    return entry[~named.isin(selectors).any(axis=1)]

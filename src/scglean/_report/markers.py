"""What the report says of each group's markers and gate."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean import get, pl
from scglean._adata.provenance import recorded_labels
from scglean._report.parts import Plot, Section, Table, counted, listed

#: The markers that are named beside a group's gate.
_N_NAMED = 5
#: A gate of lower precision is more often wrong than right.
_MIN_PRECISION = 0.5
#: With fewer held-out cells, one of them moves a gate's recall by more than 0.1.
_MIN_HELD_OUT = 10
#: A marker must hold in more than this share of the batches.
_MIN_CONSISTENCY = 0.5

_GATES_CAPTION = (
    "Each group's best markers, and its gate. A cell passes a gate if each gene is above its threshold, in "
    "counts per 10,000. Precision is the share of the passing cells that are of the group, and recall the "
    "share of the group that passes, both among held-out cells that chose neither genes nor thresholds."
)
_MARKERS_CAPTION = (
    "Every marker by itself. Precision is its average precision for the group against all other cells (1 is "
    "perfect), and an AUC of 0.5 is chance. Share in and out are of the cells that express it, in the group "
    "and elsewhere. The nearest group is the most similar one, and the next two columns compare with it."
)
_CONSISTENCY_CAPTION = " Consistency is the share of the batches in which the marker holds."


def describe_markers(
    section: Section, adata: AnnData, result: Mapping[str, Any], gene_symbols: str | None
) -> None:
    """Add the tables of gates and of markers, the heatmap, and the groups that their markers serve badly."""
    key = section.key
    markers = get.marker_table(adata, key, gene_symbols=gene_symbols)
    gates = get.gates(adata, key, gene_symbols=gene_symbols)
    groups = result["marker_means"].columns
    classes = recorded_labels(adata, result["inputs"], "groupby")
    if result["method"] == "markers":
        section.heading = "Markers"
        if classes is not None and not classes.unchanged and classes.column in adata.obs.columns:
            section.worries.append(
                f"The labels in {classes.column} have changed since the markers of {key} were found."
            )
    if len(groups) < 2:
        return
    section.findings.append(_finding(len(groups), None if classes is None else classes.column, gates))
    unmarked = groups.difference(markers["group"].astype(str), sort=False)
    if len(unmarked):
        section.worries.append(f"Groups without a marker: {listed(unmarked)}.")
    if markers.empty:
        return

    best = markers[markers["rank"].to_numpy() <= _N_NAMED]
    section.content.append(Table.of(_GATES_CAPTION, _by_group(best, gates)))
    caption = "Mean expression of each group's best markers."
    section.content.append(Plot.of(caption, pl.heatmap, adata, key, gene_symbols=gene_symbols, show=False))
    section.content.append(_marker_table(markers))
    _describe_doubts(section, markers, gates)


def _finding(n_groups: int, groupby: str | None, gates: pd.DataFrame) -> str:
    groups = counted(n_groups, "group") + (f" of {groupby}" if groupby else "")
    finding = f"Markers were sought for {groups}."
    if gates["precision"].notna().any():
        finding += (
            f" In held-out cells, their gates of up to three genes have a median precision of "
            f"{gates['precision'].median():.2f} and a median recall of {gates['recall'].median():.2f}."
        )
    return finding


def _by_group(best: pd.DataFrame, gates: pd.DataFrame) -> pd.DataFrame:
    names = best.groupby(best["group"].astype(str), sort=False)["gene"].agg(", ".join)
    table = names.to_frame("markers").join(gates[["gate", "precision", "recall", "n_held_out"]])
    return table.rename(columns={"n_held_out": "held-out cells"}).reset_index()


def _marker_table(markers: pd.DataFrame) -> Table:
    table = markers.set_index("gene").reset_index()
    if table["flags"].eq("").all():
        table = table.drop(columns="flags")
    caption = _MARKERS_CAPTION + (_CONSISTENCY_CAPTION if "consistency" in table else "")
    return Table.of(caption, table, searchable=True)


def _describe_doubts(section: Section, markers: pd.DataFrame, gates: pd.DataFrame) -> None:
    """Name the groups whose gate or best marker should not be relied on."""

    def worry(groups: pd.Index, whose: str) -> None:
        if len(groups):
            section.worries.append(f"Groups whose {whose}: {listed(groups)}.")

    is_precise = gates["precision"] >= _MIN_PRECISION
    worry(gates.index[~is_precise], "gate is wrong more often than right in held-out cells, or passes none")
    is_rough = gates["n_held_out"] < _MIN_HELD_OUT
    worry(gates.index[is_rough], f"gate has rough figures, from fewer than {_MIN_HELD_OUT} of their cells")
    first = markers[markers["rank"].to_numpy() == 1].set_index("group")
    is_flagged = first["flags"] != ""
    worry(
        first.index[is_flagged], "best marker is of a family that often follows a sample's handling or donor"
    )
    if "consistency" in first:
        is_inconsistent = first["consistency"] <= _MIN_CONSISTENCY
        worry(first.index[is_inconsistent], "best marker holds in no more than half of the batches")
        worry(first.index[first["n_batches"] < 2], "markers could not be checked in two batches or more")

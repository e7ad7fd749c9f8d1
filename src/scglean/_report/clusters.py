"""What the report says of clusters: the picture of their cells, their tree and their checks."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean import pl
from scglean._calls.messages import InputError, MissingResultError
from scglean._report.parts import Plot, Section, listed
from scglean._report.picture import describe_cells

_TREE_CAPTION = (
    "The tree of the clusters, to be read from the top as a key to the cell types. Evidence is a z-score for "
    "the valley in the cells' density between a split's two sides."
)
CHECKS_CAPTION = (
    " Checks are reasons for doubt. A continuum has no clear gap at the border, doublets are two cells "
    "measured as one, and depth is a cell's number of molecules. No marker means that no single gene picks "
    "the cluster out."
)


def show_clusters(
    section: Section,
    adata: AnnData,
    result: Mapping[str, Any],
    labels: pd.Categorical,
    column: str,
    gene_symbols: str | None,
) -> None:
    """Add the picture and the tree, as far as the data still hold them. ``column`` has the ``labels``."""
    is_cut = "nodes" in result
    fit_key = result["params"]["key"] if is_cut else section.key
    describe_cells(section, adata, f"X_{fit_key}", labels, column)
    if len(labels.categories) < 2 or not (is_cut or "tree" in result):
        return
    try:
        tree = Plot.of(_TREE_CAPTION, pl.tree, adata, section.key, gene_symbols=gene_symbols, show=False)
    except (InputError, MissingResultError):
        section.notes.append(
            "The tree is left out, as the data no longer hold the one that gave these clusters."
        )
    else:
        section.content.append(tree)


def describe_doubts(section: Section, result: Mapping[str, Any]) -> None:
    """Worry about the checks that call for action. The others only stand in the table."""
    uncorrected = result.get("uncorrected_batches", ())
    if len(uncorrected):
        section.notes.append(
            f"These levels of {result['params']['batch_key']} were left uncorrected, as no population "
            f"that they share with another showed a batch effect: {listed(uncorrected)}."
        )
    if "checks" not in result:
        return
    checks = result["checks"].astype({"group": object, "other": object})
    if (checks["check"] == "continuum").sum() == len(result["cluster_names"]):
        section.worries.append(
            "No cluster is clear of its neighbours: the borders may be arbitrary cuts of a continuum."
        )
    checks = checks[checks["group"] != checks["other"]]  # clusters that have been merged since
    doublets = checks.loc[checks["check"] == "doublet", "group"].unique()
    if len(doublets):
        section.worries.append(
            f"Clusters that look like doublets of two others: {listed(doublets)}. Check them with a doublet "
            "detector before naming them."
        )
    by_depth = checks.loc[checks["check"] == "depth", "group"].unique()
    if len(by_depth):
        section.worries.append(
            f"Clusters that differ from their nearest mostly in the number of molecules: {listed(by_depth)}. "
            "Look at their cells' quality, and merge or remove them if it is all that differs."
        )

"""What the report says of the labels that a result gave to cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.provenance import RecordedLabels, recorded_labels
from scglean._adata.tables import column
from scglean._adata.tree import describe_checks
from scglean._labels.classes import UNKNOWN
from scglean._report.annotation import describe_transfer, show_section
from scglean._report.clusters import CHECKS_CAPTION, describe_doubts, show_clusters
from scglean._report.parts import Section, Table, counted, listed

#: A label of lower probability is more likely wrong than right.
_MIN_CONFIDENCE = 0.5
#: A larger share of such cells is a worry.
_MAX_DOUBTFUL_SHARE = 0.1
#: A cluster with this share of its cells from one batch may be no more than that batch.
_ONE_BATCH_SHARE = 0.9
#: A batch with this share of all cells can fill a cluster by its size alone, so it raises no worry.
_DOMINANT_BATCH_SHARE = 0.75


def describe_labels(
    section: Section,
    adata: AnnData,
    result: Mapping[str, Any],
    recorded: RecordedLabels,
    gene_symbols: str | None,
) -> None:
    """Add the cells by cluster or by transferred label, in totals only. ``recorded`` are those labels."""
    is_labelled = recorded.labels.codes >= 0
    current = recorded.current
    if "restrict_to" in result["params"]:  # the other cells only kept the labels that they had
        is_labelled = recorded.labels.isin(result["cluster_names"])
        codes = np.where(is_labelled, current.codes, -1)
        current = pd.Categorical.from_codes(codes, current.categories).remove_unused_categories()
    original_labels = recorded.labels[is_labelled]
    labels = pd.Series(current[is_labelled])
    is_transfer = "groups" in result
    noun = "label" if is_transfer else "cluster"

    sizes = labels.value_counts(sort=False)
    table = pd.DataFrame({noun: sizes.index.astype(str)}, index=sizes.index)
    table["cells"] = sizes
    table["percent"] = 100 * sizes / len(labels)
    confidence_column = f"{section.key}_confidence"
    if confidence_column in adata.obs.columns:
        of_all_cells = column(adata.obs, confidence_column, "key", "obs").to_numpy()
        confidence = pd.Series(of_all_cells[is_labelled])
        table["median_confidence"] = confidence.groupby(labels, observed=False).median()
        is_doubtful = (confidence < _MIN_CONFIDENCE) & (original_labels != UNKNOWN)
        if is_doubtful.mean() > _MAX_DOUBTFUL_SHARE:
            section.worries.append(
                f"By the model's own estimate, {is_doubtful.mean():.0%} of the cells have a label that is "
                "more likely wrong than right."
            )
    caption = f"Cells by {noun}."
    checks = describe_checks(result["checks"]) if "checks" in result else {}
    if checks:
        table["checks"] = [checks.get(name, "") for name in table[noun]]
        caption += CHECKS_CAPTION
    if is_transfer:
        show_section(section, adata, result, current, recorded.column)
    else:
        show_clusters(section, adata, result, current, recorded.column, gene_symbols)
    section.content.append(Table.of(caption, table))
    if not recorded.unchanged and recorded.column in adata.obs.columns:
        section.notes.append(
            f"The labels in {recorded.column} were edited afterwards. The groups here are those that "
            f"{result['method']} found, merged where they now have one name."
        )

    if is_transfer:
        describe_transfer(section, adata, result, original_labels)
        return
    _describe_clusters(section, result, labels)
    describe_doubts(section, result)
    batches = recorded_labels(adata, result["inputs"], "batch_key")
    if batches is not None:
        _describe_batch_clusters(section, labels, pd.Series(batches.labels[is_labelled]), batches.column)


def _describe_clusters(section: Section, result: Mapping[str, Any], labels: pd.Series) -> None:
    """Say how many clusters there are, ahead of anything about the genes."""
    cells = counted(len(labels), "cell")
    section.heading = "Clusters and genes" if "ranking" in result else "Clusters"
    if result.get("has_structure", True):
        section.findings.insert(0, f"The {cells} fall into {counted(labels.nunique(), 'cluster')}.")
    else:
        section.findings.insert(0, f"The {cells} look like one population, or one continuum.")
        worry = "No structure was found. Neither the clusters nor the genes should be relied on."
        section.worries.insert(0, worry)


def _describe_batch_clusters(section: Section, labels: pd.Series, batches: pd.Series, batch_key: str) -> None:
    """Warn of clusters whose cells are nearly all from one batch."""
    shares = pd.crosstab(labels, batches, normalize="index")  # clusters by batches
    overall_shares = batches.value_counts(normalize=True).reindex(shares.columns)
    shares = shares.loc[:, overall_shares.to_numpy() < _DOMINANT_BATCH_SHARE]
    clusters = shares.index[(shares >= _ONE_BATCH_SHARE).any(axis=1)]
    if len(clusters):
        section.worries.append(
            f"Clusters with nearly all their cells from one {batch_key}: {listed(clusters)}. Each is "
            "a type that the others lack, or an artefact."
        )

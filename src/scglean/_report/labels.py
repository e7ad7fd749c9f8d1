"""What the report says of the labels that a result gave to cells."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from scglean._adata.provenance import RecordedLabels, recorded_labels
from scglean._adata.tables import column
from scglean._report.parts import Section, Table, counted, listed
from scglean.tl._annotate import UNKNOWN

#: A label of lower probability is doubtful; a larger share of such cells, or of unknown ones, is a worry.
_CONFIDENT, _TOLERATED = 0.5, 0.1
#: A cluster with this share of its cells from one batch may be no more than that batch.
_ONE_BATCH = 0.9


def describe_labels(
    section: Section, adata: AnnData, result: Mapping[str, Any], made: RecordedLabels
) -> None:
    """Cells by label, in totals only."""
    ours = made.labels.codes >= 0
    labels = pd.Series(made.current[ours])
    is_unknown = made.labels[ours] == UNKNOWN
    sizes = labels.value_counts(sort=False)
    transferred = "groups" in result
    table = pd.DataFrame({"label" if transferred else "cluster": sizes.index.astype(str)}, sizes.index)
    table["cells"] = sizes
    table["percent"] = 100 * sizes / len(labels)
    if (name := f"{section.key}_confidence") in adata.obs.columns:
        confidence = pd.Series(column(adata.obs, name, "key", "obs").to_numpy()[ours])
        table["median_confidence"] = confidence.groupby(labels, observed=False).median()
        if (doubtful := ((confidence < _CONFIDENT) & ~is_unknown).mean()) > _TOLERATED:
            section.worries.append(
                f"By the model's own estimate, {doubtful:.0%} of the cells have a label that is more likely "
                "wrong than right."
            )
    section.tables.append(Table.of(f"Cells by {table.columns[0]}.", table))
    if not made.unchanged and made.column in adata.obs.columns:
        section.notes.append(
            f"The labels in {made.column} were edited afterwards. The groups here are those that "
            f"{result['method']} found, merged where they now have one name."
        )
    if transferred:
        _describe_transfer(section, result, made.labels[ours])
        return
    section.heading = "Clusters and genes" if "ranking" in result else "Clusters"
    if result.get("has_structure", True):
        n_clusters = counted((sizes > 0).sum(), "cluster")
        section.findings.insert(0, f"The {counted(len(labels), 'cell')} fall into {n_clusters}.")
    else:
        section.findings.insert(0, f"The {counted(len(labels), 'cell')} look like one population.")
        section.worries.insert(
            0, "No structure was found. Neither the clusters nor the genes should be relied on."
        )
    if (batches := recorded_labels(adata, result["inputs"], "batch_key")) is not None:
        of_cells = pd.Series(batches.labels[ours])
        shares = pd.crosstab(labels, of_cells, normalize="index")
        minor = of_cells.value_counts(normalize=True).reindex(shares.columns) < 0.75
        if len(lone := shares.index[(shares.loc[:, minor.to_numpy()] >= _ONE_BATCH).any(axis=1)]):
            section.worries.append(
                f"Clusters with nearly all their cells from one {batches.column}: {listed(lone)}. Each is "
                "a type that the others lack, or an artefact."
            )


def _describe_transfer(section: Section, result: Mapping[str, Any], labels: pd.Categorical) -> None:
    known = labels.value_counts().drop(UNKNOWN, errors="ignore")
    unknown = 1 - known.sum() / len(labels)
    section.heading = "Labels"
    section.findings.append(
        f"{known.sum():,} of {counted(len(labels), 'cell')} were labelled, with {(known > 0).sum()} of the "
        f"reference's {len(result['groups'])} classes of {result['params'].get('groupby')}."
    )
    section.notes.append(
        "The labels were not scored against true ones. Confidence is the model's own estimate."
    )
    if unknown > _TOLERATED:
        section.worries.append(f"{unknown:.0%} of the cells are empty or fit no class of the reference.")
    if len(missing := result.get("missing", ())):
        section.worries.append(
            f"The query lacks {counted(len(missing), 'gene')} of the panel: {listed(missing)}."
        )

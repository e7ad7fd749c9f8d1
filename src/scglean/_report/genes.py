"""What the report says of a ranking of genes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean import get, pl
from scglean._adata.provenance import label_columns, recorded_labels
from scglean._adata.tables import gene_names
from scglean._genes.names import GeneNames
from scglean._report.panel import describe_panel
from scglean._report.parts import Plot, Section, Table, counted, listed

#: Below this ARI, the selected genes give other clusters than those that are reported.
_MIN_ARI = 0.7
#: What the caption says of the columns that need explaining.
_GLOSSARY = {
    "group": "Group is the class or cluster that the gene marks.",
    "share_in": "Share in and out are of the cells that express the gene, in its group and elsewhere.",
    "expression": "Expression is in counts per 10,000, in that group.",
    "probe_share": "Probe share is the share of its usual probes that the gene is ordered with.",
    "substitutes": "A substitute can stand in if the gene's probe fails.",
    "flags": "Flags name gene families to be wary of.",
}


def describe_genes(
    section: Section, adata: AnnData, result: Mapping[str, Any], gene_symbols: str | None
) -> None:
    """Add the finding, the table of the selected genes, and the plots that the result has the data for."""
    key = section.key
    ranking = get.ranking(adata, key, gene_symbols=gene_symbols)
    selected = ranking[ranking["selected"].to_numpy()]
    n_base = len(result.get("base", ()))
    classes = recorded_labels(adata, result["inputs"], "groupby")
    groupby = label_columns(result["params"]).get("groupby") if classes is None else classes.column

    if section.heading == Section.heading:  # which a result's clusters have not set
        section.heading = "Genes"
    # After any clusters, and before their markers.
    section.findings.insert(1, _finding(selected, len(ranking), groupby, n_base))
    if result["method"] == "design_panel":
        describe_panel(section, adata, result, ranking, gene_symbols)
    section.content.append(_gene_table(selected))
    if classes is not None and not classes.unchanged and groupby in adata.obs.columns:
        section.worries.append(
            f"The labels in {groupby} have changed since the genes of {key} were selected."
        )
    _describe_families(section, selected["flags"])
    _describe_base(section, adata, result, gene_symbols)
    _describe_ari(section, result.get("agreement", np.nan))

    has_heatmap = "marker_table" in result or result["method"] == "design_panel"
    if "group_means" in result and not has_heatmap:
        caption = "Mean expression of the top genes in each cluster."
        section.content.append(
            Plot.of(caption, pl.heatmap, adata, key, gene_symbols=gene_symbols, show=False)
        )
    if "path" in result:
        caption = "How the clusters hold up as genes are taken away."
        section.content.append(Plot.of(caption, pl.path, adata, key, show=False))


def _finding(genes: pd.DataFrame, n_candidates: int, groupby: str | None, n_base: int) -> str:
    verb = "was" if len(genes) == 1 else "were"
    finding = f"{counted(len(genes), 'gene')} of {counted(n_candidates, 'candidate')} {verb} selected"
    if groupby:
        finding += f" to tell the classes of {groupby} apart"
    chosen = genes.index[genes["role"] != "included"] if "role" in genes else genes.index
    finding += f", led by {listed(chosen[:3])}." if len(chosen) else "."
    if n_base:
        finding += f" They add to a base panel of {n_base:,}."
    return finding


def _gene_table(selected: pd.DataFrame) -> Table:
    table = selected.drop(columns="selected").reset_index()
    names = table["gene"].astype(str)
    # A column that is empty, or that only repeats the name, is not worth its width.
    for heading in table.columns.drop("gene"):
        repeats_name = table[heading].astype(str).eq(names)
        is_empty = table[heading].eq(1 if heading == "probe_share" else "")
        if (repeats_name | is_empty).all():
            table = table.drop(columns=heading)
    explanations = [sentence for heading, sentence in _GLOSSARY.items() if heading in table]
    caption = " ".join(["The selected genes, best first.", *explanations])
    return Table.of(caption, table, searchable=True)


def _describe_families(section: Section, flags: pd.Series) -> None:
    """Warn of selected genes in a nuisance family, such as the mitochondrial genes."""
    families = sorted(set(flags) - {""})
    if not families:
        return
    members = "; ".join(f"{family}: {listed(flags.index[flags == family])}" for family in families)
    section.worries.append(
        f"Some genes are of families that often follow a sample's handling or donor ({members}). "
        "If they do so here, exclude the family and select again."
    )


def _describe_base(
    section: Section, adata: AnnData, result: Mapping[str, Any], gene_symbols: str | None
) -> None:
    """List the genes of a base panel under the names that they have now, and those that the data lack."""
    if len(result.get("base", ())):
        current = gene_names(adata.var, gene_symbols if gene_symbols in adata.var.columns else None)
        stored = GeneNames.from_arrays(result["inputs"]["genes"]["base"])
        names = stored.updated(current, current.locate(stored)).shown
        section.notes.append(f"The base panel, which is not in the table: {listed(names, max_names=20)}.")
    missing = result.get("base_missing", ())
    if len(missing):
        section.worries.append(
            f"The data lack {counted(len(missing), 'gene')} of the base panel: {listed(missing)}."
        )


def _describe_ari(section: Section, ari: float) -> None:
    """Say how well the selected genes alone reproduce the clusters, if that was measured."""
    if not np.isfinite(ari):
        return
    statement = f"The selected genes alone reproduce the clusters with an ARI of {ari:.2f}"
    section.content.append(
        f"{statement} (1 is perfect), in cells that the classifier was not trained on. That is agreement "
        "with these clusters, not accuracy: the clusters and the genes came from the same cells."
    )
    if ari < _MIN_ARI:
        section.worries.append(f"{statement} only. More genes are needed to keep every cluster.")

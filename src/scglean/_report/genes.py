"""What the report says of a ranking of genes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from scglean import get, pl
from scglean._adata.provenance import recorded_labels
from scglean._adata.tables import gene_names
from scglean._genes.names import GeneNames
from scglean._report.parts import Plot, Section, Table, counted, listed

#: Below this ARI, the selected genes give other clusters than those that are reported.
_MIN_AGREEMENT = 0.7
_GLOSSARY = {
    "group": "Group is the class or cluster that the gene marks.",
    "share_in": "Share in and out are of the cells that express the gene, in its group and elsewhere.",
    "expression": "Expression is in counts per 10,000, in that group.",
    "substitutes": "A substitute can stand in if the gene's probe fails.",
    "flags": "Flags name gene families to be wary of.",
}


def describe_genes(
    section: Section, adata: AnnData, result: Mapping[str, Any], gene_symbols: str | None
) -> None:
    """The finding, the table of the selected genes, and the plots that the result has the data for."""
    key = section.key
    ranking = get.ranking(adata, key, gene_symbols=gene_symbols)
    genes, base = ranking[ranking["selected"].to_numpy()], list(result.get("base", ()))
    classes = recorded_labels(adata, result["inputs"], "groupby")
    groupby = result["params"].get("groupby") if classes is None else classes.column
    if classes is not None and not classes.unchanged and groupby in adata.obs.columns:
        section.worries.append(
            f"The labels in {groupby} have changed since the genes of {key} were selected."
        )
    section.heading = "Genes"
    section.findings.append(
        f"{counted(len(genes), 'gene')} of {counted(len(ranking), 'candidate')} "
        + ("was selected" if len(genes) == 1 else "were selected")
        + (f" to tell the classes of {groupby} apart" if groupby else "")
        + f", led by {listed(genes.index[:3])}."
        + (f" They add to a base panel of {len(base):,}." if base else "")
    )

    table = genes.drop(columns="selected").reset_index()
    names = table["gene"].astype(str)
    # A column that is empty, or that only repeats the name, is not worth its width.
    table = table[
        [c for c in table if c == "gene" or not (table[c].astype(str).eq(names) | table[c].eq("")).all()]
    ]
    explained = [sentence for column, sentence in _GLOSSARY.items() if column in table]
    section.tables.append(
        Table.of(" ".join(["The selected genes, best first.", *explained]), table, searchable=True)
    )
    if base:
        now = gene_names(adata.var, gene_symbols if gene_symbols in adata.var.columns else None)
        then = GeneNames.from_arrays(result["inputs"]["genes"]["base"])
        named = then.updated(now, now.locate(then)).shown
        section.notes.append(f"The base panel, which is not in the table: {listed(named, 20)}.")

    if len(flagged := genes["flags"][(genes["flags"] != "").to_numpy()]):
        families = "; ".join(
            f"{family}: {listed(flagged.index[flagged == family])}" for family in sorted(set(flagged))
        )
        section.worries.append(
            f"Some genes are of families that often follow a sample's handling or donor ({families}). "
            "If they do so here, exclude the family and select again."
        )
    if len(lacking := result.get("base_missing", ())):
        section.worries.append(
            f"The data lack {counted(len(lacking), 'gene')} of the base panel: {listed(lacking)}."
        )
    if np.isfinite(result.get("agreement", np.nan)):
        agreement = (
            f"The selected genes alone reproduce the clusters with an ARI of {result['agreement']:.2f}"
        )
        section.notes.append(
            f"{agreement} (1 is perfect), in cells that the classifier was not trained on. That is agreement "
            "with these clusters, not accuracy: the clusters and the genes came from the same cells."
        )
        if result["agreement"] < _MIN_AGREEMENT:
            section.worries.append(f"{agreement} only. More genes are needed to keep every cluster.")

    if "group_means" in result:
        caption = "Mean expression of the top genes in each cluster."
        section.plots.append(Plot.of(caption, pl.heatmap, adata, key, gene_symbols=gene_symbols))
    if "path" in result:
        section.plots.append(
            Plot.of("How the clusters hold up as genes are taken away.", pl.path, adata, key)
        )

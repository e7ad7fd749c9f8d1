"""Each group's markers and gate: how any method's result stores them, and how they are read back."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.ranking import current_names
from scglean._adata.results import read_result, result_groups
from scglean._adata.source import Source
from scglean._calls.arguments import check_count
from scglean._genes.families import family_flags
from scglean._genes.names import GeneNames

if TYPE_CHECKING:
    from scglean.estimators.markers import Markers

#: The columns that compare a group with its nearest, and those that say nothing of any group's cells.
_CONTRASTS = ["nearest_auc", "nearest_log2_fold_change"]
_IDENTITY = ["group", "rank", "gene", "place", "nearest"]


def marker_entries(
    source: Source, key: str, markers: "Markers"
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the entries of ``uns[key]``, and a column for ``var`` with a value for each gene of ``source``.

    The genes of ``markers`` are columns of ``source.matrix``. In the stored tables, ``place`` is a gene's
    row in ``marker_genes`` and ``marker_means``. The column counts those rows from 1, and so follows a gene
    through any renaming.
    """
    rank = np.full(len(source.genes), np.nan)
    rank[markers.genes] = np.arange(1, len(markers.genes) + 1)

    def stored(table: pd.DataFrame) -> pd.DataFrame:
        columns = table["gene"].to_numpy()
        names = source.genes.index[columns].to_numpy(dtype=object)
        return table.assign(gene=names, place=rank[columns].astype(np.int64) - 1).rename(index=str)

    uns = {
        "marker_table": stored(markers.table),
        "gates": stored(markers.gates),
        "marker_genes": source.genes[markers.genes].to_arrays(),
        "marker_means": markers.means.rename(index=str),
    }
    return uns, {_rank_column(key): rank}


def read_markers(
    adata: AnnData, key: str, n_genes: int | None = None, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Return each group's top ``n_genes`` markers, with groups and genes under the names they have now."""
    result = read_result(adata, key, "marker_table")
    table = _merge_groups(result["marker_table"], _merged_groups(adata, result))
    if n_genes is not None:
        check_count("n_genes", n_genes)
        table = table[table["rank"].to_numpy() <= n_genes]
    genes = _marker_genes(adata, key, result, gene_symbols)[table["place"].to_numpy()]
    table = table.assign(gene=genes.shown.to_numpy(dtype=object), flags=family_flags(genes))
    if gene_symbols is not None:
        table.insert(table.columns.get_loc("gene") + 1, "id", genes.index.to_numpy(dtype=object))
    return table.reset_index(drop=True)


def read_gates(adata: AnnData, key: str, gene_symbols: str | None = None) -> pd.DataFrame:
    """Return a row for each gene of each gate. A gate for a part of a merged group is left out."""
    result = read_result(adata, key, "gates")
    gates = result["gates"]
    gates = gates[~gates["group"].isin(_merged_groups(adata, result))]
    genes = _marker_genes(adata, key, result, gene_symbols)[gates["place"].to_numpy()]
    return gates.assign(gene=genes.shown.to_numpy(dtype=object)).reset_index(drop=True)


def _rank_column(key: str) -> str:
    return f"{key}_marker_rank"


def _marker_genes(adata: AnnData, key: str, result: Mapping[str, Any], gene_symbols: str | None) -> GeneNames:
    stored = GeneNames.from_arrays(result["marker_genes"])
    return current_names(adata, stored, _rank_column(key), gene_symbols)


def _merged_groups(adata: AnnData, result: Mapping[str, Any]) -> set[str]:
    groups = result_groups(adata, result)
    return set() if groups is None else groups.merged


def _merge_groups(table: pd.DataFrame, merged: set[str]) -> pd.DataFrame:
    """Let the groups that now share a name take turns, without the figures that compared the old groups."""
    if not merged:
        return table
    table = table.sort_values(["group", "rank"], kind="stable").drop_duplicates(["group", "place"])
    is_merged = table["group"].isin(merged)
    columns = {name: table[name].mask(is_merged) for name in table.columns.difference(_IDENTITY)}
    for name in _CONTRASTS:
        columns[name] = columns[name].mask(table["nearest"].isin(merged))
    columns["nearest"] = table["nearest"].mask(is_merged)
    columns["rank"] = table.groupby("group", observed=True).cumcount() + 1
    return table.assign(**columns)

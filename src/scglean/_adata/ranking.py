"""A selector's ranking, with each gene found again in the data that are there now."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.results import read_result
from scglean._adata.tables import column, gene_names
from scglean._genes.families import family_flags
from scglean._genes.names import GeneNames, unversioned


def read_ranking(adata: AnnData, key: str, gene_symbols: str | None = None) -> pd.DataFrame:
    """The stored ranking, with ``rank`` and ``selected``, indexed by what the genes are called now.

    A gene that neither ``var`` nor ``raw`` has any more keeps its stored name.
    """
    result = read_result(adata, key, "ranking")
    table = result["ranking"].drop(columns="gene")
    genes = ranked_genes(adata, key, result, gene_symbols)
    table.index = genes.shown.rename("gene")
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    table.insert(1, "selected", table["rank"].to_numpy() <= result["n_selected"])
    if gene_symbols is not None:
        table.insert(2, "id", genes.index.to_numpy(dtype=object))
    flags = family_flags(genes)
    table["flags"] = np.where(flags == "", table["flags"].to_numpy(dtype=object), flags)
    return table


def ranked_genes(
    adata: AnnData, key: str, result: Mapping[str, Any], gene_symbols: str | None = None
) -> GeneNames:
    """Return the names that the ranked genes have now, best first."""
    return current_names(adata, stored_genes(result), f"{key}_rank", gene_symbols)


def current_names(adata: AnnData, stored: GeneNames, rank_column: str, gene_symbols: str | None) -> GeneNames:
    """Return the names that stored genes have now. ``rank_column`` of ``var`` numbered them from 1."""
    in_raw = adata.raw is not None and gene_symbols in adata.raw.var.columns
    only_in_raw = in_raw and gene_symbols not in adata.var.columns
    genes = stored
    if adata.raw is not None:
        of_raw = gene_names(adata.raw.var, gene_symbols if in_raw else None)
        genes = genes.updated(of_raw, of_raw.locate(stored))
    of_var = gene_names(adata.var, None if only_in_raw else gene_symbols)
    rows = _rows_by_rank(adata, rank_column, stored, of_var)
    if (lost := rows < 0).any():
        free = np.setdiff1d(np.arange(len(of_var)), rows)
        rows[lost] = np.append(free, -1)[of_var[free].locate(stored[lost])]
    return genes.updated(of_var, rows)


def stored_genes(result: Mapping[str, Any]) -> GeneNames:
    """Return the names that the ranked genes had when the selector ran."""
    other_names = result["inputs"].get("other_names", {})
    return GeneNames.from_arrays({"gene_names": result["ranking"]["gene"], **other_names})


def _rows_by_rank(adata: AnnData, rank_column: str, stored: GeneNames, current: GeneNames) -> np.ndarray:
    """Each ranked gene's row in ``var`` by the column of ranks, which follows a gene through any renaming.

    The column can be an earlier run's, as ``raw.to_adata()`` brings back. It is not believed if it
    gives the rank of another gene to any gene that is recognised by name.
    """
    rows = np.full(len(stored), -1)
    if rank_column not in adata.var.columns:
        return rows
    rank = column(adata.var, rank_column, "key", "var").to_numpy(dtype=float, na_value=np.nan)
    ranked = np.flatnonzero(rank >= 1)
    places = rank[ranked].astype(int) - 1
    if (places >= len(stored)).any():
        return rows
    renamed = current.index[ranked] != stored.index[places]
    recognised = np.zeros(renamed.sum(), dtype=bool)
    confirmed = recognised.copy()
    for now in current[ranked[renamed]].namings if renamed.any() else ():
        for then in stored.namings:
            recognised |= _loosely(now).isin(_loosely(then[then != ""]))
            for spelling in (now, now.str.replace(r"-\d+$", "", regex=True)):  # var_names_make_unique
                confirmed |= (_loosely(spelling) == _loosely(then[places[renamed]])) & (now != "")
    if not (recognised & ~confirmed).any():
        rows[places] = ranked
    return rows


def _loosely(names: pd.Index) -> pd.Index:
    return unversioned(names.str.upper())

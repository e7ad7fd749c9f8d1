"""The genes of any selector's result."""

import pandas as pd
from anndata import AnnData

from scglean._adata.ranking import read_ranking
from scglean._calls.arguments import check_count
from scglean._calls.entry_point import entry_point


@entry_point
def ranking(adata: AnnData, key: str = "fssc", *, gene_symbols: str | None = None) -> pd.DataFrame:
    """Return every ranked gene, best first, with what its selector knows of it.

    Parameters
    ----------
    adata
        Data with a selector's result.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    gene_symbols
        A column of ``var`` to name the genes by. Their ``var_names`` then stand in ``id``.

    Returns
    -------
    A table indexed by gene, with ``rank`` (1 is best), ``selected``, the columns that the
    selector's own documentation lists, and ``flags``, which names the gene's nuisance families:
    mitochondrial, ribosomal, haemoglobin, sex, stress or vdj.

    See Also
    --------
    genes : The names alone.
    markers : The names by cluster or class.

    Examples
    --------
    >>> sg.get.ranking(adata).query("selected").to_csv("genes.csv")
    """
    return read_ranking(adata, key, gene_symbols)


@entry_point
def genes(
    adata: AnnData, key: str = "fssc", n_genes: int | None = None, *, gene_symbols: str | None = None
) -> list[str]:
    """Return the selected genes, or the top ``n_genes`` of the ranking.

    Parameters
    ----------
    adata
        Data with a selector's result.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    n_genes
        The number of genes to take from the top of the ranking. It can be more or fewer than were
        selected. By default the selected genes are taken.
    gene_symbols
        A column of ``var`` to name the genes by.

    Returns
    -------
    The genes' names, best first.

    See Also
    --------
    markers : Genes by cluster or class.
    ranking : Every ranked gene, with its scores.

    Examples
    --------
    >>> sc.pl.dotplot(adata, sg.get.genes(adata, n_genes=20), groupby="fssc")
    """
    return top_of_ranking(adata, key, n_genes, gene_symbols).index.tolist()


def top_of_ranking(adata: AnnData, key: str, n_genes: int | None, gene_symbols: str | None) -> pd.DataFrame:
    """Return the ranking's selected rows, or its first ``n_genes``."""
    table = read_ranking(adata, key, gene_symbols)
    if n_genes is None:
        return table[table["selected"].to_numpy()]
    check_count("n_genes", n_genes, maximum=len(table), of="ranked genes")
    return table.head(n_genes)

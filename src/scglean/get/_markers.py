"""Each group's markers and gate, from any result that holds them."""

import pandas as pd
from anndata import AnnData

from scglean._adata.markers import read_gates, read_markers
from scglean._adata.results import result_keys
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import InputError
from scglean.get._genes import top_of_ranking


@entry_point
def markers(
    adata: AnnData, key: str = "fssc", n_genes: int | None = None, *, gene_symbols: str | None = None
) -> dict[str, list[str]]:
    """Return each group's markers, best first, as scanpy's plots take them.

    A result with a marker table, such as that of :func:`scglean.tl.markers`, gives each group's own markers,
    and a gene can mark several groups. Any other selector's result gives its top genes, each under the
    cluster or class that it marks.

    Parameters
    ----------
    adata
        Data with markers, or with a selector's result.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    n_genes
        From a marker table, the most markers to take for each group; by default all are taken. Otherwise,
        the number of genes to take from the top of the ranking; by default the selected genes are taken.
    gene_symbols
        A column of ``var`` to name the genes by.

    Returns
    -------
    For each group, its genes' names, best first. A group that no gene marks is left out.

    See Also
    --------
    marker_table : The markers with their scores.
    genes : A selector's genes as one list.

    Examples
    --------
    >>> sc.pl.dotplot(adata, sg.get.markers(adata, "markers", 3), groupby="leiden")
    """
    if shows_marker_table(adata, key, otherwise="ranking"):
        table = read_markers(adata, key, n_genes, gene_symbols).set_index("gene")
    else:
        table = top_of_ranking(adata, key, n_genes, gene_symbols)
    if "group" not in table:
        raise InputError(f"The genes of {key!r} are not assigned to groups.", remedy="Use sg.get.genes.")
    return {str(group): rows.index.tolist() for group, rows in table.groupby("group", observed=True)}


@entry_point
def marker_table(
    adata: AnnData, key: str = "markers", n_genes: int | None = None, *, gene_symbols: str | None = None
) -> pd.DataFrame:
    """Return a row for each marker of each group, with its scores.

    Parameters
    ----------
    adata
        Data with a result that has markers, such as that of :func:`scglean.tl.markers`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    n_genes
        The most markers to take for each group. By default all are taken.
    gene_symbols
        A column of ``var`` to name the genes by. Their ``var_names`` then stand in ``id``.

    Returns
    -------
    A table, by group and then best first, with these columns:

    ``group``, ``rank``, ``gene``
        The rank is within the group, and 1 is best.
    ``precision``, ``auc``
        The average precision and the area under the ROC curve of the gene alone, for its group against all
        other cells. Chance is the group's share of the cells for the first, and 0.5 for the second.
    ``log2_fold_change``, ``share_in``, ``share_out``
        The change of the mean, and the shares of the cells that express the gene, in the group and outside.
    ``nearest``, ``nearest_auc``, ``nearest_log2_fold_change``
        The most similar group, and the comparison with its cells alone.
    ``consistency``, ``n_batches``
        With ``batch_key``: the share of the batches in which the marker holds, of how many that could tell.
    ``flags``
        The gene's nuisance families, as in :func:`ranking`.

    See Also
    --------
    markers : The names alone.
    gates : Each group's best combination of markers.

    Examples
    --------
    >>> sg.get.marker_table(adata).query("nearest_auc > 0.8")
    """
    return read_markers(adata, key, n_genes, gene_symbols).drop(columns="place")


@entry_point
def gates(adata: AnnData, key: str = "markers", *, gene_symbols: str | None = None) -> pd.DataFrame:
    """Return each group's gate: up to three genes with thresholds, and how well it does on held-out cells.

    A cell passes a gate if each of its genes is above its threshold, in counts per 10,000.

    Parameters
    ----------
    adata
        Data with a result that has markers, such as that of :func:`scglean.tl.markers`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    gene_symbols
        A column of ``var`` to name the genes by.

    Returns
    -------
    A table indexed by group. A group without markers, or one that was merged afterwards, has no row.

    ``gate``
        The rule as text, such as ``"CD79A > 2.1 and MS4A1 > 0"``.
    ``precision``, ``recall``
        Among the held-out cells: the share of those that pass which are of the group (NaN if none passes),
        and the share of the group that passes.
    ``n_held_out``
        The number of the group's cells that were held out.
    ``genes``, ``thresholds``
        The rule as two lists.

    See Also
    --------
    marker_table : Each gene by itself.

    Examples
    --------
    >>> sg.get.gates(adata).query("precision > 0.9")["gate"]
    """
    rows = {}
    for group, gate in read_gates(adata, key, gene_symbols).groupby("group", observed=True):
        genes = gate["gene"].tolist()
        thresholds = gate["threshold"].tolist()
        rule = " and ".join(f"{gene} > {value:g}" for gene, value in zip(genes, thresholds, strict=True))
        first = gate.iloc[0]
        rows[str(group)] = rule, first["precision"], first["recall"], first["n_held_out"], genes, thresholds
    columns = ["gate", "precision", "recall", "n_held_out", "genes", "thresholds"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="group"), columns)


def shows_marker_table(adata: AnnData, key: str, *, otherwise: str) -> bool:
    """Whether to read a result's marker table, and not its entry ``otherwise``.

    For a key that has neither, the table is tried if any result has one, so that the error names its key.
    """
    keys = result_keys(adata, "marker_table")
    return key in keys or (bool(keys) and key not in result_keys(adata, otherwise))

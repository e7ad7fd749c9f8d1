"""A selection against the user's gene sets."""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.ranking import ranked_genes
from scglean._adata.results import read_result, result_keys
from scglean._calls.arguments import check_count
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import Argument, InputError
from scglean._genes.gene_sets import read_gmt
from scglean._genes.names import GeneNames, as_names


@entry_point
def enrich(
    adata: AnnData,
    gene_sets: str | PathLike[str] | Mapping[str, Iterable[str]],
    *,
    key: str | None = None,
    n_genes: int | None = None,
    min_size: int = 3,
    max_size: int | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Test which gene sets hold more of a selection than chance would give them.

    The background is the selector's candidates, not the genome: a gene that could not have been
    chosen counts neither for a set nor against it.

    Parameters
    ----------
    adata
        The data, with a selector's result. It is not changed.
    gene_sets
        The path of a GMT file, or a mapping from each set's name to its genes.
    key
        The key of the selector's result. It can be left out if there is only one.
    n_genes
        The number of top-ranked genes to test. By default the selected genes are tested.
    min_size
        Sets with fewer candidates than this are not tested.
    max_size
        Sets with more candidates than this are not tested. By default there is no limit.
    gene_symbols
        A column of ``var`` with the names that the sets use.

    Returns
    -------
    A row for each tested set, by rising ``p_value`` (hypergeometric), with ``size`` (its
    candidates), ``hits``, ``expected``, ``fold_enrichment``, ``fdr`` (Benjamini-Hochberg) and
    ``genes`` (the hits, best first).

    See Also
    --------
    scglean.get.ranking : The candidates that form the background.

    References
    ----------
    Benjamini and Hochberg (1995), Journal of the Royal Statistical Society B 57(1), 289-300.

    Examples
    --------
    >>> sg.tl.enrich(adata, "hallmarks.gmt", key="clearf").query("fdr < 0.05")
    """
    from scglean.estimators.metrics.enrichment import over_representation

    key = _only_key(adata) if key is None else key
    result = read_result(adata, key, "ranking")
    ranking = ranked_genes(adata, key, result, gene_symbols)
    n_genes = int(result["n_selected"]) if n_genes is None else n_genes
    check_count("n_genes", n_genes, maximum=len(ranking), of="ranked genes")
    sets = gene_sets if isinstance(gene_sets, Mapping) else read_gmt(gene_sets)
    members = _testable_sets(ranking, sets, min_size, max_size or len(ranking))
    return over_representation(members, ranking.shown.to_numpy(dtype=object), n_genes)


def _only_key(adata: AnnData) -> str:
    keys = result_keys(adata, "ranking")
    if not keys:
        raise InputError("Run a selector, such as clearf_pp, first.")
    if len(keys) > 1:
        raise InputError(f"Pass one of {keys} as ", Argument("key"), ".")
    return keys[0]


def _testable_sets(
    ranking: GeneNames, sets: Mapping[str, Iterable[str]], min_size: int, max_size: int
) -> dict[str, np.ndarray]:
    """Return the sorted positions in the ranking of each set that has a suitable number of candidates."""
    gene_lists = {str(name): as_names(genes) for name, genes in sets.items()}
    all_genes = pd.Index(list(set(chain.from_iterable(gene_lists.values()))), dtype=object)
    position_of = dict(zip(all_genes, ranking.find(all_genes), strict=True))
    members = {}
    for name, genes in gene_lists.items():
        positions = {position_of[gene] for gene in genes if position_of[gene] >= 0}
        if max(min_size, 1) <= len(positions) <= max_size:
            members[name] = np.array(sorted(positions), dtype=int)
    if not members:
        raise InputError(
            f"None of the {len(gene_lists)} gene sets has from {min_size} to {max_size} of the "
            f"candidates, which have names like {list(ranking.shown[:3])}.",
            remedy=(
                "If the sets name genes otherwise, pass the column of var that holds those names as ",
                Argument("gene_symbols"),
                ".",
            ),
        )
    return members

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
        Data with a selector's result. It is not changed.
    gene_sets
        A GMT file, or genes by the name of their set.
    key
        The result; by default the only one.
    n_genes
        Test the top of the ranking in place of the selected genes.
    min_size, max_size
        Sets with fewer or more candidates are not tested.
    gene_symbols
        A column of ``var`` with the names that the sets use.

    Returns
    -------
    A row for each tested set, by rising ``p_value`` (hypergeometric), with ``size`` (its
    candidates), ``hits``, ``expected``, ``fold_enrichment``, ``fdr`` (Benjamini-Hochberg) and
    ``genes`` (the hits, best first).

    Examples
    --------
    >>> sg.tl.enrich(adata, "hallmarks.gmt", key="clearf").query("fdr < 0.05")
    """
    from scglean.estimators.metrics.enrichment import over_representation

    keys = result_keys(adata, "ranking") if key is None else [key]
    if len(keys) != 1:
        raise ValueError(
            f"Pass one of {keys} as key." if keys else "Run a selector, such as clearf_pp, first."
        )
    result = read_result(adata, keys[0], "ranking")
    ranking = ranked_genes(adata, keys[0], result, gene_symbols)
    n_genes = int(result["n_selected"]) if n_genes is None else n_genes
    check_count("n_genes", n_genes, maximum=len(ranking), of="ranked genes")
    members = _members(ranking, gene_sets if isinstance(gene_sets, Mapping) else read_gmt(gene_sets))
    tested = {name: m for name, m in members.items() if max(min_size, 1) <= len(m) <= (max_size or np.inf)}
    if not tested:
        raise ValueError(
            f"None of the {len(members)} gene sets has from {min_size} to {max_size or len(ranking)} of the "
            f"candidates, which have names like {list(ranking.shown[:3])}. If the sets name genes "
            "otherwise, pass the column of var that holds those names as gene_symbols."
        )
    return over_representation(tested, ranking.shown.to_numpy(dtype=object), n_genes)


def _members(ranking: GeneNames, sets: Mapping[str, Iterable[str]]) -> dict[str, np.ndarray]:
    """Each set's places in the ranking."""
    lists = {str(name): as_names(genes) for name, genes in sets.items()}
    names = pd.Index(list(set(chain.from_iterable(lists.values()))), dtype=object)
    place = dict(zip(names, ranking.find(names), strict=True))
    return {
        name: np.array(sorted({place[g] for g in genes} - {-1}), dtype=int) for name, genes in lists.items()
    }

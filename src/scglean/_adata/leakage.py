"""Whether a list of genes was chosen with the labels that are about to score it."""

from collections.abc import Iterable, Mapping

import numpy as np
from anndata import AnnData

from scglean._adata.provenance import OWN_LABELS, are_nested, recorded_labels
from scglean._adata.ranking import read_ranking
from scglean._adata.results import read_result, result_keys
from scglean._adata.tables import column, gene_names
from scglean._genes.names import as_names

#: A list with this share of its genes at the top of a ranking is taken to come from it.
_OVERLAP = 0.8


def results_of_labels(adata: AnnData, groupby: str) -> list[str]:
    """The selectors' results that read these labels, or finer or coarser ones, or that made them."""
    labels = column(adata.obs, groupby, "groupby", "obs")
    keys = []
    for key in result_keys(adata, "ranking"):
        result = read_result(adata, key)
        read = recorded_labels(adata, result["inputs"], "groupby")
        made = recorded_labels(adata, result["inputs"], OWN_LABELS)
        by_name = groupby in (
            key,
            result["params"].get("groupby"),
            made and made.column,
            read and read.column,
        )
        if by_name or (read is not None and are_nested(read.labels, labels)):
            keys.append(key)
    return keys


def origin(
    adata: AnnData, ids: Iterable[str], groupby: str, besides: str | None = None
) -> tuple[str, bool] | None:
    """The ``uns`` key that a list of ids seems to come from, and whether it is that ranking's head."""
    genes, suspect = set(ids), None
    names = gene_names(adata.var)
    for key in results_of_labels(adata, groupby):
        if key == besides:
            continue
        result = read_result(adata, key)
        added = genes - set(result.get("base", ()))
        # Genes that the user forced on a selector owe nothing to its labels.
        included = as_names(result["params"].get("include"))
        free = added - set(included) - set(names.index[names.named(included)])
        ranked = read_ranking(adata, key).index
        if free and added == set(ranked[: len(added)]):
            return key, True
        if free and _mostly(free, ranked[: max(2 * len(added), result["n_selected"])]):
            suspect = key, False
    for key, entry in adata.uns.items():  # scanpy's rank_genes_groups, under any key
        ranks_groups = isinstance(entry, Mapping) and {"names", "params"} <= set(entry)
        if ranks_groups and _related(adata, entry["params"].get("groupby"), groupby):
            markers = np.array(entry["names"][: 2 * len(genes)].tolist(), dtype=object)
            of_all = markers[: -(-2 * len(genes) // markers.shape[1])].ravel()
            if any(_mostly(genes, top) for top in (of_all, *markers.T)):
                suspect = key, False
    return suspect


def _mostly(genes: set[str], top: Iterable[str]) -> bool:
    return len(genes.intersection(top)) >= _OVERLAP * len(genes)


def _related(adata: AnnData, name: object, groupby: str) -> bool:
    if not isinstance(name, str) or name == groupby or name not in adata.obs.columns:
        return name == groupby
    return are_nested(column(adata.obs, name, "groupby", "obs"), column(adata.obs, groupby, "groupby", "obs"))

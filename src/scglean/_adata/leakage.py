"""Whether a list of genes was chosen with the labels that are about to score it."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from anndata import AnnData

from scglean._adata.markers import read_markers
from scglean._adata.provenance import OWN_LABELS, are_nested, recorded_labels
from scglean._adata.ranking import read_ranking
from scglean._adata.results import read_result, result_keys
from scglean._adata.tables import column, gene_names
from scglean._genes.names import as_names

#: A list with this share of its genes near the top of a ranking is taken to come from it.
_MIN_OVERLAP = 0.8


class Origin(NamedTuple):
    """The result that a list of genes seems to come from."""

    key: str
    is_top: bool  #: the list is exactly the top of its ranking, and not merely like it


def results_of_labels(adata: AnnData, groupby: str, needs: str = "ranking") -> list[str]:
    """Return the results with ``needs`` that read these labels, or finer or coarser ones, or made them."""
    labels = column(adata.obs, groupby, "groupby", "obs")
    keys = []
    for key in result_keys(adata, needs):
        result = read_result(adata, key)
        read = recorded_labels(adata, result["inputs"], "groupby")
        made = recorded_labels(adata, result["inputs"], OWN_LABELS)
        columns = [key, result["params"].get("groupby"), *(found.column for found in (read, made) if found)]
        if groupby in columns or (read is not None and are_nested(read.labels, labels)):
            keys.append(key)
    return keys


def find_origin(
    adata: AnnData, names: Iterable[str], groupby: str, besides: str | None = None
) -> Origin | None:
    """Compare genes with every ranking that was made with these labels, but that of ``besides``."""
    genes = set(names)
    all_genes = gene_names(adata.var)
    origin = None
    for key in results_of_labels(adata, groupby):
        if key == besides:
            continue
        result = read_result(adata, key)
        ranking = read_ranking(adata, key).index
        added = genes - set(result.get("base", ()))
        # Genes that the user forced on a selector owe nothing to its labels.
        included = as_names(result["params"].get("include"))
        chosen = added - set(included) - set(all_genes.index[all_genes.named(included)])
        if chosen and added == set(ranking[: len(added)]):
            return Origin(key, is_top=True)
        if chosen and _is_mostly_among(chosen, ranking[: max(2 * len(added), result["n_selected"])]):
            origin = Origin(key, is_top=False)
    return _origin_in_scanpy(adata, genes, groupby) or origin or _origin_in_markers(adata, genes, groupby)


def _origin_in_markers(adata: AnnData, genes: set[str], groupby: str) -> Origin | None:
    """Look at the marker tables of these labels: each group's markers, and all in turn."""
    n_top = 2 * len(genes)
    for key in results_of_labels(adata, groupby, "marker_table"):
        markers = read_markers(adata, key, max(n_top, 1))
        in_turn = markers["gene"][markers["rank"] <= math.ceil(n_top / max(markers["group"].nunique(), 1))]
        by_group = [own for _, own in markers.groupby("group", observed=True)["gene"]]
        if any(_is_mostly_among(genes, top) for top in (in_turn, *by_group)):
            return Origin(key, is_top=False)
    return None


def _origin_in_scanpy(adata: AnnData, genes: set[str], groupby: str) -> Origin | None:
    """Look at the results of ``rank_genes_groups``, under any key: each group's markers, and all in turn."""
    n_top = 2 * len(genes)
    for key, entry in adata.uns.items():
        if not (isinstance(entry, Mapping) and {"names", "params"} <= set(entry)):
            continue
        if not _are_related(adata, entry["params"].get("groupby"), groupby):
            continue
        markers = np.array(entry["names"][:n_top].tolist(), dtype=object)
        in_turn = markers[: math.ceil(n_top / markers.shape[1])].ravel()
        if any(_is_mostly_among(genes, top) for top in (in_turn, *markers.T)):
            return Origin(key, is_top=False)
    return None


def _is_mostly_among(genes: set[str], top: Iterable[str]) -> bool:
    return len(genes.intersection(top)) >= _MIN_OVERLAP * len(genes)


def _are_related(adata: AnnData, name: object, groupby: str) -> bool:
    if not isinstance(name, str) or name == groupby or name not in adata.obs.columns:
        return name == groupby
    return are_nested(column(adata.obs, name, "groupby", "obs"), column(adata.obs, groupby, "groupby", "obs"))

"""Whether a list of genes was chosen with the labels that are about to score it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.markers import read_markers
from scglean._adata.provenance import OWN_LABELS, label_columns, recorded_labels
from scglean._adata.ranking import read_ranking
from scglean._adata.results import read_result, result_keys
from scglean._adata.tables import column, gene_names, in_memory
from scglean._genes.names import as_names

#: A list with this share of its genes near the top of a ranking is taken to come from it.
_MIN_OVERLAP = 0.8
#: Labels are related if one leaves no more than this share of the errors in guessing the other.
_MAX_CORRECTED = 0.2


class Ranking(NamedTuple):
    """An order of genes that some labels gave."""

    key: str  #: in ``uns``
    genes: pd.Index  #: best first
    n_screened: int  #: the genes that they were chosen from, as far as that is known
    n_groups: int = 1  #: that take turns in it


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
        named = label_columns(result["params"])
        read_columns = [name for role, name in named.items() if role not in ("batch_key", "split_by")]
        columns = [key, *read_columns, *(found.column for found in (read, made) if found)]
        if groupby in columns or (read is not None and are_related(read.labels, labels)):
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
    return origin or _origin_in_markers(adata, genes, groupby)


def _origin_in_markers(adata: AnnData, genes: set[str], groupby: str) -> Origin | None:
    """Look at the marker tables of these labels, scanpy's included."""
    for ranking in _marker_rankings(adata, groupby, 2 * len(genes)):
        if _is_mostly_among(
            genes, ranking.genes[: ranking.n_groups * math.ceil(2 * len(genes) / ranking.n_groups)]
        ):
            return Origin(ranking.key, is_top=False)
    return None


def rankings_of_labels(adata: AnnData, groupby: str, n_top: int) -> Iterator[Ranking]:
    """Yield every order of genes in ``uns`` that was made with these labels, at least ``n_top`` deep."""
    for key in results_of_labels(adata, groupby):
        result = read_result(adata, key)
        genes = read_ranking(adata, key).index
        yield Ranking(key, genes, len(genes))
    yield from _marker_rankings(adata, groupby, n_top)
    for key in results_of_labels(adata, groupby, "scores"):
        result = read_result(adata, key)
        selectors = result["selectors"]
        blind = ["variable", "random", *selectors.loc[selectors["kind"] == "list", "selector"]]
        chosen = result["genes"][~result["genes"]["selector"].isin(blind)]
        for _, own in chosen.groupby("selector", observed=True):
            for order in (own, own.sort_values("frequency", ascending=False, kind="stable")):
                yield Ranking(key, pd.Index(order["gene"].astype(str)), result["inputs"].get("n_vars", 0))


def _marker_rankings(adata: AnnData, groupby: str, n_top: int) -> Iterator[Ranking]:
    """Yield each group's markers, and all groups' in turn, of our marker tables and of scanpy's."""
    for key in results_of_labels(adata, groupby, "marker_table"):
        markers = read_markers(adata, key, max(n_top, 1))
        n_genes = read_result(adata, key)["inputs"].get("n_vars", 0)
        in_turn = markers.sort_values("rank", kind="stable")["gene"]
        yield Ranking(key, pd.Index(in_turn), n_genes, max(markers["group"].nunique(), 1))
        for _, own in markers.groupby("group", observed=True)["gene"]:
            yield Ranking(key, pd.Index(own), n_genes)
    for key, entry in adata.uns.items():
        is_scanpys = isinstance(entry, Mapping) and {"names", "params"} <= set(entry)
        if is_scanpys and _is_about(adata, entry["params"].get("groupby"), groupby):
            names = in_memory(entry["names"])
            markers = np.array(names[:n_top].tolist(), dtype=object)
            yield Ranking(key, pd.Index(markers.ravel()), len(names), markers.shape[1])
            yield from (Ranking(key, pd.Index(own), len(names)) for own in markers.T)


def _is_mostly_among(genes: set[str], top: Iterable[str]) -> bool:
    return len(genes.intersection(top)) >= _MIN_OVERLAP * len(genes)


def are_related(one: Any, other: Any) -> bool:
    """Whether one labelling is the other, or a finer one, but for a few corrections."""
    table = pd.crosstab(pd.Categorical(one).codes, pd.Categorical(other).codes)
    counts = table.drop(index=-1, columns=-1, errors="ignore").to_numpy()
    if min(counts.shape) < 2:
        return False
    for rows in (counts, counts.T):
        n_wrong_without = rows.sum() - rows.sum(axis=0).max()
        n_wrong_with = rows.sum() - rows.max(axis=1).sum()
        if n_wrong_with <= _MAX_CORRECTED * n_wrong_without:
            return True
    return False


def _is_about(adata: AnnData, name: object, groupby: str) -> bool:
    """Whether scanpy's ``groupby`` may have held these labels. One that is gone may have been renamed."""
    if not isinstance(name, str):
        return False
    if name == groupby or name not in adata.obs.columns:
        return True
    return are_related(
        column(adata.obs, name, "groupby", "obs"), column(adata.obs, groupby, "groupby", "obs")
    )

"""The top of a stored tree, down to one cut, with that cut's clusters under the names that they have now."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.results import read_result, result_groups
from scglean._adata.tree import StoredTree, read_nodes, read_tree
from scglean._calls.messages import InputError


@dataclass(frozen=True)
class TreeView:
    """The nodes down to a cut."""

    nodes: pd.DataFrame  #: rows of :func:`scglean.get.tree`, whose ``checks`` hold for this cut
    names: dict[int, str]  #: of the nodes that are clusters, from the largest
    column: str | None  #: of ``obs``, if one holds these clusters


def read_tree_view(adata: AnnData, key: str, n_clusters: int | None, gene_symbols: str | None) -> TreeView:
    """Read the tree of a fit or of a cut, down to its own clusters or to ``n_clusters``."""
    result = read_result(adata, key)
    is_cut = result["method"] == "cut"
    fit_key = result["params"]["key"] if is_cut else key
    stored = read_tree(adata, fit_key)
    names = _names_in_cut(adata, key, result, stored) if is_cut else stored.cluster_names
    labels = result_groups(adata, result)
    column: str | None = key if labels is None else labels.column
    if n_clusters is not None and n_clusters != len(names):
        names = stored.names_in_cut(n_clusters)
        column = None
    nodes = read_nodes(adata, fit_key, stored, gene_symbols).iloc[: 2 * len(names) - 1]
    if names != stored.cluster_names:  # the checks compare the fit's clusters, and call them by its names
        nodes = nodes.assign(checks="")
    tips = stored.tree.cut_nodes(len(names), stored.fitted_sizes)
    return TreeView(nodes, dict(zip(tips.tolist(), names, strict=True)), column)


def _names_in_cut(adata: AnnData, key: str, cut: dict[str, Any], stored: StoredTree) -> list[str]:
    """Return what the clusters of a stored cut are called now. It must be a cut of this very tree."""
    n_clusters = len(cut["nodes"])
    labels = result_groups(adata, cut)
    if labels is not None and np.array_equal(
        cut["nodes"], stored.tree.cut_nodes(n_clusters, stored.fitted_sizes)
    ):
        is_placed = (stored.leaves >= 0) & (labels.labels.codes >= 0)
        clusters = stored.tree.cluster_of_nodes(n_clusters, stored.fitted_sizes)[stored.leaves[is_placed]]
        pairs = pd.DataFrame({"cluster": clusters, "name": labels.current[is_placed]}).drop_duplicates()
        if pairs["cluster"].is_unique:
            names = dict(zip(pairs["cluster"], pairs["name"], strict=True))
            return [names.get(cluster, "(no cells left)") for cluster in range(n_clusters)]
    problem = f"adata.uns[{key!r}] no longer matches the tree that it was cut from."
    raise InputError(problem, remedy="Run sg.tl.cut again.")

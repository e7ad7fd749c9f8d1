"""The stored tree of a result, read for the cells and genes that are there now."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.provenance import OWN_LABELS, RecordedLabels, recorded_labels
from scglean._adata.ranking import ranked_genes
from scglean._adata.results import read_result
from scglean._adata.tables import column
from scglean._calls.arguments import check_count
from scglean._calls.messages import Argument, InputError
from scglean.estimators.clustering.tree import Tree

_SPLIT_COLUMNS = ["resolution", "evidence", "valley", "separation"]


def leaf_column(key: str) -> str:
    """Return the name of the column of ``obs`` with each cell's leaf."""
    return f"{key}_leaf"


@dataclass(frozen=True)
class StoredTree:
    """A result's tree, with its cells and clusters."""

    result: dict[str, Any]
    tree: Tree
    leaves: np.ndarray  #: each cell's leaf, or -1 for one that was not clustered
    labels: RecordedLabels

    @property
    def fitted_sizes(self) -> np.ndarray:
        """The nodes' cells in the fit, by which clusters are numbered whatever was subset since."""
        return self.result["tree"]["n_cells"].to_numpy()

    @property
    def cluster_names(self) -> list[str]:
        """What the result's own clusters are called now, from the largest."""
        return [self.labels.renamed.get(name, name) for name in self.result["cluster_names"]]

    def names_in_cut(self, n_clusters: int) -> list[str]:
        """Return the names of a cut's clusters, from the largest. The fit's own cut has the fit's names."""
        check_count("n_clusters", n_clusters)
        if n_clusters > self.tree.n_leaves:
            problem = f" is more than the {self.tree.n_leaves} leaves of the tree."
            remedy = "Run sg.tl.fssc with that number, or with restrict_to on the clusters to divide."
            raise InputError(Argument("n_clusters", n_clusters), problem, remedy=remedy)
        if n_clusters == len(self.cluster_names):
            return self.cluster_names
        prefix = self.result["cluster_names"][0].removesuffix("0")  # that of restrict_to, if any
        return [f"{prefix}{cluster}" for cluster in range(n_clusters)]


def read_tree(adata: AnnData, key: str) -> StoredTree:
    """Read the tree under ``key``."""
    result = read_result(adata, key)
    if "tree" not in result:
        remedy = "Run sg.tl.fssc with its default schedule."
        raise InputError(f"adata.uns[{key!r}] has no tree of clusters.", remedy=remedy)
    if leaf_column(key) not in adata.obs.columns:
        problem = f"obs[{leaf_column(key)!r}], which places the cells in the tree, is gone."
        raise InputError(problem, remedy="Run sg.tl.fssc again.")
    nodes = result["tree"].reset_index(drop=True)
    split_nodes = nodes["parent"].to_numpy()[1::2]
    splits = nodes.loc[split_nodes, _SPLIT_COLUMNS].reset_index(drop=True).assign(node=split_nodes)
    leaves = column(adata.obs, leaf_column(key), "key", "obs").to_numpy(dtype=np.int64, na_value=-1)
    labels = recorded_labels(adata, result["inputs"], OWN_LABELS)
    if labels is None:
        problem = f"These cells are not known to be those that adata.uns[{key!r}] was fitted on."
        raise InputError(problem, remedy="Run sg.tl.fssc again.")
    leaves = np.where(labels.labels.codes >= 0, leaves, -1)  # cells of another run have that run's leaves
    return StoredTree(result, Tree(splits), leaves, labels)


def read_nodes(adata: AnnData, key: str, stored: StoredTree, gene_symbols: str | None) -> pd.DataFrame:
    """Return a row for each node, as :func:`scglean.get.tree` describes it."""
    tree = stored.tree
    nodes = stored.result["tree"].reset_index(drop=True)
    names = np.array([*stored.cluster_names, None], dtype=object)
    n_clusters = len(stored.cluster_names)
    is_cluster = nodes.index.isin(tree.cut_nodes(n_clusters, stored.fitted_sizes))
    clusters = names[tree.cluster_of_nodes(n_clusters, stored.fitted_sizes)]
    gene_names = ranked_genes(adata, key, stored.result, gene_symbols).shown
    gene_ranks = nodes.filter(like="gene_rank_").to_numpy()
    checks = stored.result["checks"]
    checks = describe_checks(checks[~checks["group"].isin(stored.labels.merged)])  # they were of its parts
    table = {
        "parent": nodes["parent"],
        "n_cells": tree.sizes(stored.leaves[stored.leaves >= 0]),
        "from_n_clusters": (nodes.index + 1) // 2 + 1,
        "cluster": pd.Series(clusters, dtype=object),
        "is_cluster": is_cluster,
        "is_leaf": ~nodes.index.isin(tree.splits["node"]),
        "genes": [gene_names[ranks[ranks > 0] - 1].tolist() for ranks in gene_ranks],
        **nodes[_SPLIT_COLUMNS],
        "checks": [
            checks.get(name, "") if own else "" for name, own in zip(clusters, is_cluster, strict=True)
        ],
    }
    return pd.DataFrame(table).rename_axis("node")


def describe_checks(checks: pd.DataFrame) -> dict[str, str]:
    """Put each cluster's doubts into a few words."""
    wordings = {
        "continuum": "continuum with {}",
        "doublet": "likely doublets of {}",
        "depth": "differs from {} mostly by depth",
        "batch": "from other batches than {}",
        "no marker": "no marker",
    }
    checks = checks.astype({"group": object, "other": object, "check": object})
    phrases: dict[str, list[str]] = {}
    for (group, check), rows in checks.groupby(["group", "check"], sort=False):
        others = " and ".join(rows["other"].dropna().unique())
        phrases.setdefault(group, []).append(wordings[check].format(others))
    return {group: "; ".join(of_group) for group, of_group in phrases.items()}

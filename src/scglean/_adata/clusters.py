"""The writing of FSSC's result: the clusters, their tree, their markers and the ranking."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.markers import marker_entries
from scglean._adata.restriction import Restriction
from scglean._adata.results import write_selection
from scglean._adata.source import Source
from scglean._adata.tree import leaf_column

if TYPE_CHECKING:
    from scglean.estimators.fssc import FSSC

_N_RUNNERS_UP = 3


def write_clusters(
    source: Source,
    key: str,
    fitted: "FSSC",
    restriction: Restriction,
    params: Mapping[str, Any],
    *,
    copy: bool,
) -> AnnData | None:
    """Write what ``fitted`` found in the cells of ``restriction``."""
    names = restriction.names(len(fitted.cluster_means_))
    found = fitted.cluster_markers_
    found = replace(
        found,
        table=_with_names(found.table, names),
        gates=_with_names(found.gates, names),
        means=found.means.set_axis(names, axis=1),
    )
    marker_uns, marker_var = marker_entries(source, key, found)
    group_means = pd.DataFrame(fitted.cluster_means_.T.astype(np.float32), columns=names)
    uns = {
        "cluster_names": names,
        "path": fitted.path_,
        "round": fitted.round_,
        "greedy_genes": fitted.n_greedy_genes_,
        "agreement": fitted.agreement_,
        "has_structure": fitted.has_structure_,
        "checks": _with_names(fitted.checks_, names).rename(index=str),
        "group_means": group_means.rename(index=str),
        "model": fitted.to_arrays(),
        **marker_uns,
    }
    obs = {
        key: restriction.all_labels(fitted.labels_, len(names)),
        f"{key}_confidence": restriction.spread(fitted.confidence_, np.nan),
    }
    if fitted.tree_ is not None and fitted.leaves_ is not None and fitted.cluster_evidence_ is not None:
        cuts = fitted.cluster_evidence_
        others = cuts[(cuts["n_clusters"] != len(names)) & (cuts["lifetime"] > 0)]
        uns["tree"] = fitted.tree_.rename(index=str)
        uns["cluster_evidence"] = cuts
        uns["runners_up"] = others.nlargest(_N_RUNNERS_UP, "lifetime")["n_clusters"].to_numpy()
        obs[leaf_column(key)] = restriction.spread(fitted.leaves_.astype(np.int32), -1)
    if params["batch_key"] is not None:
        uns["corrected_batches"] = [name for group in fitted.linked_batches_ for name in group]
        uns["uncorrected_batches"] = fitted.uncorrected_batches_
    return write_selection(
        source.adata,
        source,
        key,
        method="fssc",
        params=params,
        ranking=fitted.ranking_,
        n_selected=fitted.n_genes_,
        details=_with_names(fitted.markers_, names),
        uns=uns,
        var=marker_var,
        copy=copy,
        obs=obs,
        obsm={f"X_{key}": restriction.spread(fitted.embedding_, np.nan)},
    )


def _with_names(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Rename the clusters, which the estimator knows by their numbers."""
    columns = table.columns.intersection(["group", "nearest", "other"])
    return table.assign(**{column: table[column].cat.rename_categories(names) for column in columns})

"""The genes and the load of a stored panel."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.ranking import ranked_genes
from scglean._adata.refit import recorded_genes
from scglean._adata.results import read_result
from scglean._adata.source import Source
from scglean._calls.messages import Argument, InputError


def read_load(adata: AnnData, key: str) -> tuple[pd.DataFrame, float]:
    """Return the ``base`` and ``added`` load of each group, indexed by a name to show, and the budget."""
    result = read_result(adata, key, "ranking")
    if "load" not in result:
        raise InputError(
            f"The load of {key!r} is not known.",
            remedy="Only a panel that was designed for imaging, on a whole transcriptome, has one.",
        )
    table = result["load"].astype({"group": str, "condition": str})
    names = table["group"].where(table["condition"] == "", table["group"] + ", " + table["condition"])
    is_coarse = table["level"] < table["level"].max()
    names = names.mask(is_coarse, names + " (all)")
    return table.set_axis(names)[["base", "added"]], result["params"].get("max_load") or np.inf


def shared_genes(
    reference: Source, query: Source, key: str | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the panel's columns in the reference and in the query, and its genes that one of them lacks.

    Without a ``key``, the panel is every gene of the reference.
    """
    names = reference.genes.index
    ours = np.arange(len(names))
    if key is not None:
        result = read_result(reference.adata, key, "ranking")
        selected = ranked_genes(reference.adata, key, result)[np.arange(result["n_selected"])]
        base = recorded_genes(reference, key, result, "base")
        names = selected.index.append(pd.Index(result.get("base", ()), dtype=object))
        ours = np.concatenate([reference.genes.locate(selected), base])
    theirs = np.full(len(ours), -1)
    theirs[ours >= 0] = query.genes.locate(reference.genes[ours[ours >= 0]])
    found = theirs >= 0
    if found.sum() < 2:
        raise InputError(
            f"The query has {found.sum()} of the panel's {len(names)} genes.",
            remedy=(
                f"The panel has names like {list(names[:3])} and the query {list(query.names[:3])}: if they "
                "differ in kind, pass the column of var that has the other kind as ",
                Argument("gene_symbols"),
                ".",
            ),
        )
    return ours[found], theirs[found], [] if key is None else names[~found].tolist()

"""Another number of clusters from a stored tree."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._adata.results import check_destination, write_result
from scglean._adata.tree import StoredTree, read_tree
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import Argument, InputError


@entry_point
def cut(
    adata: AnnData,
    n_clusters: int | None = None,
    *,
    resolution: float | None = None,
    key: str = "fssc",
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Cut the tree of :func:`scglean.tl.fssc` into more or fewer clusters, without fitting anything.

    All cuts are nested: a cluster of a finer cut lies within one cluster of every coarser cut. The cut into
    as many clusters as the fit has gives the fit's labels, under any names that they have been given since.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`. The matrix is not read.
    n_clusters
        The number of clusters, up to the number of the tree's leaves.
    resolution
        In place of ``n_clusters``: values above 1 give more clusters than the default, and values below
        fewer. Without either, the cut is the fit's own.
    key
        The ``key_added`` of the fit.
    key_added
        The column of ``obs`` to write. By default it is ``key`` followed by ``_cut``.
    copy
        Whether to return a changed copy and leave ``adata`` alone.

    Returns
    -------
    None, or the copy. Sets:

    ``obs["fssc_cut"]`` (category)
        The cluster, from ``"0"``, which was the largest in the fit. After a subset of the cells was taken,
        some may be missing.
    ``uns["fssc_cut"]``
        ``params``, and ``nodes``, each cluster's row in :func:`scglean.get.tree`.

    See Also
    --------
    scglean.pl.tree : See the splits, and their genes.
    scglean.tl.markers : Find the markers of the new clusters.

    Examples
    --------
    >>> sg.tl.fssc(adata)
    >>> sg.tl.cut(adata, 15, key_added="fine")
    >>> sg.tl.markers(adata, "fine")
    """
    key_added = f"{key}_cut" if key_added is None else key_added
    check_destination(adata, key_added, copy=copy)
    stored = read_tree(adata, key)
    if key_added == key or key_added in stored.result["written"]["obs"]:
        remedy = "Pass another ", Argument("key_added"), "."
        raise InputError(Argument("key_added", key_added), " would overwrite the fit.", remedy=remedy)
    names = stored.names_in_cut(_number_of_clusters(stored, n_clusters, resolution))
    return write_result(
        adata,
        key_added,
        method="cut",
        params={"n_clusters": n_clusters, "resolution": resolution, "key": key},
        uns={"nodes": stored.tree.cut_nodes(len(names), stored.fitted_sizes)},
        obs={key_added: _labels(stored, names)},
        copy=copy,
    )


def _number_of_clusters(stored: StoredTree, n_clusters: int | None, resolution: float | None) -> int:
    if n_clusters is not None and resolution is not None:
        raise InputError("Pass ", Argument("n_clusters"), " or ", Argument("resolution"), ", not both.")
    if resolution is not None:
        if not 0 < resolution < np.inf:
            raise InputError(Argument("resolution", resolution), " must be above 0.")
        return stored.tree.n_clusters(resolution)
    return len(stored.cluster_names) if n_clusters is None else n_clusters


def _labels(stored: StoredTree, names: list[str]) -> pd.Categorical:
    """Name each cell's cluster. Cells that ``restrict_to`` left out keep their labels."""
    clusters = stored.tree.cluster_of_nodes(len(names), stored.fitted_sizes)[stored.leaves]
    others = stored.labels.current
    # The cut's names follow the others', and None stands last, for the code -1.
    all_names = pd.Index([*others.categories, *names, None], dtype=object)
    codes = np.where(stored.leaves >= 0, len(others.categories) + clusters, others.codes)
    # Names without cells are dropped, and clusters that were given one name become one category.
    used_codes, places = np.unique(codes, return_inverse=True)
    name_codes, categories = all_names[used_codes].factorize()
    return pd.Categorical.from_codes(name_codes[places], list(categories))

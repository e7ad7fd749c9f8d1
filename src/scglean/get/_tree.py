"""The tree of clusters as a table."""

import pandas as pd
from anndata import AnnData

from scglean._adata.tree import read_nodes, read_tree
from scglean._calls.entry_point import entry_point


@entry_point
def tree(adata: AnnData, key: str = "fssc", *, gene_symbols: str | None = None) -> pd.DataFrame:
    """Return the tree of clusters, with each split's evidence and the genes that tell its sides apart.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`.
    key
        The ``key_added`` of that call.
    gene_symbols
        A column of ``var`` with the names to show.

    Returns
    -------
    A row for each node, from the root, which is node 0. The two sides of a split follow each other, and
    splits come in the order in which more clusters are made.

    ``parent``, ``n_cells``
        The node above (-1 for the root), and the node's cells among those that are there now.
    ``from_n_clusters``
        The smallest number of clusters for :func:`scglean.tl.cut` that has this node as a cluster.
    ``cluster``, ``is_cluster``, ``is_leaf``
        The cluster of ``obs[key]`` that holds the node (None above the clusters), whether the node is that
        whole cluster, and whether it is never divided.
    ``genes``
        Up to three genes that are higher in this node than on the other side of its split.
    ``resolution``, ``evidence``, ``valley``, ``separation``
        These describe the split of the node, and are NaN for a leaf. It is made from that ``resolution`` on.
        ``valley`` is the density of cells between its sides: 0 for a gap, and 1 for a continuum.
        ``evidence`` is a z-score for that valley, and a split is real from 3 on.
        ``separation`` is the distance between the sides, in standard deviations.
    ``checks``
        For a cluster, any reasons to doubt it: a border on a continuum, likely doublets, a split by depth or
        batch, or no marker.

    See Also
    --------
    scglean.pl.tree : The same as a picture.
    scglean.tl.cut : Label the cells by another cut.

    Examples
    --------
    >>> sg.tl.fssc(adata)
    >>> sg.get.tree(adata).query("is_cluster")[["cluster", "n_cells", "genes", "checks"]]
    """
    return read_nodes(adata, key, read_tree(adata, key), gene_symbols)

"""The top genes' expression in each cluster: Figure 5 of the FSSC paper."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.markers import read_markers
from scglean._adata.results import read_result, result_groups
from scglean._calls.arguments import check_choice
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import InputError
from scglean.get._genes import top_of_ranking
from scglean.get._markers import shows_marker_table
from scglean.pl._figure import axes_or_new, group_colours, literal, show_or_return

#: A gene's row is as high as an 8-point name.
_INCHES_PER_GENE = 0.135
#: About this many rows fit a screen. A longer heatmap names the clusters at its bottom too.
_GENES_PER_SCREEN = 50
#: By default each group shows as many markers as fit a screen, within these limits.
_MIN_MARKERS = 2
_MAX_MARKERS = 5


@entry_point
def heatmap(
    adata: AnnData,
    key: str = "fssc",
    n_genes: int | None = None,
    *,
    order: Literal["group", "rank"] = "group",
    scale: bool = True,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot the top genes' mean expression in each cluster, as in Figure 5 of Zhong et al. (2026).

    Each row is a gene and each column a cluster. The means are of log-normalised expression, and are
    those stored with the result: the matrix is not read. A result with a marker table shows each group's
    own markers, and any other the top of its ranking.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`, :func:`scglean.tl.markers` or
        :func:`scglean.tl.design_panel`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    n_genes
        The number of markers for each group, by default two to five. Without a marker table, it is the
        number of top genes, which by default are the selected ones, up to 50.
    order
        Sort the rows by the cluster that each gene marks (``"group"``), or by ``"rank"`` as in the paper.
    scale
        Divide each row by its largest value, so that faint genes can be seen. The paper does not.
    gene_symbols
        A column of ``var`` to name the genes by.
    ax
        The axes to draw on. By default a new figure is made.
    show
        Whether to show the figure. By default it is shown unless ``ax`` is given.
    return_fig
        Return the figure instead of showing it.

    Returns
    -------
    The figure if ``return_fig`` is set, the axes if the figure is not shown, and otherwise None.

    See Also
    --------
    scglean.get.markers : The same genes by cluster, for scanpy's plots.

    References
    ----------
    Zhong C, Jiang S, Wei Z (2026). Integrating feature selection with unsupervised deep embedding for
    clustering single-cell RNA-seq data. Briefings in Bioinformatics. doi:10.1093/bib/bbag082

    Examples
    --------
    >>> sg.pl.heatmap(adata, n_genes=30)
    """
    check_choice("order", order, ("group", "rank"))
    read_means = _marker_means if shows_marker_table(adata, key, otherwise="group_means") else _top_gene_means
    means = read_means(adata, key, n_genes, order, gene_symbols).rename(columns=str)
    label = "Mean log-normalised expression"
    if scale:
        means = means.div(np.maximum(means.max(axis=1).to_numpy(), 1e-12), axis=0)
        label = "Mean expression, over the gene's highest"
    clusters = result_groups(adata, read_result(adata, key))
    colours = group_colours(adata, key if clusters is None else clusters.column, list(means.columns))
    axes = _draw_heatmap(ax, means, colours, label)
    if read_result(adata, key)["method"] == "design_panel":
        axes.set_title("Type", fontsize="medium")
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


def _marker_means(
    adata: AnnData, key: str, n_genes: int | None, order: str, gene_symbols: str | None
) -> pd.DataFrame:
    """Return the means of each group's best markers, as genes by groups."""
    means = read_result(adata, key, "marker_table")["marker_means"]
    if n_genes is None:
        n_genes = int(np.clip(_GENES_PER_SCREEN // means.shape[1], _MIN_MARKERS, _MAX_MARKERS))
    markers = read_markers(adata, key, n_genes, gene_symbols).sort_values(order, kind="stable")
    if markers.empty:
        raise InputError(f"No group of {key!r} has a marker, so there is nothing to plot.")
    return means.iloc[markers["place"].to_numpy()].set_axis(markers["gene"])


def _top_gene_means(
    adata: AnnData, key: str, n_genes: int | None, order: str, gene_symbols: str | None
) -> pd.DataFrame:
    """Return the means of the top of a ranking, as genes by groups. They are stored in the order of rank."""
    result = read_result(adata, key, "group_means")
    if n_genes is None:
        n_genes = min(result["n_selected"], _GENES_PER_SCREEN)
    genes = top_of_ranking(adata, key, n_genes, gene_symbols).sort_values(order, kind="stable")
    return result["group_means"].iloc[genes["rank"].to_numpy() - 1].set_axis(genes.index)


def _draw_heatmap(ax: Axes | None, means: pd.DataFrame, colours: list[str], label: str) -> Axes:
    """Draw a table of genes by clusters, under a strip of the clusters' colours."""
    n_genes, n_groups = means.shape
    longest_name = max(len(group) for group in means.columns)
    width = 2.4 + 0.25 * n_groups
    height = 1.2 + 0.06 * longest_name + max(_INCHES_PER_GENE * n_genes, 1.2)
    axes = axes_or_new(ax, (width, height))
    image = axes.imshow(means.to_numpy(), cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(n_genes), [literal(gene) for gene in means.index], fontsize=8)
    axes.set_xticks(range(n_groups), [literal(group) for group in means.columns], fontsize=8)
    if longest_name > 2:  # clusters that were given names
        axes.tick_params(axis="x", labelrotation=90)
    axes.tick_params(length=0, labeltop=True, labelbottom=n_genes > _GENES_PER_SCREEN)
    axes.bar(range(n_groups), height=-0.7, width=1, bottom=-0.6, color=colours)  # above the first row
    axes.set(xlim=(-0.5, n_groups - 0.5), ylim=(n_genes - 0.5, -1.3))
    axes.set_title("Cluster", fontsize="medium")
    axes.spines[:].set_visible(False)
    axes.grid(False)
    colourbar = axes.figure.colorbar(image, ax=axes, shrink=min(1, 14 / n_genes), anchor=(0, 1), aspect=14)
    colourbar.set_label(label, fontsize=8)
    colourbar.ax.tick_params(labelsize=8)
    return axes

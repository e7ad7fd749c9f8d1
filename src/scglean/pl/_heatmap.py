"""The top genes' expression in each cluster: Figure 5 of the FSSC paper."""

from typing import Literal

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.results import read_result, result_groups
from scglean._calls.arguments import check_choice
from scglean._calls.entry_point import entry_point
from scglean.get._genes import top_of_ranking
from scglean.pl._figure import axes_or_new, finish, group_colours, literal

#: Inches for each gene's row, which an 8-point name just fills.
_ROW = 0.135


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
    """Mean log-normalised expression, with a row for each gene and a column for each cluster.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`. The means are those stored with it.
    key
        The result's ``key_added``.
    n_genes
        How many of the top genes to show. By default the selected ones, up to 50.
    order
        Rows by the cluster that they mark, or by rank, as in the paper.
    scale
        Divide each row by its largest value. The paper does not.
    gene_symbols
        A column of ``var`` to name the genes by.
    ax, show, return_fig
        As in scanpy.

    Returns
    -------
    The figure with ``return_fig``, the axes if it is not shown, or None.

    Examples
    --------
    >>> sg.pl.heatmap(adata, n_genes=30)
    """
    check_choice("order", order, ("group", "rank"))
    result, given = read_result(adata, key, "group_means"), ax is not None
    genes = top_of_ranking(
        adata, key, min(result["n_selected"], 50) if n_genes is None else n_genes, gene_symbols
    )
    genes = genes.sort_values(order, kind="stable")
    clusters = result_groups(adata, result)
    groups = [str(name) for name in result["group_means"].columns]
    means = result["group_means"].to_numpy()[genes["rank"].to_numpy() - 1]
    if scale:
        means = means / np.maximum(means.max(1, keepdims=True), 1e-12)

    ax = axes_or_new(
        ax, (2.4 + 0.25 * len(groups), 1.2 + 0.06 * max(map(len, groups)) + max(_ROW * len(genes), 1.2))
    )
    image = ax.imshow(means, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    ax.set_yticks(range(len(genes)), [literal(gene) for gene in genes.index], fontsize=8)
    ax.set_xticks(range(len(groups)), [literal(group) for group in groups], fontsize=8)
    if max(map(len, groups)) > 2:  # renamed clusters
        ax.tick_params(axis="x", labelrotation=90)
    ax.tick_params(length=0, labeltop=True, labelbottom=len(genes) > 50)
    ax.bar(
        range(len(groups)),
        -0.7,
        1,
        bottom=-0.6,
        color=group_colours(adata, key if clusters is None else clusters.column, groups),
    )
    ax.set(xlim=(-0.5, len(groups) - 0.5), ylim=(len(genes) - 0.5, -1.3))
    ax.set_title("Cluster", fontsize="medium")
    ax.spines[:].set_visible(False)
    ax.grid(False)
    label = "Mean expression, over the gene's highest" if scale else "Mean log-normalised expression"
    bar = ax.figure.colorbar(image, ax=ax, shrink=min(1, 14 / len(genes)), anchor=(0, 1), aspect=14)
    bar.set_label(label, fontsize=8)
    bar.ax.tick_params(labelsize=8)
    return finish(ax, given=given, show=show, return_fig=return_fig)

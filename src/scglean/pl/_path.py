"""FSSC's path: how the clusters hold up as the genes go."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from scglean._adata.results import read_result
from scglean._calls.entry_point import entry_point
from scglean.pl._figure import BLUE, ORANGE, axes_or_new, show_or_return


@entry_point
def path(
    adata: AnnData,
    key: str = "fssc",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot how the clusters hold up as FSSC removes genes (Zhong et al. 2026).

    Each round of the λ path raises the penalty, and leaves fewer genes. The curves show how well a
    round's clusters agree with the first clusters, and with those of the round before (the paper's
    pARI, and its moving average mpARI).

    A line marks the round that gave the labels. A diamond shows how well the selected genes alone
    reproduce the labels, in cells that the classifier was not trained on.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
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
    heatmap : The top genes' expression in each cluster.

    References
    ----------
    Zhong C, Jiang S, Wei Z (2026). Integrating feature selection with unsupervised deep embedding for
    clustering single-cell RNA-seq data. Briefings in Bioinformatics. doi:10.1093/bib/bbag082

    Examples
    --------
    >>> sg.pl.path(adata)
    """
    result = read_result(adata, key, "path")
    rounds = result["path"]
    n_genes = rounds["n_genes"]
    n_at_chosen_round = n_genes.iloc[result["round"]]
    axes = axes_or_new(ax, (6.4, 4.0))
    axes.plot(n_genes, rounds["agreement"], "o-", color=BLUE, markersize=4, label="With the first clusters")
    axes.plot(n_genes, rounds["pari"], ".", color=ORANGE, label="With the round before (pARI)")
    axes.plot(n_genes, rounds["mpari"], "--", color=ORANGE, label="Its moving average (mpARI)")
    axes.axvline(
        n_at_chosen_round, color="0.3", linewidth=1, label=f"Chosen round: {n_at_chosen_round} genes"
    )
    if np.isfinite(result.get("agreement", np.nan)):
        label = f"The {result['n_selected']} selected genes alone, in held-out cells"
        axes.plot(result["n_selected"], result["agreement"], "D", color="black", label=label)
    axes.set_xscale("log")
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 3)),
        major_formatter=StrMethodFormatter("{x:,.0f}"),
        minor_formatter=NullFormatter(),
        inverted=True,
    )
    axes.set(xlabel="Genes left", ylabel="Agreement of the clusters (ARI)", ylim=(-0.03, 1.03))
    axes.legend(loc="lower left", frameon=True, edgecolor="none", framealpha=0.9, fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)

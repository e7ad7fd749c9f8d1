"""FSSC's path: how the clusters hold up as the genes go."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from scglean._adata.results import read_result
from scglean._calls.entry_point import entry_point
from scglean.pl._figure import COLOURS, axes_or_new, finish


@entry_point
def path(
    adata: AnnData,
    key: str = "fssc",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """The stability of the clusters in each round, against the number of genes left.

    A line marks the round that gave the labels. A diamond shows how well the selected genes alone
    reproduce the labels, in cells that the classifier was not trained on.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`.
    key
        The result's ``key_added``.
    ax, show, return_fig
        As in scanpy.

    Returns
    -------
    The figure with ``return_fig``, the axes if it is not shown, or None.

    Examples
    --------
    >>> sg.pl.path(adata)
    """
    result, given = read_result(adata, key, "path"), ax is not None
    table = result["path"]
    ax = axes_or_new(ax, (6.4, 4.0))
    genes, n_read = table["n_genes"], table["n_genes"].iloc[result["round"]]
    ax.plot(genes, table["agreement"], "o-", color=COLOURS[0], markersize=4, label="With the first clusters")
    ax.plot(genes, table["pari"], ".", color=COLOURS[4], label="With the round before (pARI)")
    ax.plot(genes, table["mpari"], "--", color=COLOURS[4], label="Its moving average (mpARI)")
    ax.axvline(n_read, color="0.3", linewidth=1, label=f"Chosen round: {n_read} genes")
    if np.isfinite(result.get("agreement", np.nan)):
        label = f"The {result['n_selected']} selected genes alone, in held-out cells"
        ax.plot(result["n_selected"], result["agreement"], "D", color="black", label=label)
    ax.set_xscale("log")
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 3)),
        major_formatter=StrMethodFormatter("{x:,.0f}"),
        minor_formatter=NullFormatter(),
        inverted=True,
    )
    ax.set(xlabel="Genes left", ylabel="Agreement of the clusters (ARI)", ylim=(-0.03, 1.03))
    ax.legend(loc="lower left", frameon=True, edgecolor="none", framealpha=0.9, fontsize="small")
    ax.spines[["top", "right"]].set_visible(False)
    return finish(ax, given=given, show=show, return_fig=return_fig)

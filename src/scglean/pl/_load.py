"""A panel's load in each type, against its budget."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.panel import read_load
from scglean._calls.entry_point import entry_point
from scglean.pl._figure import BLUE, VERMILION, axes_or_new, literal, show_or_return

_INCHES_PER_BAR = 0.2


@entry_point
def load(
    adata: AnnData,
    key: str = "panel",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot each type's molecules of an imaging panel's genes, as ordered, against the budget.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.design_panel` for an imaging assay.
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
    heatmap : The panel's genes by types.

    Examples
    --------
    >>> sg.pl.load(ref)
    """
    table, max_load = read_load(adata, key)
    axes = axes_or_new(ax, (6.5, 1.3 + _INCHES_PER_BAR * len(table)))
    places = np.arange(len(table))
    if table["base"].any():
        axes.barh(places, table["base"], color="0.7", label="Base")
    axes.barh(places, table["added"], left=table["base"], color=BLUE, label="Designed genes")
    if np.isfinite(max_load):
        axes.axvline(max_load, color=VERMILION, linestyle="--", label="Budget")
    axes.set_yticks(places, [literal(name) for name in table.index], fontsize=8)
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel="Molecules of the panel per 10,000")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)

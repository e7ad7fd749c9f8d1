"""The self-check of an imputation."""

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.results import read_result
from scglean._calls.entry_point import entry_point
from scglean.pl._figure import BLUE, VERMILION, axes_or_new, show_or_return

_LABELS = {
    "none": "No imputation",
    "constant": "Constant fill",
    "independent": "Independent genes",
    "network": "scSDAE",
}


@entry_point
def imputation(
    adata: AnnData,
    key: str = "scsdae",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot how well the imputation and its baselines predict molecules that the network has not seen.

    A baseline's whisker is two standard errors of its distance from the network. The check is
    passed if every whisker ends left of the network's line.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.pp.scsdae_impute`.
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
    scglean.report : A page with this plot and its verdict in words.

    Examples
    --------
    >>> sg.pl.imputation(adata)
    """
    result = read_result(adata, key, "self_check")
    table = result["self_check"].loc[list(_LABELS)]
    colour = BLUE if result["passed"] else VERMILION
    axes = axes_or_new(ax, (6.4, 2.8))
    axes.axvline(table.loc["network", "gain"], color=colour, linewidth=1)
    right_edge = axes.get_yaxis_transform()
    for y, (name, row) in enumerate(table.iterrows()):
        if name == "network":
            axes.errorbar(row["gain"], y, fmt="D", color=colour)
        else:
            axes.errorbar(row["gain"], y, xerr=2 * row["error"], fmt="o", color="0.35")
        axes.text(1.12, y, f"{row['gain']:.3f}", transform=right_edge, ha="right", va="center")
    axes.set_yticks(range(len(table)), list(_LABELS.values()))
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.margins(x=0.08)
    axes.set_xlabel(
        "Gain over the average cell (nats per molecule; higher is better)\n"
        f"on {result['held_out_molecules']:,.0f} held-out molecules"
    )
    if result["passed"]:
        axes.set_title("Passed: scSDAE beats every baseline")
    elif result["imputed"]:
        axes.set_title("Failed: the imputed values may do harm")
    else:
        axes.set_title("Failed: nothing was imputed")
    axes.spines[["top", "right"]].set_visible(False)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)

"""The self-check of an imputation."""

from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.results import read_result
from scglean._calls.entry_point import entry_point
from scglean.pl._figure import COLOURS, axes_or_new, finish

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
    """How well the imputation and its baselines predict molecules that the network has not seen.

    A baseline's whisker is two standard errors of its distance from the network. The check is
    passed if every whisker ends left of the network's line.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.pp.scsdae_impute`.
    key
        The result's ``key_added``.
    ax, show, return_fig
        As in scanpy.

    Returns
    -------
    The figure with ``return_fig``, the axes if it is not shown, or None.

    Examples
    --------
    >>> sg.pl.imputation(adata)
    """
    result = read_result(adata, key, "self_check")
    table, given = result["self_check"].loc[list(_LABELS)], ax is not None
    ax = axes_or_new(ax, (6.4, 2.8))
    network, colour = table["gain"]["network"], COLOURS[0 if result["passed"] else 1]
    ax.axvline(network, color=colour, linewidth=1)
    for y, (name, row) in enumerate(table.iterrows()):
        own = name == "network"
        whisker = None if own else 2 * row["error"]
        ax.errorbar(row["gain"], y, xerr=whisker, fmt="D" if own else "o", color=colour if own else "0.35")
        ax.text(1.12, y, f"{row['gain']:.3f}", transform=ax.get_yaxis_transform(), ha="right", va="center")
    ax.set_yticks(range(len(table)), list(_LABELS.values()))
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.margins(x=0.08)
    ax.set_xlabel(
        "Gain over the average cell (nats per molecule; higher is better)\n"
        f"on {result['held_out_molecules']:,.0f} held-out molecules"
    )
    outcome = "the imputed values may do harm" if result["imputed"] else "nothing was imputed"
    ax.set_title("Passed: scSDAE beats every baseline" if result["passed"] else f"Failed: {outcome}")
    ax.spines[["top", "right"]].set_visible(False)
    return finish(ax, given=given, show=show, return_fig=return_fig)

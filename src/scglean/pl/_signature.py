"""The plots of a signature's out-of-fold probabilities, or of their validation in new samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scglean._adata.ranking import ranked_genes
from scglean._adata.results import read_result
from scglean._calls.entry_point import entry_point
from scglean.pl._figure import COLOURS, axes_or_new, literal, show_or_return

_SQUARE = (4.2, 4.0)
_DIAGONAL: dict[str, Any] = {"color": "grey", "linestyle": ":", "linewidth": 1}


@entry_point
def roc(
    adata: AnnData,
    key: str = "signature",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot sensitivity against the false positive rate. A dot marks the threshold that classes are called at.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.signature`, or of :func:`scglean.tl.predict` with ``groupby``.
    key
        The ``key_added`` of that result.
    ax
        The axes to draw on. By default a new figure is made.
    show
        Whether to show the figure. By default it is shown unless ``ax`` is given.
    return_fig
        Whether to return the figure.

    Returns
    -------
    None if the figure is shown, and otherwise the axes or, with ``return_fig``, the figure.
    """
    result = read_result(adata, key, "roc")
    axes = axes_or_new(ax, _SQUARE)
    axes.plot([0, 1], [0, 1], **_DIAGONAL)
    classes = result["classes"].drop_duplicates("group").set_index("group")
    for group, colour in _shown_groups(result).items():
        curve = result["roc"][result["roc"]["group"] == group]
        axes.plot(curve["false_positive_rate"], curve["sensitivity"], color=colour)
        axes.plot(1 - classes["specificity"][group], classes["sensitivity"][group], "o", color=colour)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", title=f"AUC {result['performance']['auc']:.2f}")
    _add_legend(axes, _shown_groups(result), loc="lower right")
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


@entry_point
def calibration(
    adata: AnnData,
    key: str = "signature",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot how often samples are of a class against the probability that they were given.

    Each point is an equal share of the samples, weighted so that the classes are equally common.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.signature`, or of :func:`scglean.tl.predict` with ``groupby``.
    key
        The ``key_added`` of that result.
    ax
        The axes to draw on. By default a new figure is made.
    show
        Whether to show the figure. By default it is shown unless ``ax`` is given.
    return_fig
        Whether to return the figure.

    Returns
    -------
    None if the figure is shown, and otherwise the axes or, with ``return_fig``, the figure.
    """
    result = read_result(adata, key, "calibration")
    axes = axes_or_new(ax, _SQUARE)
    axes.plot([0, 1], [0, 1], **_DIAGONAL)
    for group, colour in _shown_groups(result).items():
        bins = result["calibration"][result["calibration"]["group"] == group]
        axes.plot(bins["probability"], bins["observed"], "o-", color=colour)
    slope = result["performance"]["calibration_slope"]
    title = "" if np.isnan(slope) else f"Calibration slope {slope:.2f}"
    axes.set(xlabel="Predicted probability", ylabel="Observed share", title=title)
    _add_legend(axes, _shown_groups(result), loc="lower right")
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


@entry_point
def boxes(
    adata: AnnData,
    key: str = "signature",
    *,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot the first eight genes of a signature in each class, as the model reads them.

    The whiskers reach from the 10th to the 90th percentile.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.signature`, or of :func:`scglean.tl.predict` with ``groupby``.
    key
        The ``key_added`` of that result.
    gene_symbols
        A column of ``var`` to name the genes of a signature by.
    ax
        The axes to draw on. By default a new figure is made.
    show
        Whether to show the figure. By default it is shown unless ``ax`` is given.
    return_fig
        Whether to return the figure.

    Returns
    -------
    None if the figure is shown, and otherwise the axes or, with ``return_fig``, the figure.
    """
    result = read_result(adata, key, "boxes")
    table = result["boxes"].dropna()
    genes = result["genes"] if "genes" in result else ranked_genes(adata, key, result, gene_symbols).shown
    colours = _colours(result)
    ranks = np.arange(1, result["boxes"]["rank"].max() + 1)
    axes = axes_or_new(ax, (min(2.5 + 0.35 * len(table), 11), 3.6))
    width = 0.8 / len(colours)
    for place, (group, colour) in enumerate(colours.items()):
        own = table[table["group"] == group]
        axes.bxp(
            own.rename(columns={"low": "whislo", "median": "med", "high": "whishi"}).to_dict("records"),
            own["rank"].to_numpy() - 0.4 + (place + 0.5) * width,
            widths=0.85 * width,
            showfliers=False,
            patch_artist=True,
            manage_ticks=False,
            boxprops={"facecolor": colour, "linewidth": 0.6},
            medianprops={"color": "white"},
        )
    axes.set_xticks(ranks, [literal(gene) for gene in genes[: len(ranks)]], rotation=30, ha="right")
    axes.set_ylabel("Normalised expression, centred")
    _add_legend(axes, colours, loc="upper left", bbox_to_anchor=(1, 1))
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


def _colours(result: Mapping[str, Any]) -> dict[str, str]:
    groups = pd.unique(result["classes"]["group"].astype(str))
    return {group: COLOURS[place % len(COLOURS)] for place, group in enumerate(groups)}


def _shown_groups(result: Mapping[str, Any]) -> dict[str, str]:
    """Of two classes, the curves of the other one would only mirror the positive one's."""
    colours = _colours(result)
    if result["positive"] < 0:
        return colours
    positive = result["groups"][result["positive"]]
    return {positive: colours[positive]}


def _add_legend(axes: Axes, colours: Mapping[str, str], **placement: Any) -> None:
    """The labels are set afterwards, since matplotlib would drop one that starts with an underscore."""
    handles = [Patch(color=colour) for colour in colours.values()]
    legend = axes.legend(handles, ["class"] * len(handles), frameon=False, **placement)
    for text, group in zip(legend.get_texts(), colours, strict=True):
        text.set_text(literal(group))

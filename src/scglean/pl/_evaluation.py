"""Held-out scores against the number of genes, and against the depth of the assay."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from scglean._calls.arguments import check_choice
from scglean._calls.entry_point import entry_point
from scglean.pl._evaluation_tables import EvaluationTables
from scglean.pl._figure import axes_or_new, literal, show_or_return

_METRIC_LABELS = {
    "auc": "AUC",
    "f1": "Macro-F1",
    "unresolved_pairs": "Pairs of classes not separable",
    "neighbours_kept": "Share of neighbours kept",
    "redundancy": "Correlation with the most similar gene",
}
_FIGURE_SIZE = (6.5, 4)
#: As a share of the logarithmic axis: tick labels any closer would touch.
_MIN_TICK_GAP = 0.07
#: Curves are shifted sideways by this share of the axis, so that one interval does not hide another.
_CURVE_GAP = 0.007
#: With one value on the axis there is no range to take a share of, so they are shifted by this factor.
_SINGLE_POINT_STEP = 1.05


@entry_point
def evaluation(
    adata: AnnData,
    key: str = "evaluation",
    *,
    metric: str | None = None,
    baseline: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot held-out scores against the number of genes, with 95% intervals.

    On macro-F1, a ring marks each selector's shortest list within 0.01 of its best.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    metric
        The score to show: ``"auc"``, ``"f1"``, ``"unresolved_pairs"``, ``"neighbours_kept"`` or
        ``"redundancy"``. By default it is AUC for two classes and macro-F1 for more.
    baseline
        The name of a selector or list. AUC or F1 is then shown as the paired difference from it.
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
    confusion : Which classes one list confuses.
    depth : The score in an assay that detects fewer molecules.

    Examples
    --------
    >>> sg.pl.evaluation(adata)
    >>> sg.pl.evaluation(adata, baseline="anova")
    """
    axes = draw_scores(EvaluationTables.read(adata, key), metric, baseline, ax)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


@entry_point
def depth(
    adata: AnnData,
    key: str = "evaluation",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot macro-F1 as the counts are thinned, as in an assay that detects fewer molecules.

    Above each depth stands the median of a cell's counts on the first selector's genes.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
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
    evaluation : The score against the number of genes.

    Examples
    --------
    >>> sg.pl.depth(adata)
    """
    axes = draw_depth(EvaluationTables.read(adata, key), ax)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


def draw_scores(
    tables: EvaluationTables, metric: str | None = None, baseline: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the plot of :func:`evaluation`."""
    table = tables.table("scores" if baseline is None else "differences")
    if not metric:
        n_classes = tables.table("recall")["group"].nunique()
        metric = "auc" if n_classes == 2 else "f1"
    check_choice("metric", metric, [name for name in _METRIC_LABELS if name in table])
    ylabel = _METRIC_LABELS[metric]
    ringed_sizes = {}
    if baseline is not None:
        check_choice("baseline", baseline, table["baseline"].unique().tolist())
        table = table[table["baseline"] == baseline]
        ylabel += f", less that of {literal(baseline)}"
    elif metric == "f1":
        selectors = tables.table("selectors").query("kind == 'selector'")
        ringed_sizes = dict(zip(selectors["selector"], selectors["enough"], strict=True))

    axes = axes_or_new(ax, _FIGURE_SIZE)
    _draw_curves(axes, table, "n_genes", metric, tables.line_styles(), ringed_sizes)
    if baseline is not None:
        axes.axhline(0, color="grey", linewidth=1)
    ticks = _spaced_ticks(sorted(table["n_genes"].unique()))
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.set(xlabel="Genes", ylabel=ylabel)
    return axes


def draw_depth(tables: EvaluationTables, ax: Axes | None = None) -> Axes:
    """Draw the plot of :func:`depth`."""
    table = tables.table("depth")
    axes = axes_or_new(ax, _FIGURE_SIZE)
    _draw_curves(axes, table, "depth", "f1", tables.line_styles(), ringed_sizes={})
    first_selector = tables.table("selectors")["selector"].iloc[0]
    top_edge = axes.get_xaxis_transform()
    for row in table[table["selector"] == first_selector].itertuples():
        label = f"{row.counts_per_cell:.0f} counts"
        axes.text(row.depth, 1, label, transform=top_edge, ha="center", va="bottom", fontsize="small")
    depths = table["depth"].unique()
    axes.set_xticks(depths, [f"{100 * share:g}%" for share in depths])
    axes.margins(0.1)
    axes.set(xlabel="Molecules kept", ylabel=_METRIC_LABELS["f1"])
    return axes


def _spaced_ticks(sizes: list[int]) -> list[int]:
    """Keep those of the ascending ``sizes`` whose labels have room on a logarithmic axis."""
    min_ratio = (sizes[-1] / sizes[0]) ** _MIN_TICK_GAP
    ticks = sizes[:1]
    for size in sizes[1:]:
        if size > ticks[-1] * min_ratio:
            ticks.append(size)
    return ticks


def _draw_curves(
    axes: Axes,
    table: pd.DataFrame,
    x: str,
    metric: str,
    styles: dict[str, dict],
    ringed_sizes: dict[str, int],
) -> None:
    """Draw each selector's ``metric`` against the column ``x``, on a logarithmic axis."""
    curves = table.groupby("selector", observed=True)
    offsets = np.arange(len(curves)) - (len(curves) - 1) / 2
    if table[x].nunique() == 1:
        shifts = _SINGLE_POINT_STEP**offsets
    else:
        shifts = (table[x].max() / table[x].min()) ** (_CURVE_GAP * offsets)
    lines = []
    names = []
    for shift, (name, rows) in zip(shifts, curves, strict=True):
        style = styles[name]
        if len(rows) == 1:
            style = style | {"linestyle": "none", "markersize": 7}
        positions = rows[x] * shift
        lines += axes.plot(positions, rows[metric], **style)
        names.append(literal(name))
        if f"{metric}_low" in rows:
            axes.vlines(positions, rows[f"{metric}_low"], rows[f"{metric}_high"], style["color"], alpha=0.4)
        if name in ringed_sizes:
            ring = rows[rows[x] == ringed_sizes[name]]
            axes.scatter(
                ring[x] * shift, ring[metric], s=150, facecolors="none", edgecolors="black", zorder=3
            )
    axes.set_xscale("log")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

"""Scores against the number of genes, and against the depth."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from scglean._calls.arguments import check_choice
from scglean._calls.entry_point import entry_point
from scglean.pl._evaluation_tables import line_styles, stored_table
from scglean.pl._figure import axes_or_new, finish, literal

_METRICS = {
    "auc": "AUC",
    "f1": "Macro-F1",
    "unresolved_pairs": "Pairs of classes not separable",
    "neighbours_kept": "Share of neighbours kept",
    "redundancy": "Correlation with the most similar gene",
}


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
    """Held-out scores against the number of genes, with 95% intervals.

    On macro-F1, a ring marks each selector's shortest list within 0.01 of its best.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        Its ``key_added``.
    metric
        ``"auc"``, ``"f1"``, ``"unresolved_pairs"``, ``"neighbours_kept"`` or ``"redundancy"``.
        By default AUC for two classes and macro-F1 for more.
    baseline
        Show AUC or F1 as the paired difference from this selector or list.
    ax, show, return_fig
        As in scanpy.

    Examples
    --------
    >>> sg.pl.evaluation(adata)
    >>> sg.pl.evaluation(adata, baseline="anova")
    """
    table = stored_table(adata, key, "scores" if baseline is None else "differences")
    metric = metric or ("auc" if stored_table(adata, key, "recall")["group"].nunique() == 2 else "f1")
    check_choice("metric", metric, [name for name in _METRICS if name in table])
    if baseline is not None:
        check_choice("baseline", baseline, table["baseline"].unique().tolist())
        table = table[table["baseline"] == baseline]
    axes = axes_or_new(ax, (6.5, 4))
    selectors = stored_table(adata, key, "selectors").query("kind == 'selector'")
    enough = dict(zip(selectors["selector"], selectors["enough"], strict=True))
    rings = enough if metric == "f1" and baseline is None else {}
    _curves(axes, table, "n_genes", metric, line_styles(adata, key), rings)
    if baseline is not None:
        axes.axhline(0, color="grey", linewidth=1)
    sizes = sorted(table["n_genes"].unique())
    # Labels closer than this would touch.
    gap, ticks = (sizes[-1] / sizes[0]) ** 0.07, sizes[:1]
    for size in sizes[1:]:
        ticks += [size] if size > ticks[-1] * gap else []
    axes.set_xticks(ticks, map(str, ticks))
    versus = "" if baseline is None else f", less that of {literal(baseline)}"
    axes.set(xlabel="Genes", ylabel=_METRICS[metric] + versus)
    return finish(axes, given=ax is not None, show=show, return_fig=return_fig)


@entry_point
def depth(
    adata: AnnData,
    key: str = "evaluation",
    *,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Macro-F1 as counts are thinned. Above stand a cell's median counts on the first selector's genes.

    Examples
    --------
    >>> sg.pl.depth(adata)
    """
    table, axes = stored_table(adata, key, "depth"), axes_or_new(ax, (6.5, 4))
    styles = line_styles(adata, key)
    _curves(axes, table, "depth", "f1", styles, {})
    for row in table[table["selector"] == next(iter(styles))].itertuples():
        label = f"{row.counts_per_cell:.0f} counts"
        axes.text(
            row.depth,
            1,
            label,
            transform=axes.get_xaxis_transform(),
            ha="center",
            va="bottom",
            fontsize="small",
        )
    depths = table["depth"].unique()
    axes.set_xticks(depths, [f"{100 * share:g}%" for share in depths])
    axes.margins(0.1)
    axes.set(xlabel="Molecules kept", ylabel=_METRICS["f1"])
    return finish(axes, given=ax is not None, show=show, return_fig=return_fig)


def _curves(
    ax: Axes, table: pd.DataFrame, x: str, metric: str, styles: dict[str, dict], rings: dict[str, int]
) -> None:
    lines, names, curves = [], [], table.groupby("selector", observed=True)
    # Side by side, so that one interval does not hide another.
    nudges = (table[x].max() / table[x].min()) ** (0.007 * (np.arange(len(curves)) - (len(curves) - 1) / 2))
    if table[x].nunique() == 1:
        nudges = 1.05 ** (np.arange(len(curves)) - (len(curves) - 1) / 2)
    for nudge, (name, rows) in zip(nudges, curves, strict=True):
        style: dict = styles[name] | ({"linestyle": "none", "markersize": 7} if len(rows) == 1 else {})
        lines += ax.plot(rows[x] * nudge, rows[metric], **style)
        names.append(literal(name))
        if f"{metric}_low" in rows:
            ax.vlines(
                rows[x] * nudge, rows[f"{metric}_low"], rows[f"{metric}_high"], style["color"], alpha=0.4
            )
        if name in rings:
            ring = rows[rows[x] == rings[name]]
            ax.scatter(ring[x] * nudge, ring[metric], s=150, facecolors="none", edgecolors="black", zorder=3)
    ax.set_xscale("log")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

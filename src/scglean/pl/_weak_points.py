"""Where one selector's list is weak: classes, pairs of classes, and genes."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._calls.arguments import check_count
from scglean._calls.entry_point import entry_point
from scglean.pl._evaluation_tables import EvaluationTables
from scglean.pl._figure import BLUE, VERMILION, axes_or_new, literal, show_or_return

#: How many bars are drawn by default.
_N_WORST = 15
_N_BEST_RANKED = 30
_INCHES_PER_CHARACTER = 0.07
#: In the confusion matrix, smaller percentages are not written out, and larger ones stand on dark blue.
_MIN_WRITTEN_PERCENT = 2
_MAX_PERCENT_IN_BLACK = 40


@entry_point
def confusion(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_genes: int | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot what each class's held-out members are taken for, in percent. The diagonal is the recall.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    selector
        The name of the evaluated selector or list to show. By default it is the first.
    n_genes
        The length of the list, which must be one of those evaluated. By default it is the selector's own.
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
    pairs : The most confused pairs alone, which is easier to read with many classes.

    Examples
    --------
    >>> sg.pl.confusion(adata, selector="vendor")
    """
    axes = draw_confusion(EvaluationTables.read(adata, key), selector, n_genes, ax)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


@entry_point
def pairs(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_genes: int | None = None,
    n_shown: int = _N_WORST,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot the most confused pairs of classes. Those that the genes do not separate are hatched.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    selector
        The name of the evaluated selector or list to show. By default it is the first.
    n_genes
        The length of the list, which must be one of those evaluated. By default it is the selector's own.
    n_shown
        The number of pairs to show, worst first.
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
    confusion : Every class against every other.

    Examples
    --------
    >>> sg.pl.pairs(adata, n_genes=20)
    """
    axes = draw_pairs(EvaluationTables.read(adata, key), selector, n_genes, n_shown, ax)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


@entry_point
def failures(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_shown: int = _N_WORST,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot the genes whose failure costs most macro-F1, each with the class that loses most recall.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    selector
        The name of the evaluated selector or list to show. By default it is the first.
    n_shown
        The number of genes to show, costliest first.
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
    stability : How often the folds choose each gene.

    Examples
    --------
    >>> sg.pl.failures(adata, selector="panel")
    """
    axes = draw_failures(EvaluationTables.read(adata, key), selector, n_shown, ax)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


@entry_point
def stability(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_shown: int = _N_BEST_RANKED,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot the share of the folds that choose each of the top genes.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        The key under which the result is stored, which is the ``key_added`` of the call that made it.
    selector
        The name of the evaluated selector or list to show. By default it is the first.
    n_shown
        The number of genes to show, in the order of their rank over all folds.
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
    failures : What the loss of each gene would cost.

    Examples
    --------
    >>> sg.pl.stability(adata, selector="clearf")
    """
    axes = draw_stability(EvaluationTables.read(adata, key), selector, n_shown, ax)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


def draw_confusion(
    tables: EvaluationTables, selector: str | None, n_genes: int | None, ax: Axes | None = None
) -> Axes:
    """Draw the plot of :func:`confusion`."""
    table, title = tables.rows("confusion", selector, n_genes)
    names = [literal(name) for name in table["group"].unique()]
    n_classes = len(names)
    percents = 100 * table["share"].to_numpy().reshape(n_classes, n_classes)
    side = 2 + _label_inches(names) + 0.25 * n_classes
    axes = axes_or_new(ax, (side, side))
    # The square root makes a confusion of a few percent visible.
    axes.imshow(np.sqrt(percents), cmap="Blues", vmin=0, vmax=10)
    for row, column in np.argwhere(percents >= _MIN_WRITTEN_PERCENT):
        percent = percents[row, column]
        colour = "white" if percent > _MAX_PERCENT_IN_BLACK else "black"
        axes.text(column, row, f"{percent:.0f}", ha="center", va="center", fontsize=7, color=colour)
    axes.set_xticks(range(n_classes), names, rotation=90, fontsize="small")
    axes.set_yticks(range(n_classes), names, fontsize="small")
    axes.set(xlabel="Predicted (% of the row)", ylabel="True", title=literal(title))
    axes.grid(False)
    return axes


def draw_pairs(
    tables: EvaluationTables,
    selector: str | None,
    n_genes: int | None,
    n_shown: int = _N_WORST,
    ax: Axes | None = None,
) -> Axes:
    """Draw the plot of :func:`pairs`."""
    table, title = tables.rows("pairs", selector, n_genes)
    labels = [f"{row.group} / {row.other}" for row in table.itertuples()]
    axes = _draw_bars(ax, labels, table["error"], n_shown, title, "Error in telling the two apart")
    for bar, is_separable in zip(axes.containers[-1], table["separable"], strict=False):
        if not is_separable:
            bar.set(facecolor=VERMILION, hatch="//")
            axes.legend([bar], ["not separable"], loc="lower right")
    return axes


def draw_failures(
    tables: EvaluationTables, selector: str | None, n_shown: int = _N_WORST, ax: Axes | None = None
) -> Axes:
    """Draw the plot of :func:`failures`."""
    table, title = tables.rows("failures", selector)
    table = table[table["n_folds"] >= table["n_folds"].max() / 2]  # one fold's loss is mostly noise
    labels = [f"{row.gene} ({row.group})" for row in table.itertuples()]
    return _draw_bars(ax, labels, table["f1_loss"], n_shown, title, "Macro-F1 lost if the gene fails")


def draw_stability(
    tables: EvaluationTables, selector: str | None, n_shown: int = _N_BEST_RANKED, ax: Axes | None = None
) -> Axes:
    """Draw the plot of :func:`stability`."""
    table, title = tables.rows("genes", selector)
    xlabel = "Share of folds that choose the gene"
    axes = _draw_bars(ax, table["gene"], table["frequency"], n_shown, title, xlabel)
    axes.set_xlim(0, 1)
    return axes


def _draw_bars(
    ax: Axes | None, labels: Iterable[str], values: Iterable[float], n_shown: int, title: str, xlabel: str
) -> Axes:
    """Draw the first ``n_shown`` values as horizontal bars, from the top down."""
    check_count("n_shown", n_shown)
    names = [literal(label) for label in labels][:n_shown]
    lengths = list(values)[:n_shown]
    n_bars = len(names)
    axes = axes_or_new(ax, (4 + _label_inches(names), 1.3 + 0.2 * n_bars))
    axes.barh(range(n_bars), lengths, color=BLUE)
    axes.set_yticks(range(n_bars), names, fontsize="small")
    axes.set(ylim=(n_bars - 0.4, -0.6), xlabel=xlabel, title=literal(title))
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _label_inches(names: list[str]) -> float:
    return _INCHES_PER_CHARACTER * max(len(name) for name in names)

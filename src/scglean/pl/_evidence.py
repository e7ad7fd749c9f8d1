"""Where one selector's list is weak: classes, pairs of classes, and genes."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._calls.arguments import check_count
from scglean._calls.entry_point import entry_point
from scglean.pl._evaluation_tables import rows_of
from scglean.pl._figure import COLOURS, axes_or_new, finish, literal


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
    """What each class's held-out members are taken for, in percent. The diagonal is the recall.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.evaluate`.
    key
        Its ``key_added``.
    selector
        By default the first.
    n_genes
        One of the evaluated sizes; by default the selector's own.
    ax, show, return_fig
        As in scanpy.

    Examples
    --------
    >>> sg.pl.confusion(adata, selector="vendor")
    """
    table, title = rows_of(adata, key, "confusion", selector, n_genes)
    names = [literal(name) for name in table["group"].unique()]
    shares = 100 * table["share"].to_numpy().reshape(len(names), len(names))
    side = 2 + 0.07 * max(map(len, names)) + 0.25 * len(names)
    axes = axes_or_new(ax, (side, side))
    # The square root makes a confusion of a few percent visible.
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=10)
    for row, column in zip(*np.nonzero(shares >= 2), strict=True):
        share = shares[row, column]
        colour = "white" if share > 40 else "black"
        axes.text(column, row, f"{share:.0f}", ha="center", va="center", fontsize=7, color=colour)
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize="small")
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set(xlabel="Predicted (% of the row)", ylabel="True", title=literal(title))
    axes.grid(False)
    return finish(axes, given=ax is not None, show=show, return_fig=return_fig)


@entry_point
def pairs(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_genes: int | None = None,
    n_shown: int = 15,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """The ``n_shown`` most confused pairs of classes. Those not separable are hatched.

    The other parameters are those of :func:`confusion`.

    Examples
    --------
    >>> sg.pl.pairs(adata, n_genes=20)
    """
    table, title = rows_of(adata, key, "pairs", selector, n_genes)
    labels = (f"{one} / {other}" for one, other in zip(table["group"], table["other"], strict=True))
    axes = _bars(ax, labels, table["error"], n_shown, title, "Error in telling the two apart")
    for bar, separable in zip(axes.containers[-1], table["separable"], strict=False):
        if not separable:
            bar.set(facecolor=COLOURS[1], hatch="//")
            axes.legend([bar], ["not separable"], loc="lower right")
    return finish(axes, given=ax is not None, show=show, return_fig=return_fig)


@entry_point
def failures(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_shown: int = 15,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """The ``n_shown`` genes whose failure costs most, each with the class that loses most recall.

    The other parameters are those of :func:`confusion`.

    Examples
    --------
    >>> sg.pl.failures(adata, selector="panel")
    """
    table, title = rows_of(adata, key, "failures", selector)
    table = table[table["n_folds"] >= table["n_folds"].max() / 2]  # one fold's loss is mostly noise
    labels = (f"{gene} ({group})" for gene, group in zip(table["gene"], table["group"], strict=True))
    axes = _bars(ax, labels, table["f1_loss"], n_shown, title, "Macro-F1 lost if the gene fails")
    return finish(axes, given=ax is not None, show=show, return_fig=return_fig)


@entry_point
def stability(
    adata: AnnData,
    key: str = "evaluation",
    *,
    selector: str | None = None,
    n_shown: int = 30,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """How often the folds choose each of the ``n_shown`` genes of best fold-integrated rank.

    The other parameters are those of :func:`confusion`.

    Examples
    --------
    >>> sg.pl.stability(adata, selector="clearf")
    """
    table, title = rows_of(adata, key, "genes", selector)
    axes = _bars(ax, table["gene"], table["frequency"], n_shown, title, "Share of folds that choose the gene")
    axes.set_xlim(0, 1)
    return finish(axes, given=ax is not None, show=show, return_fig=return_fig)


def _bars(
    ax: Axes | None, labels: Iterable[str], values: Iterable[float], n_shown: int, title: str, xlabel: str
) -> Axes:
    check_count("n_shown", n_shown)
    names, lengths = [literal(label) for label in labels][:n_shown], list(values)[:n_shown]
    axes = axes_or_new(ax, (4 + 0.07 * max(map(len, names)), 1.3 + 0.2 * len(names)))
    axes.barh(range(len(names)), lengths, color=COLOURS[0])
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=xlabel, title=literal(title))
    axes.spines[["top", "right"]].set_visible(False)
    return axes

"""The tree of clusters, drawn as an indented key.

Each node has a row of its own, so no two labels can collide, and a deep tree is hardly wider than a flat one.
The axes' unit is the point, at the full size of the text.
"""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from scglean._adata.tree_view import TreeView, read_tree_view
from scglean._calls.entry_point import entry_point
from scglean.estimators.clustering.valley import MIN_EVIDENCE
from scglean.pl._figure import VERMILION, axes_or_new, group_colours, literal, show_or_return

_POINTS_PER_INCH = 72
_FONT_SIZE = 9
_ROW_HEIGHT = 14
_INDENT = 14
_GAP = 7
#: The legend and the columns' headings take so many rows above the root.
_N_HEADER_ROWS = 4
#: Constrained layout keeps about so many points around the axes.
_MARGIN = 8
_GREY = "0.35"
_GENES_HEADING = "Genes that are higher on each side of a split"
#: The colour, the line style and the legend's words, for a split that is real and for one that is not.
_SPLITS: dict[bool, tuple[str, Literal["-", "--"], str]] = {
    True: ("0.15", "-", f"Few cells lie between the two sides (evidence of {MIN_EVIDENCE:g} or more)"),
    False: (
        VERMILION,
        "--",
        f"No clear gap: a continuum, or too few cells to tell (evidence under {MIN_EVIDENCE:g})",
    ),
}


@entry_point
def tree(
    adata: AnnData,
    key: str = "fssc",
    *,
    n_clusters: int | None = None,
    gene_symbols: str | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Axes | Figure | None:
    """Plot the tree of clusters as a key to the cell types.

    Read it from the top. Each branch names the genes that are higher on its side of a split. Each split has
    its evidence: a z-score for the valley in the cells' density between its sides. Under 3, the split is
    dashed: it cuts a continuum, or has too few cells to tell. Each tip has the cluster's colour, present
    name and number of cells and, for the fit's own clusters, any checks that it failed. The matrix is not
    read.

    Parameters
    ----------
    adata
        Data with a result of :func:`scglean.tl.fssc`, from its default schedule.
    key
        The ``key_added`` of that call, or of :func:`scglean.tl.cut` for the tree down to that cut.
    n_clusters
        Draw down to so many clusters, named as :func:`scglean.tl.cut` would name them. By default the tips
        are the clusters of ``key``.
    gene_symbols
        A column of ``var`` to name the genes by.
    ax
        The axes to draw on, to which the text shrinks if it must. By default a new figure is made, which
        grows with the tree.
    show
        Whether to show the figure. By default it is shown unless ``ax`` is given.
    return_fig
        Return the figure instead of showing it.

    Returns
    -------
    The figure if ``return_fig`` is set, the axes if the figure is not shown, and otherwise None.

    See Also
    --------
    scglean.get.tree : The same as a table.
    heatmap : Each cluster's own markers.

    Examples
    --------
    >>> sg.pl.tree(adata)
    >>> sg.pl.tree(adata, n_clusters=15)
    """
    view = read_tree_view(adata, key, n_clusters, gene_symbols)
    colours = group_colours(adata, view.column, list(view.names.values()))
    rows = _rows(view).assign(colour=pd.Series(colours, index=list(view.names)))
    columns = _columns(rows)
    width = columns["end"]
    height = _ROW_HEIGHT * (len(rows) + _N_HEADER_ROWS)
    axes = axes_or_new(ax, ((width + _MARGIN) / _POINTS_PER_INCH, (height + _MARGIN) / _POINTS_PER_INCH))
    scale = 1.0
    if ax is not None:
        room = np.array(ax.bbox.size) * _POINTS_PER_INCH / ax.figure.dpi
        scale = min(1.0, room[0] / width, room[1] / height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    _draw_splits(axes, rows, scale)
    _draw_tips(axes, rows, columns, scale)
    return show_or_return(axes, is_users=ax is not None, show=show, return_fig=return_fig)


def _rows(view: TreeView) -> pd.DataFrame:
    """Return the nodes from top to bottom, with their texts and the place where each one's label starts."""
    nodes = view.nodes
    parents = nodes["parent"].to_numpy()
    n_below = np.ones(len(nodes), dtype=int)
    for node in range(len(nodes) - 1, 0, -1):
        n_below[parents[node]] += n_below[node]
    depths: dict[int, int] = {}
    waiting = [0]
    while waiting:
        node = waiting.pop()
        depths[node] = depths.get(parents[node], -1) + 1
        # The side with fewer rows comes first, which keeps both sides near their split.
        waiting += sorted(
            np.flatnonzero(parents == node), key=lambda side: (n_below[side], side), reverse=True
        )

    rows = nodes.loc[list(depths), ["parent", "evidence", "checks"]]
    rows["x"] = _INDENT * pd.Series(depths)
    rows["y"] = _ROW_HEIGHT * (np.arange(len(rows)) + _N_HEADER_ROWS + 0.5)
    rows["is_tip"] = rows.index.isin(list(view.names))
    rows["name"] = pd.Series(view.names).reindex(rows.index, fill_value="")
    rows["cells"] = nodes["n_cells"].map("{:,}".format)
    rows["label"] = nodes["genes"].map(lambda genes: ", ".join(map(str, genes)) or "(no gene is higher)")
    rows.loc[0, "label"] = f"All {rows['cells'][0]} cells"
    rows["label_end"] = rows["x"] + rows["label"].map(_width) + _GAP
    rounded_down = np.floor(10 * rows["evidence"]) / 10  # so that 2.96 does not pass for 3
    rows["split"] = rounded_down.map("splits with evidence {:.1f}".format).mask(rows["is_tip"], "")
    return rows


def _columns(rows: pd.DataFrame) -> dict[str, float]:
    """Return where the tips' columns stand, and where the widest row ends."""
    tips = rows[rows["is_tip"]]
    dots = max(_width(_GENES_HEADING), *(rows["label_end"] + rows["split"].map(_width))) + 2 * _GAP
    names = dots + _GAP
    cells_start = names + max(map(_width, ["Cluster", *tips["name"]])) + _GAP
    cells = cells_start + max(map(_width, ["Cells", *tips["cells"]]))
    checks = cells + 2 * _GAP
    end = checks + max(map(_width, ["Checks", *tips["checks"]])) + _GAP
    legend_end = _width(_SPLITS[False][2]) + 6 * _GAP
    return {"dots": dots, "name": names, "cells": cells, "checks": checks, "end": max(end, legend_end)}


def _width(text: str) -> float:
    """Return the width of a text in points, with a tenth to spare for another renderer's letters."""
    font = FontProperties(size=_FONT_SIZE)
    return 1.1 * text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _draw_splits(axes: Axes, rows: pd.DataFrame, scale: float) -> None:
    """Draw each node's genes, each split's bracket and evidence, and the legend."""
    size = scale * _FONT_SIZE
    for node, row in rows.iterrows():
        axes.text(row["x"], row["y"], literal(row["label"]), size=size, va="center")
        if row["is_tip"]:
            continue
        is_real = bool(row["evidence"] >= MIN_EVIDENCE)
        colour, style, _ = _SPLITS[is_real]
        first, second = rows.loc[rows["parent"] == node, "y"]
        stem = row["x"] + 0.2 * _INDENT
        end = row["x"] + 0.85 * _INDENT
        xs = [stem, stem, end, np.nan, stem, end]
        ys = [row["y"] + 0.45 * _ROW_HEIGHT, second, second, np.nan, first, first]
        axes.plot(xs, ys, color=colour, linestyle=style, linewidth=scale)
        text_colour = _GREY if is_real else colour
        axes.text(row["label_end"], row["y"], row["split"], size=size, va="center", color=text_colour)
    if len(rows) > 1:
        handles = [
            Line2D([], [], color=c, linestyle=s, linewidth=scale, label=w) for c, s, w in _SPLITS.values()
        ]
        axes.legend(
            handles=handles, loc="upper left", fontsize=size, frameon=False, borderaxespad=0, borderpad=0
        )


def _draw_tips(axes: Axes, rows: pd.DataFrame, columns: dict[str, float], scale: float) -> None:
    """Lead each tip to its cluster's colour, name, cells and checks, under their headings."""
    size = scale * _FONT_SIZE
    tips = rows[rows["is_tip"]]
    dots = np.full(len(tips), columns["dots"])
    axes.hlines(tips["y"], tips["label_end"], dots, color="0.8", linewidth=0.5 * scale, zorder=1)
    axes.scatter(dots, tips["y"], s=size**2, c=tips["colour"].tolist(), linewidths=0, zorder=2)
    heading_y = _ROW_HEIGHT * (_N_HEADER_ROWS - 0.7)
    if len(rows) > 1:
        axes.text(0, heading_y, _GENES_HEADING, size=size, va="center", color=_GREY)
    for column, heading in {"name": "Cluster", "cells": "Cells", "checks": "Checks"}.items():
        if tips[column].eq("").all():
            continue
        side = "right" if column == "cells" else "left"
        axes.text(columns[column], heading_y, heading, size=size, va="center", ha=side, color=_GREY)
        for y, text in zip(tips["y"], tips[column], strict=True):
            axes.text(columns[column], y, literal(text), size=size, va="center", ha=side)

"""The picture of the cells. It shows which squares of a grid hold cells, and so no cell's own values."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scglean._adata.tables import in_memory
from scglean._matrix.sampling import stratified_sample
from scglean._report.layout import lay_out
from scglean._report.parts import Plot, Section, counted
from scglean.pl._figure import axes_or_new, group_colours, literal

#: So many cells are laid out in about half a second.
_MAX_LAID_OUT = 3000
#: The squares along the picture's longer side.
_GRID_SIZE = 120
_INCHES = 6.0
#: The squares that a short name covers. A name moves up until it is clear of the others.
_NAME_WIDTH = 5
_NAME_HEIGHT = 4
#: With more clusters, their names are set smaller.
_MAX_LARGE_NAMES = 30


def describe_cells(
    section: Section, adata: AnnData, latent_key: str, labels: pd.Categorical, column: str
) -> None:
    """Add the cells that have one of ``labels``, on the UMAP or else laid out from ``obsm[latent_key]``."""
    for space in ("X_umap", latent_key):
        if space not in adata.obsm:
            continue
        points = np.asarray(in_memory(adata.obsm[space]))
        if points.ndim != 2 or points.shape[1] < 2:
            continue
        codes = np.where(np.isfinite(points).all(axis=1), labels.codes, -1)
        if (codes >= 0).any():
            break
    else:
        return
    rows = np.flatnonzero(codes >= 0)
    if space == "X_umap":
        places = points[rows, :2]
        caption = (
            "The cells by cluster, on the UMAP that came with the data. It is no evidence for the clusters, "
            "least of all if it was made from their latent space."
        )
    else:
        rng = np.random.default_rng(0)
        n_cells = len(rows)
        rows = stratified_sample(codes, _MAX_LAID_OUT, rng)
        places = lay_out(points[rows], rng)
        caption = (
            "The cells by cluster, laid out from the latent space. That space has seen the clusters, so the "
            "picture is no evidence for them."
        )
        if len(rows) < n_cells:
            caption += f" It is of {counted(len(rows), 'cell')}, with the largest clusters thinned."
    caption += " A dot stands for all the cells at its place."
    names = [str(name) for name in labels.categories]
    colours = group_colours(adata, column, names)
    section.content.append(Plot.of(caption, _draw, _on_grid(places, codes[rows]), names, colours))


def _on_grid(places: np.ndarray, clusters: np.ndarray) -> pd.DataFrame:
    """Return a row for each square and each cluster in it, with the share of that cluster's cells.

    The rows are in the order of drawing. The largest share comes last, so a large cluster hides no small one.
    """
    places = places - places.min(axis=0)
    squares = np.rint(places * _GRID_SIZE / max(places.max(), 1e-12))
    cells = pd.DataFrame({"x": squares[:, 0], "y": squares[:, 1], "cluster": clusters})
    dots = cells.groupby(["x", "y", "cluster"]).size().reset_index(name="n_cells")
    dots["share"] = dots["n_cells"] / dots.groupby("cluster")["n_cells"].transform("sum")
    return dots.sort_values("share", kind="stable")


def _draw(dots: pd.DataFrame, names: list[str], colours: list[str]) -> Axes:
    height = _INCHES * max(dots["y"].max() / _GRID_SIZE, 0.3)
    axes = axes_or_new(None, (_INCHES, height))
    dot_colours = [colours[cluster] for cluster in dots["cluster"]]
    axes.scatter(dots["x"], dots["y"], s=14, c=dot_colours, linewidths=0, rasterized=True)
    # Some of scanpy's colours are nearly white, and need a rim.
    axes.scatter(dots["x"], dots["y"], s=20, c="0.6", linewidths=0, rasterized=True, zorder=0)
    taken: list[tuple[float, float]] = []
    size = 9 if dots["cluster"].nunique() <= _MAX_LARGE_NAMES else 6
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.75, "linewidth": 0}
    for cluster, own in dots.groupby("cluster"):
        squares = own[["x", "y"]].to_numpy()
        x, y = squares[np.abs(squares - np.median(squares, axis=0)).sum(axis=1).argmin()]
        # The name stands just above its place, since a small cluster would vanish behind it.
        y += _NAME_HEIGHT / 2
        while any(abs(x - u) < _NAME_WIDTH and abs(y - v) < _NAME_HEIGHT for u, v in taken):
            y += 1
        taken.append((x, y))
        axes.text(x, y, literal(names[cluster]), size=size, ha="center", va="bottom", bbox=box)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()
    return axes

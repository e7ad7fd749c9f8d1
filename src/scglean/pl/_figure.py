"""What the plots share: making and returning a figure, colours, and literal text."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.labels import stored_colours
from scglean._adata.tables import column

BLUE = "#0072B2"
VERMILION = "#D55E00"
ORANGE = "#E69F00"
#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = (BLUE, VERMILION, "#009E73", "#CC79A7", ORANGE, "#56B4E9", "#000000", "#F0E442")
#: The colours that scanpy gives to 11 to 20 groups. Importing it for them would take a second.
_TWENTY_COLOURS = [
    "#1f77b4",
    "#ff7f0e",
    "#279e68",
    "#d62728",
    "#aa40fc",
    "#8c564b",
    "#e377c2",
    "#b5bd61",
    "#17becf",
    "#aec7e8",
    "#ffbb78",
    "#98df8a",
    "#ff9896",
    "#c5b0d5",
    "#c49c94",
    "#f7b6d2",
    "#dbdb8d",
    "#9edae5",
    "#ad494a",
    "#8c6d31",
]


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """Return the user's axes, or those of a new figure of ``size`` inches."""
    if ax is not None:
        return ax
    _, axes = plt.subplots(figsize=size, layout="constrained")
    return axes


def show_or_return(
    axes: Axes, *, is_users: bool, show: bool | None, return_fig: bool
) -> Axes | Figure | None:
    """Show the figure as scanpy does: unless the axes are the user's, or something is asked for back."""
    if return_fig:
        return axes.get_figure(root=True)
    if show or (show is None and not is_users):
        plt.show()
        return None
    return axes


def literal(text: object) -> str:
    """Escape a user's text, so that matplotlib draws it unchanged and not as mathematics."""
    return str(text).replace("$", r"\$")


def group_colours(adata: AnnData, groupby: str | None, groups: list[str]) -> list[str]:
    """Return the colours that scanpy has given, or would give, these categories of ``obs[groupby]``."""
    categories = groups
    if groupby is not None and groupby in adata.obs.columns:
        labels = pd.Categorical(column(adata.obs, groupby, "key", "obs"))
        categories = [str(name) for name in labels.categories]
    stored = [] if groupby is None else stored_colours(adata, groupby)
    colour_cycle = plt.rcParams["axes.prop_cycle"].by_key()["color"]
    candidates = (stored, colour_cycle, _TWENTY_COLOURS)
    long_enough = [palette for palette in candidates if len(palette) >= len(categories)]
    palette = long_enough[0] if long_enough else _many_colours(len(categories))
    colour_of = dict(zip(categories, palette, strict=False))
    return [colour_of.get(group, "grey") for group in groups]


def _many_colours(n_colours: int) -> Sequence[str]:
    from scanpy.plotting import palettes

    return palettes.default_28 if n_colours <= len(palettes.default_28) else palettes.default_102

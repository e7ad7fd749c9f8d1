"""What every plot does first and last."""

import matplotlib.pyplot as plt
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scglean._adata.tables import column, in_memory

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """The user's axes, or those of a new figure of ``size`` inches."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def finish(ax: Axes, *, given: bool, show: bool | None, return_fig: bool) -> Axes | Figure | None:
    """As scanpy: show the figure, unless the user gave the axes or asked for something back."""
    if return_fig:
        return ax.get_figure(root=True)
    if show or (show is None and not given):
        plt.show()
        return None
    return ax


def literal(text: object) -> str:
    """Users' text as matplotlib must be given it to draw it unchanged, and not as mathematics."""
    return str(text).replace("$", r"\$")


def group_colours(adata: AnnData, groupby: str, groups: list[str]) -> list[str]:
    """The colours that scanpy has given, or would give, these categories of ``obs[groupby]``."""
    from scanpy.plotting import palettes

    known = groups
    if groupby in adata.obs.columns:
        known = [str(name) for name in pd.Categorical(column(adata.obs, groupby, "key", "obs")).categories]
    palette = list(in_memory(adata.uns.get(f"{groupby}_colors", ())))
    defaults = (plt.rcParams["axes.prop_cycle"].by_key()["color"], palettes.default_20, palettes.default_28)
    palette = next((p for p in (palette, *defaults) if len(p) >= len(known)), palettes.default_102)
    colour_of = dict(zip(known, palette, strict=False))
    return [colour_of.get(group, "grey") for group in groups]

"""What the report says of labels that were transferred: the section, the doubts and the assay."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from scglean._adata.tables import column
from scglean._adata.tissue import read_positions, read_sections
from scglean._genes.names import as_names
from scglean._labels.classes import UNKNOWN
from scglean._report.parts import Plot, Section, Table, counted, listed
from scglean.pl._figure import axes_or_new, group_colours, literal

#: A larger share of unknown cells is a worry.
_MAX_UNKNOWN_SHARE = 0.1
#: A parent is listed if it holds this share of the cells.
_MIN_PARENT_SHARE = 0.002
#: The picture is a grid with so many squares for each cell, up to so many along its longer side.
_SQUARES_PER_CELL = 2
_MAX_GRID_SIZE = 500
_INCHES = 6.5
#: The legend names the most common labels.
_MAX_LEGEND = 28
_UNKNOWN_COLOUR = "black"

_FAILED_CAPTION = (
    "Probes that failed: each gene marks a type in the reference, but not the cells of that label here, or "
    "is hardly detected. A fold is against all other cells, and efficiency is the counts here for one in the "
    "reference. A gene that differs between the two tissues, as a tumour's may, looks the same."
)


def describe_transfer(
    section: Section, adata: AnnData, result: Mapping[str, Any], labels: pd.Categorical
) -> None:
    """Say how many cells got a label from the reference, and why the others did not."""
    sizes = labels.value_counts().drop(UNKNOWN, errors="ignore")
    unknown_share = 1 - sizes.sum() / len(labels)
    groupby = " and ".join(as_names(result["params"].get("groupby")))
    section.heading = "Labels"
    section.findings.append(
        f"{sizes.sum():,} of {counted(len(labels), 'cell')} were labelled, with {(sizes > 0).sum()} of the "
        f"reference's {len(result['groups'])} classes of {groupby}."
    )
    section.notes.append(
        "The labels were not scored against true ones. Confidence is the model's own estimate."
    )
    if unknown_share > _MAX_UNKNOWN_SHARE:
        section.worries.append(
            f"{unknown_share:.0%} of the cells are empty or fit no class of the reference."
        )
    missing = result.get("missing", ())
    if len(missing):
        section.worries.append(
            f"The query lacks {counted(len(missing), 'gene')} of the panel: {listed(missing)}."
        )
    _describe_parents(section, adata, list(labels.categories))
    failed = result.get("failed_probes", ())
    if len(failed):
        section.worries.append(
            f"Probes that do not mark their types as in the reference: {listed(failed['gene'])}."
        )
        section.content.append(Table.of(_FAILED_CAPTION, failed))
    elif "failed_probes" in result:
        section.notes.append("No probe for a marker of a common type failed.")


def _describe_parents(section: Section, adata: AnnData, types: list[str]) -> None:
    """List the groups of types between which cells could not be told apart."""
    name = f"{section.key}_coarse"
    if name not in adata.obs.columns:
        return
    coarse = column(adata.obs, name, "key", "obs").astype(str)
    sizes = coarse.value_counts().drop(types, errors="ignore")
    sizes = sizes[sizes >= _MIN_PARENT_SHARE * len(coarse)]
    if len(sizes):
        table = pd.DataFrame({"cells": sizes, "percent": 100 * sizes / len(coarse), "parent": sizes.index})
        caption = f"Cells whose label is not sure, by the nearest parent that is. It stands in {name}."
        section.content.append(Table.of(caption, table))


def show_section(
    section: Section, adata: AnnData, result: Mapping[str, Any], labels: pd.Categorical, labels_column: str
) -> None:
    """Add the largest section, coloured by label. It shows squares of a grid, and no cell's own values."""
    spatial_key = result["params"].get("spatial_key")
    positions = read_positions(adata, spatial_key if spatial_key in adata.obsm else None)
    if positions is None:
        return
    is_shown = np.isfinite(positions).all(axis=1) & (labels.codes >= 0)
    if not is_shown.any():
        return
    sections = read_sections(adata, adata.obs.columns.intersection(list(result["sections"])))
    is_shown &= sections == np.bincount(sections[is_shown]).argmax()
    names = [str(name) for name in labels.categories]
    colours = dict(zip(names, group_colours(adata, labels_column, names), strict=True))
    colours[UNKNOWN] = _UNKNOWN_COLOUR
    caption = "The section, by label. A square has the label of most of its cells."
    if sections.max() > 0:
        caption += f" It is the largest of {sections.max() + 1:,}."
    section.content.append(Plot.of(caption, _draw, positions[is_shown, :2], labels[is_shown], colours))


def _draw(positions: np.ndarray, labels: pd.Categorical, colours: dict[str, str]) -> Axes:
    positions = positions - positions.min(axis=0)
    extent = np.maximum(positions.max(axis=0), 1e-12)
    side = np.sqrt(extent.prod() / (_SQUARES_PER_CELL * len(positions)))
    squares = (positions / max(side, extent.max() / _MAX_GRID_SIZE)).astype(int)
    cells = pd.DataFrame({"x": squares[:, 0], "y": squares[:, 1], "label": labels.codes})
    by_size = cells.value_counts().index.to_frame(index=False)
    commonest = by_size.drop_duplicates(["x", "y"])
    palette = np.array([to_rgb(colours[str(name)]) for name in labels.categories])
    image = np.ones((*(squares.max(axis=0) + 1)[::-1], 3))
    image[commonest["y"], commonest["x"]] = palette[commonest["label"]]

    sizes = labels.value_counts().sort_values(ascending=False, kind="stable")
    named = [str(name) for name in sizes.index[sizes > 0][:_MAX_LEGEND]]
    height = _INCHES * np.clip(extent[1] / extent[0], 0.4, 1)
    axes = axes_or_new(None, (_INCHES + 2, max(height, 0.2 * len(named))))
    axes.imshow(image, interpolation="nearest")
    handles = [Patch(color=colours[name]) for name in named]
    axes.figure.legend(handles, map(literal, named), loc="outside right upper", frameon=False, fontsize=8)
    axes.set_axis_off()
    return axes

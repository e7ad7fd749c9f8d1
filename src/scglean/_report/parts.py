"""What a section of the report is made of. All text here is plain: the template escapes it."""

import base64
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

#: Text stays text, and a fixed salt makes the same result give the same file.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "scglean", "savefig.dpi": 200}
_CSS_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Plot:
    """A figure as an image inside the page."""

    uri: str
    width: int  #: in CSS pixels
    caption: str

    @classmethod
    def of(cls, caption: str, draw: Callable[..., Any], *args: Any, **kwargs: Any) -> "Plot":
        """Call ``draw``, which returns the axes of a new figure, in a style that is not the user's."""
        svg = BytesIO()
        with plt.ioff(), plt.style.context(["default", _SVG_STYLE]):
            figure = draw(*args, **kwargs).figure
            try:
                if (layout := figure.get_layout_engine()) is not None:
                    # savefig would draw the whole figure once more to do this.
                    layout.execute(figure)
                    figure.set_layout_engine(None)
                figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            finally:
                plt.close(figure)
        uri = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        return cls(uri, round(_CSS_PIXELS_PER_INCH * figure.get_figwidth()), caption)


@dataclass(frozen=True)
class Table:
    """A table as text. The file then holds no number more precise than the page shows."""

    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    searchable: bool

    @classmethod
    def of(cls, caption: str, table: pd.DataFrame, *, searchable: bool = False) -> "Table":
        """Format a data frame, without its index."""
        headings = [str(name).replace("_", " ") for name in table.columns]
        numeric = [dtype.kind in "iuf" for dtype in table.dtypes]
        columns = [_format_column(column) for _, column in table.items()]
        rows = [list(row) for row in zip(*columns, strict=True)]
        return cls(caption, headings, numeric, rows, searchable)


@dataclass
class Section:
    """All that the report says of one result."""

    key: str
    heading: str = "Result"
    findings: list[str] = field(default_factory=list)
    worries: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Tables, plots and paragraphs, in the order in which they follow the notes.
    content: list[Table | Plot | str] = field(default_factory=list)


def _format_column(column: pd.Series) -> list[str]:
    spec = _float_format(column) if column.dtype.kind == "f" else ""
    return ["" if pd.isna(value) else format(value, spec) for value in column]


def _float_format(column: pd.Series) -> str:
    """Choose one number of decimals for a whole column, enough for its typical value."""
    if (column.dropna() % 1 == 0).all():
        return ".0f"
    typical = column[column != 0].abs().median()
    if typical >= 10:
        return ".1f"
    if typical >= 1:
        return ".2f"
    if typical >= 0.01:
        return ".3f"
    return ".2e"


def listed(names: Iterable[Any], max_names: int = 8, last: str = "and") -> str:
    """Join names for a sentence: "a, b and c", or "a, b and 5 more"."""
    words = [str(name) for name in names]
    if len(words) > max_names + 1:  # "1 more" would be no shorter than the name
        words = [*words[:max_names], f"{len(words) - max_names:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, in the singular or the plural."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"

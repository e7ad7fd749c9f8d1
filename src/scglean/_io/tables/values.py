"""The body of an expression table: which columns hold names, annotations and values."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scglean._calls.messages import Argument, InputError, Suggestion
from scglean._io.tables.files import TableFile, warn_with_examples
from scglean._io.tables.layout import MISSING, NUMBER, SUMMARY, find_header, is_name_heading

#: Columns of numbers that describe a gene, as featureCounts, Salmon and BioMart name them.
_ANNOTATION = re.compile(
    r"(?:(?:gene|effective|transcript|ncbi)[\W_]*)*"
    r"(?:chr|chrom|chromosome|seqnames|start|end|stop|strand|length|width|id|entrez(?:gene)?)"
    r"(?:[\W_]*(?:gene|name|position|id))*",
    re.IGNORECASE,
)
#: A number such as 1,234 or 1.234, whose mark could be a decimal mark or a thousands mark.
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}(?:[.,]\d{3})+")
_OTHER_MARK = {".": ",", ",": "."}
#: The first cells of a column show whether it is text, and the first columns how numbers are written.
_MAX_CELLS_CHECKED = 30
_MAX_COLUMNS_CHECKED = 200
#: Names are mostly distinct, though symbols can repeat. Labels are not.
_MIN_DISTINCT_SHARE = 0.7


@dataclass(frozen=True)
class Body:
    """A table in the orientation of its file, before it is known which axis holds the genes."""

    corner: str  #: the heading of the rows' names
    rows: pd.DataFrame  #: the annotation columns as text, indexed by the rows' names
    columns: pd.Index  #: the headings of the columns of values
    values: np.ndarray  #: (n_rows, n_columns) float32; NaN where a value is missing


@dataclass(frozen=True)
class _ColumnRoles:
    """What each column of the file holds. Columns are given by position."""

    headings: list[str]
    names: int  #: the column that names the rows
    text: list[int]  #: that column and the annotations
    numeric: np.ndarray  #: the expression values


def read_body(
    file: TableFile, annotations: Collection[str], decimal: str | None, thousands: str | None
) -> Body:
    """Read everything below the header, without summary rows and columns, empty rows and notes.

    ``annotations`` are the headings of columns that hold no expression values, even if they hold numbers.
    """
    header = find_header(file.preview, file.name)
    first_cells = list(zip(*header.rows_below, strict=True))  # of each column
    roles = _assign_roles(header.headings, first_cells, annotations)
    checked = roles.numeric[:_MAX_COLUMNS_CHECKED]
    numbers = {cell for column in checked for cell in first_cells[column] if NUMBER.fullmatch(cell)}
    if not numbers:
        raise InputError(
            f"{file.name} has no columns of numbers.", remedy="Is it the sample sheet, not the table?"
        )
    if decimal is None:
        decimal = _OTHER_MARK[thousands] if thousands in _OTHER_MARK else _decimal_mark(numbers, file.name)
    text, values = _read_rows(file, header.first_line, roles, decimal, thousands)

    columns = pd.Index([roles.headings[column] for column in roles.numeric])
    lacks_heading = (columns == "") & ~np.isnan(values).all(axis=0)
    if lacks_heading.any():
        column_number = roles.numeric[lacks_heading][0] + 1
        raise InputError(
            f"Column {column_number} of {file.name} has values but no heading.", remedy="Name it."
        )
    has_name = (text[roles.names] != "").to_numpy()
    if not has_name.all():
        warn_with_examples(f"{(~has_name).sum()} rows of the table have no name, and are left out.")
        text = text[has_name]
        values = values[has_name]
    is_kept = (columns != "") & ~_is_summary(columns)
    if not is_kept.all():
        columns = columns[is_kept]
        values = values[:, is_kept]

    rows = text.set_index(roles.names).rename_axis(None)
    rows = rows.rename(columns=lambda column: roles.headings[column])
    rows = rows.loc[:, (rows.columns != "") & ~rows.columns.duplicated()]
    return Body(roles.headings[roles.names], rows, columns, values)


def _assign_roles(
    headings: list[str], first_cells: list[tuple[str, ...]], annotations: Collection[str]
) -> _ColumnRoles:
    """Tell the names, the annotations and the values apart, by each column's heading and first cells."""
    text = [
        column
        for column, cells in enumerate(first_cells)
        if headings[column] in annotations or _is_mostly_text(cells)
    ]
    names = _find_name_column(headings, first_cells, text, annotations)
    gene_annotations = [column for column, heading in enumerate(headings) if _ANNOTATION.fullmatch(heading)]
    text = sorted({names, *text, *gene_annotations})
    # A first column without a heading holds names or row numbers, never values.
    start = 0 if headings[0] else 1
    numeric = np.setdiff1d(np.arange(start, len(headings)), text)
    return _ColumnRoles(headings, names, text, numeric)


def _is_mostly_text(cells: tuple[str, ...]) -> bool:
    known = [cell for cell in cells[:_MAX_CELLS_CHECKED] if cell not in MISSING]
    n_text = sum(not NUMBER.fullmatch(cell) for cell in known)
    return 2 * n_text > len(known)


def _find_name_column(
    headings: list[str], first_cells: list[tuple[str, ...]], text: list[int], annotations: Collection[str]
) -> int:
    """Return the first filled column, unless it holds row numbers, labels or values and another has names."""
    first = next(column for column, cells in enumerate(first_cells) if any(cells))
    distinct = [column for column in sorted({first, *text}) if _is_mostly_distinct(first_cells[column])]
    holds_row_numbers = first_cells[first][:3] in (("0", "1", "2"), ("1", "2", "3"))
    if first in distinct and not headings[first] and not holds_row_numbers:
        return first
    for column in distinct:
        is_unclaimed_text = column in text and headings[column] not in annotations
        if is_name_heading(headings[column]) or is_unclaimed_text:
            return column
    return first


def _is_mostly_distinct(cells: tuple[str, ...]) -> bool:
    return len(set(cells)) > _MIN_DISTINCT_SHARE * len(cells)


def _is_summary(names: pd.Series | pd.Index) -> np.ndarray:
    return np.asarray(names.astype(str).str.fullmatch(SUMMARY), dtype=bool)


def _decimal_mark(numbers: set[str], file_name: str) -> str | None:
    """Return the decimal mark of these numbers, or None if none of them has a mark.

    A table of counts with its thousands marked reads just as well as fractions, so that is not guessed.
    """
    marked = sorted(number for number in numbers if "." in number or "," in number)
    if not marked:
        return None
    has_comma_last = any(number.rfind(",") > number.rfind(".") for number in marked)
    mark = "," if has_comma_last else "."
    unmarked = numbers.difference(marked, ["0"])
    # If thousands are marked, every number without a mark is below 1,000.
    are_unmarked_small = bool(unmarked) and all(len(number) <= 3 for number in unmarked)
    if are_unmarked_small and all(_AMBIGUOUS_NUMBER.fullmatch(number) for number in marked):
        raise InputError(
            f"In {file_name}, {marked[0]!r} may be a fraction or a count in the thousands.",
            remedy=("Pass ", Suggestion("decimal", mark), " or ", Suggestion("thousands", mark), "."),
        )
    return mark


def _read_rows(
    file: TableFile, first_line: int, roles: _ColumnRoles, decimal: str | None, thousands: str | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the text columns and the values of every row that has a value and is no summary."""
    # Behind a space, the gene NA is not taken for a missing value, nor the sample 001 for a number.
    converters = dict.fromkeys(roles.text, " {}".format)
    chunks = file.read_chunks(first_line, converters=converters, decimal=decimal or ".", thousands=thousands)
    text_blocks = []
    value_blocks = []
    for chunk in chunks:
        text = pd.DataFrame(
            {column: chunk[column].fillna("").astype(str).str.strip() for column in roles.text}
        )
        row_names = text[roles.names]
        values = _as_numbers(chunk[roles.numeric], row_names, roles.headings, file.name, decimal)
        is_kept = ~np.isnan(values).all(axis=1) & ~_is_summary(row_names)
        text_blocks.append(text[is_kept])
        value_blocks.append(values[is_kept])
    return pd.concat(text_blocks), np.concatenate(value_blocks)


def _as_numbers(
    cells: pd.DataFrame, row_names: pd.Series, headings: list[str], file_name: str, decimal: str | None
) -> np.ndarray:
    """Return the cells as float32. Columns that pandas left as text are parsed here, to name a bad cell."""
    for column in cells.select_dtypes(exclude="number"):
        text = cells[column].dropna().astype(str).str.strip()
        text = text[~text.isin(MISSING)]
        if decimal is None:  # the first rows had no fractions, so a comma is decimal only if unambiguous
            with_points = text.where(text.str.fullmatch(_AMBIGUOUS_NUMBER), text.str.replace(",", "."))
        else:  # a point that is not the decimal mark must fail to parse
            with_points = text.str.translate({ord("."): "?", ord(decimal): "."})
        parsed = pd.to_numeric(with_points, errors="coerce")
        if parsed.isna().any():
            row = parsed.isna().idxmax()
            raise InputError(
                f"{file_name} has {text[row]!r} in row {row_names[row]!r}, column {headings[column]!r}, "
                "where a number belongs.",
                remedy=(
                    "Correct it or leave it empty; if it is a number, pass ",
                    Argument("decimal"),
                    " or ",
                    Argument("thousands"),
                    "; if the column holds no expression values, name it in ",
                    Argument("annotations"),
                    ".",
                ),
            )
        cells = cells.copy(deep=False)
        cells[column] = parsed.astype(float)
    return cells.to_numpy(dtype=np.float32)

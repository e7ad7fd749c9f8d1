"""The body of an expression table: its names, annotations and numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scglean._calls.messages import Argument, InputError, Suggestion
from scglean._io.tables.column_roles import ColumnRoles
from scglean._io.tables.files import TableFile, warn_with_examples
from scglean._io.tables.layout import AMBIGUOUS_NUMBER, NO_VALUE, NUMBER, SUMMARY, Header
from scglean._io.tables.options import TableOptions
from scglean._io.tables.workbooks import is_workbook

_OTHER_MARK = {".": ",", ",": "."}
#: The first columns show how numbers are written.
_MAX_COLUMNS_CHECKED = 200


@dataclass(frozen=True)
class Body:
    """A table in the orientation of its file, before it is known which axis holds the genes."""

    corner: str  #: the heading of the rows' names
    rows: pd.DataFrame  #: the annotation columns as text, indexed by the rows' names
    columns: pd.Index  #: the headings of the columns of values
    values: np.ndarray  #: (n_rows, n_columns) float32; NaN where a value is missing
    column_annotations: pd.DataFrame | None = None  #: text, with a row for each of ``columns``


def read_rows(
    file: TableFile,
    header: Header,
    roles: ColumnRoles,
    options: TableOptions,
    *,
    has_decimal_points: bool = False,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the text columns and the values of every row below the header.

    ``has_decimal_points`` is for a format in which a point never marks the thousands.
    """
    checked = roles.numeric[:_MAX_COLUMNS_CHECKED]
    cells = {row[column] for row in header.rows_below for column in checked}
    numbers = set(filter(NUMBER.fullmatch, cells))
    if not numbers and not (has_decimal_points and header.rows_below and len(checked)):
        raise InputError(
            f"{file.name} has no columns of numbers.", remedy="Is it the sample sheet, not the table?"
        )
    thousands = options.thousands
    decimal = options.decimal or _OTHER_MARK.get(thousands or "")
    has_decimal_points |= is_workbook(file.path)  # whose numbers were spelt by us
    if decimal is None and has_decimal_points and not any("," in number for number in numbers):
        decimal = "."
    decimal = decimal or _decimal_mark(numbers, file.name)

    # Behind a space, the gene NA is not taken for a missing value, nor the sample 001 for a number.
    converters = dict.fromkeys(roles.text, " {}".format)
    text_blocks = []
    value_blocks = []
    for chunk in file.read_chunks(
        header.first_line, converters=converters, decimal=decimal or ".", thousands=thousands
    ):
        text = pd.DataFrame(
            {column: chunk[column].fillna("").astype(str).str.strip() for column in roles.text}
        )
        is_value = ~is_summary(text[roles.names])
        cells_of_values = chunk[roles.numeric] if is_value.all() else chunk.loc[is_value, roles.numeric]
        text_blocks.append(text[is_value])
        value_blocks.append(
            _as_numbers(cells_of_values, text[roles.names], roles.headings, file.name, decimal, thousands)
        )
    return pd.concat(text_blocks), np.concatenate(value_blocks)


def as_body(text: pd.DataFrame, values: np.ndarray, roles: ColumnRoles, file_name: str) -> Body:
    """Name the rows and columns, and leave out notes, empty rows and columns, and sums."""
    is_missing = np.isnan(values)
    columns = pd.Index([roles.headings[column] for column in roles.numeric])
    lacks_heading = (columns == "") & ~is_missing.all(axis=0)
    if lacks_heading.any():
        column_number = roles.numeric[lacks_heading][0] + 1
        raise InputError(
            f"Column {column_number} of {file_name} has values but no heading.", remedy="Name it."
        )
    has_value = ~is_missing.all(axis=1)
    has_name = (text[roles.names] != "").to_numpy()
    if n_nameless := (has_value & ~has_name).sum():
        warn_with_examples(f"{n_nameless} rows of the table have no name, and are left out.")
    if not (has_value & has_name).all():
        text = text[has_value & has_name]
        values = values[has_value & has_name]
    is_kept = (columns != "") & ~is_summary(columns)
    if not is_kept.all():
        columns = columns[is_kept]
        values = values[:, is_kept]

    if not values.size:
        raise InputError(f"{file_name} has no values below its header.")
    rows = text.set_index(roles.names).rename_axis(None)
    rows = rows.rename(columns=lambda column: roles.headings[column])
    rows = rows.loc[:, (rows.columns != "") & ~rows.columns.duplicated()]
    return Body(roles.headings[roles.names], rows, columns, values)


def is_summary(names: pd.Series | pd.Index) -> np.ndarray:
    """Flag the names of tallies and sums."""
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
    if are_unmarked_small and all(AMBIGUOUS_NUMBER.fullmatch(number) for number in marked):
        raise InputError(
            f"In {file_name}, {marked[0]!r} may be a fraction or a count in the thousands.",
            remedy=("Pass ", Suggestion("decimal", mark), " or ", Suggestion("thousands", mark), "."),
        )
    return mark


def _as_numbers(
    cells: pd.DataFrame,
    row_names: pd.Series,
    headings: list[str],
    file_name: str,
    decimal: str | None,
    thousands: str | None,
) -> np.ndarray:
    """Return the cells as float32. Columns that pandas left as text are parsed here, to name a bad cell."""
    cells = cells.copy(deep=False)
    for column in cells.select_dtypes(exclude="number"):
        text = cells[column].dropna().astype(str).str.strip()
        text = text[~text.str.casefold().isin(NO_VALUE)]
        if thousands is not None:
            text = text.str.replace(thousands, "", regex=False)
        if decimal is None:  # the first rows had no fractions, so a comma is decimal only if unambiguous
            with_points = text.where(text.str.fullmatch(AMBIGUOUS_NUMBER), text.str.replace(",", "."))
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
        cells[column] = parsed.astype(float)
    with np.errstate(over="ignore"):  # an infinite value is refused where it is used, with its gene
        return cells.to_numpy(dtype=np.float32)

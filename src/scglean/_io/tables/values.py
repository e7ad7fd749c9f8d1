"""The body of an expression table: which columns hold names, annotations and values."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scglean._io.tables.files import TableFile, warn
from scglean._io.tables.layout import MISSING, NUMBER, SUMMARY, find_header, names_an_axis

#: Columns of numbers that describe a gene, as featureCounts, Salmon and BioMart name them.
_ANNOTATION = re.compile(
    r"(?:(?:gene|effective|transcript|ncbi)[\W_]*)*"
    r"(?:chr|chrom|chromosome|seqnames|start|end|stop|strand|length|width|id|entrez(?:gene)?)"
    r"(?:[\W_]*(?:gene|name|position|id))*",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:[.,]\d{3})+")


@dataclass(frozen=True)
class Body:
    """A table as it stands in its file."""

    corner: str  #: the heading of the rows' names
    rows: pd.DataFrame  #: the annotation columns as text, indexed by the rows' names
    columns: pd.Index
    values: np.ndarray  #: float32; NaN where a value is missing


def read_body(
    file: TableFile, annotations: Collection[str], decimal: str | None, thousands: str | None
) -> Body:
    """Everything below the header, without summary rows, empty rows and notes."""
    headings, head, first_line = find_header(file.head, file.name)
    cells = list(zip(*head, strict=True))
    text = [c for c, column in enumerate(cells) if headings[c] in annotations or _is_text(column)]
    names = _name_column(headings, cells, text, annotations)
    text = sorted(
        {names, *text, *(c for c, heading in enumerate(headings) if _ANNOTATION.fullmatch(heading))}
    )
    numeric = np.setdiff1d(np.arange(int(not headings[0]), len(headings)), text)
    spellings = {cell for c in numeric[:200] for cell in cells[c] if NUMBER.fullmatch(cell)}
    if not spellings:
        raise ValueError(f"{file.name} has no columns of numbers. Is it the sample sheet, not the table?")
    if decimal is None:
        decimal = {".": ",", ",": "."}.get(thousands or "") or _decimal_mark(file, spellings)

    labels, blocks = [], []
    # Behind a space, the gene NA is not taken for a missing value, nor the sample 001 for a number.
    converters = dict.fromkeys(text, " {}".format)
    for chunk in file.chunks(first_line, converters=converters, decimal=decimal or ".", thousands=thousands):
        words = pd.DataFrame({c: chunk[c].fillna("").astype(str).str.strip() for c in text})
        block = _numbers(chunk[numeric], words[names], headings, file.name, decimal)
        kept = ~np.isnan(block).all(1) & ~_is_summary(words[names])
        labels.append(words[kept])
        blocks.append(block[kept])
    rows, values = pd.concat(labels), np.concatenate(blocks)
    del blocks
    columns = pd.Index([headings[c] for c in numeric])
    if (nameless := (columns == "") & ~np.isnan(values).all(0)).any():
        raise ValueError(
            f"Column {numeric[nameless][0] + 1} of {file.name} has values but no heading. Name it."
        )
    if not (named := (rows[names] != "").to_numpy()).all():
        warn(f"{(~named).sum()} rows of the table have no name, and are left out.")
        rows, values = rows[named], values[named]
    if not (wanted := (columns != "") & ~_is_summary(columns)).all():
        columns, values = columns[wanted], values[:, wanted]
    rows = rows.set_index(names).rename_axis(None).rename(columns=headings.__getitem__)
    rows = rows.loc[:, (rows.columns != "") & ~rows.columns.duplicated()]
    return Body(headings[names], rows, columns, values)


def _is_summary(names: pd.Series | pd.Index) -> np.ndarray:
    return np.asarray(names.astype(str).str.fullmatch(SUMMARY), dtype=bool)


def _is_text(cells: tuple[str, ...]) -> bool:
    known = [cell for cell in cells[:30] if cell not in MISSING]
    return 2 * sum(not NUMBER.fullmatch(cell) for cell in known) > len(known)


def _name_column(
    headings: list[str], cells: list[tuple[str, ...]], text: list[int], annotations: Collection[str]
) -> int:
    """The first, unless it holds row numbers, labels or values and a later one holds names."""
    first = next(c for c, column in enumerate(cells) if any(column))
    counts_rows = cells[first][:3] in (("0", "1", "2"), ("1", "2", "3"))
    distinct = [c for c in sorted({first, *text}) if len(set(cells[c])) > 0.7 * len(cells[c])]
    if first in distinct and not (headings[first] or counts_rows):
        return first
    unclaimed = [c for c in text if headings[c] not in annotations]
    likely = (c for c in distinct if names_an_axis(headings[c]) or c in unclaimed)
    return next(likely, first)


def _decimal_mark(file: TableFile, numbers: set[str]) -> str | None:
    """A table of counts with its thousands marked reads just as well as fractions, so that is not guessed."""
    marked = sorted(number for number in numbers if "." in number or "," in number)
    if not marked:
        return None
    mark = "," if any(number.rfind(",") > number.rfind(".") for number in marked) else "."
    plain = [number for number in numbers.difference(marked) if number != "0"]
    could_be_thousands = all(map(_GROUPED.fullmatch, marked)) and 0 < max(map(len, plain), default=0) <= 3
    if could_be_thousands:
        raise ValueError(
            f"In {file.name}, {marked[0]!r} may be a fraction or a count in the thousands. "
            f'Pass decimal="{mark}" or thousands="{mark}".'
        )
    return mark


def _numbers(
    cells: pd.DataFrame, names: pd.Series, headings: list[str], file: str, decimal: str | None
) -> np.ndarray:
    """A column that pandas did not take for numbers has a culprit, which is named."""
    for column in cells.select_dtypes(exclude="number"):
        text = cells[column].dropna().astype(str).str.strip()
        text = text[~text.isin(MISSING)]
        if decimal is None:  # the first rows had no fractions, so any comma must speak for itself
            dotted = text.where(text.str.fullmatch(_GROUPED), text.str.replace(",", "."))
        else:
            dotted = text.str.translate({ord("."): "?", ord(decimal): "."})
        parsed = pd.to_numeric(dotted, errors="coerce")
        if parsed.isna().any():
            row = parsed.isna().idxmax()
            raise ValueError(
                f"{file} has {text[row]!r} in row {names[row]!r}, column {headings[column]!r}, where a "
                "number belongs. Correct it or leave it empty; if it is a number, pass decimal or thousands; "
                "if the column holds no expression values, name it in annotations."
            )
        cells = cells.copy(deep=False)
        cells[column] = parsed.astype(float)
    return cells.to_numpy(dtype=np.float32)

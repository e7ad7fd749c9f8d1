"""Where a table stands in its file: the separator, and the header below any titles and comments."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from scglean._calls.messages import InputError

#: A number in any country's spelling. Which spelling it is, is settled later.
NUMBER = re.compile(r"[-+−]?(?:[\d.,'’\s]*\d[.,]?(?:e[-+]?\d+)?%?|inf)", re.IGNORECASE)
#: A number such as 1,234 or 1.234, whose mark could be a decimal mark or a thousands mark.
AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d{0,2}(?:[.,]\d{3})+")
MISSING = frozenset(["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "<NA>"])
#: Among values, in lower case: those, and what qPCR machines write for a gene that they did not detect.
NO_VALUE = frozenset(
    [
        *map(str.casefold, MISSING),
        "undetermined",
        "undet",
        "undet.",
        "undetected",
        "not detected",
        "no ct",
        "no cq",
    ]
)
#: HTSeq's and STAR's tallies of the reads that no gene got, and a spreadsheet's sums.
SUMMARY = (
    r"__\w+|N_(?:unmapped|multimapping|noFeature|ambiguous)|no_feature|ambiguous|too_low_aQual|not_aligned"
    r"|alignment_not_unique|(?i:(?:grand )?totals?:?|sum:?)"
)
GENE_HEADING = re.compile(
    r"#?\W*(?:(?:hgnc|mgi|hugo|approved|official|external|ensembl|entrez|target)[\W_]*)*"
    r"(?:genes?|symbols?|probe(?:.?set)?|features?|transcript|markers?|targets?|ensembl|entrez)"
    r"(?:[\W_]*(?:stable|ids?|names?|symbols?|list))*",
    re.IGNORECASE,
)
SAMPLE_HEADING = re.compile(
    r"#?\W*(?:samples?|cells?|barcodes?|patient|subject|specimen|entity)(?:[\W_]*(?:ids?|names?|barcodes?|index))?",
    re.IGNORECASE,
)
SEPARATORS = "\t;,"

#: A separator is believed if it gives this share of the rows one length. Titles and notes are the rest.
_MIN_REGULAR_SHARE = 0.3
#: Between equally regular separators, the numbers in this many cells of each row decide.
_MAX_CELLS_CHECKED = 50


@dataclass(frozen=True)
class Preview:
    """The first rows of a file that are not empty, split into cells."""

    separator: str
    rows: list[list[str]]  #: trimmed cells
    end_lines: list[int]  #: for each row, the number of the file's lines up to its end

    @property
    def n_columns(self) -> int:
        """The length of the longest row."""
        return max((len(row) for row in self.rows), default=0)

    @property
    def usual_width(self) -> int:
        """The commonest filled width of the rows. Rows of one cell, such as titles, count last."""
        n_rows = Counter(_filled_width(row) for row in self.rows)

        def preference(width: int) -> tuple[bool, int, int]:
            is_table = width > 1 and n_rows[width] > 1
            return is_table, n_rows[width], width

        return max(n_rows, key=preference, default=0)


@dataclass(frozen=True)
class Header:
    """A table's headings, and what follows them."""

    headings: list[str]  #: one for each column; empty where it has none
    rows_below: list[list[str]]  #: the preview's rows below the header, padded to the same length
    first_line: int  #: the line of the file at which those rows start

    @cached_property
    def cells_by_column(self) -> list[tuple[str, ...]]:
        """The cells of ``rows_below``, column by column."""
        return list(zip(*self.rows_below, strict=True))


def split_preview(lines: list[str], separator: str | None = None) -> Preview:
    """Split by the separator that gives the most regular rows. Spaces, as R writes, are the last resort."""
    if separator is not None:
        return _split(lines, separator)
    separators = [mark for mark in SEPARATORS if any(mark in line for line in lines)]
    candidates = [_split(lines, mark) for mark in separators]
    if all(_regular_share(candidate) < _MIN_REGULAR_SHARE for candidate in candidates):
        candidates.append(_split(lines, " "))
    best = max(candidates, key=lambda candidate: (_regular_share(candidate), _count_numbers(candidate)))
    if _regular_share(best) < _MIN_REGULAR_SHARE:  # a single column
        return _split(lines, "\t")
    return best


def _split(lines: list[str], separator: str) -> Preview:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    end_lines = []
    with suppress(csv.Error):  # under the wrong separator, a wide line is one cell, too long for csv
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows.append(cells)
                end_lines.append(reader.line_num)
    return Preview(separator, rows, end_lines)


def _regular_share(preview: Preview) -> float:
    """Return the share of the rows that have the commonest length above one cell."""
    n_rows_by_length = Counter(len(row) for row in preview.rows if len(row) > 1)
    return max(n_rows_by_length.values(), default=0) / max(len(preview.rows), 1)


def _count_numbers(preview: Preview) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for row in preview.rows for cell in row[:_MAX_CELLS_CHECKED])


def _filled_width(row: list[str]) -> int:
    """Return the length of a row without the empty cells at its end."""
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def find_header(preview: Preview, file_name: str) -> Header:
    """Find the first row that is about as wide as the table, and is no title or comment."""
    width = preview.usual_width
    rows = _padded(preview)
    for position, row in islice(enumerate(rows[:-1]), _n_attribute_rows(rows), None):
        rows_below = rows[position + 1 :]
        if width <= 1 or not _is_header(row, rows_below, width):
            continue
        # R leaves out the heading of the row names, so the others belong one column to the right.
        is_one_short = _filled_width(row) == width - 1
        has_name_heading = is_name_heading(row[0]) and width > 2
        cells = ["", *row[:-1]] if is_one_short and not has_name_heading else row
        headings = [" ".join(cell.split()) for cell in cells]
        return Header(headings, rows_below, preview.end_lines[position])
    raise InputError(
        f"{file_name} has no header with rows below it, in columns that tabs, commas or semicolons separate."
    )


def first_row_as_header(preview: Preview) -> Header:
    """Take the header from where a format has it."""
    rows = _padded(preview)
    return Header(rows[0], rows[1:], preview.end_lines[0])


def without_first_rows(preview: Preview, header: Header, n_rows: int) -> Header:
    """Return the header as if the first rows below it were not there."""
    rows_below = header.rows_below[n_rows:]
    return Header(header.headings, rows_below, preview.end_lines[-1 - len(rows_below)])


def _padded(preview: Preview) -> list[list[str]]:
    n_columns = preview.n_columns
    return [row + [""] * (n_columns - len(row)) for row in preview.rows]


def _n_attribute_rows(rows: list[list[str]]) -> int:
    """Count cBioPortal's ``#`` rows above the header, which are known by the one that gives the types."""
    commented = list(takewhile(lambda row: row[0].startswith("#"), rows))
    has_types = any(row[0][1:].strip() in ("STRING", "NUMBER", "BOOLEAN") for row in commented)
    return len(commented) if has_types else 0


def is_name_heading(heading: str) -> bool:
    """Tell whether this is what people write above a column of gene names or of sample names."""
    if GENE_HEADING.fullmatch(heading) or SAMPLE_HEADING.fullmatch(heading):
        return True
    return heading.casefold() in ("id", "name", "id_ref")


def are_descriptions(cells: Iterable[str]) -> bool:
    """Tell whether most of a column's filled cells are several words, which names and ids are not."""
    has_space = [" " in cell for cell in cells if cell]
    return 2 * sum(has_space) > len(has_space)


def _is_header(row: list[str], rows_below: list[list[str]], table_width: int) -> bool:
    row_width = _filled_width(row)
    if table_width == 2 and row_width == 1:
        # One cell above two columns is a title, or R's header without its first heading. It is the
        # header if the next row is data already, which shows in that row's label coming again.
        label = rows_below[0][1]
        return label != "" and any(other[1] == label for other in rows_below[1:])
    is_comment = row[0].startswith("# ") or (row[0].startswith("#") and row_width != table_width)
    is_half_filled = 2 * sum(cell != "" for cell in row) >= table_width
    return row_width >= table_width - 1 and is_half_filled and not is_comment

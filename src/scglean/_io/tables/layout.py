"""Where a table stands in its file: the separator, and the header below any titles and comments."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

#: A number in any country's spelling. Which spelling it is, is settled later.
NUMBER = re.compile(r"[-+−]?(?:[\d.,'’\s]*\d[.,]?(?:e[-+]?\d+)?%?|inf)", re.IGNORECASE)
MISSING = frozenset(["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL", "null", "<NA>"])
#: HTSeq's and STAR's tallies of the reads that no gene got, and a spreadsheet's sums.
SUMMARY = (
    r"__\w+|N_(?:unmapped|multimapping|noFeature|ambiguous)|no_feature|ambiguous|too_low_aQual|not_aligned"
    r"|alignment_not_unique|(?i:(?:grand )?totals?:?|sum:?)"
)
GENE_HEADING = re.compile(
    r"#?\W*(?:(?:hgnc|mgi|hugo|official|external|ensembl|entrez|target)[\W_]*)*"
    r"(?:genes?|symbols?|probe(?:.?set)?|features?|transcript|markers?|targets?|ensembl|entrez)"
    r"(?:[\W_]*(?:stable|ids?|names?|symbols?|list))*",
    re.IGNORECASE,
)
SAMPLE_HEADING = re.compile(
    r"#?\W*(?:samples?|cells?|barcodes?|patient|subject|specimen)(?:[\W_]*(?:ids?|names?|barcodes?))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Head:
    """The first rows that are not empty."""

    separator: str
    rows: list[list[str]]  #: trimmed cells
    ends: list[int]  #: for each row, the number of lines up to its end

    @property
    def width(self) -> int:
        """How far the usual row reaches."""
        reaches = Counter(map(reach, self.rows))
        return max(reaches, key=lambda n: (n > 1 and reaches[n] > 1, reaches[n], n), default=0)


def split_head(lines: list[str], tabs: bool = False) -> Head:
    """Split by the separator that gives the most regular rows. Spaces, as R writes, are the last resort."""
    if tabs:
        return _split(lines, "\t")
    heads = [_split(lines, separator) for separator in "\t;," if any(separator in line for line in lines)]
    if max(map(_regularity, heads), default=(0, 0))[0] < 0.3:
        heads.append(_split(lines, " "))
    best = max(heads, key=_regularity)
    return best if _regularity(best)[0] >= 0.3 else _split(lines, "\t")


def _split(lines: list[str], separator: str) -> Head:
    reader, rows, ends = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], []
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows.append(cells)
                ends.append(reader.line_num)
    except csv.Error:  # under the wrong separator, a wide line is one cell, too long for csv
        pass
    return Head(separator, rows, ends)


def _regularity(head: Head) -> tuple[float, int]:
    lengths = Counter(len(row) for row in head.rows if len(row) > 1)
    share = max(lengths.values(), default=0) / max(len(head.rows), 1)
    return share, sum(bool(NUMBER.fullmatch(cell)) for row in head.rows for cell in row[:50])


def reach(row: list[str]) -> int:
    """The length of a row without its empty end."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell), 0)


def find_header(head: Head, name: str) -> tuple[list[str], list[list[str]], int]:
    """A heading for each column, the head's rows below them, and the line where those start."""
    width, n_cells = head.width, max(map(len, head.rows))
    rows = [row + [""] * (n_cells - len(row)) for row in head.rows]
    for place, row in enumerate(rows[:-1]):
        if width > 1 and _is_header(row, rows[place + 1 :], width):
            # R leaves out the heading of the row names.
            short = reach(row) == width - 1 and not (names_an_axis(row[0]) and width > 2)
            headings = ["", *row[:-1]] if short else row
            return [" ".join(heading.split()) for heading in headings], rows[place + 1 :], head.ends[place]
    raise ValueError(
        f"{name} has no header with rows below it, in columns that tabs, commas or semicolons separate."
    )


def names_an_axis(heading: str) -> bool:
    """Whether this is what people write above a column of genes or of samples."""
    known = GENE_HEADING.fullmatch(heading) or SAMPLE_HEADING.fullmatch(heading)
    return bool(known) or heading.casefold() in ("id", "name", "id_ref")


def _is_header(row: list[str], below: list[list[str]], width: int) -> bool:
    if width == 2 and reach(row) == 1:  # a title, unless the next row is data, whose label comes again
        return any(other[1] == below[0][1] != "" for other in below[1:])
    is_comment = row[0].startswith("#") and (reach(row) != width or row[0].startswith("# "))
    return reach(row) >= width - 1 and 2 * sum(map(bool, row)) >= width and not is_comment

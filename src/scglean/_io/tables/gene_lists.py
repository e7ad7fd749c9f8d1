"""Lists of genes, as vendors and colleagues send them."""

import re
from collections.abc import Iterable
from os import PathLike

import pandas as pd

from scglean._calls.messages import InputError
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import GENE_HEADING, SUMMARY, Preview

_MONTH = r"(?:Jan|Feb|M[aä]r|Mrz|Apr|Ma[iy]|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])"
_DATE = re.compile(
    rf"\d\d?(?:-|\. ?){_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{{2,4}}"
)
#: The apostrophe that keeps a name such as =A1 from being run as a formula.
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
#: The header is looked for in this many rows.
_MAX_HEADER_ROWS = 10


def dates_among(names: Iterable[str]) -> list[str]:
    """Return the names that a spreadsheet has made dates. They cannot be restored: 1-Mar was two genes."""
    return [name for name in names if _DATE.fullmatch(name)]


def read_genes(path: str | PathLike[str], *, encoding: str | None = None) -> list[str]:
    """Read the genes of a text, CSV or xlsx file, in order and each once.

    They are the column under a heading such as "Gene" or "Ensembl ID", or else the first column
    that does not number the rows, or the cells of a file's only line.
    """
    file = TableFile(path, encoding)
    first_line, gene_column = _find_gene_heading(file.preview)
    cells = file.read_text(first_line)
    cells = cells[~cells[0].str.fullmatch(f"#.*|{SUMMARY}")]
    if gene_column is not None:
        names = cells[gene_column]
    elif len(cells) == 1:
        names = cells.iloc[0]
    else:
        names = cells[_first_column_of_names(cells)]
    genes = [_FORMULA_GUARD.sub("", name) for name in names if name]
    if not genes:
        raise InputError(f"{file.name} lists no genes.")
    dates = dates_among(genes)
    if dates:
        raise InputError(
            f"{file.name} has the date {dates[0]!r} among its genes, as a spreadsheet makes of SEPT2 or "
            "MARCH1.",
            remedy="Format the column as text, and type the name again.",
        )
    return list(dict.fromkeys(genes))


def _find_gene_heading(preview: Preview) -> tuple[int, int | None]:
    """Return the line at which the genes start, and their column if a heading names one."""
    uncommented = [position for position, row in enumerate(preview.rows) if not row[0].startswith("# ")]
    rows = [preview.rows[position] for position in uncommented]
    end_lines = [preview.end_lines[position] for position in uncommented]
    # A blank corner, as R and pandas write, marks a header whatever its words.
    has_blank_corner = len(rows) > 1 and rows[0][0] == "" and rows[1][0] != ""
    first_line = end_lines[0] if has_blank_corner else 0
    gene_column = None
    for row, end_line in zip(rows[:_MAX_HEADER_ROWS], end_lines, strict=False):
        matches = [column for column, cell in enumerate(row) if GENE_HEADING.fullmatch(cell)]
        if not matches:
            continue
        heading = row[matches[0]]
        if sum(heading in other for other in rows) > 1:  # a column that says "marker" of every gene
            continue
        first_line = end_line
        gene_column = matches[0]
        # A lone cell such as "Gene list" can be a title above the header, so the search goes on after one.
        if sum(cell != "" for cell in row) > 1:
            break
    return first_line, gene_column


def _first_column_of_names(cells: pd.DataFrame) -> int:
    """Return the first column that is not empty and does not number the rows."""
    has_row_numbers = cells[0].tolist()[1:3] in (["1", "2"], ["2", "3"])
    candidates = cells.columns[1:] if has_row_numbers else cells.columns
    return next((column for column in candidates if (cells[column] != "").any()), 0)

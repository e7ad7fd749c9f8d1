"""Lists of genes, as vendors and colleagues send them."""

import re
from collections.abc import Iterable
from os import PathLike

import pandas as pd

from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import GENE_HEADING, SUMMARY

_MONTH = r"(?:Jan|Feb|M[aä]r|Mrz|Apr|Ma[iy]|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])"
_DATE = re.compile(
    rf"\d\d?(?:-|\. ?){_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{{2,4}}"
)


def dates_among(names: Iterable[str]) -> list[str]:
    """The names that a spreadsheet has turned into dates. They cannot be turned back: 1-Mar was two genes."""
    return [name for name in names if _DATE.fullmatch(name)]


def read_genes(path: str | PathLike[str], *, encoding: str | None = None) -> list[str]:
    """The genes of a text, CSV or xlsx file, in order and each once.

    They are the column under a heading such as "Gene" or "Ensembl ID", or else the first column
    that does not number the rows, or the cells of a file's only line.
    """
    file = TableFile(path, encoding)
    rows = [(row, end) for row, end in zip(file.head.rows, file.head.ends, strict=True) if row[0][:2] != "# "]
    # A blank corner, as R and pandas write, marks a header whatever its words.
    blank_corner = len(rows) > 1 and not rows[0][0][0] and rows[1][0][0]
    first_line, column = rows[0][1] if blank_corner else 0, None
    # A title such as "Gene list" can stand above the header, so of the first rows the last counts.
    for row, end in rows[:10]:
        headed = [c for c, cell in enumerate(row) if GENE_HEADING.fullmatch(cell)]
        # A column that says "marker" of every gene is no header.
        if headed and sum(row[headed[0]] in other for other, _ in rows) == 1:
            first_line, column = end, headed[0]
            if sum(map(bool, row)) > 1:
                break
    cells = file.text(first_line)
    cells = cells[~cells[0].str.fullmatch(f"#.*|{SUMMARY}")]
    if column is None and len(cells) == 1:
        names = cells.iloc[0]
    else:
        names = cells[_first_with_names(cells) if column is None else column]
    # The apostrophe is the one that keeps a name such as =A1 from being run as a formula.
    genes = list(dict.fromkeys(re.sub(r"^'(?=[=+@-])", "", name) for name in names if name))
    if not genes:
        raise ValueError(f"{file.name} lists no genes.")
    if dates := dates_among(genes):
        raise ValueError(
            f"{file.name} has the date {dates[0]!r} among its genes, as a spreadsheet makes of SEPT2 or "
            "MARCH1. Format the column as text, and type the name again."
        )
    return genes


def _first_with_names(cells: pd.DataFrame) -> int:
    numbering = cells[0].tolist()[1:3] in (["1", "2"], ["2", "3"])
    return next((c for c in cells.columns[int(numbering) :] if (cells[c] != "").any()), 0)

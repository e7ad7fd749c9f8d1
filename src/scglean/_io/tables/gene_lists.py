"""Lists of genes, as vendors, colleagues and other tools write them."""

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from scglean._calls.messages import InputError
from scglean._genes.names import GeneNames
from scglean._io.formats.gene_panel import read_gene_panel
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import GENE_HEADING, NUMBER, SUMMARY, Preview, are_descriptions

_MONTH = r"(?:Jan|Feb|M[aä]r|Mrz|Apr|Ma[iy]|Jun|Jul|Aug|Sep|O[ck]t|Nov|De[cz])"
_DATE = re.compile(
    rf"\d\d?(?:-|\. ?){_MONTH}|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d(?: 00:00:00)?|\d\d?/\d\d?/\d{{2,4}}"
)
#: The apostrophe that keeps a name such as =A1 from being run as a formula.
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
#: The header is looked for in this many rows.
_MAX_HEADER_ROWS = 10
#: Under such a heading, one cell can list all the markers of a type.
_PLURAL_HEADING = re.compile(r".*(?:genes|markers|symbols)", re.IGNORECASE)
#: A type's markers are distinct, but for a slip.
_MIN_DISTINCT_SHARE = 0.8
#: One word with a letter in it. Ids are left out, since they stand beside symbols and name the same genes.
_SYMBOL = r"(?!ENS[A-Z]*[GT]\d|[A-Z]+:\d|[NX][MR]_\d)(?=.*[A-Za-z])\S+"


def dates_among(names: Iterable[str]) -> list[str]:
    """Return the names that a spreadsheet has made dates. They cannot be restored: 1-Mar was two genes."""
    return [name for name in names if _DATE.fullmatch(name)]


def read_genes(
    path: str | PathLike[str], *, encoding: str | None = None, known: GeneNames | None = None
) -> list[str]:
    """Read the genes of a text, CSV or xlsx file, or of Xenium's ``gene_panel.json``, in order and each once.

    A file can name its genes in several ways, such as by id and by symbol. ``known``, the genes of the
    data that the list is for, then settles which is taken.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() == ".json":
        readings = read_gene_panel(path)
    else:
        readings = _readings_of_table(TableFile(path, encoding), known)
    names = _best_known(readings, known)
    genes = [_FORMULA_GUARD.sub("", name) for name in names if name]
    if not genes:
        raise InputError(f"{path.name} lists no genes.")
    dates = dates_among(genes)
    if dates:
        raise InputError(
            f"{path.name} has the date {dates[0]!r} among its genes, as a spreadsheet makes of SEPT2 or "
            "MARCH1.",
            remedy="Format the column as text, and type the name again.",
        )
    return list(dict.fromkeys(genes))


def _best_known(readings: list[list[str]], known: GeneNames | None) -> list[str]:
    """Return the first reading, unless the data know over twice the share of the names of a later one."""
    if known is None or len(readings) < 2:
        return next(iter(readings), [])
    shares = [_share_known(names, known) for names in readings]
    return next(names for names, share in zip(readings, shares, strict=True) if 2 * share >= max(shares))


def _share_known(names: Iterable[str], known: GeneNames) -> float:
    filled = [name for name in names if name]
    return (known.find(filled) >= 0).sum() / max(len(filled), 1)


def _readings_of_table(file: TableFile, known: GeneNames | None) -> list[list[str]]:
    """Return each list of genes that the table could mean, the likeliest first."""
    first_line, headings = _find_gene_headings(file.preview)
    cells = file.read_text(first_line)
    cells = cells[~cells[0].str.fullmatch(f"#.*|{SUMMARY}")]
    if headings:
        return _headed_columns(cells, headings)
    if len(cells) == 1:
        return [cells.iloc[0].tolist()]
    return _unheaded_columns(cells, known, is_below_header=first_line > 0)


def _find_gene_headings(preview: Preview) -> tuple[int, dict[int, str]]:
    """Return the line at which the genes start, and the columns whose headings say that they hold genes."""
    uncommented = [position for position, row in enumerate(preview.rows) if not row[0].startswith("# ")]
    rows = [preview.rows[position] for position in uncommented]
    end_lines = [preview.end_lines[position] for position in uncommented]
    # A blank corner, as R and pandas write, marks a header whatever its words.
    has_blank_corner = len(rows) > 1 and rows[0][0] == "" and rows[1][0] != ""
    first_line = end_lines[0] if has_blank_corner else 0
    headings: dict[int, str] = {}
    for row, end_line in zip(rows[:_MAX_HEADER_ROWS], end_lines, strict=False):
        # scanpy's table of markers heads its genes "names".
        matches = {i: cell for i, cell in enumerate(row) if GENE_HEADING.fullmatch(cell) or cell == "names"}
        if not matches:
            continue
        heading = matches[min(matches)]
        if sum(heading in other for other in rows) > 1:  # a column that says "marker" of every gene
            continue
        first_line = end_line
        headings = matches
        # A lone cell such as "Gene list" can be a title above the header, so the search goes on after one.
        if sum(cell != "" for cell in row) > 1:
            break
    return first_line, headings


def _headed_columns(cells: pd.DataFrame, headings: dict[int, str]) -> list[list[str]]:
    """Return the headed columns: descriptions last, a name after a symbol, and one with gaps after both."""
    has_symbols = any("symbol" in heading.casefold() for heading in headings.values())
    readings = {}
    for column, heading in headings.items():
        names = cells[column]
        n_gaps = (names == "").sum()
        if _PLURAL_HEADING.fullmatch(heading):
            names = names.str.split(r"[,;]").explode().str.strip()
        is_long_name = has_symbols and "name" in heading.casefold()
        readings[are_descriptions(names), is_long_name, n_gaps, column] = names.tolist()
    return [readings[rank] for rank in sorted(readings)]


def _unheaded_columns(
    cells: pd.DataFrame, known: GeneNames | None, *, is_below_header: bool
) -> list[list[str]]:
    """Return all the genes of a table with a column for each type, and otherwise each column of names."""
    cells = cells.iloc[_n_titles(cells) :]
    filled = {column: names[names != ""] for column, names in cells.iloc[1:].items()}
    filled = {column: names for column, names in filled.items() if len(names)}
    numeric = [column for column, names in filled.items() if names.str.fullmatch(NUMBER).all()]
    worded = [column for column in filled if column not in numeric]
    if not worded:  # Entrez ids, perhaps after the rows' numbers
        has_row_numbers = cells[0].tolist()[1:3] in (["1", "2"], ["2", "3"])
        numeric = numeric[1:] if has_row_numbers and len(numeric) > 1 else numeric
        return [cells[column].tolist() for column in numeric]
    if not is_below_header and any(
        re.search("[a-z]", cells[column].iloc[0].casefold()) for column in numeric
    ):
        cells = cells.iloc[1:]  # a word above numbers is a heading
        is_below_header = True
    of_types = [column for column in worded if _holds_symbols(filled[column])]
    n_known = len(of_types) if known is None else sum(_share_known(filled[c], known) > 0 for c in of_types)
    if n_known < 2:
        return [cells[column].tolist() for column in [*worded, *numeric]]
    starts_with_genes = known is not None and _share_known(cells[of_types].iloc[0], known) >= 0.5
    genes = cells[of_types] if is_below_header or starts_with_genes else cells[of_types].iloc[1:]
    return [[name for name in genes.to_numpy().ravel(order="F") if " " not in name]]


def _n_titles(cells: pd.DataFrame) -> int:
    """Count the rows, above a table of several columns, that are titles and cannot be genes."""
    widths = (cells != "").sum(axis=1).to_numpy()
    is_title = (2 * widths <= widths.max(initial=0)) & ~cells[0].str.fullmatch(r"[\w.-]+").to_numpy()
    return int(is_title.cumprod().sum())


def _holds_symbols(names: pd.Series) -> bool:
    """Tell a column of genes from one of types, which repeat, and from one of descriptions or ids."""
    return names.nunique() > _MIN_DISTINCT_SHARE * len(names) and names.str.fullmatch(_SYMBOL).mean() >= 0.5

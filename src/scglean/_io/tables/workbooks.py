"""The worksheets of an ``.xlsx`` workbook."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from scglean._calls.messages import Argument, InputError
from scglean._io import limits
from scglean._io.damage import explaining_damage


def is_workbook(path: Path) -> bool:
    """Whether a file's suffix is a workbook's."""
    return path.suffix.lower() in (".xlsx", ".xlsm")


def worksheet_titles(path: Path) -> list[str]:
    """Return the titles of the visible worksheets."""
    with _opened(path) as excel:
        return _titles(excel)


def worksheet_as_text(path: Path, worksheet: str | None, argument: str) -> tuple[str, list[str]]:
    """Return the named worksheet, or else the first, as tab-separated text, and all the titles."""
    with _opened(path) as excel:
        titles = _titles(excel)
        if worksheet is not None and worksheet not in titles:
            raise InputError(Argument(argument, worksheet), f" is not in {path.name}, which has {titles}.")
        sheet = excel.book[worksheet or titles[0]]
        n_cells = (sheet.max_row or 0) * (sheet.max_column or 0)
        remedy = "Delete any stray cells beyond the table, or save it as CSV."
        limits.check_limit(path, n_cells, limits.MAX_WORKBOOK_CELLS, "cells", remedy)
        cells = pd.read_excel(excel, sheet.title, header=None, dtype=object, na_filter=False)
    return cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n"), titles


def _titles(excel: pd.ExcelFile) -> list[str]:
    return [sheet.title for sheet in excel.book.worksheets if sheet.sheet_state == "visible"]


@contextmanager
def _opened(path: Path) -> Iterator[pd.ExcelFile]:
    with explaining_damage(path):
        limits.check_workbook(path)
        with pd.ExcelFile(path, engine="openpyxl") as excel:
            yield excel

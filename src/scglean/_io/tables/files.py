"""A file of cells, whether text, gzipped text or a workbook, as one kind of thing."""

import csv
import gzip
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import pandas as pd

from scglean._io.tables import limits
from scglean._io.tables.layout import Head, split_head

#: The layout is told from this many lines, or from fewer if they are very long.
_HEAD_LINES, _HEAD_CHARACTERS = 200, 3 * limits.MAX_LINE_BYTES


class TableWarning(UserWarning):
    """Something was left out or merged. ``summary`` says so without naming a sample."""

    def __init__(self, summary: str, names: Any = ()) -> None:
        super().__init__(summary + (f" They include {list(names[:10])}." if len(names) else ""))
        self.summary = summary


def warn(summary: str, names: Any = ()) -> None:
    """Issue a :class:`TableWarning`."""
    warnings.warn(TableWarning(summary, names), stacklevel=4)


class TableFile:
    """Checks the limits, and splits the first lines into ``head``."""

    def __init__(
        self, path: str | PathLike[str], encoding: str | None = None, worksheet: str | None = None
    ) -> None:
        self.path, self._encoding = Path(path).expanduser(), encoding or "utf-8-sig"
        self.name, suffix = self.path.name, self.path.suffix.lower()
        if suffix in (".xls", ".ods", ".numbers", ".zip", ".rds", ".h5", ".h5ad", ".loom", ".mtx"):
            raise ValueError(f"{self.name} cannot be read as a table. Save it as CSV, TSV or .xlsx.")
        self._is_workbook = suffix in (".xlsx", ".xlsm")
        self._opener: Any = gzip.open if suffix == ".gz" else open
        with self._explaining():
            if self._is_workbook:
                self._text = _worksheet_as_text(self.path, worksheet)
                self.n_lines = self._text.count("\n")
            else:
                with self._opener(self.path, "rb") as stream:
                    self.n_lines = limits.count_lines(self.path, stream)
            with self._open() as text:
                self.head: Head = split_head(list(self._first_lines(text)), self._is_workbook)
        if not self.head.rows:
            raise ValueError(f"{self.name} is empty.")
        limits.check_shape(self.path, self.n_lines, self.head.width)

    def chunks(self, first_line: int, **options: Any) -> Iterator[pd.DataFrame]:
        """The lines from ``first_line`` on, in numbered columns. ``options`` are ``read_csv``'s."""
        width = max(map(len, self.head.rows))
        with self._explaining(), self._open() as text:
            # skiprows would trip over an unpaired quote in a title.
            for _ in range(first_line):
                text.readline()
            try:
                yield from pd.read_csv(
                    text,
                    sep=self.head.separator,
                    names=range(width),
                    index_col=False,
                    skipinitialspace=True,
                    chunksize=max(2**22 // width, 100),
                    low_memory=False,
                    **options,
                )
            except pd.errors.ParserError as error:
                problem = str(error).rpartition("error: ")[2].strip()
                raise ValueError(
                    f"{self.name} is not a regular table: {problem}, counted from below the header. "
                    "Look there for a stray separator or quote."
                ) from None

    def text(self, first_line: int) -> pd.DataFrame:
        """The same lines as trimmed text, without the empty ones."""
        limits.check_limit(self.path, self.n_lines * self.head.width, limits.MAX_WORKBOOK_CELLS, "cells", "")
        cells = pd.concat(self.chunks(first_line, dtype=str, na_filter=False)).fillna("")
        cells = cells.apply(lambda column: column.str.strip())
        return cells[(cells != "").any(axis=1)]

    def _open(self) -> IO[str]:
        if self._is_workbook:
            return StringIO(self._text)
        return self._opener(self.path, "rt", encoding=self._encoding)

    def _first_lines(self, text: IO[str]) -> Iterator[str]:
        n_characters = 0
        for line in islice(text, _HEAD_LINES):
            limits.check_shape(self.path, 1, max(map(line.count, "\t;,")))
            yield line
            if (n_characters := n_characters + len(line)) > _HEAD_CHARACTERS:
                return

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise ValueError(
                f"{self.name} is not {self._encoding.removesuffix('-sig')} text. Save it as CSV UTF-8, or "
                'pass its encoding, such as encoding="cp1252" or encoding="utf-16".'
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile, BadZipFile, csv.Error) as error:
            raise ValueError(f"{self.name} is damaged, or is not what its name says: {error}.") from None


def _worksheet_as_text(path: Path, worksheet: str | None) -> str:
    limits.check_workbook(path)
    with pd.ExcelFile(path, engine="openpyxl") as book:
        names = [sheet.title for sheet in book.book.worksheets if sheet.sheet_state == "visible"]
        if worksheet is not None and worksheet not in names:
            raise ValueError(f"worksheet={worksheet!r} is not in {path.name}, which has {names}.")
        if worksheet is None and len(names) > 1:
            warn(f"Of a workbook's {len(names)} worksheets, only the first was read.", names)
        sheet = book.book[worksheet or names[0]]
        n_cells = (sheet.max_row or 0) * (sheet.max_column or 0)
        remedy = "Delete any stray cells beyond the table, or save it as CSV."
        limits.check_limit(path, n_cells, limits.MAX_WORKBOOK_CELLS, "cells", remedy)
        cells = pd.read_excel(book, sheet.title, header=None, dtype=object, na_filter=False)
    return cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n")

"""Opening a table's file, whether it is text, gzipped text or a workbook."""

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

from scglean._calls.messages import Argument, InputError, InputWarning, Suggestion
from scglean._io.tables import limits
from scglean._io.tables.layout import SEPARATORS, split_preview

#: The layout is told from this many lines, or from fewer if they are very long.
_MAX_PREVIEW_LINES = 200
_MAX_PREVIEW_CHARACTERS = 3 * limits.MAX_LINE_BYTES
#: The rest is parsed in chunks of about this many cells, to bound the parser's memory.
_CHUNK_CELLS = 2**22
_MIN_CHUNK_ROWS = 100
_MAX_NAMES_IN_WARNING = 10
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_REFUSED_SUFFIXES = (".xls", ".ods", ".numbers", ".zip", ".rds", ".h5", ".h5ad", ".loom", ".mtx")


def warn_with_examples(summary: str, names: Any = ()) -> None:
    """Warn that something was left out or merged, and list the first of the ``names`` concerned.

    The names stay out of the warning's ``summary``, which goes into a report that must name no sample.
    """
    examples = f" They include {list(names[:_MAX_NAMES_IN_WARNING])}." if len(names) else ""
    warnings.warn(InputWarning(summary + examples, summary=summary), stacklevel=4)


class TableFile:
    """A file of rows and columns. Opening it checks the size limits, and splits the first lines.

    Those lines are kept as ``preview``. A workbook's sheet is turned into tab-separated text, so that
    every kind of file is parsed in the same way.
    """

    def __init__(
        self, path: str | PathLike[str], encoding: str | None = None, worksheet: str | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        self.name = self.path.name
        suffix = self.path.suffix.lower()
        if suffix in _REFUSED_SUFFIXES:
            raise InputError(
                f"{self.name} cannot be read as a table.", remedy="Save it as CSV, TSV or .xlsx."
            )
        self._encoding = encoding or "utf-8-sig"
        self._is_workbook = suffix in _WORKBOOK_SUFFIXES
        self._opener: Any = gzip.open if suffix == ".gz" else open
        with self._explaining_read_errors():
            if self._is_workbook:
                self._worksheet_text = _worksheet_as_text(self.path, worksheet)
                self.n_lines = self._worksheet_text.count("\n")
            else:
                with self._opener(self.path, "rb") as stream:
                    self.n_lines = limits.count_lines(self.path, stream)
            self.preview = split_preview(self._first_lines(), is_tab_separated=self._is_workbook)
        if not self.preview.rows:
            raise InputError(f"{self.name} is empty.")
        limits.check_shape(self.path, self.n_lines, self.preview.usual_width)

    def read_chunks(self, first_line: int, **options: Any) -> Iterator[pd.DataFrame]:
        """Yield the lines from ``first_line`` on, in numbered columns. ``options`` go to ``read_csv``."""
        n_columns = self.preview.n_columns
        with self._explaining_read_errors(), self._open() as text:
            # skiprows would trip over an unpaired quote in a title.
            for _ in range(first_line):
                text.readline()
            try:
                yield from pd.read_csv(
                    text,
                    sep=self.preview.separator,
                    names=range(n_columns),
                    index_col=False,
                    skipinitialspace=True,
                    chunksize=max(_CHUNK_CELLS // n_columns, _MIN_CHUNK_ROWS),
                    low_memory=False,
                    **options,
                )
            except pd.errors.ParserError as error:
                problem = str(error).rpartition("error: ")[2].strip()
                raise InputError(
                    f"{self.name} is not a regular table: {problem}, counted from below the header.",
                    remedy="Look there for a stray separator or quote.",
                ) from None

    def read_text(self, first_line: int) -> pd.DataFrame:
        """Return the lines from ``first_line`` on as cells of trimmed text, without the empty rows."""
        n_cells = self.n_lines * self.preview.usual_width
        limits.check_limit(self.path, n_cells, limits.MAX_WORKBOOK_CELLS, "cells", remedy="")
        chunks = self.read_chunks(first_line, dtype=str, na_filter=False)
        cells = pd.concat(chunks).fillna("")
        cells = cells.apply(lambda column: column.str.strip())
        return cells[(cells != "").any(axis=1)]

    def _open(self) -> IO[str]:
        if self._is_workbook:
            return StringIO(self._worksheet_text)
        return self._opener(self.path, "rt", encoding=self._encoding)

    def _first_lines(self) -> list[str]:
        """Read the lines of the preview, and refuse one with too many columns before it is split."""
        lines = []
        n_characters = 0
        with self._open() as text:
            for line in islice(text, _MAX_PREVIEW_LINES):
                n_separators = max(line.count(separator) for separator in SEPARATORS)
                limits.check_shape(self.path, 1, n_separators)
                lines.append(line)
                n_characters += len(line)
                if n_characters > _MAX_PREVIEW_CHARACTERS:
                    break
        return lines

    @contextmanager
    def _explaining_read_errors(self) -> Iterator[None]:
        """Turn the errors of decoders and archives into ones that name the file."""
        try:
            yield
        except UnicodeError:
            encoding = self._encoding.removesuffix("-sig")
            examples = (Suggestion("encoding", "cp1252"), " or ", Suggestion("encoding", "utf-16"))
            raise InputError(
                f"{self.name} is not {encoding} text.",
                remedy=("Save it as CSV UTF-8, or pass its encoding, such as ", *examples, "."),
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile, BadZipFile, csv.Error) as error:
            raise InputError(f"{self.name} is damaged, or is not what its name says: {error}.") from None


def _worksheet_as_text(path: Path, worksheet: str | None) -> str:
    """Return the named worksheet, or else the first visible one, as tab-separated text."""
    limits.check_workbook(path)
    with pd.ExcelFile(path, engine="openpyxl") as excel:
        titles = [sheet.title for sheet in excel.book.worksheets if sheet.sheet_state == "visible"]
        if worksheet is not None and worksheet not in titles:
            raise InputError(Argument("worksheet", worksheet), f" is not in {path.name}, which has {titles}.")
        if worksheet is None and len(titles) > 1:
            warn_with_examples(f"Of a workbook's {len(titles)} worksheets, only the first was read.", titles)
        sheet = excel.book[worksheet or titles[0]]
        n_cells = (sheet.max_row or 0) * (sheet.max_column or 0)
        remedy = "Delete any stray cells beyond the table, or save it as CSV."
        limits.check_limit(path, n_cells, limits.MAX_WORKBOOK_CELLS, "cells", remedy)
        cells = pd.read_excel(excel, sheet.title, header=None, dtype=object, na_filter=False)
    return cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n")

"""Opening a table's file, whether it is text, compressed text or a workbook."""

import codecs
import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from io import StringIO
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import IO, Any

import pandas as pd

from scglean._calls.messages import Argument, InputError, InputWarning, Suggestion, Wording
from scglean._io import limits
from scglean._io.compression import expanded, expanded_name
from scglean._io.refusals import check_readable
from scglean._io.tables.layout import SEPARATORS, Header, find_header, split_preview
from scglean._io.tables.workbooks import is_workbook, worksheet_as_text

#: The layout is told from this many lines, or from fewer if they are very long.
_MAX_PREVIEW_LINES = 200
_MAX_PREVIEW_CHARACTERS = 3 * limits.MAX_LINE_BYTES
#: The rest is parsed in chunks of about this many cells, to bound the parser's memory.
_CHUNK_CELLS = 2**22
_MIN_CHUNK_ROWS = 100
_MAX_NAMES_IN_WARNING = 10
_MATRIX_SUFFIXES = (".h5", ".h5ad", ".mtx")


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
        self,
        path: str | PathLike[str],
        encoding: str | None = None,
        worksheet: str | None = None,
        *,
        argument: str = "worksheet",
    ) -> None:
        self.path = Path(path).expanduser()
        self.name = self.path.name
        if self.path.is_dir() or expanded_name(self.path).suffix.lower() in _MATRIX_SUFFIXES:
            remedy = Wording("A matrix is for sg.read. ", ""), "A sheet or a list must be CSV, TSV or .xlsx."
            raise InputError(f"{self.name} is not a table.", remedy=remedy)
        check_readable(self.path)
        self._encoding = (
            "utf-8-sig" if encoding is None or codecs.lookup(encoding).name == "utf-8" else encoding
        )
        self._worksheet_text = None
        if is_workbook(self.path):
            self._worksheet_text, titles = worksheet_as_text(self.path, worksheet, argument)
            if worksheet is None and len(titles) > 1:
                warn_with_examples(
                    f"Of a workbook's {len(titles)} worksheets, only the first was read.", titles
                )
            self.n_lines = self._worksheet_text.count("\n")
        elif (
            worksheet is not None and argument != "worksheet"
        ):  # one table's worksheet may stand beside other inputs
            raise InputError(
                Argument(argument, worksheet), f" was passed, but {self.name} is not a workbook."
            )
        else:
            with expanded(self.path) as stream:
                self.n_lines = limits.count_lines(self.path, stream)
        self._split_preview(0, "\t" if is_workbook(self.path) else None, _MAX_PREVIEW_LINES)
        if not self.preview.rows:
            raise InputError(f"{self.name} is empty.")

    @cached_property
    def header(self) -> Header:
        """The header of a file whose format does not say where it is."""
        return find_header(self.preview, self.name)

    def from_line(self, first_line: int, separator: str, *, n_more_lines: int = 0) -> "TableFile":
        """Return the file with its preview taken where the format says that the table starts."""
        table = copy.copy(self)
        table._split_preview(first_line, separator, _MAX_PREVIEW_LINES + n_more_lines)
        return table

    def lines(self) -> Iterator[str]:
        """Yield the file's lines."""
        with self._open() as text:
            yield from text

    def read_chunks(self, first_line: int, **options: Any) -> Iterator[pd.DataFrame]:
        """Yield the lines from ``first_line`` on, in numbered columns. ``options`` go to ``read_csv``."""
        n_columns = self.preview.n_columns
        with self._open() as text:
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
        n_cells = self.n_lines * self.preview.n_columns
        limits.check_limit(self.path, n_cells, limits.MAX_WORKBOOK_CELLS, "cells", remedy="")
        chunks = self.read_chunks(first_line, dtype=str, na_filter=False)
        cells = pd.concat(chunks).fillna("")
        cells = cells.apply(lambda column: column.str.strip())
        return cells[(cells != "").any(axis=1)]

    def _split_preview(self, first_line: int, separator: str | None, n_lines: int) -> None:
        """Split some lines, and refuse one with too many columns before it is split."""
        lines = []
        n_characters = 0
        for line in islice(self.lines(), first_line, first_line + n_lines):
            limits.check_shape(self.path, 1, max(line.count(mark) for mark in SEPARATORS))
            if "\0" in line:
                raise self._encoding_error()
            lines.append(line)
            n_characters += len(line)
            if n_characters > _MAX_PREVIEW_CHARACTERS:
                break
        preview = split_preview(lines, separator)
        self.preview = replace(preview, end_lines=[first_line + end for end in preview.end_lines])
        limits.check_shape(self.path, self.n_lines, self.preview.n_columns)

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        if self._worksheet_text is not None:
            yield StringIO(self._worksheet_text, newline=None)
            return
        try:
            with expanded(self.path, self._encoding) as text:
                yield text
        except UnicodeError:
            raise self._encoding_error() from None

    def _encoding_error(self) -> InputError:
        examples = (Suggestion("encoding", "cp1252"), " or ", Suggestion("encoding", "utf-16"))
        return InputError(
            f"{self.name} is not {self._encoding.removesuffix('-sig')} text.",
            remedy=("Save it as CSV UTF-8, or pass its encoding, such as ", *examples, "."),
        )

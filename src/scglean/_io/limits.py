"""How large an input may be. Each check runs before the memory that it guards is taken."""

import math
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from scglean._calls.messages import InputError

MAX_BYTES = 4_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 250_000
MAX_VALUES = 1_000_000_000
MAX_LINE_BYTES = 8_000_000
#: Every cell of a workbook passes through a Python object, at ten times the cost of one in text.
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_WORKBOOK_CELLS = 50_000_000
#: Each becomes a column of ``obs``. GEO and GCT files have dozens.
MAX_SAMPLE_FIELDS = 2000
#: JSON is parsed whole. A panel of 5,000 genes takes a few megabytes.
MAX_PANEL_BYTES = 100_000_000
#: A matrix is loaded whole. Larger data are for the library, which reads them block by block.
MAX_LOADED_BYTES = 128_000_000_000

_BLOCK_BYTES = 2**18
_CONVERT_TO_H5AD = "Convert it to .h5ad, which has no such limit."


def check_limit(path: Path, amount: int, maximum: int, unit: str, remedy: str = _CONVERT_TO_H5AD) -> None:
    """Refuse a file whose ``amount`` of something, such as rows or bytes, is above ``maximum``."""
    if amount > maximum:
        raise InputError(f"{path.name} is over the limit of {maximum:,} {unit}.", remedy=remedy)


def count_lines(path: Path, stream: IO[bytes]) -> int:
    """Count the lines in one pass of constant memory, which stops at the first limit that is exceeded.

    The expanded bytes are counted too, because gzip does not record a size past 4 GiB.
    """
    check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    n_bytes = 0
    n_lines = 0
    n_bytes_in_line = 0
    while block := stream.read(_BLOCK_BYTES):
        n_line_ends = block.count(b"\n") or block.count(b"\r")
        n_bytes += len(block)
        n_lines += n_line_ends
        n_bytes_in_line = 0 if n_line_ends else n_bytes_in_line + len(block)
        check_limit(path, n_bytes, MAX_BYTES, "bytes when expanded")
        check_limit(path, n_lines, MAX_ROWS, "rows")
        check_limit(path, n_bytes_in_line, MAX_LINE_BYTES, "bytes in a line")
    return n_lines


def check_shape(path: Path, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too wide, or too large to hold."""
    check_limit(path, n_columns, MAX_COLUMNS, "columns")
    check_limit(path, n_rows * n_columns, MAX_VALUES, "values")


def check_sample_fields(path: Path, n_fields: int, n_samples: int) -> None:
    """Refuse a file whose own annotations of its samples are too many."""
    remedy = "Save the values as a plain table, and the annotations that you need as a sample sheet."
    check_limit(path, n_fields, MAX_SAMPLE_FIELDS, "annotations of a sample", remedy)
    check_limit(path, n_fields * n_samples, MAX_WORKBOOK_CELLS, "cells", remedy)


def check_loaded_size(path: Path, n_bytes: int) -> None:
    """Refuse a matrix whose arrays, by their declared sizes, are too large to load."""
    remedy = "Open it as a backed .h5ad in Python, where scglean reads it block by block."
    check_limit(path, n_bytes, MAX_LOADED_BYTES, "bytes when expanded", remedy)


def check_store_size(path: Path, root: Any) -> None:
    """Add up the bytes of an HDF5 or Zarr group from the shapes of its arrays, none of which is read."""

    def n_bytes(node: Any) -> int:
        if hasattr(node, "shape"):
            return math.prod(node.shape or ()) * node.dtype.itemsize
        return sum(n_bytes(node[name]) for name in node)

    check_loaded_size(path, n_bytes(root))


def check_workbook(path: Path) -> None:
    """Refuse a workbook by the sizes that its archive declares, beyond which ``zipfile`` does not read."""
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_limit(path, size, MAX_WORKBOOK_BYTES, "bytes when expanded", "Save the table as CSV.")

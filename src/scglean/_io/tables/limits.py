"""How large a table may be. Each check runs before the memory that it guards is taken."""

from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

MAX_BYTES = 4_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 250_000
MAX_VALUES = 1_000_000_000
MAX_LINE_BYTES = 8_000_000
#: Every cell of a workbook passes through a Python object, at ten times the cost of one in text.
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_WORKBOOK_CELLS = 50_000_000

_AS_ANNDATA = "Convert it to .h5ad, which has no such limit."


def check_limit(path: Path, amount: int, most: int, what: str, remedy: str = _AS_ANNDATA) -> None:
    """Refuse a file that has more than ``most`` of ``what``."""
    if amount > most:
        raise ValueError(f"{path.name} is over the limit of {most:,} {what}. {remedy}")


def count_lines(path: Path, stream: IO[bytes] | Any) -> int:
    """One pass in constant memory, which stops at the first limit: gzip does not record a size past 4 GiB."""
    check_limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    n_bytes = n_lines = unbroken = 0
    while block := stream.read(2**18):
        n_ends = block.count(b"\n") or block.count(b"\r")
        n_bytes, n_lines, unbroken = (
            n_bytes + len(block),
            n_lines + n_ends,
            0 if n_ends else unbroken + len(block),
        )
        check_limit(path, n_bytes, MAX_BYTES, "bytes when expanded")
        check_limit(path, n_lines, MAX_ROWS, "rows")
        check_limit(path, unbroken, MAX_LINE_BYTES, "bytes in a line")
    return n_lines


def check_shape(path: Path, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too wide, or too large to hold."""
    check_limit(path, n_columns, MAX_COLUMNS, "columns")
    check_limit(path, n_rows * n_columns, MAX_VALUES, "values")


def check_workbook(path: Path) -> None:
    """By the sizes that the archive declares, beyond which ``zipfile`` does not read."""
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    check_limit(path, size, MAX_WORKBOOK_BYTES, "bytes when expanded", "Save the table as CSV.")

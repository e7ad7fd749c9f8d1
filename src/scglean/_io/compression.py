"""Compressed files, which are known by their suffix."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from scglean._io.damage import damaged

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: The end of a pattern for a file's name.
COMPRESSED = r"(?:\.gz|\.bz2|\.xz)?"


def expanded_name(path: Path) -> Path:
    """Return the path that the file would have after it was expanded."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


@contextmanager
def expanded(path: Path, encoding: str | None = None) -> Iterator[IO[Any]]:
    """Open a file, plain or compressed, as bytes or, given an ``encoding``, as text."""
    opener = _OPENERS.get(path.suffix.lower(), open)
    try:
        with opener(path, "rb" if encoding is None else "rt", encoding=encoding) as stream:
            yield stream
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):  # the system's errors have a number, and gzip's and bz2's have none
            raise
        raise damaged(path, error) from None

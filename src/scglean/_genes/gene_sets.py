"""Gene sets in GMT files."""

import gzip
from os import PathLike
from pathlib import Path

from scglean._calls.messages import (
    InputError,
)


def read_gmt(path: str | PathLike[str]) -> dict[str, list[str]]:
    """Each line is a set's name, its description and its genes, between tabs. It may be gzipped."""
    path = Path(path)
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(content.decode("utf-8-sig", errors="replace").split("\n"), 1):
        if not line.strip():
            continue
        fields = [field.strip() for field in line.split("\t")]
        if len(fields) < 2:
            raise InputError(
                f"Line {number} of {path} is not GMT: a name, a description and genes, between tabs."
            )
        if fields[0] in sets:
            raise InputError(
                f"Line {number} of {path} names the set {fields[0]!r} again. Rename one of them."
            )
        sets[fields[0]] = [gene for gene in fields[2:] if gene]
    return sets

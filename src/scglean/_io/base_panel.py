"""The fixed panel that an add-on is designed for."""

from collections.abc import Iterable
from os import PathLike

from scglean._genes.names import GeneNames, as_names
from scglean._io.tables import read_genes

#: Text that ends so is the name of a file, and any other the name of a gene.
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".gz")


def read_base(base: Iterable[str] | PathLike[str], known: GeneNames) -> list[str]:
    """Return the genes of a list, or those of a vendor's file by the kind of name that ``known`` has."""
    if isinstance(base, PathLike) or (isinstance(base, str) and base.lower().endswith(_SUFFIXES)):
        return read_genes(base, known=known)
    return as_names(base)

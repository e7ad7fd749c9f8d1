"""The fixed panel that an add-on is designed for."""

from collections.abc import Iterable
from os import PathLike

import numpy as np

from scglean._genes.names import GeneNames, as_names
from scglean._io.tables import read_genes

#: Text that ends so is the name of a file, and any other the name of a gene.
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", ".gz")


def read_base(
    base: Iterable[str] | PathLike[str], known: GeneNames, encoding: str | None = None
) -> list[str]:
    """Return the genes of a list or of a vendor's file, for data that have the genes ``known``.

    A gene that those data call by an older symbol is given by its id, if both have ids.
    """
    if not isinstance(base, PathLike) and not (isinstance(base, str) and base.lower().endswith(_SUFFIXES)):
        return as_names(base)
    names = read_genes(base, encoding=encoding, known=known)
    ids = read_genes(base, encoding=encoding, known=GeneNames.of(known.id))
    if len(ids) != len(names):  # blanks or repeats, so that the two cannot be paired
        return names
    is_renamed = (known.find(names) < 0) & (known.find(ids) >= 0)
    return np.where(is_renamed, ids, names).tolist()

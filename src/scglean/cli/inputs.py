"""Options whose values are lists of genes, groups or columns."""

import csv
import os
from collections.abc import Sequence

from scglean._calls.messages import Argument, InputError
from scglean._genes.names import GeneNames
from scglean._io.tables import read_genes

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".xls", ".json", ".gz", ".bz2", ".xz")


def read_gene_options(
    values: Sequence[str], encoding: str | None, known: GeneNames | None = None
) -> list[str]:
    """Read the values of an option, each of which is a file of genes, or names between commas."""
    genes = []
    for value in values:
        if value.lower().endswith(_LIST_SUFFIXES) or os.path.isfile(value):  # noqa: PTH113 (Path raises on a long list)
            genes += read_genes(value, encoding=encoding, known=known)
        else:
            genes += filter(None, map(str.strip, value.split(",")))
    return genes


def read_restriction_option(value: str) -> tuple[str, list[str]]:
    """Read ``COLUMN=GROUP,GROUP``. A group with a comma in its name stands in double quotes, as in a CSV."""
    column, _, groups = value.partition("=")
    if not column or not groups:
        raise InputError(
            Argument("restrict_to", value), " must be a column and its groups, such as fssc=0,3."
        )
    return storable(column), next(csv.reader(groups.splitlines(), skipinitialspace=True))


def storable(column: str) -> str:
    """Return a column's name as .h5ad can hold it."""
    return column.replace("/", "_")

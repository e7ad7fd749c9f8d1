"""From the paths that a user types to one AnnData."""

import csv
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from anndata import AnnData

from scglean._calls.messages import Argument, InputError
from scglean._io.joining import input_names, join_inputs
from scglean._io.matrices import is_matrix, read_matrix
from scglean._io.tables import read_genes, read_table
from scglean._io.tables.sample_sheet import read_sheet, with_samples

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".xls", ".gz")


def read_gene_options(values: Sequence[str], encoding: str | None) -> list[str]:
    """Read the values of an option, each of which is a file of genes, or names between commas."""
    genes = []
    for value in values:
        if value.lower().endswith(_LIST_SUFFIXES) or os.path.isfile(value):  # noqa: PTH113 (Path raises on a long list)
            genes += read_genes(value, encoding=encoding)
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


def read_inputs(
    paths: Sequence[Path], samples: Path | None, table: Mapping[str, Any]
) -> tuple[AnnData, str | None]:
    """Return the data and, of several inputs, the column of ``obs`` that says which each cell came from."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("The same input is given twice.", remedy="Give each once.")
    sheet = None if samples is None else read_sheet(samples, table["encoding"])
    parts = []
    with warnings.catch_warnings():
        if len(paths) > 1:  # one sheet serves them all
            warnings.filterwarnings("ignore", "The matrix lacks")
        for path in paths:
            if not is_matrix(path):
                parts.append(read_table(path, sheet, **table))
            elif sheet is None:
                parts.append(read_matrix(path))
            else:
                parts.append(with_samples(read_matrix(path), sheet, table["sample_column"]))
    adata, batch_key = (parts[0], None) if len(parts) == 1 else join_inputs(parts, input_names(paths))
    for annotations in (adata.obs, adata.var):
        annotations.columns = annotations.columns.map(storable)
    return adata, batch_key


def storable(column: str) -> str:
    """Return a column's name as .h5ad can hold it."""
    return column.replace("/", "_")

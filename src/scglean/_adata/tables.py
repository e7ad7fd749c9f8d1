"""``obs``, ``var`` and ``uns`` as ordinary objects, which those of ``read_lazy`` are not."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from scglean._calls.arguments import nearest
from scglean._calls.messages import (
    Argument,
    InputError,
    Wording,
)
from scglean._genes.names import GeneNames
from scglean._matrix.storage import is_dask


def in_memory(element: Any) -> Any:
    """Load a lazy table or array, or those within a mapping. Anything else is returned as it is."""
    if is_lazy_table(element):
        return element.to_memory()
    if is_dask(element):
        return element.compute()
    if isinstance(element, Mapping):
        return {name: in_memory(value) for name, value in element.items()}
    return element


def keep_loaded(entries: dict[str, Any]) -> None:
    """Replace the lazy tables and arrays within a dict by their values, so that they are read only once."""
    for name, value in entries.items():
        if isinstance(value, dict):
            keep_loaded(value)
        elif is_lazy_table(value) or is_dask(value):
            entries[name] = in_memory(value)


def is_lazy_table(element: Any) -> bool:
    """Whether this is the table that ``read_lazy`` makes of a data frame."""
    return hasattr(element, "iloc") and not isinstance(element, pd.DataFrame | pd.Series)


def column(table: Any, name: str, argument: str, table_name: str) -> pd.Series:
    """Return the column of ``obs`` or ``var`` that an argument names."""
    if name not in table.columns:
        owners = "cells' or samples'" if table_name == "obs" else "genes'"
        where = Wording(f"adata.{table_name}", f"the {owners} annotations")
        raise InputError(
            Argument(argument, name), " is not a column of ", where, ".", remedy=nearest(name, table.columns)
        )
    values = in_memory(table[[name]])[name]
    if isinstance(values, pd.DataFrame):
        raise InputError(f"adata.{table_name} has two columns named {name!r}.", remedy="Rename one of them.")
    return values


def gene_names(var: Any, gene_symbols: str | None = None) -> GeneNames:
    """Return all the names of the genes of ``var``."""
    if gene_symbols is not None:
        column(var, gene_symbols, "gene_symbols", "var")
    return GeneNames.of_table(in_memory(var), gene_symbols)

"""Any input, or several, as one AnnData."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal

from anndata import AnnData

from scglean._calls.entry_point import entry_point
from scglean._calls.messages import InputError
from scglean._io.joining import input_names, join_inputs
from scglean._io.matrices import is_matrix, read_matrix
from scglean._io.tables import read_table
from scglean._io.tables.sample_sheet import Samples, read_sheet, with_samples


@entry_point
def read(
    path: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    samples: Samples | None = None,
    genes_in: Literal["rows", "columns"] | None = None,
    sample_column: str | None = None,
    annotations: str | Iterable[str] = (),
    worksheet: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
) -> AnnData:
    """Read any input that the command line takes. The arguments are those of :func:`read_table`."""
    paths = [Path(one).expanduser() for one in ([path] if isinstance(path, str | PathLike) else path)]
    if len({one.resolve() for one in paths}) < len(paths):
        raise InputError("The same input is given twice.", remedy="Give each once.")
    sheet = None if samples is None else read_sheet(samples, encoding)
    parts = []
    with warnings.catch_warnings():
        if len(paths) > 1:  # one sheet serves them all
            warnings.filterwarnings("ignore", "The matrix lacks")
        for one in paths:
            if not is_matrix(one):
                part = read_table(
                    one,
                    sheet,
                    genes_in=genes_in,
                    sample_column=sample_column,
                    annotations=annotations,
                    worksheet=worksheet,
                    decimal=decimal,
                    thousands=thousands,
                    encoding=encoding,
                )
            elif sheet is None:
                part = read_matrix(one)
            else:
                part = with_samples(read_matrix(one), sheet, sample_column)
            parts.append(part)
    if len(parts) == 1:
        return parts[0]
    joined, column = join_inputs(parts, input_names(paths))
    joined.uns["read"] = {"batch_key": column}
    return joined

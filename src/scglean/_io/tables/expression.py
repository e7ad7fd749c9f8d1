"""An expression table and its sample sheet, as AnnData."""

from collections.abc import Iterable
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scglean._calls.arguments import check_choice
from scglean._genes.names import as_names
from scglean._io.tables.files import TableFile, warn
from scglean._io.tables.gene_lists import dates_among
from scglean._io.tables.orientation import find_genes_in, require_header, require_row_names
from scglean._io.tables.sample_sheet import Samples, read_sheet, typed, with_samples
from scglean._io.tables.values import Body, read_body


def read_table(
    path: str | PathLike[str],
    samples: Samples | None = None,
    *,
    genes_in: Literal["rows", "columns"] | None = None,
    sample_column: str | None = None,
    annotations: str | Iterable[str] = (),
    worksheet: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
) -> AnnData:
    """Read an expression table as a spreadsheet, R, featureCounts, HTSeq or STAR saved it.

    Titles, comments and summary rows are passed over. Nothing ambiguous is guessed: the error
    names the argument that settles it.

    Parameters
    ----------
    path
        Text, with tabs, commas, semicolons or spaces; the same as ``.gz``; or ``.xlsx``.
    samples
        A sample sheet in any of those forms, or a data frame. Samples that only it or only the
        table has are left out, with a warning.
    genes_in
        By default the sheet's ids settle it or, without a sheet, names that are plainly genes'.
    sample_column
        The sheet's column of ids; by default the one that matches the table.
    annotations
        Columns of the table that hold numbers but no expression values, such as an age. Columns of
        text, and those that the sheet has too, need no mention. Names that it lacks are ignored.
    worksheet
        Of a workbook; by default the first.
    decimal, thousands
        The marks in numbers. The decimal mark is found by itself; a thousands mark never is.
    encoding
        Of both files, if not UTF-8.

    Returns
    -------
    Samples by genes, in the table's order.

    ``X`` : float32
        Dense, or CSR if two thirds of the values are zero. A missing value is NaN.
    ``obs``, ``var`` : category or number
        The sheet's columns, and the table's annotation columns.

    Examples
    --------
    >>> adata = sg.read_table("counts.tsv", samples="sheet.xlsx")
    >>> sg.tl.clearf_pp(adata, "diagnosis")
    """
    check_choice("genes_in", genes_in, ("rows", "columns", None))
    sheet = None if samples is None else read_sheet(samples, encoding)
    file, named = TableFile(path, encoding, worksheet), as_names(annotations)
    body = read_body(file, {*named, *(() if sheet is None else sheet.columns)}, decimal, thousands)
    if not body.values.size:
        raise ValueError(f"{file.name} has no values below its header.")
    require_header(body, sheet, sample_column, file.name)
    direction = genes_in or find_genes_in(body, sheet, sample_column, body.rows.columns.isin(named).any())
    if direction == "rows" or sheet is None:  # a sheet vouches for the samples' ids
        require_row_names(body, "gene" if direction == "rows" else "sample", file.name)
    adata = _as_anndata(body, direction == "rows", file.name)
    return adata if sheet is None else with_samples(adata, sheet, sample_column)


def _as_anndata(body: Body, genes_in_rows: bool, name: str) -> AnnData:
    bare = pd.DataFrame(index=body.columns)
    if genes_in_rows:
        values, obs, var = body.values.T, bare, body.rows.mask(body.rows == "").astype("category")
    else:
        values, obs, var = body.values, typed(body.rows), bare
    if obs.index.has_duplicates:
        twice = obs.index[obs.index.duplicated()][0]
        raise ValueError(f"{name} has the sample {twice!r} twice. Rename one, or add the two together.")
    if dates := dates_among(var.index):
        warn(f"{len(dates)} gene names are dates, as a spreadsheet makes of SEPT2 or MARCH1.", dates)
    if (missing := np.isnan(values)).any():
        warn(
            f"The table lacks {missing.sum():,} values, in {missing.any(0).sum():,} genes.",
            var.index[missing.any(0)],
        )
    mostly_zero = 3 * np.count_nonzero(values) <= values.size
    return AnnData(
        sparse.csr_matrix(values) if mostly_zero else np.ascontiguousarray(values), obs=obs, var=var
    )

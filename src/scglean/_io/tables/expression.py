"""An expression table and its sample sheet, as AnnData."""

from collections.abc import Iterable
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scglean._calls.arguments import check_choice
from scglean._calls.entry_point import entry_point
from scglean._calls.messages import InputError
from scglean._genes.names import as_names
from scglean._io.tables.column_types import infer_types
from scglean._io.tables.files import TableFile, warn_with_examples
from scglean._io.tables.gene_lists import dates_among
from scglean._io.tables.orientation import find_gene_axis, require_header, require_row_names
from scglean._io.tables.sample_sheet import Samples, read_sheet, with_samples
from scglean._io.tables.values import Body, read_body


@entry_point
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
        The table's file. It can be text with tabs, commas, semicolons or spaces between the columns,
        such text compressed as ``.gz``, or an ``.xlsx`` workbook.
    samples
        A sample sheet with a row for each sample, as a file in any of those forms or as a data frame.
        Samples that only the sheet or only the table has are left out, with a warning.
    genes_in
        Whether the genes are the table's ``"rows"`` or its ``"columns"``. By default the sheet's ids
        settle it or, without a sheet, the names and their heading do. The table's shape is never used.
    sample_column
        The column of the sheet that holds the samples' ids. By default it is the one that matches most
        of the table's names.
    annotations
        Columns of the table that hold numbers but no expression values, such as an age. Columns of
        text, and those that the sheet has too, need no mention. Names that the table lacks are ignored.
    worksheet
        The worksheet to read, if the table is a workbook. By default it is the first visible one.
    decimal
        The decimal mark of the table's numbers, ``"."`` or ``","``. By default it is found from the
        first rows.
    thousands
        The mark between thousands in the table's numbers, if they have one. It is never guessed.
    encoding
        The text encoding of both files, such as ``"cp1252"``. By default it is UTF-8.

    Returns
    -------
    A new object of samples by genes, in the table's order.

    ``X`` : float32
        The values, dense, or CSR if at least two thirds of them are zero. A missing value is NaN.
    ``obs``, ``var`` : category or number
        The sheet's columns, and the table's annotation columns.

    See Also
    --------
    scglean.write : Save the data, with any results, as a file that keeps them.
    scglean.tl.clearf_pp : Rank the genes by how well they separate the samples' classes.

    Examples
    --------
    >>> adata = sg.read_table("counts.tsv", samples="sheet.xlsx")
    >>> sg.tl.clearf_pp(adata, "diagnosis")
    """
    check_choice("genes_in", genes_in, ("rows", "columns", None))
    sheet = None if samples is None else read_sheet(samples, encoding)
    file = TableFile(path, encoding, worksheet)
    annotations = as_names(annotations)
    sheet_columns = () if sheet is None else sheet.columns
    body = read_body(file, {*annotations, *sheet_columns}, decimal, thousands)
    if not body.values.size:
        raise InputError(f"{file.name} has no values below its header.")
    require_header(body, sheet, sample_column, file.name)

    rows_have_labels = body.rows.columns.isin(annotations).any()
    gene_axis = genes_in or find_gene_axis(body, sheet, sample_column, rows_have_labels=rows_have_labels)
    if gene_axis == "rows":
        require_row_names(body, "gene", file.name)
    elif sheet is None:  # a sheet vouches for the samples' ids
        require_row_names(body, "sample", file.name)
    adata = _as_anndata(body, gene_axis, file.name)
    return adata if sheet is None else with_samples(adata, sheet, sample_column)


def _as_anndata(body: Body, gene_axis: str, file_name: str) -> AnnData:
    """Turn the table so that samples are rows, and warn of genes that are dates or lack values."""
    if gene_axis == "rows":
        values = body.values.T
        obs = pd.DataFrame(index=body.columns)
        var = body.rows.mask(body.rows == "").astype("category")
    else:
        values = body.values
        obs = infer_types(body.rows)
        var = pd.DataFrame(index=body.columns)
    if obs.index.has_duplicates:
        repeated = obs.index[obs.index.duplicated()][0]
        raise InputError(
            f"{file_name} has the sample {repeated!r} twice.", remedy="Rename one, or add the two together."
        )
    dates = dates_among(var.index)
    if dates:
        summary = f"{len(dates)} gene names are dates, as a spreadsheet makes of SEPT2 or MARCH1."
        warn_with_examples(summary, dates)
    is_missing = np.isnan(values)
    if is_missing.any():
        incomplete_genes = var.index[is_missing.any(axis=0)]
        summary = f"The table lacks {is_missing.sum():,} values, in {len(incomplete_genes):,} genes."
        warn_with_examples(summary, incomplete_genes)
    is_mostly_zero = 3 * np.count_nonzero(values) <= values.size
    matrix = sparse.csr_matrix(values) if is_mostly_zero else np.ascontiguousarray(values)
    return AnnData(matrix, obs=obs, var=var)

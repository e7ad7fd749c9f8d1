"""An expression table in any format, and its sample sheet, as AnnData."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal

from anndata import AnnData

from scglean._calls.entry_point import entry_point
from scglean._genes.names import as_names
from scglean._io.formats import cosmx, gct, geo, long_table, merscope, rhapsody
from scglean._io.samples import Samples, read_samples
from scglean._io.tables.files import TableFile
from scglean._io.tables.options import TableOptions
from scglean._io.tables.plain import read_plain


@entry_point
def read_table(
    path: str | PathLike[str],
    samples: Samples | None = None,
    *,
    genes_in: Literal["rows", "columns"] | None = None,
    sample_column: str | None = None,
    annotations: str | Iterable[str] = (),
    gene_columns: str | Iterable[str] = (),
    worksheet: str | None = None,
    samples_worksheet: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
) -> AnnData:
    """Read an expression table as a spreadsheet, R, featureCounts, HTSeq or STAR saved it.

    Titles, comments and summary rows are passed over. Nothing ambiguous is guessed: the error
    names the argument that settles it. Unlike :func:`read`, it leaves control probes and spike-ins in ``X``.

    Parameters
    ----------
    path
        The table's file. It can be text with tabs, commas, semicolons or spaces between the columns,
        such text compressed as ``.gz``, ``.bz2`` or ``.xz``, or an ``.xlsx`` workbook. The table can be wide
        or long, a GEO series matrix, GCT, or that of MERSCOPE, CosMx or BD Rhapsody.
    samples
        A sample sheet with a row for each sample, as a file in any of those forms or as a data frame.
        It can also be a CLS file, or a GEO series matrix.
        Samples that only the sheet or only the table has are left out, with a warning.
    genes_in
        Whether the genes are the table's ``"rows"`` or its ``"columns"``. By default the sheet's ids
        settle it or, without a sheet, the names and their heading do. The table's shape is never used.
    sample_column
        The column of the sheet that holds the samples' ids. By default it is the one that matches most
        of the table's names.
    annotations
        Columns of the table that hold numbers but no expression values. Columns of text, those that the
        sheet has too, and usual ones such as ``age`` need no mention. Names that the table lacks are ignored.
    gene_columns
        Columns that hold expression values, although their headings look unlike the other genes'.
    worksheet
        The worksheet to read, if the table is a workbook. By default it is the first visible one.
    samples_worksheet
        The worksheet that holds the sample sheet. Without ``samples``, it is one of the table's workbook.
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
    scglean.read : Read any input, with only the genes in ``X``.
    scglean.write : Save the data, with any results, as a file that keeps them.
    scglean.tl.clearf_pp : Rank the genes by how well they separate the samples' classes.

    Examples
    --------
    >>> adata = sg.read_table("counts.tsv", samples="sheet.xlsx")
    >>> sg.tl.clearf_pp(adata, "diagnosis")
    """
    path = Path(path).expanduser()
    sheet, worksheet = read_samples([path], samples, worksheet, samples_worksheet, encoding)
    options = TableOptions(
        sheet=sheet.by_id,
        sample_column=sample_column,
        genes_in=genes_in,
        annotations=as_names(annotations),
        gene_columns=as_names(gene_columns),
        worksheet=worksheet,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
    )
    return sheet.added_to(read_any_table(path, options), sample_column)


def read_any_table(path: Path, options: TableOptions) -> AnnData:
    """Read a table by the rules of its format, if its first lines or its name show one."""
    file = TableFile(path, options.encoding, options.worksheet)
    for table_format in (geo, gct):
        if table_format.matches(file):
            return table_format.read(file, options)
    if (adata := long_table.read_if_long(file, options)) is not None:
        return adata
    for table_format in (cosmx, merscope, rhapsody):
        if options.genes_in != "rows" and table_format.matches(file):
            return table_format.read(file, options)
    return read_plain(file, options)

"""Any input, or several, as one AnnData."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Literal

import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from scglean._calls.entry_point import entry_point
from scglean._calls.messages import Argument, InputError
from scglean._genes.names import as_names
from scglean._io.formats.anndata_files import is_anndata
from scglean._io.joining import input_names, join_inputs
from scglean._io.samples import Samples, read_samples
from scglean._io.sources import find_matrices, read_matrix
from scglean._io.tables.options import TableOptions


@entry_point
def read(
    path: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    samples: Samples | None = None,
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
    """Read what an instrument, a pipeline, a repository or a spreadsheet wrote, with only genes in ``X``.

    It reads everything that the command line takes. Nothing ambiguous is guessed: the error names the
    argument that settles it. A format that is not read is refused with the line that converts it.

    Parameters
    ----------
    path
        A file or folder, or a list of them. Each can be ``.h5ad`` or Zarr; the output of Xenium, MERSCOPE,
        CosMx, Cell Ranger, STARsolo, Parse or BD Rhapsody, or its matrix file alone; a GEO series matrix;
        GCT; or a wide or long table, as text or ``.xlsx``. Several paths, or several samples in one folder,
        are joined as batches, on the genes that all of them have.
    samples
        A sheet with a row for each sample, cell or batch, as a table's file or a data frame. It can also be
        a CLS file, or a GEO series matrix. Samples that only one side has are left out, with a warning.
    genes_in
        Whether a table's genes are its ``"rows"`` or its ``"columns"``. By default the format, the sheet's
        ids or the names settle it. The table's shape is never used.
    sample_column
        The column of the sheet that holds the ids. By default it is the one that matches most of them.
    annotations
        Columns of a table that hold numbers but no expression values. Columns of text, those that the
        sheet has too, and usual ones such as ``age`` need no mention.
    gene_columns
        Columns of a table that hold expression values, although their headings look unlike the other genes'.
    worksheet
        The worksheet with the values, if the input is a workbook. By default it is the first visible one.
    samples_worksheet
        The worksheet that holds the sample sheet. Without ``samples``, it is one of the input's workbook.
    decimal
        The decimal mark of a table's numbers, ``"."`` or ``","``. By default it is found from the first rows.
    thousands
        The mark between thousands in a table's numbers, if they have one. It is never guessed.
    encoding
        The encoding of the text files, such as ``"cp1252"``. By default it is UTF-8.

    Returns
    -------
    A new object of cells or samples by genes. An ``.h5ad`` or a Zarr store is returned as it was saved.

    ``X`` : float32
        The genes' values. A missing value is NaN.
    ``obs``, ``var`` : category or number
        The file's own annotations, and the sheet's columns.
    ``obs["control_counts"]`` : float32
        Each cell's total of control probes and unused codewords, if there are any.
    ``obsm["spatial"]`` : float64
        The cells' x and y, if an instrument's table of cells is beside the matrix.
    ``obsm["other_features"]``, ``uns["other_features"]``
        The values and the names of the features that are not genes: controls, antibodies and spike-ins.
    ``obs["batch"]`` : category
        Which of several inputs a cell came from. ``uns["read"]["batch_key"]`` is the name of this column,
        which is ``"input_batch"`` if the data have a ``"batch"`` of their own.

    See Also
    --------
    scglean.write : Save the data, with any results, as a file that keeps them.

    Examples
    --------
    >>> cells = sg.read("output-XETG00001__0001__Region_1")
    >>> study = sg.read("GSE2034_series_matrix.txt.gz")
    >>> leukaemia = sg.read("Leukemia.gct", samples="Leukemia.cls")
    """
    paths = _as_paths(path)
    matrices = _named_matrices(paths)
    sheet, worksheet = read_samples(paths, samples, worksheet, samples_worksheet, encoding)
    lists_batches = sheet.lists_batches(list(matrices), sample_column)
    options = TableOptions(
        sheet=None if lists_batches else sheet.by_id,
        sample_column=sample_column,
        genes_in=genes_in,
        annotations=as_names(annotations),
        gene_columns=as_names(gene_columns),
        worksheet=worksheet,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
    )
    parts = [read_matrix(matrix, options) for matrix in matrices.values()]
    may_replace = any(map(is_anndata, matrices.values()))
    if len(parts) == 1:
        return sheet.added_to(parts[0], sample_column, may_replace=may_replace)
    adata, batch_key = join_inputs(parts, list(matrices), () if sheet.by_id is None else sheet.by_id.columns)
    adata.uns["read"] = {"batch_key": batch_key}
    if lists_batches:
        return sheet.added_to_batches(adata, batch_key, sample_column)
    adata.obs_names = sheet.names_of_joined(adata, parts, sample_column)
    return sheet.added_to(adata, sample_column, may_replace=may_replace)


def _as_paths(path: str | PathLike[str] | Iterable[str | PathLike[str]]) -> list[Path]:
    given = [path] if isinstance(path, str | PathLike) else list(path)
    if not given or not all(isinstance(one, str | PathLike) for one in given):
        raise InputError(
            Argument("path"), " must be the path of a file or a folder, or a list of such paths."
        )
    return [Path(one).expanduser() for one in given]


def _named_matrices(paths: list[Path]) -> dict[str, Path]:
    """Return each matrix under the name of its batch: its prefix within a folder, or else its path's name."""
    found = [find_matrices(path) for path in paths]
    matrices = [matrix for of_path in found for matrix in of_path.values()]
    if len({matrix.resolve() for matrix in matrices}) < len(matrices):
        raise InputError("The same input is given twice.", remedy="Give each once.")
    names: list[str] = []
    for name, of_path in zip(input_names(paths), found, strict=True):
        names += [name] if len(of_path) == 1 else [sample or name for sample in of_path]
    return dict(zip(make_index_unique(pd.Index(names)), matrices, strict=True))

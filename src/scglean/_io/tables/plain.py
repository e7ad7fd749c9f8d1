"""A table of no particular format, whose headings and names must show what it holds."""

import logging
import re
from collections.abc import Collection
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scglean._calls.messages import InputError
from scglean._io.tables.column_roles import assign_roles, covariate_columns
from scglean._io.tables.column_types import infer_types
from scglean._io.tables.covariates import is_covariate, require_clear_columns
from scglean._io.tables.files import TableFile, warn_with_examples
from scglean._io.tables.gene_lists import dates_among
from scglean._io.tables.layout import NUMBER, Header, without_first_rows
from scglean._io.tables.options import TableOptions
from scglean._io.tables.orientation import find_gene_axis, require_header, require_row_names
from scglean._io.tables.values import Body, as_body, read_rows

logger = logging.getLogger(__name__)

#: What a spreadsheet makes of an id of over eleven digits.
_ROUNDED_ID = re.compile(r"\d[.,]?\d*E\+\d\d")


def read_plain(file: TableFile, options: TableOptions) -> AnnData:
    """Read a table with its genes in rows or in columns, and with any annotations on either side."""
    header, label_rows = _split_label_rows(file, options)
    covariates = [] if options.genes_in == "rows" else _covariates(header, options)
    body = _read_body(file, header, options, covariates)
    require_header(body, options, file.name)
    gene_axis = "rows" if label_rows else find_gene_axis(body, options)
    if gene_axis == "rows":
        if covariates:  # samples that are called "treated" or "day"
            body = _read_body(file, header, options, ())
        require_row_names(body, "gene", file.name)
        return as_anndata(_without_covariate_rows(body, label_rows, options), "rows", file.name)
    if options.sheet is None:  # a sheet vouches for the samples' ids
        require_row_names(body, "sample", file.name)
    if all(is_covariate(name) and name not in options.gene_columns for name in body.columns):
        raise InputError(
            f"{file.name} has no genes: its numbers are {body.columns[:5].tolist()}.",
            remedy="Is it the sample sheet, not the table?",
        )
    require_clear_columns(body.columns, body.values, options.gene_columns, file.name)
    _log_covariates(covariates)
    return as_anndata(body, "columns", file.name)


def read_cells_in_rows(file: TableFile, options: TableOptions) -> Body:
    """Read an instrument's table, which is known to have a row for each cell."""
    header = file.header
    return _read_body(file, header, options, [*_covariates(header, options), "fov", "cell_ID"])


def _split_label_rows(file: TableFile, options: TableOptions) -> tuple[Header, dict[str, dict[str, str]]]:
    """Take the rows that describe the samples, such as ``group``, from just below the header.

    One of them must be without numbers, since samples in rows can have such names too.
    """
    header = file.header

    def is_label(row: list[str]) -> bool:
        return row[0] in options.annotations or is_covariate(row[0])

    rows = list(takewhile(is_label, header.rows_below[:-1]))
    if options.genes_in == "columns" or all(any(map(NUMBER.fullmatch, row)) for row in rows):
        return header, {}
    labels = {row[0]: dict(zip(header.headings, row, strict=True)) for row in rows}
    return without_first_rows(file.preview, header, len(rows)), labels


def _covariates(header: Header, options: TableOptions) -> list[str]:
    """Return the headings of the columns of numbers that describe samples, unless there is no other."""
    roles = assign_roles(header, options.annotations, options.gene_columns)
    columns = covariate_columns(header, roles, options.gene_columns)
    return [header.headings[column] for column in columns if len(columns) < len(roles.numeric)]


def _log_covariates(names: Collection[str]) -> None:
    if len(names):
        logger.info("These describe the samples, and are not genes: %s.", ", ".join(names))


def _read_body(file: TableFile, header: Header, options: TableOptions, covariates: Collection[str]) -> Body:
    sheet_columns = () if options.sheet is None else options.sheet.columns
    roles = assign_roles(header, {*options.annotations, *sheet_columns, *covariates}, options.gene_columns)
    text, values = read_rows(file, header, roles, options)
    return as_body(text, values, roles, file.name)


def _without_covariate_rows(body: Body, label_rows: dict[str, dict[str, str]], options: TableOptions) -> Body:
    """Annotate the samples with the labels, and with any rows among the genes that describe them."""
    names = body.rows.index
    is_moved = names.isin(options.annotations) | np.array([is_covariate(name) for name in names])
    is_moved &= ~names.isin(options.gene_columns) & ~is_moved.all()
    annotations = {name: [labels[sample] for sample in body.columns] for name, labels in label_rows.items()}
    for name, row in zip(names[is_moved], body.values[is_moved], strict=True):
        annotations[name] = [np.format_float_positional(value, trim="-") for value in row]
    if not annotations:
        return body
    _log_covariates(annotations)
    of_samples = pd.DataFrame(annotations, index=body.columns)
    return replace(
        body, rows=body.rows[~is_moved], values=body.values[~is_moved], column_annotations=of_samples
    )


def as_anndata(body: Body, gene_axis: str, file_name: str) -> AnnData:
    """Turn the table so that samples are rows, and warn of genes that are dates or lack values."""
    if not body.values.size:
        raise InputError(f"{file_name} has no values below its header.")
    of_columns = (
        pd.DataFrame(index=body.columns) if body.column_annotations is None else body.column_annotations
    )
    values = body.values.T if gene_axis == "rows" else body.values
    obs = of_columns if gene_axis == "rows" else body.rows
    var = body.rows if gene_axis == "rows" else of_columns
    _require_distinct_samples(obs.index, file_name)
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
    var = var.mask(var == "").astype("category")
    return AnnData(matrix, obs=infer_types(obs).rename_axis(None), var=var.rename_axis(None))


def _require_distinct_samples(names: pd.Index, file_name: str) -> None:
    if not names.has_duplicates:
        return
    repeated = names[names.duplicated()][0]
    if _ROUNDED_ID.fullmatch(repeated):
        raise InputError(
            f"A spreadsheet has rounded the long ids of {file_name}, so that several are {repeated!r}.",
            remedy="Use the file as the instrument wrote it.",
        )
    raise InputError(
        f"{file_name} has the sample {repeated!r} twice.", remedy="Rename one, or add the two together."
    )

"""GCT 1.2 and 1.3, whose second line declares the genes, the samples and the annotations of each."""

import re
from dataclasses import replace
from itertools import islice

import pandas as pd
from anndata import AnnData

from scglean._calls.messages import InputError
from scglean._io import limits
from scglean._io.tables.column_roles import ColumnRoles
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import SEPARATORS, first_row_as_header, without_first_rows
from scglean._io.tables.options import TableOptions
from scglean._io.tables.plain import as_anndata
from scglean._io.tables.values import as_body, read_rows

_VERSION = re.compile(r'[\s"]*#1[.,]([23])[\s",;]*')
#: How GenePattern and CMap write an annotation that is missing.
_NO_ANNOTATION = ["na", "-666"]


def matches(file: TableFile) -> bool:
    """Whether the first line is a version of the format."""
    return bool(_VERSION.fullmatch(file.preview.separator.join(file.preview.rows[0])))


def read(file: TableFile, options: TableOptions) -> AnnData:
    """Read the values, with the genes' annotations in ``var`` and those of the samples in ``obs``."""
    header_line, separator, sizes = _read_sizes(file)
    n_genes, n_samples, n_gene_fields, n_sample_fields = sizes
    limits.check_sample_fields(file.path, n_sample_fields, n_gene_fields + n_samples)
    table = file.from_line(header_line, separator, n_more_lines=n_sample_fields)
    if len(table.preview.rows) <= 1 + n_sample_fields:
        raise _size_error(file, n_genes, 0, "genes")
    header = first_row_as_header(table.preview)
    headings = header.headings
    n_leading = 1 + n_gene_fields
    n_headed = sum(heading != "" for heading in headings[n_leading:])
    if n_headed != n_samples:
        raise _size_error(file, n_samples, n_headed, "samples")
    fields = header.rows_below[:n_sample_fields]
    header = without_first_rows(table.preview, header, n_sample_fields)
    roles = ColumnRoles.with_leading_text(headings, n_leading)
    text, values = read_rows(table, header, roles, options, has_decimal_points=True)
    n_named = (text[0] != "").sum()
    if n_named != n_genes and len(text) != n_genes:
        raise _size_error(file, n_genes, n_named, "genes")
    body = as_body(text, values, roles, file.name)
    samples = pd.DataFrame({row[0]: row[n_leading:] for row in fields if row[0]}, index=headings[n_leading:])
    samples = samples[samples.index.isin(body.columns)]
    body = replace(body, rows=_without_gaps(body.rows), column_annotations=_without_gaps(samples))
    return as_anndata(body, "rows", file.name)


def _read_sizes(file: TableFile) -> tuple[int, str, list[int]]:
    """Return the header's line and separator, and the four sizes. Version 1.2 has one field, of the genes."""
    filled = ((number, line) for number, line in enumerate(file.lines()) if line.strip('\t\n ,;"'))
    lines = list(islice(filled, 3))
    is_old = not lines or "3" not in lines[0][1]
    sizes = [int(size) for size in re.findall(r"\d{1,18}", lines[1][1])] if len(lines) == 3 else []
    if len(sizes) not in ((2,) if is_old else (2, 4)):
        raise InputError(
            f"{file.name} starts as GCT does, but has no line of sizes and header below.",
            remedy="Write the numbers of genes and of samples in line 2, or delete line 1.",
        )
    if len(sizes) == 2:
        sizes += [int(is_old), 0]
    header_line, header = lines[2]
    return header_line, max(SEPARATORS, key=header.count), sizes


def _size_error(file: TableFile, declared: int, found: int, what: str) -> InputError:
    return InputError(
        f"{file.name} declares {declared:,} {what} in its second line, but has {found:,}.",
        remedy="If you changed the table, correct that line. Otherwise download it again.",
    )


def _without_gaps(annotations: pd.DataFrame) -> pd.DataFrame:
    return annotations.mask(annotations.isin(_NO_ANNOTATION), "")

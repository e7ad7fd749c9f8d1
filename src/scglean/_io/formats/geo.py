"""GEO's series matrix: ``!Sample_`` lines that describe the samples, and then a table of probes."""

import csv
import re
from collections import Counter
from dataclasses import replace

import pandas as pd
from anndata import AnnData

from scglean._calls.messages import Argument, InputError
from scglean._io import limits
from scglean._io.damage import damaged, explaining_damage
from scglean._io.tables.column_roles import ColumnRoles
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import first_row_as_header
from scglean._io.tables.options import TableOptions
from scglean._io.tables.plain import as_anndata
from scglean._io.tables.values import as_body, read_rows

_SAMPLE_LINE = re.compile(r'"?!Sample_\w+"?([\t,;])')
_TABLE_BEGIN = "!series_matrix_table_begin"
_TABLE_END = "!series_matrix_table_end"
#: Other fields are kept only if they differ between samples. Most are addresses and protocols.
_ALWAYS_KEPT = re.compile(r"title|geo_accession|platform_id|(?:source_name|organism|characteristics)_ch\d")
_CHARACTERISTIC = re.compile(r"([^:]+):(?!//)(.*)")


def matches(file: TableFile) -> bool:
    """Whether the file starts with GEO's tags."""
    return file.preview.rows[0][0].lstrip('"').startswith(("!Series_", "!Sample_"))


def read(file: TableFile, options: TableOptions) -> AnnData:
    """Read the values, with a column of ``obs`` for each of the samples' characteristics."""
    fields, separator, table_line = _read_fields(file)
    samples = _as_sheet(fields, file)
    if table_line is None:
        raise damaged(file.path, f"it ends before {_TABLE_BEGIN}")
    table = file.from_line(table_line, separator)
    if len(table.preview.rows) < 3 and all(row[0] in ("ID_REF", _TABLE_END) for row in table.preview.rows):
        raise InputError(
            f"{file.name} describes {len(samples)} samples but holds no values, as is usual for sequencing.",
            remedy=("Download the series' table of counts, and pass this file as ", Argument("samples"), "."),
        )
    header = first_row_as_header(table.preview)
    roles = ColumnRoles.with_leading_text(header.headings, 1)
    text, values = read_rows(table, header, roles, options, has_decimal_points=True)
    if _TABLE_END not in text[0].tail().tolist():
        raise damaged(file.path, f"it ends before {_TABLE_END}")
    body = as_body(text, values, roles, file.name)
    undescribed = body.columns.difference(samples["geo_accession"])
    if len(undescribed) or samples["geo_accession"].duplicated().any():
        raise damaged(file.path, "its table's columns are not the samples of !Sample_geo_accession")
    samples = samples.set_index("geo_accession").loc[body.columns]
    return as_anndata(replace(body, column_annotations=samples), "rows", file.name)


def read_samples(file: TableFile) -> pd.DataFrame:
    """Return the samples' descriptions alone, as a sample sheet."""
    fields, _, _ = _read_fields(file)
    return _as_sheet(fields, file)


def _read_fields(file: TableFile) -> tuple[list[list[str]], str, int | None]:
    """Return the cells of the ``!Sample_`` lines, their separator, and the line at which the table starts."""
    fields: list[list[str]] = []
    separator = "\t"
    for number, line in enumerate(file.lines(), start=1):
        if line.lstrip('"').startswith(_TABLE_BEGIN):
            return fields, separator, number
        if match := _SAMPLE_LINE.match(line):
            separator = match[1]
            limits.check_shape(file.path, 1, line.count(separator))
            limits.check_sample_fields(file.path, len(fields), line.count(separator))
            with explaining_damage(file.path):
                fields.append(_split(line, separator))
    return fields, separator, None


def _split(line: str, separator: str) -> list[str]:
    """Split a line. GEO does not escape the quotes within a cell, which never holds a tab."""
    if separator != "\t":  # a spreadsheet has saved it
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator))]
    return [cell.strip().removeprefix('"').removesuffix('"').strip() for cell in line.split("\t")]


def _as_sheet(fields: list[list[str]], file: TableFile) -> pd.DataFrame:
    """Return a row for each sample. A characteristic goes by its own key: one line can mix several."""
    accessions = next((row[1:] for row in fields if row[0] == "!Sample_geo_accession"), [])
    n_samples = sum(accession != "" for accession in accessions)
    if not n_samples:
        raise InputError(
            f"{file.name} has GEO's tags, but no !Sample_geo_accession.",
            remedy="Download the series' file that ends in _series_matrix.txt.gz.",
        )
    columns: dict[str, list[str]] = {}
    n_uses: Counter[tuple[str, int]] = Counter()
    for tag, *cells in sorted(fields, key=lambda row: "characteristics" in row[0]):
        field = tag.removeprefix("!Sample_")
        cells = cells[:n_samples]
        if not _ALWAYS_KEPT.fullmatch(field) and len(set(cells)) < 2:
            continue
        for sample, cell in enumerate(cells):
            if not cell:
                continue
            name, value = _name_and_value(field, cell)
            n_uses[name, sample] += 1
            if n_uses[name, sample] > 1:
                name = f"{name} {n_uses[name, sample]}"
            if name not in columns:
                limits.check_sample_fields(file.path, len(columns), n_samples)
                columns[name] = [""] * n_samples
            columns[name][sample] = value
    if "geo_accession" not in columns:
        raise damaged(file.path, "!Sample_geo_accession starts with empty cells")
    return pd.DataFrame(columns)


def _name_and_value(field: str, cell: str) -> tuple[str, str]:
    """Take ``disease state: normal`` apart. The keys of a second channel end in ``_ch2``."""
    match = _CHARACTERISTIC.fullmatch(cell) if field.startswith("characteristics") else None
    if match is None:
        return field, cell
    channel = field.removeprefix("characteristics").removesuffix("_ch1")
    return match[1].strip() + channel, match[2].strip()

"""The table of cells that an imaging instrument writes beside its matrix: positions, sizes and stains."""

import logging
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData
from pyarrow import csv, parquet

from scglean._calls.messages import InputError
from scglean._io import limits
from scglean._io.compression import COMPRESSED, expanded
from scglean._io.damage import explaining_damage
from scglean._io.tables.files import TableFile, warn_with_examples

logger = logging.getLogger(__name__)


def file_beside(matrix: Path, matrix_word: str, table_word: str) -> Path | None:
    """Find the table whose name differs from the matrix's by one word. Parquet reads fastest, so is first."""
    before, word, after = matrix.name.partition(matrix_word)
    stem = re.escape(before + table_word + after.partition(".")[0])
    pattern = re.compile(rf"{stem}\.(?:parquet|csv{COMPRESSED})", re.IGNORECASE)
    tables = sorted(file for file in matrix.parent.iterdir() if word and pattern.fullmatch(file.name))
    if not tables:
        logger.info("No table of cells is beside %s, so they have no positions.", matrix.name)
    return max(tables, key=lambda file: file.suffix == ".parquet", default=None)


def read_cell_table(
    path: Path, ids: Collection[str], position: list[str], encoding: str | None
) -> pd.DataFrame:
    """Read the table. The columns ``ids`` are text, and those without a heading or a value are left out."""
    table = _read_parquet(path) if path.suffix == ".parquet" else _read_csv(path, ids, encoding)
    columns = {}
    for name, column in zip(respelt(table.column_names, [*ids, *position]), table.columns, strict=True):
        if name in ids:
            columns[name] = column.cast(pa.string()).fill_null("")
        elif not name or pa.types.is_null(column.type) or pa.types.is_nested(column.type):
            continue
        elif pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type):
            columns[name] = column
        else:
            columns[name] = column.cast(pa.string()).dictionary_encode()
    if not columns:
        raise InputError(f"{path.name} lists no cells.")
    return pa.table(columns).to_pandas(deduplicate_objects=False)


def respelt(headings: Collection[str], usual: Collection[str]) -> list[str]:
    """Give the usual spelling to each heading that differs from one of them by case or punctuation."""

    def letters(heading: str) -> str:
        return re.sub(r"[\W_]", "", heading).casefold()

    lacking = {letters(heading): heading for heading in usual if heading not in headings}
    return [lacking.pop(letters(heading), heading) for heading in headings]


def _read_parquet(path: Path) -> pa.Table:
    with explaining_damage(path), parquet.ParquetFile(path) as file:
        sizes = file.metadata
        n_bytes = sum(sizes.row_group(group).total_byte_size for group in range(sizes.num_row_groups))
        limits.check_limit(path, sizes.num_rows, limits.MAX_ROWS, "rows")
        limits.check_limit(path, n_bytes, limits.MAX_BYTES, "bytes when expanded")
        limits.check_shape(path, sizes.num_rows, sizes.num_columns)
        return file.read()


def _read_csv(path: Path, ids: Collection[str], encoding: str | None) -> pa.Table:
    """Parse with Arrow, which takes a million cells in a fraction of pandas' time."""
    file = TableFile(path, encoding)
    header = file.header
    has_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for row in header.rows_below for cell in row)
    reading = csv.ReadOptions(
        column_names=respelt(header.headings, ids), skip_rows=header.first_line, encoding=encoding or "utf8"
    )
    parsing = csv.ParseOptions(
        delimiter=file.preview.separator,
        invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
    )
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(ids, pa.string()),
        decimal_point="," if has_commas else ".",
        strings_can_be_null=True,
    )
    try:
        with expanded(path) as stream:
            return csv.read_csv(stream, reading, parsing, converting)
    except (pa.ArrowInvalid, UnicodeError) as error:
        raise InputError(
            f"{file.name} is not a regular table: {error}.", remedy="Use the file as the instrument wrote it."
        ) from None


def require_columns(cells: pd.DataFrame, names: Collection[str], path: Path) -> None:
    """Refuse a table that lacks the columns by which its cells are known."""
    lacking = [name for name in names if name not in cells]
    if lacking:
        raise InputError(
            f"{path.name} has no column {lacking[0]!r}.",
            remedy="Use the file as the instrument wrote it, or move it away from the matrix.",
        )


def add_cell_table(adata: AnnData, cells: pd.DataFrame, position: list[str], path: Path) -> None:
    """Put a table that is indexed by cell into ``obs``, and its two columns ``position`` into ``obsm``."""
    if not cells.index.equals(adata.obs_names):
        cells = _in_order_of(cells, adata.obs_names, path)
    if set(position) <= set(cells.columns):
        if not all(pd.api.types.is_numeric_dtype(cells[axis]) for axis in position):
            raise InputError(
                f"{path.name} has text in its columns {position}, where positions belong.",
                remedy="Use the file as the instrument wrote it.",
            )
        adata.obsm["spatial"] = cells[position].to_numpy(dtype=np.float64)
    else:
        warn_with_examples(f"The table of cells lacks the columns {position}, so they have no positions.")
    for name in cells.columns.difference([*position, *adata.obs.columns], sort=False):
        adata.obs[name] = cells[name].array


def _in_order_of(cells: pd.DataFrame, names: pd.Index, path: Path) -> pd.DataFrame:
    cells = cells[cells.index.isin(names)]
    if not len(cells):
        raise InputError(
            f"{path.name} lists none of the matrix's cells, such as {names[:3].tolist()}.",
            remedy="Use both files of one run as the instrument wrote them, or move that one away.",
        )
    if cells.index.has_duplicates:
        repeated = cells.index[cells.index.duplicated()][0]
        raise InputError(
            f"{path.name} lists the cell {repeated!r} twice.",
            remedy="Use the file as the instrument wrote it.",
        )
    unlisted = names[~names.isin(cells.index)]
    if len(unlisted):
        warn_with_examples(
            f"{len(unlisted):,} cells are not in the table of cells, so have no position.", unlisted
        )
    flags = dict.fromkeys(cells.select_dtypes(bool), "boolean")  # a gap would make objects of them
    return cells.astype(flags).reindex(names)

"""CosMx's ``exprMat_file.csv``, with ``metadata_file.csv``. Each field of view numbers its cells from 1."""

import logging
from dataclasses import replace

import pandas as pd
from anndata import AnnData

from scglean._io.formats.cell_tables import (
    add_cell_table,
    file_beside,
    read_cell_table,
    require_columns,
    respelt,
)
from scglean._io.tables.files import TableFile
from scglean._io.tables.options import TableOptions
from scglean._io.tables.plain import as_anndata, read_cells_in_rows

logger = logging.getLogger(__name__)

MATRIX_WORD = "exprMat_file"
KEYS = ["cell_ID", "fov"]
_POSITION = ["CenterX_global_px", "CenterY_global_px"]


def matches(file: TableFile) -> bool:
    """Whether the header has the two columns that name a cell: as CosMx spells them, or in its own file."""
    headings = file.header.headings
    return set(KEYS) <= set(respelt(headings, KEYS) if MATRIX_WORD in file.name else headings)


def read(file: TableFile, options: TableOptions) -> AnnData:
    """Read the counts, and the cells' positions on the slide in pixels.

    Cells are named ``<cell_ID>_<fov>``, as by squidpy and Seurat, unless AtoMx has named them in ``cell``.
    """
    body = read_cells_in_rows(file, options)
    rows = body.rows.reset_index(names=body.corner, allow_duplicates=True)
    rows = rows.loc[:, ~rows.columns.duplicated()]
    rows.columns = respelt(rows.columns, KEYS)
    require_columns(rows, KEYS, file.path)
    is_cell = (_whole(rows["cell_ID"]) != "0").to_numpy()
    if not is_cell.all():
        logger.info("The rows with cell_ID 0 hold the transcripts outside cells, and are left out.")
        body = replace(body, values=body.values[is_cell])
    rows = rows.loc[is_cell, rows.columns != ""]
    body = replace(body, rows=rows.set_axis(cell_names(rows)))
    adata = as_anndata(body, "columns", file.name)
    table = file_beside(file.path, MATRIX_WORD, "metadata_file")
    if table is not None:
        cells = read_cell_table(table, KEYS, _POSITION, options.encoding)
        require_columns(cells, KEYS, table)
        add_cell_table(adata, cells.set_axis(cell_names(cells)), _POSITION, table)
    if "cell" in adata.obs and adata.obs["cell"].nunique() == adata.n_obs:
        adata.obs_names = adata.obs.pop("cell").astype(str).to_numpy()
    return adata


def cell_names(table: pd.DataFrame) -> pd.Index:
    """Name the rows of a table that has the columns ``KEYS``."""
    return pd.Index(_whole(table["cell_ID"]) + "_" + _whole(table["fov"]))


def _whole(numbers: pd.Series) -> pd.Series:
    return numbers.astype(str).str.removesuffix(".0")

"""Xenium's ``cell_feature_matrix``, as ``.h5`` or as a folder, with ``cells.parquet`` or ``cells.csv.gz``."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from anndata import AnnData

from scglean._io.formats.cell_tables import add_cell_table, file_beside, read_cell_table, require_columns

MATRIX_WORD = "cell_feature_matrix"
_POSITION = ["x_centroid", "y_centroid"]


def read_xenium(path: Path, read_counts: Callable[[], AnnData], encoding: str | None) -> AnnData:
    """Read the counts and, meanwhile, the table beside ``path``, which is their file or their folder."""
    table = file_beside(path, MATRIX_WORD, "cells")
    if table is None:
        return read_counts()
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_cell_table, table, ["cell_id"], _POSITION, encoding)
        adata = read_counts()
        cells = reading.result()
    require_columns(cells, ["cell_id"], table)
    # R's packages put a word before numbers, which may not start a name there.
    prefix = "Cell_" if adata.n_obs and adata.obs_names[0].startswith("Cell_") else ""
    if prefix:
        cells.index = prefix + cells["cell_id"].str.removeprefix(prefix)
    else:
        cells.index = cells.pop("cell_id")
    add_cell_table(adata, cells, _POSITION, table)
    return adata

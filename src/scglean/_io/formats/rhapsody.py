"""BD Rhapsody's ``MolsPerCell.csv``: comments, and then a row for each ``Cell_Index``."""

import anndata as ad
from anndata import AnnData

from scglean._io.tables.files import TableFile
from scglean._io.tables.options import TableOptions
from scglean._io.tables.plain import as_anndata, read_cells_in_rows

#: A targeted panel heads a gene ``CD3E|NM_000733.3|Reference_end``. An antibody has four fields.
_TARGET = r"^([^|]+)\|[^|]+\|(?!\w+AbO$)[^|]+$"


def matches(file: TableFile) -> bool:
    """Whether the header has Rhapsody's heading of the cells."""
    return "Cell_Index" in file.header.headings


def read(file: TableFile, options: TableOptions) -> AnnData:
    """Read the counts. A targeted gene is named by its symbol, with its whole heading in ``var``."""
    adata = as_anndata(read_cells_in_rows(file, options), "columns", file.name)
    symbols = adata.var_names.str.replace(_TARGET, r"\1", regex=True)
    if not symbols.equals(adata.var_names):
        adata.var["target"] = adata.var_names
        adata.var_names = ad.utils.make_index_unique(symbols)
    return adata

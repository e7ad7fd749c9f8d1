"""MERSCOPE's ``cell_by_gene.csv``, with ``cell_metadata.csv``."""

from anndata import AnnData

from scglean._io.formats.cell_tables import add_cell_table, file_beside, read_cell_table
from scglean._io.tables.files import TableFile
from scglean._io.tables.options import TableOptions
from scglean._io.tables.plain import as_anndata, read_cells_in_rows

MATRIX_WORD = "cell_by_gene"
#: The heading of the ids has changed with the software's version. They have up to 39 digits.
_ID_HEADINGS = ("EntityID", "cell", "")
_POSITION = ["center_x", "center_y"]


def matches(file: TableFile) -> bool:
    """Whether the file is named as the instrument names it."""
    return MATRIX_WORD in file.name


def read(file: TableFile, options: TableOptions) -> AnnData:
    """Read the counts, and the cells' positions in microns."""
    adata = as_anndata(read_cells_in_rows(file, options), "columns", file.name)
    table = file_beside(file.path, MATRIX_WORD, "cell_metadata")
    if table is not None:
        cells = read_cell_table(table, _ID_HEADINGS, _POSITION, options.encoding)
        id_column = next((heading for heading in _ID_HEADINGS if heading in cells), cells.columns[0])
        cells.index = cells.pop(id_column).astype(str)
        add_cell_table(adata, cells.drop(columns="", errors="ignore"), _POSITION, table)
    return adata

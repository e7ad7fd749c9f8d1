"""A Matrix Market file and its lists of genes and cells, from Cell Ranger, STARsolo, Parse or GEO."""

import re
from io import BytesIO
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import scipy.io
from anndata import AnnData
from scipy import sparse

from scglean._calls.messages import InputError
from scglean._genes.names import GeneNames
from scglean._io import limits
from scglean._io.compression import COMPRESSED, expanded
from scglean._io.damage import damaged, explaining_damage
from scglean._io.tables.column_types import infer_types
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import is_name_heading

#: In each pattern, the groups are the rest of a file's name, which says what sample it belongs to.
MATRIX = re.compile(rf"(.*?)(?:(?:count_)?matrix|DGE)(.*)\.mtx{COMPRESSED}|(.*)\.mtx{COMPRESSED}", re.I)
_GENES = re.compile(rf"(.*)(?:features|all_genes|(?<!all_)genes)(.*)\.(?:tsv|csv|txt){COMPRESSED}", re.I)
_CELLS = re.compile(rf"(.*)(?:barcodes|cell_metadata)(.*)\.(?:tsv|csv|txt){COMPRESSED}", re.I)
#: Parse's heading of the barcodes, and those that R gives to a column without a name.
_OTHER_HEADINGS = ("bc_wells", "x", "V1", "")
#: A row, a column and a value, as SciPy holds them before they are compressed.
_BYTES_PER_ENTRY = 16
#: Two indices and a number of 17 digits fit twice over.
_MAX_ENTRY_CHARACTERS = 100


def sample_of(path: Path, pattern: re.Pattern[str] = MATRIX) -> str | None:
    """Return what a file's name has beyond its role, such as ``GSM1``, or None if it has not that role."""
    match = pattern.fullmatch(path.name)
    if match is None or path.name.startswith("."):
        return None
    return "_".join(filter(None, (part.strip("._- ") for part in match.groups(""))))


def read_matrix_market(path: Path, encoding: str | None) -> AnnData:
    """Read a matrix with the lists beside it, whose lengths say whether its rows are genes or cells."""
    n_rows, n_columns, n_entries = _read_banner(path)
    genes_path, cells_path = lists_beside(path)
    var = _as_var(_read_list(genes_path, encoding))
    obs = _as_obs(_read_list(cells_path, encoding))
    if sorted([n_rows, n_columns]) != sorted([len(var), len(obs)]):
        raise InputError(
            f"{path.name} is {n_rows:,} by {n_columns:,}, but {genes_path.name} lists {len(var):,} genes and "
            f"{cells_path.name} {len(obs):,} cells.",
            remedy="Use the three files of one run, all filtered or all raw.",
        )
    with expanded(path) as stream, explaining_damage(path):
        matrix = scipy.io.mmread(_Bounded(path, stream, n_entries), spmatrix=False)
    has_cells_in_rows = n_rows != len(var) or (n_rows == n_columns and obs.index.name == "bc_wells")
    counts = sparse.csr_matrix(matrix if has_cells_in_rows else matrix.T, dtype=np.float32)
    adata = AnnData(counts, obs=obs.rename_axis(None), var=var)
    adata.var_names_make_unique()
    return adata


def lists_beside(path: Path) -> tuple[Path, Path]:
    """Return the files that list a matrix's genes and its cells."""
    return _list_beside(path, _GENES, "features.tsv or genes.tsv"), _list_beside(path, _CELLS, "barcodes.tsv")


def _list_beside(path: Path, role: re.Pattern[str], usual_name: str) -> Path:
    """Find the list that is named like the matrix, or else one that all the folder's samples share."""
    neighbours = sorted(path.parent.iterdir())
    owners = {file: sample_of(file, role) for file in neighbours if role.fullmatch(file.name)}
    own = [file for file, sample in owners.items() if sample == sample_of(path)]
    if own:
        return min(own, key=lambda file: ".tsv" not in file.name)  # a genes.csv can be a result of ours
    samples = {sample_of(file) for file in neighbours} - {""}
    shared = [file for file, sample in owners.items() if sample is not None and sample not in samples]
    if len(shared) != 1:
        raise InputError(
            f"{path.name} names neither genes nor cells, and has no {usual_name} of its own beside it.",
            remedy="Put that file in the same folder, with the same prefix.",
        )
    return shared[0]


def _read_banner(path: Path) -> tuple[int, int, int]:
    """Return the declared rows, columns and entries, if so many can be loaded."""
    with expanded(path) as stream:
        head = stream.read(limits.MAX_LINE_BYTES)
    if not head.startswith(b"%%MatrixMarket"):
        raise InputError(
            f"{path.name} is not a Matrix Market file: it does not start with %%MatrixMarket.",
            remedy="Use the file as its program wrote it, not as an editor or a spreadsheet saved it.",
        )
    with explaining_damage(path):
        n_rows, n_columns, n_entries, _, field, _ = scipy.io.mminfo(BytesIO(head))
    if field == "complex":
        raise InputError(f"{path.name} holds complex numbers, which are not expression.")
    limits.check_loaded_size(path, n_entries * _BYTES_PER_ENTRY)
    return n_rows, n_columns, n_entries


class _Bounded:
    """A stream that is no longer than its declared entries can be, and that SciPy's parser survives.

    That parser crashes the process on a NUL byte, and on a last line that has stray text and no end.
    """

    def __init__(self, path: Path, stream: IO[bytes], n_entries: int) -> None:
        self._path = path
        self._stream = stream
        self._ending = b"\n"
        self._n_bytes_left = limits.MAX_LINE_BYTES + n_entries * _MAX_ENTRY_CHARACTERS

    def read(self, size: int) -> bytes:
        block = self._stream.read(size)
        if not block:
            block = self._ending
            self._ending = b""
        if b"\0" in block:
            raise damaged(self._path, "it has NUL bytes")
        self._n_bytes_left -= len(block)
        if self._n_bytes_left < 0:
            raise damaged(self._path, "it is far longer than the entries that it declares")
        return block


def _read_list(path: Path, encoding: str | None) -> pd.DataFrame:
    """Read a list as text. Its columns are numbered, unless it has a header."""
    cells = TableFile(path, encoding).read_text(0)
    cells = cells.loc[:, (cells != "").any()]
    first_row = cells.iloc[0].tolist()
    if not is_name_heading(first_row[0]) and first_row[0] not in _OTHER_HEADINGS:
        return cells.set_axis(range(len(first_row)), axis="columns")
    cells = cells.iloc[1:].set_axis(first_row, axis="columns")
    cells = cells.loc[:, ~cells.columns.duplicated()]
    has_row_numbers = first_row[0] == "" and cells.iloc[:, 0].str.isdigit().all()
    return cells.iloc[:, 1:] if has_row_numbers and cells.shape[1] > 1 else cells


def _as_var(genes: pd.DataFrame) -> pd.DataFrame:
    """Name the genes by their symbols, as scanpy does, with ``gene_ids`` and ``feature_types`` beside."""
    if 0 in genes.columns:
        genes = genes.iloc[:, :3].rename(columns={0: "gene_ids", 1: "symbol", 2: "feature_types"})
    first = genes.iloc[:, 0].to_numpy()
    if "symbol" in genes:
        symbols = np.where(genes["symbol"] == "", first, genes["symbol"])
    else:
        symbols = GeneNames.of_table(genes.set_axis(first)).symbol.to_numpy()
    var = genes.loc[:, (genes.to_numpy() != symbols[:, None]).any(axis=0) & (genes.columns != "")]
    var = var.drop(columns="symbol", errors="ignore").rename(columns={"gene_id": "gene_ids"})
    return var.set_axis(symbols)


def _as_obs(cells: pd.DataFrame) -> pd.DataFrame:
    """Name the cells by the first column, and keep the others that have headings."""
    barcodes = pd.Index(cells.iloc[:, 0])
    headed = [heading for heading in cells.columns[1:] if isinstance(heading, str) and heading]
    return infer_types(cells[headed]).set_axis(barcodes)

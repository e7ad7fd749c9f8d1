"""Which matrices a path stands for, and which reader each needs."""

import logging
import re
from functools import partial
from pathlib import Path

from anndata import AnnData

from scglean._calls.messages import InputError
from scglean._io.compression import COMPRESSED
from scglean._io.formats import cosmx, matrix_market, merscope, xenium
from scglean._io.formats.anndata_files import is_anndata, read_anndata
from scglean._io.formats.cell_ranger import read_cell_ranger
from scglean._io.non_genes import with_genes_only
from scglean._io.reading_tables import read_any_table
from scglean._io.refusals import check_readable
from scglean._io.tables.options import TableOptions

logger = logging.getLogger(__name__)

_XENIUM = re.compile(rf"(.*){xenium.MATRIX_WORD}([^.]*)\.h5")
_MERSCOPE = re.compile(rf"(.*){merscope.MATRIX_WORD}([^.]*)\.csv{COMPRESSED}", re.IGNORECASE)
_COSMX = re.compile(rf"(.*){cosmx.MATRIX_WORD}([^.]*)\.csv{COMPRESSED}", re.IGNORECASE)
_CELL_RANGER = re.compile(r"(.*?)(?:(?:feature|gene|probe)_bc_)?matri(?:x|ces)(?:_h5)?(.*)\.h5")
#: The files that a folder is searched for, the best form of a sample first. The groups name the sample.
_MATRICES = [_XENIUM, _MERSCOPE, _COSMX, matrix_market.MATRIX, _CELL_RANGER]
#: For each kind of matrix, the other files of its run, which are easily passed in its place.
_COMPANIONS = {
    _XENIUM: "cells|transcripts|cell_boundaries",
    _MERSCOPE: "cell_metadata|detected_transcripts",
    _COSMX: "metadata_file|tx_file|fov_positions_file",
    matrix_market.MATRIX: "features|genes|all_genes|barcodes|cell_metadata",
}
#: Pipelines write a matrix of the called cells, and beside it one of all the droplets.
_FILTERING = re.compile(r"[\W_]*(?<![a-z])(?:(raw|unfiltered)|filtered)(?![a-z])", re.IGNORECASE)
#: Cell Ranger 2 has its matrix three folders down.
_MAX_DEPTH = 3
_MAX_PATHS_SHOWN = 6


def find_matrices(path: Path) -> dict[str, Path]:
    """Return the file of each sample that a path holds, under the sample's name."""
    path.stat()  # so that a missing file is called just that
    if path.suffix == ".xenium":  # the run's manifest
        path = path.parent
    if not path.is_dir():
        _refuse_companion(path)
        return {"": path}
    if is_anndata(path):
        return {"": path}
    return _matrices_in(path) or _matrices_below(path)


def lists_read_with(path: Path) -> list[Path]:
    """Return the lists of genes and cells that are read with a path, though the user did not name them."""
    markets = [file for file in find_matrices(path).values() if matrix_market.MATRIX.fullmatch(file.name)]
    return [listed for file in markets for listed in matrix_market.lists_beside(file)]


def read_matrix(path: Path, options: TableOptions) -> AnnData:
    """Read one file that :func:`find_matrices` gave. A saved AnnData keeps all its features."""
    if not path.is_dir():
        check_readable(path)
    if is_anndata(path):
        return read_anndata(path)
    if matrix_market.MATRIX.fullmatch(path.name):
        read_features = partial(matrix_market.read_matrix_market, path, options.encoding)
        home = path.absolute().parent
    elif path.suffix.lower() == ".h5":
        read_features = partial(read_cell_ranger, path)
        home = path
    else:
        return with_genes_only(read_any_table(path, options))
    if xenium.MATRIX_WORD in home.name:
        return xenium.read_xenium(home, lambda: with_genes_only(read_features()), options.encoding)
    return with_genes_only(read_features())


def _matrices_in(folder: Path) -> dict[str, Path]:
    matrices = _one_of_each(_matrix_files(folder))
    _require_own_cells([file for file in matrices.values() if matrix_market.MATRIX.fullmatch(file.name)])
    return matrices


def _matrix_files(folder: Path) -> list[tuple[str, Path]]:
    """Return a folder's matrices with their samples' names, the best forms first."""
    files = sorted(file for file in folder.glob("*") if not file.is_dir())
    samples: dict[Path, str] = {}
    for pattern in _MATRICES:
        for file in files:
            if (sample := matrix_market.sample_of(file, pattern)) is not None:
                samples.setdefault(file, sample)
    return [(sample, file) for file, sample in samples.items()]


def _one_of_each(named: list[tuple[str, Path]]) -> dict[str, Path]:
    """Keep the first path of each sample, and its filtered form rather than its raw one."""
    kept: dict[str, Path] = {}
    for name, path in sorted(named, key=lambda pair: any(_FILTERING.findall(pair[0]))):
        kept.setdefault(_FILTERING.sub("", name).strip("._-"), path)
    return dict(sorted(kept.items()))


def _require_own_cells(matrices: list[Path]) -> None:
    """Refuse matrices that share a list of cells, as spliced and unspliced counts do."""
    if len(matrices) < 2:
        return
    lists = {matrix_market.lists_beside(file)[1] for file in matrices}
    if len(lists) < len(matrices):
        raise InputError(
            f"{[file.name for file in matrices]} are matrices of the same cells.",
            remedy="Pass the file of one.",
        )


def _matrices_below(folder: Path) -> dict[str, Path]:
    """Look in the nearest folders below, where a pipeline's output has its matrix."""
    level = [folder]
    for _ in range(_MAX_DEPTH):
        level = [child for parent in level for child in sorted(parent.glob("[!.]*")) if child.is_dir()]
        level = [child for child in level if not is_anndata(child)]
        named = [(str(child.relative_to(folder)), child) for child in level if _matrix_files(child)]
        holders = list(_one_of_each(named).values())
        if len(holders) == 1:
            logger.info("The matrix is read from %s.", holders[0])
            return _matrices_in(holders[0])
        if holders:
            shown = ", ".join(str(holder) for holder in holders[:_MAX_PATHS_SHOWN])
            raise InputError(
                f"{folder} has matrices in {len(holders)} of its folders, such as {shown}.",
                remedy="Pass the one to read, or several as batches.",
            )
    raise InputError(
        f"{folder} is not a Zarr store, the output of Xenium, MERSCOPE, CosMx or Cell Ranger, or a folder "
        "with a matrix.mtx.",
        remedy="Pass the file that holds the values.",
    )


def _refuse_companion(path: Path) -> None:
    """Refuse a run's list of cells, genes or transcripts, if that run's matrix is beside it."""
    for matrix_pattern, words in _COMPANIONS.items():
        pattern = re.compile(rf"(.*?)(?:{words})\.(?:csv|tsv|parquet){COMPRESSED}")
        sample = matrix_market.sample_of(path, pattern)
        if sample is None:
            continue
        for file in sorted(path.parent.iterdir()):
            if matrix_market.sample_of(file, matrix_pattern) == sample:
                raise InputError(
                    f"{path.name} is a part of a run that holds no matrix.", remedy=f"Pass {file}."
                )

"""The ``samples`` argument: a sheet in any format, and the way that its rows are paired with the samples."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from scglean._calls.messages import Argument, InputError
from scglean._io.compression import expanded_name
from scglean._io.formats import cls, cosmx, geo
from scglean._io.refusals import check_readable
from scglean._io.tables.column_types import infer_types
from scglean._io.tables.files import TableFile
from scglean._io.tables.sample_sheet import count_matches, sheet_of_file, sheet_of_frame, with_samples
from scglean._io.tables.workbooks import is_workbook, worksheet_titles

Samples: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class Sheet:
    """What ``samples`` holds: rows with ids, rows in the samples' order, or nothing."""

    by_id: pd.DataFrame | None = None
    in_order: pd.DataFrame | None = None

    def added_to(self, adata: AnnData, sample_column: str | None, *, may_replace: bool = False) -> AnnData:
        """Return the listed samples, with the sheet's columns in ``obs``."""
        if self.in_order is not None:
            return _with_rows_in_order(adata, self.in_order)
        if self.by_id is None:
            return adata
        sheet = self.by_id
        if sample_column is None and all(key in sheet and key in adata.obs for key in cosmx.KEYS):
            sheet = _with_cosmx_names(sheet, adata)
        return with_samples(adata, sheet, sample_column, may_replace=may_replace)

    def lists_batches(self, names: list[str], sample_column: str | None) -> bool:
        """Whether the sheet has one row for each of several inputs, and not for each of their cells."""
        if self.by_id is None or len(names) == 1:
            return False
        distinct = self.by_id.loc[:, [column.is_unique for _, column in self.by_id.items()]]
        if distinct.empty or (sample_column is not None and sample_column not in distinct):
            return False
        return count_matches(distinct, pd.Index(names), sample_column) == len(names)

    def added_to_batches(self, adata: AnnData, batch_key: str, sample_column: str | None) -> AnnData:
        """Give each cell the row of its input."""
        batches = adata.obs[batch_key].cat
        inputs = self.added_to(AnnData(obs=pd.DataFrame(index=batches.categories)), sample_column)
        for name, values in inputs.obs.items():
            adata.obs[name] = values.array[batches.codes]
        return adata

    def names_of_joined(self, adata: AnnData, parts: list[AnnData], sample_column: str | None) -> pd.Index:
        """Return the cells' names as the sheet has them: as they are after joining, or as in their inputs."""
        if self.by_id is None or count_matches(self.by_id, adata.obs_names, sample_column):
            return adata.obs_names
        names = parts[0].obs_names.append([part.obs_names for part in parts[1:]])
        is_shared = names.duplicated(keep=False)
        if is_shared.any() and count_matches(self.by_id, names[is_shared].unique(), sample_column):
            raise InputError(
                f"The sample sheet lists ids that several inputs have, as they do {names[is_shared][0]!r}.",
                remedy=f"Add the input's name to every id, as in {adata.obs_names[is_shared][0]!r}.",
            )
        return names


def read_samples(
    paths: list[Path],
    samples: Samples | None,
    worksheet: str | None,
    samples_worksheet: str | None,
    encoding: str | None,
) -> tuple[Sheet, str | None]:
    """Return the sheet, and the worksheet of the values, which a sheet in the same workbook can settle."""
    if isinstance(samples, pd.DataFrame):
        return Sheet(by_id=sheet_of_frame(samples)), worksheet
    if samples is None and samples_worksheet is None:
        return Sheet(), worksheet
    path = paths[0] if samples is None else Path(samples).expanduser()
    if is_workbook(path) and path.resolve() in [other.resolve() for other in paths]:
        worksheet = _worksheet_of_values(path, worksheet, samples_worksheet)
    file = TableFile(path, encoding, samples_worksheet, argument="samples_worksheet")
    if expanded_name(path).suffix.lower() == ".cls":
        return Sheet(in_order=cls.read_classes(file)), worksheet
    return Sheet(by_id=geo.read_samples(file) if geo.matches(file) else sheet_of_file(file)), worksheet


def _worksheet_of_values(path: Path, worksheet: str | None, samples_worksheet: str | None) -> str:
    """Return the worksheet that is named, or else the only one that is not the samples'."""
    check_readable(path)
    titles = worksheet_titles(path)
    others = [title for title in titles if title != samples_worksheet]
    if (
        samples_worksheet is None
        or worksheet == samples_worksheet
        or (worksheet is None and len(others) != 1)
    ):
        raise InputError(
            f"{path.name} is to give both the values and the samples, and has the worksheets {titles}.",
            remedy=(
                "Name one as ",
                Argument("worksheet"),
                " and another as ",
                Argument("samples_worksheet"),
                ".",
            ),
        )
    return worksheet or others[0]


def _with_rows_in_order(adata: AnnData, rows: pd.DataFrame) -> AnnData:
    if len(rows) != adata.n_obs:
        raise InputError(
            f"The CLS file labels {len(rows):,} samples, but the matrix has {adata.n_obs:,}.",
            remedy="Use the one that was made for this matrix, or a sample sheet with ids.",
        )
    for name, labels in infer_types(rows).items():
        adata.obs[name] = labels.astype("category").array if name == "class" else labels.array
    return adata


def _with_cosmx_names(sheet: pd.DataFrame, adata: AnnData) -> pd.DataFrame:
    """Give a sheet that knows cells by field and number a first column of their names."""
    keys = cosmx.cell_names(adata.obs)
    if keys.has_duplicates:  # of several slides
        return sheet
    sheet_keys = cosmx.cell_names(sheet).to_series()
    names = sheet_keys.map(pd.Series(adata.obs_names, index=keys)).fillna(sheet_keys)
    return pd.concat([pd.DataFrame({"column 0": names.to_numpy()}), sheet], axis="columns")

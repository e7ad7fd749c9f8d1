"""Reading a sample sheet, and matching its ids to the samples of a matrix."""

import re

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._calls.arguments import nearest
from scglean._calls.messages import Argument, InputError
from scglean._io.tables.column_types import infer_types, require_one_meaning
from scglean._io.tables.files import TableFile, warn_with_examples

#: featureCounts heads its columns with the paths of alignment files, which add this to a sample's id.
_ALIGNMENT_SUFFIXES = (".bam", ".sam", ".cram")
_ALIGNMENT_STEPS = re.compile(r"(?:[._]sorted|[._]markdup){0,4}(?:[._]?Aligned|\.(?:bam|sam|cram)$)")
#: The name of a column without a heading.
_UNNAMED_COLUMN = re.compile(r"column \d+")
#: A second column that holds this share as many of the names could be the ids too.
_MIN_RIVAL_SHARE = 0.8


def sheet_of_frame(samples: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each sample, with the frame's index as a column."""
    sheet = samples.rename(columns=str)
    if isinstance(sheet.index, pd.RangeIndex) or sheet.index.name in sheet:
        return sheet.reset_index(drop=True)
    return sheet.reset_index(names=sheet.index.name or "column 1")


def sheet_of_file(file: TableFile) -> pd.DataFrame:
    """Return a row for each sample, as text."""
    header = file.header
    sheet = file.read_text(header.first_line)
    is_used = [heading != "" or (sheet[column] != "").any() for column, heading in enumerate(header.headings)]
    sheet = sheet.loc[:, is_used]
    sheet = sheet.rename(columns=lambda column: header.headings[column] or f"column {column + 1}")
    if sheet.columns.has_duplicates:
        repeated = sheet.columns[sheet.columns.duplicated()][0]
        raise InputError(f"{file.name} has two columns named {repeated!r}.", remedy="Rename one of them.")
    return sheet.drop_duplicates().reset_index(drop=True)


def with_samples(
    adata: AnnData, sheet: pd.DataFrame, sample_column: str | None, *, may_replace: bool
) -> AnnData:
    """Keep the samples that the sheet lists, in the matrix's order, with the sheet's columns in ``obs``.

    Unless the sheet ``may_replace`` them, it must not contradict the columns that the matrix came with.
    """
    id_column = _find_id_column(sheet, adata.obs_names, sample_column)
    ids = _as_ids(sheet[id_column])
    rows = _locate(ids, adata.obs_names)
    is_listed = rows >= 0
    _refuse_near_matches(ids.delete(rows[is_listed]), adata.obs_names[~is_listed])
    rows = rows[is_listed]
    is_in_matrix = ids.isin(ids[rows])

    repeated = ids[ids.duplicated() & is_in_matrix]
    if len(repeated):
        raise InputError(
            f"The sample sheet lists {repeated[0]!r} twice, with different entries.", remedy="Keep one."
        )
    absent = ids[~is_in_matrix & (ids != "")]
    if len(absent):
        warn_with_examples(f"The matrix lacks {len(absent)} of the sample sheet's samples.", absent)
    unlisted = adata.obs_names[~is_listed]
    if len(unlisted):
        summary = f"The sample sheet lacks {len(unlisted)} of the matrix's samples, which are left out."
        warn_with_examples(summary, unlisted)
        adata = adata[is_listed].copy()

    entries = sheet.iloc[rows].drop(columns=id_column)
    require_one_meaning(entries)
    labels = infer_types(entries)
    if not may_replace:
        _refuse_contradictions(adata.obs, labels)
    adata.obs_names = pd.Index(ids[rows].tolist())
    # The ids stay a column too: a sheet of patients is split by them.
    if not _UNNAMED_COLUMN.fullmatch(id_column):
        adata.obs[id_column] = adata.obs_names
    for name, values in labels.items():
        adata.obs[name] = values.array
    return adata


def _refuse_near_matches(free_ids: pd.Index, free_names: pd.Index) -> None:
    """Refuse names that were left unpaired because they could be paired in several ways."""
    spellings = free_names.map(_normalise_id)
    free_ids = free_ids.unique()
    id_spellings = free_ids.map(_normalise_id)
    contested = spellings[spellings.isin(id_spellings)]
    if len(contested):
        raise InputError(
            f"The sample sheet's ids {free_ids[id_spellings == contested[0]][:5].tolist()} and the matrix's "
            f"{free_names[spellings == contested[0]][:5].tolist()} could be paired in several ways.",
            remedy="Spell the ids alike in both.",
        )


def _refuse_contradictions(obs: pd.DataFrame, labels: pd.DataFrame) -> None:
    """Refuse a column in which the sheet gives a sample another of the same labels than the table does."""
    for name in labels.columns.intersection(obs.columns):
        ours = pd.Series(obs[name].to_numpy(dtype=object, na_value=np.nan))
        theirs = pd.Series(labels[name].to_numpy(dtype=object, na_value=np.nan))
        differs = (ours != theirs) & ours.isin(theirs.dropna()) & theirs.notna()
        if differs.any():
            row = differs.idxmax()
            raise InputError(
                f"The {name!r} of {obs.index[row]!r} is {ours[row]!r} in the table, but {theirs[row]!r} in "
                "the sample sheet.",
                remedy="Correct one, or rename the sheet's column.",
            )


def count_matches(sheet: pd.DataFrame, names: pd.Index, sample_column: str | None) -> int:
    """Count the ``names`` that are found in the sheet's best column of ids."""
    n_found, _, _ = max(_score_columns(sheet, names, sample_column).values())
    return n_found


def no_match_error(sheet: pd.DataFrame, names: pd.Index) -> InputError:
    """Return the error for a sheet and a matrix that have no sample in common."""
    first_row = _as_ids(sheet.iloc[0])[:5].tolist()
    return InputError(
        f"No column of the sample sheet, whose first row is {first_row}, holds the matrix's names, such as "
        f"{names[:3].tolist()}.",
        remedy="Spell the ids alike in both.",
    )


def _find_id_column(sheet: pd.DataFrame, names: pd.Index, sample_column: str | None) -> str:
    """Return the sheet's best column of ids. Any nearly as good must agree on every sample's row."""
    scores = _score_columns(sheet, names, sample_column)
    best = max(scores, key=scores.__getitem__)
    n_found, is_unique, n_exact = scores[best]
    if not n_found:
        raise no_match_error(sheet, names)
    rows = _locate(_as_ids(sheet[best]), names)
    for other, (other_found, other_unique, other_exact) in scores.items():
        is_close = other_found >= _MIN_RIVAL_SHARE * n_found and other_exact >= _MIN_RIVAL_SHARE * n_exact
        if other == best or not is_close or other_unique < is_unique:
            continue
        other_rows = _locate(_as_ids(sheet[other]), names)
        is_compared = (other_rows >= 0) & ((rows >= 0) | (other_found == n_found))
        if (other_rows != rows)[is_compared].any():
            raise InputError(
                f"The sample sheet's columns {[best, other]} could each hold the ids.",
                remedy=("Pass ", Argument("sample_column"), "."),
            )
    return best


def _score_columns(
    sheet: pd.DataFrame, names: pd.Index, sample_column: str | None
) -> dict[str, tuple[int, bool, int]]:
    """Score each column that could hold the ids, by how many ``names`` it has.

    Ties go to a column without repeats, and then to the one with most names spelt exactly.
    """
    if sample_column is not None and sample_column not in sheet:
        raise InputError(
            Argument("sample_column", sample_column),
            " is not a column of the sample sheet.",
            remedy=nearest(sample_column, sheet.columns),
        )
    candidates = sheet.columns if sample_column is None else [sample_column]
    scores = {}
    for column in candidates:
        ids = _as_ids(sheet[column])
        n_found = int((_locate(ids, names) >= 0).sum())
        is_unique = ids[ids != ""].is_unique
        n_exact = int(names.isin(ids).sum())
        scores[column] = (n_found, is_unique, n_exact)
    return scores


def _as_ids(column: pd.Series) -> pd.Index:
    return pd.Index(["" if pd.isna(value) else str(value).strip() for value in column], dtype=object)


def _locate(ids: pd.Index, names: pd.Index) -> np.ndarray:
    """Return each name's row among the ids, or -1.

    Exact matches come first. Spellings that differ are then paired only where no other pairing is possible.
    """
    free_rows: dict[str, int] = {}
    for row, sample_id in enumerate(ids):
        free_rows.setdefault(sample_id, row)
    rows = np.array([free_rows.pop(name, -1) for name in names], dtype=np.int64)
    is_unmatched = rows < 0
    if not is_unmatched.any():
        return rows
    unmatched_names = names[is_unmatched].map(_normalise_id)
    free_ids = [_normalise_id(sample_id) for sample_id in free_rows]
    row_of_id = pd.Series(free_rows.values(), index=free_ids, dtype=int)
    row_of_id = row_of_id[~row_of_id.index.duplicated(keep=False)]
    found = row_of_id.reindex(unmatched_names, fill_value=-1)
    rows[is_unmatched] = np.where(unmatched_names.duplicated(keep=False), -1, found)
    return rows


def _normalise_id(name: str) -> str:
    """Undo what tools do to an id: featureCounts' paths, R's X and dots, a spreadsheet's lost zeros."""
    if name.endswith(_ALIGNMENT_SUFFIXES):
        file_name = re.split(r"[/\\]", name)[-1]
        name = _ALIGNMENT_STEPS.split(file_name)[0]
    name = re.sub(r"^X(?=\d)", "", name)
    name = re.sub(r"[\W_]", ".", name).casefold()
    if name.isdigit():
        return name.lstrip("0") or "0"
    return name

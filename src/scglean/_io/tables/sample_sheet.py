"""The sample sheet: its labels, tidied, and its ids, matched to a matrix's."""

import re
import unicodedata
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._calls.arguments import nearest
from scglean._io.tables.files import TableFile, warn
from scglean._io.tables.layout import MISSING, find_header

Samples: TypeAlias = str | PathLike[str] | pd.DataFrame

_ALIGNMENT = re.compile(r"(?:.*[/\\])?(.*?)(?:[._]?Aligned.*|[._]sorted|[._]markdup)*\.(?:bam|sam|cram)")
_FORMULA_ERRORS = frozenset(["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
#: In AA, Aa and aa, the case is the meaning.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


def read_sheet(samples: Samples, encoding: str | None = None) -> pd.DataFrame:
    """A row for each sample. A file's cells are text; a data frame's index becomes a column."""
    if isinstance(samples, pd.DataFrame):
        named = samples.rename(columns=str)
        if isinstance(named.index, pd.RangeIndex) or named.index.name in named:
            return named.reset_index(drop=True)
        return named.reset_index(names=named.index.name or "column 1")
    file = TableFile(samples, encoding)
    headings, _, first_line = find_header(file.head, file.name)
    cells = file.text(first_line)
    cells = cells.loc[:, [bool(heading) or (cells[c] != "").any() for c, heading in enumerate(headings)]]
    cells = cells.rename(columns=lambda c: headings[c] or f"column {c + 1}")
    if cells.columns.has_duplicates:
        twice = cells.columns[cells.columns.duplicated()][0]
        raise ValueError(f"{file.name} has two columns named {twice!r}. Rename one of them.")
    return cells.drop_duplicates().reset_index(drop=True)


def match(sheet: pd.DataFrame, names: pd.Index, sample_column: str | None) -> tuple[list[str], int]:
    """The columns of the sheet that name most of the samples ``names``, and how many that is."""
    if sample_column is not None and sample_column not in sheet:
        hint = nearest(sample_column, sheet.columns)
        raise ValueError(f"sample_column={sample_column!r} is not a column of the sample sheet.{hint}")
    scores = {}
    for column in sheet.columns if sample_column is None else [sample_column]:
        ids = _ids(sheet[column])
        scores[column] = (
            int((_rows(ids, names) >= 0).sum()),
            not ids[ids != ""].has_duplicates,
            int(names.isin(ids).sum()),
        )
    best = max(scores.values())
    return [column for column, score in scores.items() if score == best], best[0]


def with_samples(adata: AnnData, sheet: pd.DataFrame, sample_column: str | None = None) -> AnnData:
    """The samples that the sheet lists, in the matrix's order, with the sheet's columns in ``obs``."""
    columns, n_found = match(sheet, adata.obs_names, sample_column)
    if not n_found:
        raise ValueError(no_match(sheet, adata.obs_names))
    ids = _ids(sheet[columns[0]])
    rows = _rows(ids, adata.obs_names)
    if any((_rows(_ids(sheet[other]), adata.obs_names) != rows).any() for other in columns[1:]):
        raise ValueError(f"The sample sheet's columns {columns} could each hold the ids. Pass sample_column.")
    if len(twice := ids[ids.duplicated() & ids.isin(ids[rows[rows >= 0]])]):
        raise ValueError(f"The sample sheet lists {twice[0]!r} twice, with different entries. Keep one.")
    if len(absent := ids[~ids.isin(ids[rows[rows >= 0]]) & (ids != "")]):
        warn(f"The matrix lacks {len(absent)} of the sample sheet's samples.", absent)
    if (rows < 0).any():
        unlisted = adata.obs_names[rows < 0]
        warn(f"The sample sheet lacks {len(unlisted)} of the matrix's samples, which are left out.", unlisted)
        adata, rows = adata[rows >= 0].copy(), rows[rows >= 0]
    # The ids stay a column too: a sheet of patients is split by them.
    labels = typed(sheet.iloc[rows].drop(columns=columns[0]))
    adata.obs_names = pd.Index(ids[rows].tolist())
    if not re.fullmatch(r"column \d+", columns[0]):
        adata.obs[columns[0]] = adata.obs_names
    for name, values in labels.items():
        adata.obs[name] = values.array
    return adata


def no_match(sheet: pd.DataFrame, names: pd.Index) -> str:
    """What to tell a user whose sheet and matrix have no sample in common."""
    return (
        f"No column of the sample sheet, whose first row is {_ids(sheet.iloc[0])[:5].tolist()}, holds the "
        f"matrix's names, such as {names[:3].tolist()}. Spell the ids alike in both."
    )


def _ids(column: pd.Series) -> pd.Index:
    return pd.Index(["" if pd.isna(value) else str(value).strip() for value in column], dtype=object)


def _rows(ids: pd.Index, names: pd.Index) -> np.ndarray:
    """Each name's row among the ids, or -1. Spellings that differ are paired only where no other could be."""
    first = {name: row for row, name in reversed(list(enumerate(ids)))}
    rows = np.array([first.pop(name, -1) for name in names], dtype=np.int64)
    if (rows < 0).any():
        ours, theirs = names[rows < 0].map(_plain), pd.Series(first.values(), map(_plain, first), dtype=int)
        theirs = theirs[~theirs.index.duplicated(keep=False)]
        rows[rows < 0] = np.where(ours.duplicated(keep=False), -1, theirs.reindex(ours, fill_value=-1))
    return rows


def _plain(name: str) -> str:
    """Undo what tools do to an id: featureCounts' paths, R's X and dots, a spreadsheet's lost zeros."""
    name = aligned[1] if (aligned := _ALIGNMENT.fullmatch(name)) else name
    name = re.sub(r"[\W_]", ".", re.sub(r"^X(?=\d)", "", name)).casefold()
    return (name.lstrip("0") or "0") if name.isdigit() else name


def typed(table: pd.DataFrame) -> pd.DataFrame:
    """Columns of text as numbers or categories. Any other column stays as it is."""
    return pd.DataFrame({name: _typed(column) for name, column in table.items()}, index=table.index)


def _typed(column: pd.Series) -> pd.Series:
    if column.dtype != object and not isinstance(column.dtype, pd.StringDtype):
        return column
    text = column.map(lambda cell: " ".join(str(cell).split()), na_action="ignore").astype(object)
    text = text.where(~text.isin(MISSING | _FORMULA_ERRORS))
    known = text.dropna().astype(str)
    # A leading zero marks a code, and so does a trailing one that alone tells 1.1 from 1.10.
    if known.str.fullmatch(r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d+(?:[eE][-+]\d\d)?)?").all():
        numbers = pd.to_numeric(known.str.replace(",", "."))
        if numbers.nunique() == known.nunique() or (numbers % 1 == 0).all():
            return pd.to_numeric(text.map(dict(zip(known, numbers, strict=True))))
    usual: dict[str, str] = {}
    respelt = {}
    for label in known.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        key = unicodedata.normalize("NFKC", label).casefold().replace(" ", "").removesuffix(".")
        respelt[label] = usual.setdefault(label if _GENOTYPE.fullmatch(key) else key, label)
    if merged := [f"{label} as {to}" for label, to in respelt.items() if label != to]:
        warn(f"Labels of {column.name!r} that differ only by case or spaces were merged.", merged)
    return text.map(respelt).astype("category")

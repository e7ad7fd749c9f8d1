"""Columns of text from a sample sheet, as numbers or as categories with one spelling for each label."""

import re
import unicodedata

import pandas as pd

from scglean._io.tables.files import warn_with_examples
from scglean._io.tables.layout import MISSING

_FORMULA_ERRORS = frozenset(["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
#: A leading zero marks a code, and more than 15 digits would not survive as a float.
_MEASUREMENT = r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d+(?:[eE][-+]\d\d)?)?"
#: In AA, Aa and aa, the case is the meaning.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")


def infer_types(table: pd.DataFrame) -> pd.DataFrame:
    """Turn each column of text into numbers or categories. Any other column stays as it is."""
    columns = {name: _infer_type(column) for name, column in table.items()}
    return pd.DataFrame(columns, index=table.index)


def _infer_type(column: pd.Series) -> pd.Series:
    if column.dtype != object and not isinstance(column.dtype, pd.StringDtype):
        return column
    text = column.map(lambda cell: " ".join(str(cell).split()), na_action="ignore").astype(object)
    text = text.where(~text.isin(MISSING | _FORMULA_ERRORS))
    known = text.dropna().astype(str)
    if known.str.fullmatch(_MEASUREMENT).all():
        numbers = pd.to_numeric(known.str.replace(",", "."))
        # A trailing zero that alone tells 1.1 from 1.10 marks a code too.
        if numbers.nunique() == known.nunique() or (numbers % 1 == 0).all():
            number_of = dict(zip(known, numbers, strict=True))
            return pd.to_numeric(text.map(number_of))
    spellings = _commonest_spellings(known)
    merged = [f"{label} as {spelling}" for label, spelling in spellings.items() if label != spelling]
    if merged:
        warn_with_examples(
            f"Labels of {column.name!r} that differ only by case or spaces were merged.", merged
        )
    return text.map(spellings).astype("category")


def _commonest_spellings(labels: pd.Series) -> dict[str, str]:
    """Map each label to the commonest of those that differ from it only by case, spaces or a last dot."""
    counts = labels.value_counts().sort_index()  # so that the alphabet breaks ties
    commonest_first = counts.sort_values(ascending=False, kind="stable").index
    commonest: dict[str, str] = {}
    spellings = {}
    for label in commonest_first:
        normalised = unicodedata.normalize("NFKC", label).casefold().replace(" ", "").removesuffix(".")
        if _GENOTYPE.fullmatch(normalised):
            normalised = label
        spellings[label] = commonest.setdefault(normalised, label)
    return spellings

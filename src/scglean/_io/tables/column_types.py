"""Columns of text from a sample sheet, as numbers or as categories with one spelling for each label."""

import re
import unicodedata

import pandas as pd

from scglean._calls.messages import InputError
from scglean._io.tables.files import warn_with_examples
from scglean._io.tables.layout import AMBIGUOUS_NUMBER, MISSING

_FORMULA_ERRORS = frozenset(["#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"])
#: How TCGA and cBioPortal write that a value is not known.
_NOT_KNOWN = frozenset(
    ["[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]", "[Discrepancy]"]
)
#: A leading zero marks a code, and more than 15 digits would not survive as a float.
_MEASUREMENT = r"-?(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]+(?:[eE][-+][0-9]{2})?)?"
#: A space between two digits keeps two numbers apart.
_SPACE = re.compile(r"(?<!\d) | (?!\d)")
#: In AA, Aa and aa, the case is the meaning.
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")
#: A column's only other spelling is a slip if it is rarer than this.
_MAX_SLIP_SHARE = 0.25


def infer_types(table: pd.DataFrame) -> pd.DataFrame:
    """Turn each column of text into numbers or categories. Any other column stays as it is."""
    columns = {name: _infer_type(column) for name, column in table.items()}
    return pd.DataFrame(columns, index=table.index)


def require_one_meaning(table: pd.DataFrame) -> None:
    """Refuse a sheet's column of text that could be read in two ways."""
    for name, column in table.select_dtypes(["object", "string"]).items():
        counts = column.dropna().astype(str).str.strip().value_counts().drop(list(MISSING), errors="ignore")
        labels = counts.index.to_series()
        if labels.str.fullmatch(_MEASUREMENT).all() and _may_mark_thousands(labels):
            example = labels[labels.str.contains(",")].iloc[0]
            raise InputError(
                f"In the sample sheet's column {name!r}, {example!r} may be a fraction or a count in "
                "the thousands.",
                remedy="Write the column with a decimal point, or without a thousands mark.",
            )
        is_split_by_case = len(labels) == 2 and labels.str.casefold().nunique() == 1
        is_merged = is_split_by_case and len(set(_commonest_spellings(labels).values())) == 1
        if is_merged and counts.min() > max(1, _MAX_SLIP_SHARE * counts.sum()):
            raise InputError(
                f"In the sample sheet's column {name!r}, {labels.iloc[0]!r} and {labels.iloc[1]!r} may be "
                "two groups or two spellings of one.",
                remedy="Spell them alike, or make them differ by more than case.",
            )


def _may_mark_thousands(numbers: pd.Series) -> bool:
    with_commas = numbers[numbers.str.contains(",")]
    return len(with_commas) > 0 and all(map(AMBIGUOUS_NUMBER.fullmatch, with_commas))


def _infer_type(column: pd.Series) -> pd.Series:
    if column.dtype != object and not isinstance(column.dtype, pd.StringDtype):
        return column
    text = column.map(lambda cell: " ".join(str(cell).split()), na_action="ignore").astype(object)
    text = text.where(~text.isin(MISSING | _FORMULA_ERRORS | _NOT_KNOWN))
    known = text.dropna().astype(str)
    if known.str.fullmatch(_MEASUREMENT).all() and not _may_mark_thousands(known):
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
        spellings[label] = commonest.setdefault(normalised_label(label), label)
    return spellings


def normalised_label(label: str) -> str:
    """Return what all the spellings of one label have in common."""
    normalised = _SPACE.sub("", unicodedata.normalize("NFKC", label).casefold()).removesuffix(".")
    return label if _GENOTYPE.fullmatch(normalised) else normalised

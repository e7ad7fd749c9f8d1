"""Which columns of a table hold names, annotations and values."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from scglean._io.tables.covariates import is_covariate
from scglean._io.tables.layout import (
    NO_VALUE,
    NUMBER,
    SAMPLE_HEADING,
    Header,
    are_descriptions,
    is_name_heading,
)

#: Columns of numbers that describe a gene, as featureCounts, Salmon, BioMart, DESeq2 and limma name them.
_ANNOTATION = re.compile(
    r"(?:(?:gene|effective|transcript|ncbi)[\W_]*)*"
    r"(?:chr|chrom|chromosome|seqnames|start|end|stop|strand|length|width|id|entrez(?:gene)?)"
    r"(?:[\W_]*(?:gene|name|position|id))*"
    r"|baseMean|AveExpr|log2?[\W_]?(?:FC|FoldChange|CPM)|lfcSE|(?:adj[\W_]?)?[pq][\W_]?val(?:ue)?|padj|FDR",
    re.IGNORECASE,
)
_DESCRIPTION_HEADING = re.compile(r".*(?:desc(?:ription)?|title|product|notes?|comments?)", re.IGNORECASE)
#: The first filled cells of a column show whether it is text.
_MAX_CELLS_CHECKED = 30
#: An instrument has a word or two for a value that it could not measure. Names have more.
_MAX_WORDS_AMONG_VALUES = 2
#: Names are mostly distinct, though symbols can repeat. Labels are not.
_MIN_DISTINCT_SHARE = 0.7


@dataclass(frozen=True)
class ColumnRoles:
    """What each column of the file holds. Columns are given by position."""

    headings: list[str]
    names: int  #: the column that names the rows
    text: list[int]  #: that column and the annotations
    numeric: np.ndarray  #: the expression values

    @classmethod
    def with_leading_text(cls, headings: list[str], n_text: int) -> "ColumnRoles":
        """The roles in a format that puts the names first, then any annotations, and then the values."""
        return cls(headings, 0, list(range(min(n_text, len(headings)))), np.arange(n_text, len(headings)))


def assign_roles(header: Header, annotations: Collection[str], genes: Collection[str] = ()) -> ColumnRoles:
    """Tell the names, the annotations and the values apart, by each column's heading and first cells.

    ``annotations`` are the headings of columns that hold no expression, and ``genes`` of some that do.
    """
    headings = header.headings
    first_cells = header.cells_by_column
    text = [
        column
        for column, cells in enumerate(first_cells)
        if headings[column] in annotations or _is_text(cells, headings[column])
    ]
    names = _find_name_column(headings, first_cells, text, annotations)
    gene_annotations = [column for column, heading in enumerate(headings) if _ANNOTATION.fullmatch(heading)]
    text = sorted(
        {names, *(column for column in (*text, *gene_annotations) if headings[column] not in genes)}
    )
    # A first column without a heading holds names or row numbers, never values.
    start = 0 if headings[0] else 1
    numeric = np.setdiff1d(np.arange(start, len(headings)), text)
    return ColumnRoles(headings, names, text, numeric)


def covariate_columns(header: Header, roles: ColumnRoles, genes: Collection[str]) -> list[int]:
    """Return the columns of numbers that, if the rows are samples, are no genes."""
    headings = header.headings
    return [
        column for column in roles.numeric if is_covariate(headings[column]) and headings[column] not in genes
    ]


def _is_text(cells: tuple[str, ...], heading: str) -> bool:
    """Tell a column of text from one of values, even if most of those are a word such as "Failed"."""
    first = [cell for cell in cells[:_MAX_CELLS_CHECKED] if cell.casefold() not in NO_VALUE]
    if first and all(map(NUMBER.fullmatch, set(first))):
        return False
    known = [cell for cell in cells if cell.casefold() not in NO_VALUE]
    words = [cell for cell in known if not NUMBER.fullmatch(cell)]
    if 2 * len(words) <= len(known):
        return False
    is_label = is_name_heading(heading) or is_covariate(heading)
    return is_label or len(words) == len(known) or len(set(words)) > _MAX_WORDS_AMONG_VALUES


def _find_name_column(
    headings: list[str], first_cells: list[tuple[str, ...]], text: list[int], annotations: Collection[str]
) -> int:
    """Return the first filled column, unless it holds row numbers, labels, descriptions or values."""
    first = next(column for column, cells in enumerate(first_cells) if any(cells))
    headed = [column for column, heading in enumerate(headings) if SAMPLE_HEADING.fullmatch(heading)]
    distinct = [
        column for column in sorted({first, *text, *headed}) if _is_mostly_distinct(first_cells[column])
    ]
    holds_row_numbers = first_cells[first][:3] in (("0", "1", "2"), ("1", "2", "3"))
    if first in distinct and not headings[first] and not holds_row_numbers:
        return first
    named = [column for column in distinct if is_name_heading(headings[column])]
    unclaimed = [column for column in distinct if column in text and headings[column] not in annotations]
    best = min([*named, *unclaimed], default=first)
    are_words = best not in named and all(cell.isalpha() and cell.islower() for cell in first_cells[best])
    describes = (
        _DESCRIPTION_HEADING.fullmatch(headings[best]) or are_descriptions(first_cells[best]) or are_words
    )
    if describes and not SAMPLE_HEADING.fullmatch(headings[best]):
        return next((column for column in named if not are_descriptions(first_cells[column])), best)
    return best


def _is_mostly_distinct(cells: tuple[str, ...]) -> bool:
    return len(set(cells)) > _MIN_DISTINCT_SHARE * len(cells)

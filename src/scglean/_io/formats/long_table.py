"""A long table: a row for each sample and gene, with one column of values."""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from scglean._calls.messages import Argument, InputError
from scglean._io import limits
from scglean._io.tables.column_roles import ColumnRoles, assign_roles, covariate_columns
from scglean._io.tables.column_types import normalised_label
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import GENE_HEADING, SAMPLE_HEADING, Header, are_descriptions
from scglean._io.tables.options import TableOptions
from scglean._io.tables.orientation import find_gene_axis
from scglean._io.tables.plain import as_anndata
from scglean._io.tables.values import Body, is_summary, read_rows

logger = logging.getLogger(__name__)

_VALUE_HEADING = re.compile(
    r"(?:(?:raw|norm(?:ali[sz]ed)?|log\d*|gene|umi|read|delta)[\W_]*)?"
    r"(?:values?|counts?|expr(?:ession)?|intensity|abundance|[tc]pm|[fr]pkm|c[tqp]|npx)|RSEC_Adjusted_Molecules",
    re.IGNORECASE,
)
#: What pandas, tidyr and reshape2 call the columns that they make of a wide table's names.
_MELTED_HEADING = re.compile(r"variable|name|key|var[12]|index|id|assay|detector", re.IGNORECASE)
#: No long table has more columns.
_MAX_COLUMNS = 60
#: With two samples and two genes, a key has half as many values as the table has rows.
_MAX_DISTINCT_SHARE = 0.7


@dataclass(frozen=True)
class _Layout:
    """The columns of a long table. Several can name the same thing, as a patient and a sample do."""

    header: Header
    rows: list[int]  #: those that name the genes, if any key has a heading that says so
    columns: list[int]
    values: list[int]
    n_named_keys: int  #: how many of the two have a heading of genes or of samples
    has_other_numbers: bool

    def is_borne_out(self, row_names: pd.Series, column_names: pd.Series) -> bool:
        """Tell whether the keys repeat as a long table's do. Headings alone can mislead.

        A wide table can have a gene called CP, a "target" that was knocked out, or one sample of "counts".
        """
        shares = [names.nunique() / len(names) for names in (row_names, column_names)]
        if self.n_named_keys < 2:
            return max(shares) <= _MAX_DISTINCT_SHARE
        is_one_constant = min(row_names.nunique(), column_names.nunique()) == 1
        return max(shares) < 1 or is_one_constant or (min(shares) < 1 and not self.has_other_numbers)


def _find_layout(file: TableFile, options: TableOptions) -> _Layout | None:
    """Return the layout if the headings show two keys and a column of values."""
    header = file.header
    headings = header.headings
    if len(headings) > _MAX_COLUMNS:
        return None
    genes = _headed(headings, GENE_HEADING)
    samples = _headed(headings, SAMPLE_HEADING)
    roles = assign_roles(header, options.annotations)
    unnamed = _headed(headings, _MELTED_HEADING)
    other_text = [column for column in roles.text if headings[column] and column not in (*genes, *samples)]
    if not unnamed and len(other_text) == 1:
        unnamed = other_text
    not_values = {*genes, *samples, *unnamed, *covariate_columns(header, roles, ())}
    numbers = [column for column in roles.numeric if column not in not_values]
    values = [c for c in _headed(headings, _VALUE_HEADING) if headings[c] not in options.annotations]
    if not values and genes and len(numbers) == 1:
        values = numbers
    spare = [[column] for column in unnamed if column not in values]
    rows = genes or next(iter(spare), [])
    columns = samples or next((key for key in spare if key != rows), [])
    if not values or not rows or not columns:
        return None
    return _Layout(header, rows, columns, values, bool(genes) + bool(samples), bool({*numbers} - {*values}))


def read_if_long(file: TableFile, options: TableOptions) -> AnnData | None:
    """Spread the values into a matrix. Other columns go to ``obs`` or ``var``, whichever they describe."""
    layout = _find_layout(file, options)
    if layout is None:
        return None
    headings = layout.header.headings
    others = [column for column in range(len(headings)) if column not in layout.values]
    roles = ColumnRoles(headings, layout.rows[0], others, np.array(layout.values))
    text, values = read_rows(file, layout.header, roles, options)
    row_key = _finest(text, layout.rows)
    column_key = _finest(text, layout.columns)
    is_kept = (text[[row_key, column_key]] != "").all(axis=1).to_numpy() & ~is_summary(text[row_key])
    text = text[is_kept]
    values = values[is_kept]
    if text.empty or not layout.is_borne_out(text[row_key], text[column_key]):
        return None
    if len(layout.values) > 1:
        raise InputError(
            f"{file.name} has a row for each sample and gene, and its values could be any of "
            f"{[headings[column] for column in layout.values]}.",
            remedy=("Name all but one in ", Argument("annotations"), "."),
        )
    matrix = _spread(text[row_key], text[column_key], values[:, 0], file)
    described = text.drop(columns=[row_key, column_key]).rename(columns=headings.__getitem__)
    described = described.loc[:, (described.columns != "") & ~described.columns.duplicated()]
    of_columns = _constant_within(described, text[column_key])
    of_rows = _constant_within(described.drop(columns=of_columns.columns), text[row_key])
    left_out = described.columns.difference([*of_rows.columns, *of_columns.columns])
    if len(left_out):
        logger.info(
            "These columns vary within a sample and within a gene, and are left out: %s.", ", ".join(left_out)
        )
    body = Body(headings[row_key], of_rows, of_columns.index, matrix, of_columns)
    gene_axis = "rows" if layout.n_named_keys else find_gene_axis(body, options)
    return as_anndata(body, gene_axis, file.name)


def _headed(headings: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [column for column, heading in enumerate(headings) if pattern.fullmatch(heading)]


def _finest(text: pd.DataFrame, columns: list[int]) -> int:
    """Return the column that tells most rows apart. Among equals, it is the first that is no description."""
    return max(columns, key=lambda column: (text[column].nunique(), not are_descriptions(text[column][:200])))


def _spread(rows: pd.Series, columns: pd.Series, values: np.ndarray, file: TableFile) -> np.ndarray:
    """Return the matrix, in order of first appearance. A pair that is not listed is missing, or a zero."""
    row_codes, row_names = rows.factorize()
    column_codes, column_names = columns.factorize()
    limits.check_limit(file.path, len(row_names) * len(column_names), limits.MAX_VALUES, "values")
    is_repeat = pd.Index(row_codes * len(column_names) + column_codes).duplicated()
    if is_repeat.any():
        first = is_repeat.argmax()
        raise InputError(
            f"{file.name} has two values for {rows.iloc[first]!r} and {columns.iloc[first]!r}.",
            remedy="Average the replicates, or give each a sample name of its own.",
        )
    shape = (len(row_names), len(column_names))
    # UMI-tools and Rhapsody list only the molecules that they saw.
    omits_zeros = (
        2 * len(values) < shape[0] * shape[1] and ((values >= 1) & (values == np.round(values))).all()
    )
    if omits_zeros:
        logger.info("The table lists only counts above 0, so the pairs that it omits are 0.")
    matrix = np.full(shape, 0 if omits_zeros else np.nan, dtype=np.float32)
    matrix[row_codes, column_codes] = values
    return matrix


def _constant_within(table: pd.DataFrame, key: pd.Series) -> pd.DataFrame:
    """Return a row for each value of the key, with the columns that the key settles."""
    codes, names = key.factorize()
    is_first = ~key.duplicated().to_numpy()
    is_constant = []
    for _, column in table.items():
        cell_codes, cells = column.factorize()
        labels = cells.map(normalised_label).factorize()[0][cell_codes]
        is_constant.append((labels[is_first][codes] == labels).all())
    return table.loc[is_first, is_constant].set_axis(pd.Index(names).rename(None))

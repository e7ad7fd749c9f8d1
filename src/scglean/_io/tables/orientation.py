"""Whether a table's genes are its rows or its columns. Its shape is no evidence, so is never used."""

import pandas as pd

from scglean._io.tables.layout import GENE_HEADING, NUMBER, SAMPLE_HEADING, names_an_axis
from scglean._io.tables.sample_sheet import match, no_match
from scglean._io.tables.values import Body

_GENE = r"(?i:ENS[A-Z]*[GT]\d{6,}.*|FBgn\d+|WBGene\d+|\d+_(?:\w_)?at|ACTB|GAPDH|B2M|MALAT1|RP[LS]\d+|MT-\w+)"
_SAMPLE = r".*[ACGT]{12,}.*|(?:GSM|[SED]RR)\d+.*|(?:TCGA|GTEX)[-.].*|.*\.[bs]am"


def find_genes_in(body: Body, sheet: pd.DataFrame | None, sample_column: str | None, labelled: bool) -> str:
    """``"rows"`` or ``"columns"``. ``labelled`` says that the user named a column as the samples' labels."""
    if sheet is not None:
        across, down = (match(sheet, names, sample_column)[1] for names in (body.columns, body.rows.index))
        if not across and not down:
            raise ValueError(no_match(sheet, body.columns))
        if max(across, down) > 2 * min(across, down):  # numbered genes can match a few ids by chance
            return "rows" if across > down else "columns"
    votes = _gene_votes(body.rows.index) - _gene_votes(body.columns) - labelled
    votes += bool(GENE_HEADING.fullmatch(body.corner)) - bool(SAMPLE_HEADING.fullmatch(body.corner))
    if not votes:
        raise ValueError(
            f"The genes could be the table's rows ({body.rows.index[0]!r}, ...) or its columns "
            f'({body.columns[0]!r}, ...). Pass genes_in="rows" or genes_in="columns".'
        )
    return "rows" if votes > 0 else "columns"


def _gene_votes(names: pd.Index) -> int:
    text = names[:50_000].astype(str).str
    return int(text.fullmatch(_GENE).any()) - int(text.fullmatch(_SAMPLE).mean() > 0.5)


def require_header(body: Body, sheet: pd.DataFrame | None, sample_column: str | None, name: str) -> None:
    """Refuse a table whose first row is a gene's counts, unless the sheet shows them to be ids."""
    if not body.corner or names_an_axis(body.corner) or not all(map(NUMBER.fullmatch, body.columns)):
        return
    if sheet is None or match(sheet, body.columns, sample_column)[1] < 0.8 * len(body.columns):
        raise ValueError(
            f"{name} seems to have no header: its first row is {body.corner!r} and numbers. Add a row that "
            'starts with "gene" and names the samples. Join files of one sample each into one table.'
        )


def require_row_names(body: Body, kind: str, name: str) -> None:
    """Refuse a table whose rows, of genes or of samples, would be named by a column of values."""
    headed = not body.corner or names_an_axis(body.corner)
    if not headed and all(map(NUMBER.fullmatch, body.rows.index)):
        raise ValueError(
            f"{name} seems to have no {kind} names: its first column, {body.corner!r}, holds numbers. "
            f'Add the names or, if those are ids, head the column "{kind}".'
        )

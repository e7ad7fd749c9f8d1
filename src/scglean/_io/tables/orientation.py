"""Whether a table's genes are its rows or its columns. Its shape is no evidence, so is never used."""

import pandas as pd

from scglean._calls.messages import InputError, Suggestion
from scglean._io.tables.layout import GENE_HEADING, NUMBER, SAMPLE_HEADING, is_name_heading
from scglean._io.tables.options import TableOptions
from scglean._io.tables.sample_sheet import count_matches, no_match_error
from scglean._io.tables.values import Body

#: Ids of genes and probes, control probes, and symbols that nearly every table or panel has.
_GENE = (
    r"(?i:ENS[A-Z]*[GT]\d{6,}.*|FBgn\d+|WBGene\d+|\d+_(?:\w_)?at|ILMN_\d+|MIMAT\d+|hsa-\w+-.+|cg\d{8}"
    r"|Blank-\d+|NegPrb\d+|ACTB|GAPDH|B2M|MALAT1|RP[LS]\d+|MT-\w+|A1BG|A2M|TP53|EGFR|KRAS|MYC|ESR1|ERBB2|MKI67"
    r"|PTPRC|EPCAM|CD3[DEG]|CD8A|ZNF\d+|SLC\d+A\d+|COL\d+A\d)"
)
_SYMBOL = r"[A-Z][A-Za-z\d-]+"
#: Cell barcodes, GEO, SRA, TCGA and GTEx accessions, and alignment files.
_SAMPLE = r".*[ACGT]{12,}.*|(?:GSM|[SED]RR)\d+.*|(?:TCGA|GTEX)[-.].*|.*\.[bs]am"
_MAX_NAMES_CHECKED = 50_000
#: Samples can be named after a gene that was knocked out, so one axis must have far more known genes.
_MIN_GENE_LEAD = 5
#: Samples are numbered within a few groups. Even a whole genome has a stem for every ten symbols.
_MAX_SAMPLE_STEMS = 6
_MIN_STEM_SHARE = 0.1
#: A first row of numbers is a header if the sample sheet lists this share of them. Counts match by chance.
_MIN_LISTED_SHARE = 0.8


def find_gene_axis(body: Body, options: TableOptions) -> str:
    """Return ``"rows"`` or ``"columns"``, whichever are the genes.

    The axis that holds the sheet's ids is the samples'. Failing that, the look of the names, the heading
    in the corner and a column that the user named as the samples' labels each vote.
    """
    if options.genes_in is not None:
        return options.genes_in
    sheet = options.sheet
    sample_column = options.sample_column
    if sheet is not None:
        n_in_columns = count_matches(sheet, body.columns, sample_column)
        n_in_rows = count_matches(sheet, body.rows.index, sample_column)
        if n_in_columns == 0 and n_in_rows == 0:
            raise no_match_error(sheet, body.columns)
        # Numbered genes can match a few ids by chance, so one axis must lead clearly.
        if n_in_columns > 2 * n_in_rows:
            return "rows"
        if n_in_rows > 2 * n_in_columns:
            return "columns"
    votes_for_rows = _votes_of_names(body.rows.index[:_MAX_NAMES_CHECKED], body.columns[:_MAX_NAMES_CHECKED])
    if GENE_HEADING.fullmatch(body.corner):
        votes_for_rows += 1
    # UCSC Xena writes "sample" above its genes, as the heading of the row that it stands in.
    may_be_xena = body.corner.casefold() == "sample" and (
        votes_for_rows > 0 or _are_like_symbols(body.rows.index)
    )
    if SAMPLE_HEADING.fullmatch(body.corner) and not may_be_xena:
        votes_for_rows -= 1
    if body.rows.columns.isin(options.annotations).any():
        votes_for_rows -= 1
    if votes_for_rows == 0:
        raise InputError(
            f"The genes could be the table's rows ({body.rows.index[0]!r}, ...) or its columns "
            f"({body.columns[0]!r}, ...).",
            remedy=("Pass ", Suggestion("genes_in", "rows"), " or ", Suggestion("genes_in", "columns"), "."),
        )
    return "rows" if votes_for_rows > 0 else "columns"


def _votes_of_names(rows: pd.Index, columns: pd.Index) -> int:
    """Return the votes for genes in rows: of known genes, and of names that are mostly like samples'."""
    n_in_rows, n_in_columns = (names.astype(str).str.fullmatch(_GENE).sum() for names in (rows, columns))
    of_rows, of_columns = (names.astype(str).str.fullmatch(_SAMPLE).mean() > 0.5 for names in (rows, columns))
    for_rows = int(n_in_rows > _MIN_GENE_LEAD * n_in_columns) + int(of_columns)
    for_columns = int(n_in_columns > _MIN_GENE_LEAD * n_in_rows) + int(of_rows)
    return for_rows - for_columns


def _are_like_symbols(names: pd.Index) -> bool:
    """Tell whether names are capitalised words with many stems. Samples are numbered, with a few."""
    checked = names[:_MAX_NAMES_CHECKED].astype(str)
    n_stems = checked.str.replace(r"[\d-].*", "", regex=True).nunique()
    has_many_stems = n_stems > _MAX_SAMPLE_STEMS and n_stems > _MIN_STEM_SHARE * len(checked)
    return has_many_stems and checked.str.fullmatch(_SYMBOL).mean() > _MIN_LISTED_SHARE


def require_header(body: Body, options: TableOptions, file_name: str) -> None:
    """Refuse a table whose first row is a gene's counts, unless the sheet shows them to be ids."""
    if not _looks_like_values(body.corner, body.columns):
        return
    n_listed = (
        0 if options.sheet is None else count_matches(options.sheet, body.columns, options.sample_column)
    )
    if n_listed < _MIN_LISTED_SHARE * len(body.columns):
        raise InputError(
            f"{file_name} seems to have no header: its first row is {body.corner!r} and numbers.",
            remedy='Add a row that starts with "gene" and names the samples. Join files of one sample each '
            "into one table.",
        )


def require_row_names(body: Body, kind: str, file_name: str) -> None:
    """Refuse a table whose rows would be named by a column of values. ``kind`` is "gene" or "sample"."""
    if _looks_like_values(body.corner, body.rows.index):
        raise InputError(
            f"{file_name} seems to have no {kind} names: its first column, {body.corner!r}, holds numbers.",
            remedy=f'Add the names or, if those are ids, head the column "{kind}".',
        )


def _looks_like_values(corner: str, names: pd.Index) -> bool:
    """Tell whether the names of an axis are all numbers, with nothing in the corner to mark them as ids."""
    if not corner or is_name_heading(corner):
        return False
    return all(NUMBER.fullmatch(name) for name in names)

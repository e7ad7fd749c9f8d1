"""A vendor's list of the genes for which it can make probes."""

from collections.abc import Iterable
from os import PathLike
from typing import TypeAlias

import pandas as pd

from scglean._calls.messages import Argument, InputError
from scglean._genes.names import as_names, as_text, unversioned
from scglean._io.tables.files import TableFile
from scglean._io.tables.layout import GENE_HEADING

ENSEMBL_ID = r"ENS[A-Z]*G\d+(?:\.\d+)?"

Designable: TypeAlias = str | PathLike[str] | pd.DataFrame | Iterable[str]


def read_designable(designable: Designable, encoding: str | None = None) -> pd.DataFrame:
    """Return the ``id`` and ``symbol`` of each gene of a file, a table or a list. One not given is blank."""
    if isinstance(designable, str | PathLike):
        cells = TableFile(designable, encoding).read_text(0)
        has_header = any(GENE_HEADING.fullmatch(cell) for cell in cells.iloc[0])
        table = cells.iloc[1:].set_axis(cells.iloc[0], axis=1) if has_header else cells
    elif isinstance(designable, pd.DataFrame):
        is_numbered = pd.api.types.is_integer_dtype(designable.index)
        table = designable if is_numbered else designable.reset_index(names="gene", allow_duplicates=True)
    else:
        table = pd.DataFrame({"gene": as_names(designable)})

    columns = [(str(heading), as_text(names)) for heading, names in table.items()]
    ids = pd.Index([""] * len(table), dtype=object)
    symbols = ids
    for heading, names in columns:
        is_id = names.str.fullmatch(ENSEMBL_ID)
        ids = ids.where((ids != "") | ~is_id, unversioned(names))
        # Without a heading to go by, symbols are the column in which hardly anything repeats.
        if GENE_HEADING.fullmatch(heading) or (heading.isdigit() and names.nunique() > len(names) / 2):
            symbols = symbols.where((symbols != "") | is_id, names)
    if (ids == "").all() and (symbols == "").all():
        problem = f" has no column of Ensembl ids or symbols among {[heading for heading, _ in columns]}."
        raise InputError(Argument("designable"), problem, remedy='Head one "Ensembl ID" or "Gene symbol".')
    return pd.DataFrame({"id": ids, "symbol": symbols}).drop_duplicates(ignore_index=True)

"""What the user has said about a table."""

from dataclasses import dataclass

import pandas as pd

from scglean._calls.arguments import check_choice
from scglean._calls.messages import Argument, InputError


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """The arguments of ``read_table``, with the sample sheet read already."""

    sheet: pd.DataFrame | None
    sample_column: str | None
    genes_in: str | None
    annotations: list[str]
    gene_columns: list[str]
    worksheet: str | None
    decimal: str | None
    thousands: str | None
    encoding: str | None

    def __post_init__(self) -> None:
        check_choice("genes_in", self.genes_in, ("rows", "columns", None))
        check_choice("decimal", self.decimal, (".", ",", None))
        if self.thousands is not None and (len(self.thousands) != 1 or self.thousands == self.decimal):
            raise InputError(
                Argument("thousands", self.thousands), " must be one mark, and not the decimal one."
            )

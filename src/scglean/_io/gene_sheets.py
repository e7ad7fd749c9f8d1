"""The selected genes as files that a spreadsheet opens without changing them."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

#: A spreadsheet runs a cell of a CSV that starts with one of these.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])")


def write_genes(ranking: pd.DataFrame, folder: Path) -> None:
    """``genes.csv`` for programs, and ``genes.xlsx``, since no CSV can keep SEPT2 from becoming a date."""
    table = ranking[ranking["selected"].to_numpy()].drop(columns="selected").reset_index()
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    table = table.astype(dict.fromkeys(text, object))
    inert = table.assign(**{column: table[column].map(_inert) for column in text})
    inert.to_csv(folder / "genes.csv", index=False)
    workbook = BytesIO()  # a ZIP file that a full disk cuts short complains again as it is collected
    with pd.ExcelWriter(workbook, engine="openpyxl") as writer:
        legal = table.replace(ILLEGAL_CHARACTERS_RE, "", regex=True)
        legal.to_excel(writer, sheet_name="genes", index=False, freeze_panes=(1, 1))
        for cells in writer.sheets["genes"].columns:
            writer.sheets["genes"].column_dimensions[cells[0].column_letter].width = 18
            for cell in cells:
                if isinstance(cell.value, str):
                    cell.data_type, cell.number_format = "s", "@"
    (folder / "genes.xlsx").write_bytes(workbook.getvalue())


def _inert(cell: Any) -> Any:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

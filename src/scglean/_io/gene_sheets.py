"""Tables of genes as files that a spreadsheet opens without changing them."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

#: A spreadsheet runs a cell of a CSV that starts with one of these.
_FORMULA = re.compile(r"^(?=[=+\-@\t\r])")
#: In characters: enough for an Ensembl id.
_COLUMN_WIDTH = 18


def write_genes(ranking: pd.DataFrame, folder: Path) -> None:
    """Write the selected rows of a table from ``get.ranking`` as ``genes.csv`` and ``genes.xlsx``.

    The CSV is for programs. People need the workbook, since no CSV can keep SEPT2 from becoming a date.
    """
    selected = ranking[ranking["selected"].to_numpy()]
    write_sheet(selected.drop(columns="selected").reset_index(), folder, "genes")


def write_sheet(table: pd.DataFrame, folder: Path, name: str, *, workbook: bool = True) -> None:
    """Write a table that holds genes' names, without its index, as ``<name>.csv`` and ``<name>.xlsx``."""
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    table = table.astype(dict.fromkeys(text_columns, object))
    escaped = {column: table[column].map(escape_formula) for column in text_columns}
    table.assign(**escaped).to_csv(folder / f"{name}.csv", index=False)
    if workbook:
        (folder / f"{name}.xlsx").write_bytes(_as_workbook(table, name))


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def _as_workbook(table: pd.DataFrame, name: str) -> bytes:
    """Return an xlsx file in which all text is marked as text.

    It is built in memory, because a ZIP file that a full disk cuts short raises a second error when it is
    garbage-collected.
    """
    table = table.replace(ILLEGAL_CHARACTERS_RE, "", regex=True)
    workbook = BytesIO()
    with pd.ExcelWriter(workbook, engine="openpyxl") as writer:
        table.to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 1))
        sheet = writer.sheets[name]
        for cells in sheet.columns:
            sheet.column_dimensions[cells[0].column_letter].width = _COLUMN_WIDTH
            for cell in cells:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # a string, even if it starts with "="
                    cell.number_format = "@"  # and still text after the user edits it
    return workbook.getvalue()

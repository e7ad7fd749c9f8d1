"""Gene lists as vendors and colleagues send them."""

import pandas as pd
import pytest

from scglean._io.tables import read_genes

GENES = ["CD3E", "NA", "SEPT2", "HLA-DRA"]
LINES = "\n".join(GENES)


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", " \r\n\r\n") + "\r\nCD3E\r\n",
        "# from the vendor, version 2\n" + LINES,
        "Gene,Probes\n" + "".join(f"{gene},8\n" for gene in GENES) + "Total,32\n",
        "Our panel\n\nGene symbol\n" + LINES,
        ", ".join(GENES),
        " ".join(GENES) + "\n",
        "".join(f"{gene},marker\n" for gene in GENES),
        "Gene list;;\nType;Gene;Ensembl ID\n" + "".join(f"T cell;{gene};ENSG1\n" for gene in GENES),
        '"","x"\n' + "".join(f'"{i}","{gene}"\n' for i, gene in enumerate(GENES, 1)),
    ],
)
def test_a_list_in_any_form(save, text):
    assert read_genes(save(text)) == GENES


def test_a_workbook_and_its_dates(tmp_path):
    pd.DataFrame({"probes": 8, "Gene": GENES}).to_excel(path := tmp_path / "panel.xlsx", startrow=2)
    assert read_genes(path) == GENES
    pd.DataFrame({"Gene": ["CD3E", pd.Timestamp("2026-09-02")]}).to_excel(path, index=False)
    with pytest.raises(ValueError, match="has the date '2026-09-02"):
        read_genes(path)


@pytest.mark.parametrize(("text", "message"), [("\n", "empty"), ("gene\n", "no genes"), ("A\n2-Sep", "date")])
def test_a_fault_is_named(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_genes(save(text))

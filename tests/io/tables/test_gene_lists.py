"""Gene lists as vendors and colleagues send them."""

import json

import pandas as pd
import pytest

from scglean._genes.names import GeneNames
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


def rows(template):
    return "".join(template.format(gene=gene, i=i) + "\n" for i, gene in enumerate(GENES))


@pytest.mark.parametrize(
    "text",
    [
        "T cells,Others\nCD3E,NA\n,SEPT2\n,HLA-DRA\n",
        "Our markers\n\nT,B,NK,Other\nCD3E,NA,SEPT2,HLA-DRA\n",
        "sep=;\nT;B;note\nCD3E;SEPT2;ok\nNA;HLA-DRA;ok\n",
        ",0,1\n0,CD3E,SEPT2\n1,NA,HLA-DRA\n",
        "T_n,T_p,B_n,B_p\nCD3E,0.1,SEPT2,1e-9\nNA,0.2,HLA-DRA,0.3\n",
        ",group,names,scores\n" + rows("{i},T,{gene},2.5"),
        "Gene Name,Gene Symbol\n" + rows("protein{i},{gene}"),
        "Target,Gene\n" + rows("a protein of {i},{gene}"),
        "HGNC ID\tApproved symbol\tApproved name\tAlias symbols\n" + rows("HGNC:{i}\t{gene}\ta b\tX, Y"),
        "Genes,Ensembl_ID,Num_Probesets,Codewords,Annotation\n" + rows("{gene},ENSG{i},8,1,T cell"),
        "Ensembl ID,Gene\n,CD3E\nENSG1,NA\nENSG2,SEPT2\nENSG3,HLA-DRA\n",
        'type,markers\nT,"CD3E, NA"\nB,SEPT2;HLA-DRA\n',
        rows("{gene},ENSG0000{i}"),
    ],
)
def test_the_lists_of_other_tools(save, text):
    assert read_genes(save(text)) == GENES
    assert read_genes(save(text), known=GeneNames.of(GENES)) == GENES


@pytest.mark.parametrize(
    "text",
    [
        "Ensembl ID,Gene symbol\n" + rows("ENSG{i},{gene}"),
        rows("type{i},{gene}"),
        rows("{gene},type{i}"),
        "CD3E,SEPT2\nNA,HLA-DRA\n",
    ],
)
def test_the_data_settle_what_a_list_leaves_open(save, text):
    assert read_genes(save(text), known=GeneNames.of([*GENES, "ACTB"])) == GENES


def test_a_xenium_panel_gives_its_genes_and_no_controls(save):
    ids = [f"ENSG{i:011}" for i in range(4)]
    targets = [{"descriptor": "gene", "data": {"id": i, "name": n}} for i, n in zip(ids, GENES, strict=True)]
    targets.insert(1, {"descriptor": "negative_control", "data": {"name": "NegControlProbe_00002"}})
    panel = save(json.dumps({"payload": {"targets": [{"type": t} for t in targets]}}), "gene_panel.json")
    assert read_genes(panel) == GENES
    assert read_genes(panel, known=GeneNames.of(ids)) == ids
    with pytest.raises(ValueError, match="is not a Xenium gene_panel"):
        read_genes(save('["CD3E"]', "genes.json"))

"""A name means the same gene in every argument, flag, sheet and query, however the data name their genes."""

import numpy as np
import pandas as pd
import pytest

import scglean as sg
from scglean._genes.features import is_gene
from scglean._genes.names import GeneNames

SYMBOLS = ["MT-CO1", "MT-ND1", "RPL3", "XIST", "MALAT1", "NKG7", "LYZ", *(f"KRT{i}" for i in range(7, 40))]
ENSEMBL = [f"ENSG{i:011}" for i in range(40)]
ENTREZ = np.arange(7000, 7040)
LAYOUTS = {
    "CELLxGENE": pd.DataFrame({"feature_name": pd.Categorical(SYMBOLS), "entrez": ENTREZ}, ENSEMBL),
    "Cell Ranger": pd.DataFrame({"gene_ids": ENSEMBL, "EntrezID": [*ENTREZ[:-1], np.nan]}, SYMBOLS),
    "versions": pd.DataFrame({"Symbol": SYMBOLS, "ncbi_id": ENTREZ}, [f"{name}.12" for name in ENSEMBL]),
    "integers": pd.DataFrame({"gene_short_name": SYMBOLS, "Accession": ENSEMBL}, ENTREZ),
    "SeuratDisk": pd.DataFrame({"_index": SYMBOLS, "gene.id": ENSEMBL, "entrez": ENTREZ}).rename(index=str),
}


@pytest.fixture(params=LAYOUTS)
def named(request, cells):
    cells.var = LAYOUTS[request.param].copy()
    return cells


def test_every_kind_of_name_finds_its_gene(named):
    wishes = {
        "include": ["KRT20", f"{ENSEMBL[21]}.3", 7022],
        "base": [ENSEMBL[23]],
        "exclude": ["mitochondrial", "MALAT1", 7005, "NEVERSEEN1"],
        "mask_var": pd.Series(np.arange(40) != 6, SYMBOLS)[::-1],
    }
    sg.tl.design_panel(named, 8, groupby="type", assay="sequencing", **wishes)
    assert np.flatnonzero(named.var["panel_rank"].isna()).tolist() == [0, 1, 4, 5, 6, 23]
    sheet = sg.get.ranking(named, "panel").set_index("symbol")
    assert sheet["gene_id"].str[:15].tolist()[:3] == ENSEMBL[20:23]
    assert sheet["flags"][["RPL3", "XIST", "KRT20"]].tolist() == ["ribosomal", "sex", ""]
    hits = sg.tl.enrich(named, {"set": [SYMBOLS[20], ENSEMBL[21], 7022, "KRT39"]}, n_genes=3)
    assert hits[["size", "hits"]].to_numpy().tolist() == [[4, 3]]
    sg.tl.evaluate(
        named, "type", selectors="panel", panels=ENTREZ[[0, 4, 8]], n_genes=8, n_folds=2, n_repeats=1
    )
    assert named.uns["evaluation"]["scores"]["f1"].min() > 0.85


def test_a_query_is_matched_by_any_name(named, make_cells):
    query = make_cells(7)[:, ::-1].copy()
    query.var_names = [f"{name}.2" for name in ENSEMBL[::-1]]
    sg.tl.annotate(query, named, key=None, groupby="type")
    assert np.mean(query.obs["predicted"].astype(str) == query.obs["type"].astype(str)) > 0.9


def test_a_stored_model_is_matched_by_any_name(cells):
    cells.var = LAYOUTS["CELLxGENE"].copy()
    sg.tl.fssc(cells)
    model = sg.FSSC.from_arrays(cells.uns["fssc"]["model"])
    for names in (SYMBOLS, [f"{name}.4" for name in ENSEMBL], LAYOUTS["integers"]):
        labels = model.predict(cells.X[:, ::-1], gene_names=names[::-1])
        np.testing.assert_array_equal(labels, cells.obs["fssc"].cat.codes)


def test_row_numbers_do_not_pair_genes_that_have_names():
    one = GeneNames.of(pd.DataFrame({"gene": ["A", "B", "C"]}))
    other = GeneNames.of(pd.DataFrame({"symbol": ["C", "X", "A"]}))
    assert one.locate(other).tolist() == [2, -1, 0]


def test_each_files_own_numbers_do_not_outrank_the_names():
    one = GeneNames.of(pd.DataFrame({"gene_id": [1, 2, 3]}, ["A", "B", "C"]))
    other = GeneNames.of(pd.DataFrame({"gene_id": [1, 2, 3]}, ["C", "B", "A"]))
    assert one.locate(other).tolist() == [2, 1, 0]


def test_ids_tell_apart_the_genes_that_share_a_symbol():
    var = pd.DataFrame({"gene_ids": ENSEMBL[:3]}, ["TBCE", "TBCE", "LYZ"])
    assert GeneNames.of(var).locate(GeneNames.of(var[::-1])).tolist() == [2, 1, 0]
    assert GeneNames.of(var).named(["TBCE"]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        (["LYZ", "Malat1"], "Nearest: 'MALAT1'"),
        (["LYZ", "MALTA1"], "Nearest: 'MALAT1'"),
        (["LYZ", "NKG77"], "Nearest: 'NKG7'"),
        (["MALAT1", "LYZZ"], "Nearest: 'LYZ'"),
        (["LYZ", "MT.CO1"], "Nearest: 'MT-CO1'"),
        (["LYZ", "mito"], "Nearest: 'mitochondrial'"),
        (["LYZ", "hemoglobin"], "Nearest: 'haemoglobin'"),
        (["LYZ", "mt"], "Nearest: 'mitochondrial'"),
        (["LYZ", "^MT-"], "pattern"),
        (["LYZ", "NKG7, XIST"], "NKG7, XIST"),
        (["LYZ", ["NKG7", "XIST"]], "list"),
        (["ALB", "INS"], "no gene of exclude"),
    ],
)
def test_a_mistyped_exclusion_is_refused(cells, exclude, message):
    cells.var = LAYOUTS["CELLxGENE"].copy()
    with pytest.raises(ValueError, match=message):
        sg.tl.design_panel(cells, 3, groupby="type", exclude=exclude)


def test_a_shared_exclusion_list_may_name_the_siblings_of_genes(cells):
    cells.var_names = SYMBOLS
    sg.tl.design_panel(
        cells,
        3,
        groupby="type",
        assay="sequencing",
        exclude=["XIST", "Xist", "MT-CO2", "KRT1", "KRT77", "RPL3L"],
    )
    assert cells.var_names[cells.var["panel_rank"].isna()].tolist() == ["XIST"]


def test_a_family_cannot_be_excluded_without_symbols(cells):
    cells.var_names = ENSEMBL
    with pytest.raises(ValueError, match="only ids"):
        sg.tl.clearf_pp(cells, "type", exclude="mitochondrial")


@pytest.mark.parametrize(
    ("var", "expected"),
    [
        ({"feature_types": ["GEX", "ADT", None, "gex"]}, [1, 0, 1, 1]),
        ({"Feature Type": ["Gene Expression", "Custom", "nan", "CRISPR Guide Capture"]}, [1, 0, 1, 0]),
        ({"feature_type": ["protein_coding", "lncRNA", "IG_C_gene", "artifact"]}, [1, 1, 1, 1]),
        ({"feature_types": [np.nan, "Antibody Capture", np.nan, "Peaks"]}, [1, 0, 1, 0]),
        ({"feature_biotype": ["gene", "spike-in", "gene", "gene"]}, [1, 0, 1, 1]),
        ({"feature_types": ["ADT"] * 4}, [1, 1, 1, 1]),
        ({"symbol": ["Blank-12", "NegPrb3", "blanks", "adt-1"]}, [0, 0, 1, 1]),
        ({"symbol": ["NegControlProbe_00042", "SystemControl7", "ERCC1", "ERCC-00002"]}, [0, 0, 1, 0]),
    ],
)
def test_genes_are_told_from_other_features(var, expected):
    var = pd.DataFrame(var, list("abcd"))
    assert is_gene(var, GeneNames.of(var)).tolist() == expected


@pytest.mark.parametrize("tool", ["fssc", "clearf_pp", "design_panel"], indirect=True)
def test_a_control_probe_is_no_candidate(tool, cells):
    cells.var_names = ["Blank-1", *cells.var_names[1:]]
    tool(cells, exclude="Blank-1")
    assert np.flatnonzero(cells.var["k_rank"].isna()).tolist() == [0]

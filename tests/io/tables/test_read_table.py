"""A table as its users save it gives the clean one's result, or a message that names the cause."""

import datetime
import warnings

import anndata as ad
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import scglean as sg
from scglean._calls.messages import InputError

GENES, SAMPLES = ["TP53", "NA", "SEPT2", "=A1", "x y"], ["001", "002", "s-3", "4b"]
VALUES = np.array([[1.5, 2, 0, 7], [10, 20, 30, 40], [5, 0.25, 1200, 8], [3, 3, 4, 9], [6, 1, 2, 11]])
TABLE = pd.DataFrame(VALUES, pd.Index(GENES, name="gene"), SAMPLES)
CSV, TSV = TABLE.to_csv(lineterminator="\n"), TABLE.to_csv(sep="\t", lineterminator="\n")
SHEET = "sample,diagnosis,age\n001,tumour,50\n002,normal,61.5\ns-3,tumour,\n4b,normal,47\n"


def feature_counts():
    described = pd.DataFrame(
        {"Chr": "1", "Start": "11;40", "End": 99, "Strand": "+;+", "Length": 1735}, GENES
    )
    paths = TABLE.rename(columns="/runs/{}.sorted.bam".format)
    comment = '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
    return comment + described.join(paths).to_csv(sep="\t", index_label="Geneid")


TABLES = {
    "comma": CSV,
    "tab": TSV,
    "semicolon": TABLE.to_csv(sep=";"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "byte-order mark": "\ufeff" + CSV,
    "Windows line ends": CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "genes in columns": TABLE.T.to_csv(),
    "R's short header": TSV.removeprefix("gene\t"),
    "R's short header, saved again": CSV.removeprefix("gene,").replace("4b", "4b,"),
    "R's write.table": TABLE.to_csv(sep=" ", index_label=False, quoting=2),
    "R's names": CSV.replace("001,002,s-3,4b", "X001,X002,s.3,X4b"),
    "featureCounts": feature_counts(),
    "HTSeq": TSV + "__no_feature\t9\t9\t9\t9\n__ambiguous\t1\t1\t1\t1\n",
    "STAR": TSV.replace("TP53", "N_unmapped\t9\t9\t9\t9\nN_noFeature\t1\t1\t1\t1\nTP53"),
    "GCT": "#1.2\n5\t4\n" + TABLE.assign(Description="na")[["Description", *SAMPLES]].to_csv(sep="\t"),
    "title": 'Counts, 5" flow cell\n\n\n' + CSV,
    "padded title and notes": "Counts,,,,\n,,,,\n" + CSV + ",,,,\nExported on Monday,,,,\n",
    "totals": TABLE.assign(Total=1).to_csv() + "Total,9,9,9,9,9\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace(",", " , "),
    "row numbers": TABLE.reset_index().to_csv(),
    "sample ids last": TABLE.T.assign(sample=SAMPLES).to_csv(index=False),
    "names last": TABLE.reset_index()[[*SAMPLES, "gene"]].to_csv(index=False),
}
SHEETS = {
    "another order": "diagnosis,sample,age\nnormal,4b,47\ntumour,s-3,NA\nnormal,002,61.5\ntumour,001,50\n",
    "German Excel": "\ufeffStudy 7;;\r\n;;\r\n" + SHEET.replace(",", ";").replace(".", ","),
    "spaces": SHEET.replace(",", " , "),
    "R's short header": SHEET.removeprefix("sample,"),
    "a failed formula": SHEET.replace("tumour,\n", "tumour,#DIV/0!\n").replace("50", "5.00E+01"),
    "a repeated row": SHEET + "4b,normal,47\n,,\n",
}


def check(adata, samples=SAMPLES):
    assert adata.var_names.tolist() == GENES
    assert adata.obs_names.tolist() == samples
    assert_array_equal(adata.X, VALUES.T)
    assert adata.obs["diagnosis"].tolist() == ["tumour", "normal"] * 2
    assert_array_equal(adata.obs["age"], [50, 61.5, np.nan, 47])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("form", TABLES)
def test_a_table_in_any_form(save, form, tmp_path):
    adata = sg.read_table(save(TABLES[form]), save(SHEET, "sheet.csv"))
    adata.write_h5ad(tmp_path / "table.h5ad")
    check(ad.read_h5ad(tmp_path / "table.h5ad"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("form", SHEETS)
def test_a_sheet_in_any_form(save, form):
    check(sg.read_table(save(CSV, "table.csv.gz"), save(SHEETS[form], "sheet.csv")))


@pytest.mark.parametrize("header", ["id,state", ",state", "state", "Our study\nid,state"])
def test_a_sheet_of_two_columns(save, header):
    sheet = save(f"{header}\n001,None\n002,drug\ns-3,None\n4b,drug\n", "sheet.csv")
    assert sg.read_table(save(CSV), sheet).obs["state"].tolist() == ["None", "drug"] * 2


def test_a_data_frame_as_the_sheet(save):
    sheet = pd.read_csv(save(SHEET, "sheet.csv"), dtype={"sample": str})
    check(sg.read_table(save(CSV), sheet))
    check(sg.read_table(save(CSV), sheet.set_index("sample").rename_axis(None)[::-1]))


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Counts"], [], ["gene", *SAMPLES], *TABLE.itertuples()]:
        book.active.append([None, *row])
    book.active["B7"].data_type = "s"
    book.create_sheet("notes", 0)["A1"] = "Nothing here"
    book.save(table := tmp_path / "table.xlsx")
    sheet = pd.DataFrame({"sample": [1, 2, "s-3", "4b"], "diagnosis": ["tumour", "normal"] * 2})
    sheet.assign(age=[50, 61.5, None, 47]).to_excel(tmp_path / "sheet.xlsx", index=False)
    check(sg.read_table(table, tmp_path / "sheet.xlsx", worksheet="Sheet"), ["1", "2", "s-3", "4b"])
    with pytest.raises(ValueError, match="has no header"), pytest.warns(UserWarning, match="only the first"):
        sg.read_table(table)
    book["Sheet"]["B6"] = datetime.date(2026, 9, 2)
    book.save(table)
    with pytest.warns(UserWarning, match="1 gene names are dates"):
        sg.read_table(table, worksheet="Sheet")


def test_samples_that_one_side_lacks_are_named(save):
    with pytest.warns(UserWarning, match="lacks 1 of") as caught:
        adata = sg.read_table(save(CSV), save(SHEET.replace("002", "009"), "sheet.csv"))
    assert ["'009'" in str(caught[0].message), "'002'" in str(caught[1].message)] == [True, True]
    assert_array_equal(adata.X, VALUES.T[[0, 2, 3]])
    assert adata.obs["diagnosis"].tolist() == ["tumour", "tumour", "normal"]


def test_labels_are_merged_but_genotypes_and_codes_are_not(save):
    sheet = "id,state,genotype,patient,visit\n001,T cell,AA,01,1.1\n002,t  cell,Aa,1,1.10\n"
    sheet += "s-3,T cell ,aa,2,2\n4b,B,AA,2,2\n"
    with pytest.warns(UserWarning, match="'state' that differ only by case.*t cell as T cell"):
        obs = sg.read_table(save(CSV), save(sheet, "sheet.csv")).obs
    assert obs["state"].tolist() == ["T cell"] * 3 + ["B"]
    assert obs[["genotype", "patient", "visit"]].nunique().tolist() == [3, 3, 3]


def test_ids_that_differ_only_by_zeros_stay_apart(save):
    adata = sg.read_table(save("gene,01,1\nA,5,6\nB,7,8\n"), save("id,k\n1,one\n01,zero\n", "sheet.csv"))
    assert adata.obs["k"].to_dict() == {"01": "zero", "1": "one"}


@pytest.mark.parametrize(
    ("text", "options", "genes"),
    [
        ("gene,a,b\nX,1,2\nY,3,4\n", {}, "XY"),
        ("Sample ID,X,Y\na,1,3\nb,2,4\n", {}, "XY"),
        (",X,ACTB\na,1,3\nb,2,4\n", {}, ["X", "ACTB"]),
        (",AAACCTGAGAAGGCCT-1,AAACCTGAGACAGACC-1\nX,1,2\nY,3,4\n", {}, "XY"),
        (",X,Y\na,1,3\nb,2,4\n", {"genes_in": "columns"}, "XY"),
        (",X,sick,Y,site\na,1,0,3,u\nb,2,1,4,u\n", {"annotations": "sick"}, "XY"),
        ("sick,id,X,Y\nno,a,1,3\nyes,b,2,4\n", {"annotations": "sick"}, "XY"),
        ("patient,sample,X,Y\n7,a,1,3\n7,b,2,4\n", {"annotations": "patient"}, "XY"),
        ("entrez,symbol,a,b\n7157,P,1,2\n60,Q,3,4\n", {}, ["7157", "60"]),
    ],
)
def test_orientation_without_a_sheet(save, text, options, genes):
    adata = sg.read_table(save(text), **options)
    assert adata.var_names.tolist() == list(genes)
    assert_array_equal(adata.X, [[1, 3], [2, 4]])


def test_a_label_that_the_table_repeats_is_not_a_gene(save):
    adata = sg.read_table(save("id,sick,X\na,0,5\nb,1,6\n"), save("id,sick\nb,1\na,0\n", "sheet.csv"))
    assert (adata.var_names.tolist(), adata.obs["sick"].tolist()) == (["X"], [0, 1])


@pytest.mark.parametrize(("separator", "mark"), [("\t", ","), ("\t", "."), (";", "."), (";", ",")])
def test_a_mark_that_may_be_for_thousands_is_not_guessed(save, separator, mark):
    table = save("gene|a|b\nX|1_234|56\nY|0|12_000\n".replace("|", separator).replace("_", mark))
    with pytest.raises(ValueError, match=f'Pass decimal="{mark}" or thousands="{mark}"'):
        sg.read_table(table)
    assert_array_equal(sg.read_table(table, thousands=mark).X, [[1234, 0], [56, 12000]])
    assert sg.read_table(table, decimal=mark).X[0, 0] == np.float32(1.234)


def test_missing_values_are_nan_and_are_told(save):
    with pytest.warns(UserWarning, match=r"lacks 3 values, in 2 genes.*\['X', 'Y'\]"):
        adata = sg.read_table(save("gene,a,b,c\nX,NA,2,\nY,3,4\nZ,1,1,1\n"))
    assert_array_equal(adata.X.T, [[np.nan, 2, np.nan], [3, 4, np.nan], [1, 1, 1]])


def test_a_long_table_of_mostly_zeros_whose_first_fraction_comes_late(save):
    values = np.random.default_rng(0).poisson(0.1, (1000, 30)).astype(np.float32)
    values[900, 3] = 0.5
    table = pd.DataFrame(values).rename(index="g{}".format, columns="c{}".format)
    for separator, decimal in (",.", ";,", ";.", "\t,"):
        text = table.to_csv(index_label="gene", float_format="%g", sep=separator, decimal=decimal)
        adata = sg.read_table(save(text))
        assert sparse.issparse(adata.X)
        assert_array_equal(adata.X.toarray(), values.T)


def test_another_encoding_is_asked_for(save):
    table = save(CSV.replace("x y", "µ"), encoding="cp1252")
    with pytest.raises(ValueError, match=r'not utf-8 text.*encoding="cp1252"'):
        sg.read_table(table)
    assert sg.read_table(table, encoding="cp1252").var_names[-1] == "µ"
    assert_array_equal(sg.read_table(save(TSV, encoding="utf-16"), encoding="utf-16").X, VALUES.T)


@pytest.mark.parametrize(
    ("text", "sheet", "message"),
    [
        ("", None, "is empty"),
        ("gene,a,b\n", None, "no header with rows below"),
        ("TP53\nACTB\n", None, "no header"),
        ("ENSG00000141510\t5\nENSG00000075624\t7\n__no_feature\t1\n", None, "seems to have no header"),
        ("N_unmapped\t1\t1\t1\nN_noFeature\t2\t2\t2\nG\t5\t2\t3\n", None, "one sample each"),
        ("id,state\na,x\nb,y\n", None, "Is it the sample sheet"),
        (",a,b\nX,1,2\nY,3,4\n", None, 'Pass genes_in="rows"'),
        (",1,2\n1,1,2\n2,3,4\n", "id,k\n1,x\n2,y\n", 'Pass genes_in="rows"'),
        (CSV.replace("1200.0", "<LOD"), None, "'<LOD' in row 'SEPT2', column 's-3'"),
        (CSV.replace("1200.0", "1 200"), None, "'1 200' in row"),
        (TABLE.to_csv(index=False), SHEET, "seems to have no"),
        ("s-3,4b,002\n5,6,7\n8,9,1\n", SHEET, "no gene names: its first column, 's-3'"),
        ("TP53,ACTB,state\n5,6,x\n8,9,x\n", None, "no sample names: its first column, 'TP53'"),
        (CSV.replace("002", "001"), None, "the sample '001' twice"),
        (CSV.replace("002", ""), None, "Column 3 .* no heading"),
        (CSV + "G,1,1,1,1\n" * 300 + "H,1,1,1,1,1,1\n", None, "not a regular table.*line 306"),
        (CSV, "id,k\nu,x\nv,y\n", r"No column of the sample sheet.*\['001', '002', 's-3'\]"),
        (CSV, SHEET + "001,normal,3\n", "lists '001' twice"),
        (CSV, "id,mate\n001,002\n002,001\n", "could each hold the ids"),
        (CSV, "id,k,k\n001,a,b\n", "two columns named 'k'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named(save, text, sheet, message):
    with pytest.raises(InputError, match=message), warnings.catch_warnings(action="ignore"):
        sg.read_table(save(text), sheet and save(sheet, "sheet.csv"))


@pytest.mark.parametrize("name", ["table.xlsx", "table.csv.gz", "table.xls"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text(CSV)
    with pytest.raises(ValueError, match=r"is not what its name says|Save it as CSV"):
        sg.read_table(tmp_path / name)


def test_a_warning_has_a_summary_without_the_samples(save):
    with pytest.warns(UserWarning, match="'002'") as caught:
        sg.read_table(save(CSV), save(SHEET.replace("002,normal,61.5\n", ""), "sheet.csv"))
    assert (
        caught[0].message.args[0].summary
        == "The sample sheet lacks 1 of the matrix's samples, which are left out."
    )


def test_a_misspelt_sample_column_gets_the_nearest(save):
    with pytest.raises(InputError, match=r"sample sheet\. Nearest: 'sample'\.$") as caught:
        sg.read_table(save(CSV), save(SHEET, "sheet.csv"), sample_column="Samples")
    assert caught.value.arguments == ["sample_column"]


def test_an_argument_of_the_wrong_type_is_named(save):
    with pytest.raises(ValueError, match="worksheet=0 is of type int"):
        sg.read_table(save(CSV), worksheet=0)

"""GEO's series matrix, GCT with CLS, cBioPortal, Xena, workbooks and long tables."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import scglean as sg
from scglean._calls.messages import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

GENES = ["7892501", "7892502", "7892503"]
SAMPLES = ["GSM1", "GSM2", "GSM3", "GSM4"]
VALUES = np.array([[7.125, 8, 9.375, 1.625], [2.125, 3.875, 4.625, 5.125], [6.375, 1.125, 2.625, 3.375]])
TABLE = pd.DataFrame(VALUES, GENES, SAMPLES)
STATES = ["sick", "well", "sick", "well"]
ROWS = TABLE.to_csv(sep="\t", header=False, float_format="%g", lineterminator="\n")


def line(tag, cells):
    return "\t".join([tag, *(f'"{cell}"' for cell in cells)]) + "\n"


DESCRIPTION = (
    line("!Series_title", ["Age, sex; and disease"])
    + line("!Series_contributor", ["A,,B"]) * 250
    + "\n"
    + line("!Sample_title", ["a 1", "a 2", "b 1", "b 2"])
    + line("!Sample_geo_accession", SAMPLES)
    + line("!Sample_characteristics_ch1", ["state: sick", "state: well", "age: 70", "state: well"])
    + line("!Sample_characteristics_ch1", ["age: 50", "", "state: sick", "age: 41.5"])
    + line("!Sample_characteristics_ch1", ["left", "right", "left", "left"])
    + line("!Sample_contact_city", ["Oslo"] * 4)
    + "!series_matrix_table_begin\n"
    + line('"ID_REF"', SAMPLES)
)
SERIES = DESCRIPTION + ROWS + "!series_matrix_table_end\n"
HEADINGS = "\t".join(SAMPLES) + "\n"
GCT_2 = f"#1.2\n3\t4\nNAME\tDescription\t{HEADINGS}" + TABLE.assign(d=[1, 2, 3])[["d", *SAMPLES]].to_csv(
    sep="\t", header=False
)
GCT_3 = GCT_2.replace("#1.2\n3\t4", "#1.3\n3\t4\t1\t2").replace(
    HEADINGS, HEADINGS + "state\tna\tsick\twell\tsick\twell\nage\tna\t50\t-666\t70\t41.5\n"
)


def from_spreadsheet(text, separator):
    """Every row is padded to one length, and the quotes are the spreadsheet's own."""
    rows = list(csv.reader(text.splitlines(), delimiter="\t"))
    width = max(map(len, rows)) + 1
    csv.writer(saved := io.StringIO(), delimiter=separator).writerows(
        r + [""] * (width - len(r)) for r in rows
    )
    return "\ufeff" + saved.getvalue()


def check(adata, genes=GENES):
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (SAMPLES, genes)
    assert_array_equal(adata.X, VALUES.T)


@pytest.mark.parametrize("separator", [None, "\t", ",", ";"])
@pytest.mark.parametrize("text", [SERIES, GCT_3], ids=["GEO", "GCT"])
def test_a_file_brings_its_own_annotations(save, text, separator):
    adata = sg.read(save(from_spreadsheet(text, separator) if separator else text, "study.txt.gz"))
    check(adata)
    assert adata.obs["state"].tolist() == STATES
    assert_array_equal(adata.obs["age"], [50, np.nan, 70, 41.5])


def test_a_series_matrix_keeps_what_tells_samples_apart(save):
    obs = sg.read(save(SERIES.replace('"a 1"', '"a 5" disc"'))).obs
    assert list(obs) == ["title", "state", "age", "characteristics_ch1"]
    assert obs["title"].tolist() == ['a 5" disc', "a 2", "b 1", "b 2"]


def test_a_series_matrix_without_values_is_the_sheet_of_its_counts(save):
    series = save(DESCRIPTION + "!series_matrix_table_end\n", "GSE1_series_matrix.txt.gz")
    with pytest.raises(InputError, match=r"describes 4 samples but holds no values.*as samples"):
        sg.read(series)
    with pytest.warns(UserWarning, match="matrix lacks 2"):
        adata = sg.read(save("gene,b 2,a 1\nA,1,2\nB,3,4\n"), samples=series)
    assert adata.obs["state"].to_dict() == {"b 2": "well", "a 1": "sick"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DESCRIPTION + ROWS, "is damaged: it ends before !series_matrix_table_end"),
        (GCT_2.replace("3\t4\n", "4\t4\n", 1), "declares 4 genes in its second line, but has 3"),
        (GCT_2.replace("3\t4\n", "3\t5\n", 1), "declares 5 samples in its second line, but has 4"),
        (GCT_2.replace("3\t4\n", "", 1), "no line of sizes"),
    ],
    ids=["cut short", "genes", "samples", "sizes"],
)
def test_a_file_that_breaks_its_format(save, text, message):
    with pytest.raises(InputError, match=message):
        sg.read(save(text))


@pytest.mark.parametrize(
    "labels", ["sick well sick well", "0 1 0 1", "1\t2\t1\t2\t\t", "s w\ns w", "SICK,WELL,SICK,WELL"]
)
def test_gct_with_its_classes(save, labels):
    classes = save(f"4 2 1\r\n#sick well\r\n{labels}\r\n", "study.cls")
    check(adata := sg.read(save(GCT_2, "study.gct"), samples=classes))
    assert adata.obs["class"].tolist() == STATES
    assert adata.var["Description"].tolist() == ["1", "2", "3"]


def test_numeric_profiles_of_a_cls_file(save):
    adata = sg.read(save(GCT_2), samples=save("#numeric\n#dose given\n0 0.5 1 2\n", "study.cls"))
    assert adata.obs["dose given"].tolist() == [0, 0.5, 1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 2 1\n# sick well\n1 0 1 0\n", "'1' could mean 'sick', by the order .* or 'well'"),
        ("3 2 1\n# sick well\n0 1 0\n", "labels 3 samples, but the matrix has 4"),
        ("4 2 1\n# very sick well\n0 1 0 1\n", "names 3 classes"),
        ("id,state\nGSM1,sick\n", "is not a CLS file"),
    ],
)
def test_classes_that_cannot_be_trusted(save, text, message):
    with pytest.raises(InputError, match=message):
        sg.read(save(GCT_2), samples=save(text, "study.cls"))


@pytest.mark.parametrize("separator", [None, ";"])
def test_cbioportal(save, separator):
    sheet = "#Sample\tState\tAge\n#The id\tThe state, if known\tYears\n#STRING\tSTRING\tNUMBER\n#1\t1\t1\n"
    sheet += "SAMPLE_ID\tSTATE\tAGE\n" + "".join(
        f"{s}\t{k}\t7\n" for s, k in zip(SAMPLES, STATES, strict=True)
    )
    sheet = sheet.replace("\t7\n", "\t[Not Available]\n", 1)
    table = TABLE.set_axis(list("ABC")).assign(Entrez_Gene_Id=[1, 2, 3])[["Entrez_Gene_Id", *SAMPLES]]
    samples = save(from_spreadsheet(sheet, separator) if separator else sheet, "data_clinical_sample.txt")
    check(
        adata := sg.read(save(table.to_csv(sep="\t", index_label="Hugo_Symbol")), samples=samples),
        list("ABC"),
    )
    assert adata.obs["STATE"].tolist() == STATES
    assert_array_equal(adata.obs["AGE"], [np.nan, 7, 7, 7])


def test_xenas_corner_does_not_turn_the_table(save):
    def xena(genes):
        return save("sample\tA549_LUNG\tHELA_CERVIX\n" + "".join(f"{gene}\t1.5\t2.25\n" for gene in genes))

    assert sg.read(xena(["FOXP3", "TP53"])).var_names.tolist() == ["FOXP3", "TP53"]
    with pytest.raises(InputError, match="Pass genes_in"):
        sg.read(xena(["FOXP3", "GATA3", "IL6", "TNF", "CCL2", "VIM", "KRT8", "LYZ"]))
    assert sg.read(xena([f"P{i}" for i in range(8)])).n_obs == 8


def test_counts_and_samples_in_one_workbook(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "study.xlsx") as writer:
        pd.DataFrame({"id": SAMPLES, "state": STATES}).to_excel(writer, sheet_name="design", index=False)
        TABLE.to_excel(writer, sheet_name="counts")
    for options in ({}, {"samples": book}, {"samples": book, "worksheet": "counts"}):
        check(adata := sg.read(book, samples_worksheet="design", **options))
        assert adata.obs["state"].tolist() == STATES
    with pytest.raises(InputError, match=r"\['design', 'counts'\].*another as samples_worksheet"):
        sg.read(book, samples=book)
    with pytest.raises(InputError, match="samples_worksheet='Design' is not in"):
        sg.read(book, samples_worksheet="Design", worksheet="counts")


LONG = TABLE.rename_axis("gene").reset_index().melt("gene", var_name="sample")
LONG["state"] = LONG["sample"].map(dict(zip(SAMPLES, STATES, strict=True)))


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.sort_values("gene", kind="stable")[["value", "state", "sample", "gene"]],
        LONG.set_axis(["gene", "variable", "value", "state"], axis=1),
        LONG.set_axis(["name", "Sample ID", "value", "state"], axis=1),
        LONG.set_axis(["Var2", "Var1", "value", "state"], axis=1),
        LONG.set_axis(["probe", "sample", "signal", "state"], axis=1).assign(age=3),
        LONG.set_axis(["Target Name", "Sample Name", "CT", "state"], axis=1).assign(Well=range(12), Tm=80.5),
        LONG.assign(patient=LONG["state"]).iloc[:, ::-1],
    ],
    ids=lambda table: ",".join(table),
)
def test_a_long_table_is_spread(save, table):
    for options in ({"index": False}, {"sep": ";", "decimal": ","}):
        check(adata := sg.read(save(table.to_csv(**options)), decimal=options.get("decimal", ".")))
        assert adata.obs["state"].tolist() == STATES


def test_a_long_table_whose_samples_have_a_heading_of_their_own(save):
    adata = sg.read(save("mouse,gene,level\nm1,A,1\nm1,B,2\nm2,A,3\nm2,B,4\n"))
    assert adata.to_df().to_dict() == {"A": {"m1": 1, "m2": 3}, "B": {"m1": 2, "m2": 4}}
    one_sample = sg.read(save("gene,biotype,counts\nA,coding,1\nB,coding,2\nC,lncRNA,3\n"))
    assert one_sample.obs_names.tolist() == ["counts"]


def test_a_wide_table_is_not_taken_for_a_long_one(save):
    adata = sg.read(save("sample,target,CP,ACTB\na,TP53,1,2\nb,TP53,3,4\nc,MYC,5,6\n"))
    assert adata.to_df().to_dict("list") == {"CP": [1, 3, 5], "ACTB": [2, 4, 6]}


def test_what_a_long_table_omits_or_repeats(save):
    with pytest.warns(UserWarning, match="lacks 1 values"):
        assert np.isnan(sg.read(save(LONG[:-1].to_csv()), decimal=".").X[3, 2])
    molecules = "gene\tcell\tcount\nA\tx\t1\nB\tx\t2\nC\ty\t3\nD\tz\t4\n"
    assert_array_equal(sg.read(save(molecules)).to_df(), [[1, 2, 0, 0], [0, 0, 3, 0], [0, 0, 0, 4]])
    with pytest.raises(InputError, match="two values for 'A' and 'x'"):
        sg.read(save(molecules + "A\tx\t5\n"))
    both = save(LONG.assign(tpm=0.5).to_csv())
    with pytest.raises(InputError, match=r"any of \['value', 'tpm'\]\. Name all but one in annotations"):
        sg.read(both)
    check(sg.read(both, annotations="tpm", decimal="."))

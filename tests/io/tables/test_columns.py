"""A column that is not expression is never a gene, and one that is stays one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import scglean as sg
from scglean._calls.messages import InputError

HUMAN = ["ACTB", "AGER", "BMI1", "MAX", "C1orf21", "SET", "CRP", "CAT"]
MOUSE = ["Actb", "Cd4", "Il6", "Max", "Gad1", "Tank", "Sox2", "mt-Cytb"]
ENSEMBL = [f"ENSG{i:011}" for i in range(8)]
WORM = ["age-1", "daf-2", "unc-54", "lin-4", "let-7", "size-1", "act-1", "ZK1.1"]
FLY = ["run", "Adh", "wg", "CG1234", "eve", "Ubx", "ftz", "y"]
VALUES = np.random.default_rng(0).integers(40, 4000, (10, 8)) / 16
AGES = [61, 45, 70, 52, 38, 66, 59, 41, 73, 20200101]


def table(genes):
    return pd.DataFrame(VALUES, pd.Index([f"S{i}" for i in range(10)], name="sample"), genes)


@pytest.mark.parametrize("genes", [HUMAN, MOUSE, ENSEMBL, WORM, FLY], ids=lambda genes: genes[0])
def test_known_covariates_go_to_obs_exactly_and_genes_stay(save, genes):
    covariates = [
        "age",
        "AGE_AT_DIAGNOSIS",
        "BMI",
        "fov",
        "nCount_RNA",
        "percent.mt",
        "Age (years)",
        "UMAP_1",
    ]
    wide = table(genes)
    for place, name in enumerate(covariates):
        wide.insert(2 * place, name, AGES)
    adata = sg.read(save(wide.to_csv()))
    assert (adata.var_names.tolist(), list(adata.obs)) == (genes, covariates)
    assert_array_equal(adata.X, VALUES)
    assert_array_equal(adata.obs.T, [AGES] * 8)


def test_a_covariate_in_a_row_and_samples_that_are_named_like_one(save):
    adata = sg.read(
        save("gene,treated,control,day\nage,61.3,45,50\nCD4,1,2,3\nKPS,9,8,7\n"), annotations="KPS"
    )
    assert adata.to_df().to_dict() == {"CD4": {"treated": 1, "control": 2, "day": 3}}
    assert adata.obs.to_dict("list") == {"age": [61.3, 45, 50], "KPS": [9, 8, 7]}


def test_rows_of_labels_below_the_header(save):
    adata = sg.read(save(",a,b\nage,50,61\ngroup,sick,well\nX,1,2\nY,3,4\n"))
    assert adata.obs.to_dict("list") == {"age": [50, 61], "group": ["sick", "well"]}
    assert_array_equal(adata.X, [[1, 3], [2, 4]])


def test_a_sample_that_is_named_after_a_gene_does_not_turn_the_table(save):
    knockouts = pd.DataFrame(VALUES[:2].T, ENSEMBL, ["TP53", "WT"])
    assert sg.read(save(knockouts.to_csv())).obs_names.tolist() == ["TP53", "WT"]


def test_the_statistics_of_a_gene_are_not_samples(save):
    adata = sg.read(save("gene,baseMean,log2FoldChange,padj,a,b\nCD4,1.5,2,0.01,1,2\nLYZ,3.5,1,0.5,3,4\n"))
    assert adata.obs_names.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("genes", "name", "values"),
    [
        (HUMAN, "cholesterol", VALUES[:, 0]),
        (HUMAN, "Albumin", VALUES[:, 0]),
        (HUMAN, "KPS", AGES),
        (MOUSE, "body_mass", VALUES[:, 0]),
        (WORM, "age_at_2nd_moult", VALUES[:, 0]),
        (ENSEMBL, "PSA", VALUES[:, 0]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_column_is_asked_about(save, genes, name, values):
    path = save(table(genes).assign(**{name: values}).to_csv())
    with pytest.raises(
        InputError, match=rf"\['{name}'\] may not be genes.* in annotations .* in gene_columns"
    ):
        sg.read(path)
    assert sg.read(path, annotations=name).var_names.tolist() == genes
    assert sg.read(path, gene_columns=name).var_names.tolist() == [*genes, name]


def test_a_gene_that_is_named_like_a_covariate_can_be_kept(save):
    assert sg.read(save("sample,age,ACTB\na,1,2\nb,3,4\n"), gene_columns="age").n_vars == 2


def test_a_gene_that_is_mostly_undetected_stays_a_gene(save):
    qpcr = table(HUMAN).astype(object).assign(state=["Undetermined"] * 9 + ["sick"])
    qpcr.iloc[:8, 1] = "Undetermined"
    with pytest.warns(UserWarning, match=r"lacks 8 values.*\['AGER'\]"):
        adata = sg.read(save(qpcr.to_csv()))
    assert_array_equal(adata[:, "AGER"].X.ravel(), [np.nan] * 8 + [*VALUES[8:, 1]])
    assert adata.obs["state"].tolist() == qpcr["state"].tolist()
    qpcr.iloc[:8, 1] = "No Amp"
    with pytest.raises(InputError, match="'No Amp' in row 'S0', column 'AGER'"):
        sg.read(save(qpcr.to_csv()))


@pytest.mark.parametrize(
    "text",
    [
        "description,gene,a,b\ntumour protein,TP53,1,2\ngrowth factor receptor,EGFR,3,4\n",
        "Gene Name,Gene Symbol,a,b\ntumour protein,TP53,1,2\ngrowth factor receptor,EGFR,3,4\n",
        "kind,gene,a,b\nsuppressor,TP53,1,2\nreceptor,EGFR,3,4\n",
        "product,Symbol,a,b\np53,TP53,1,2\nreceptor,EGFR,3,4\n",
    ],
)
def test_a_description_is_not_the_name(save, text):
    adata = sg.read(save(text), genes_in="rows")
    assert adata.to_df().to_dict() == {"TP53": {"a": 1, "b": 2}, "EGFR": {"a": 3, "b": 4}}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (
            "id,k\ns-1,x\ns_1,y\nb,x\nc,x\nd,y\ne,y\n",
            r"\['s-1', 's_1'\] and the matrix's \['s.1'\] could be paired",
        ),
        ("id,mate\ns.1,b\nb,s.1\nc,d\nd,c\ne,\n", "could each hold the ids"),
        ("id,k\ns.1,M\nb,m\nc,M\nd,m\ne,m\n", "'m' and 'M' may be two groups"),
        ('id,k\ns.1,"1,200"\nb,800\nc,"2,500"\nd,40\ne,7\n', "'1,200' may be a fraction"),
        ("id,state\ns.1,u\nb,u\nc,v\nd,v\ne,v\n", "'state' of 'b' is 'v' in the table, but 'u'"),
    ],
)
def test_a_sheet_that_could_mean_two_things(save, sheet, message):
    values = save("sample,state,X,Y\ns.1,u,1,2\nb,v,3,4\nc,v,5,6\nd,v,7,8\ne,v,9,1\n")
    with pytest.raises(InputError, match=message):
        sg.read(values, samples=save(sheet, "sheet.csv"))


def test_labels_whose_digits_a_space_parts_stay_apart(save):
    sheet = save("id,k\na,run 1 12\nb,run 11 2\n", "sheet.csv")
    assert sg.read(save("gene,a,b\nX,1,2\nY,3,4\n"), samples=sheet).obs["k"].nunique() == 2

"""Inputs in every format, users' mistakes, and outputs that are whole or absent."""

import gzip
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import io

import scglean as sg
from scglean._io.tables import read_genes
from scglean.cli.outputs import staged

QUICK = "panel cells.h5ad --groupby cell_type --n-genes 3 --no-evaluate"


def write_10x_h5(cells, path):
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(cells.X, name)
        file["matrix/shape"], file["matrix/barcodes"] = (
            cells.shape[::-1],
            np.array(cells.obs_names, dtype="S"),
        )
        file["matrix/features/name"] = file["matrix/features/id"] = np.array(cells.var_names, dtype="S")
        file["matrix/features/feature_type"] = np.array([b"Gene Expression"] * cells.n_vars)


def write_10x_folder(cells, path):
    path.mkdir()
    with gzip.open(path / "GSM1_matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, cells.X.T)
    features = cells.var[[]].assign(name=cells.var_names, kind="Gene Expression")
    features.to_csv(path / "GSM1_features.tsv.gz", sep="\t", header=False)
    cells.obs[[]].to_csv(path / "GSM1_barcodes.tsv.gz", header=False)


WRITERS = {
    "a.h5": write_10x_h5,
    "folder": write_10x_folder,
    "a.zarr": ad.AnnData.write_zarr,
    "a.csv.gz": lambda cells, path: cells.to_df().to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_counts_and_takes_a_sheet(cells, name):
    WRITERS[name](cells, Path(name))
    cells.obs[::-1].add_suffix("2").to_csv("labels.csv")
    adata = sg.read(name, samples="labels.csv")
    assert ("read" in adata.uns, adata.var_names.tolist()) == (False, cells.var_names.tolist())
    assert_array_equal(adata.to_df(), cells.to_df())
    assert adata.obs["cell_type2"].tolist() == cells.obs["cell_type"].tolist()


def test_files_of_one_name_are_told_apart_and_unmeasured_is_not_zero(cells):
    paths = [Path(donor, "outs", "filtered.h5") for donor in ("anna", "ben")]
    for path, part in zip(paths, (cells, cells[:, 2:].copy()), strict=True):
        path.parent.mkdir(parents=True)
        write_10x_h5(part, path)
    with pytest.warns(UserWarning, match="2 genes that not every input has"):
        adata = sg.read(paths)
    assert adata.obs[adata.uns["read"]["batch_key"]].cat.categories.tolist() == ["anna", "ben"]
    assert (adata.shape, adata.obs_names.is_unique) == ((300, 58), True)


def test_an_input_without_labels_keeps_the_others(cells):
    write_10x_h5(cells, "bare.h5")
    adata = sg.read(["cells.h5ad", "bare.h5"])
    assert adata.obs["cell_type"].isna().tolist() == [False] * 150 + [True] * 150
    adata.write_h5ad("joined.h5ad")


BIOMARKERS = "biomarkers counts.tsv --samples sheet.csv --groupby"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cluster logged.h5ad", 'layers["counts"] holds integers: pass --layer "counts"'),
        ("cluster cells.h5ad --use-raw", "--use-raw was passed"),
        ("cluster cells.h5ad --n-genes 99", "--n-genes 99 is more than"),
        ("cluster cells.h5ad --include Gene1", "Nearest: 'gene1'"),
        ("cluster cells.h5ad --exclude lost.txt", "No such file or directory: 'lost.txt'"),
        ("cluster cells.h5ad cells.h5ad", "given twice"),
        ("panel cells.h5ad --n-genes 5 --groupby cell_type --split-by cell_type", "one group of --split-by"),
        ("cluster cells.h5ad renamed.h5ad", "share only 0 genes"),
        ("cluster cut.h5ad", "cut.h5ad is damaged"),
        ("cluster unlike.h5", "unlike.h5 is not what its name says: it is AnnData"),
        ("cluster .", "a folder with a matrix.mtx"),
        ("cluster counts.tsv --genes-in rows --encoding klingon", "unknown encoding"),
        ("impute cells.h5ad --max-gb 0.00001", "raise --max-gb"),
        ("panel cells.h5ad --n-genes 5 --groupby celltype", "Nearest: 'cell_type'"),
        ("annotate cells.h5ad --reference cells.h5ad --groupby celltype", "Nearest: 'cell_type'"),
        ("annotate cells.h5ad --reference cells.h5ad --key fssc", "Run scglean panel"),
        ("biomarkers counts.tsv --groupby state", 'Pass --genes-in "rows"'),
        (f"{BIOMARKERS} age", "looks continuous"),
        (f"{BIOMARKERS} sick/well --split-by Patient", "--split-by 'Patient' is not a column"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(run, cells, line, message):
    logged = ad.AnnData(cells.X.astype(float).log1p(), layers={"counts": cells.X})
    logged.write_h5ad("logged.h5ad")
    logged.write_h5ad("renamed.h5ad")
    Path("cut.h5ad").write_bytes(Path("cells.h5ad").read_bytes()[:2000])
    Path("unlike.h5").write_bytes(Path("cells.h5ad").read_bytes())
    before = sorted(Path().iterdir())
    output = run(f"{line} -o out", status=1)
    assert output.count("Error: ") == 1
    assert message in output
    assert "Running signature" not in output
    assert "Running evaluate" not in output
    assert sorted(Path().iterdir()) == before


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_nothing_is_replaced_without_force_and_an_input_never(run):
    run(f"{QUICK} -o out")
    Path("out/notes.txt").write_text("mine")
    before = contents("out")
    assert "Read " not in run(f"{QUICK} -o out", status=1)
    assert "is an input" in run("annotate cells.h5ad --reference out/result.h5ad -o out --force", status=1)
    assert "is a file" in run(f"{QUICK} -o cells.h5ad/out", status=1)
    assert contents("out") == before
    Path("panel.h5ad").write_bytes(before["result.h5ad"])
    run("annotate cells.h5ad --reference panel.h5ad -o out --force")
    labels = {"labels.csv", "cell_groups.csv", "markers.csv", "markers.xlsx", "gates.csv", "gates.xlsx"}
    assert set(contents("out")) == {"notes.txt", "report.html", "result.h5ad", *labels}


@pytest.mark.parametrize(("fault", "status"), [(OSError(28, "No space left"), 1), (KeyboardInterrupt(), 130)])
def test_a_failure_while_writing_leaves_the_old_outputs(run, monkeypatch, fault, status):
    def fail(adata, path):
        Path(path).write_text("half")
        raise fault

    Path("old").mkdir()
    Path("old/report.html").write_text("old")
    monkeypatch.setattr(sg, "write", fail, raising=False)
    run(f"{QUICK} -o old --force", status)
    run(f"{QUICK} -o new/deep", status)
    assert contents("old") == {"report.html": b"old"}
    assert not [*Path().glob(".*"), *Path().glob("new")]


def test_a_file_that_cannot_be_moved_undoes_the_exchange(monkeypatch):
    def replace(self, target, real=Path.replace):
        if self.parent.name == "draft" and self.name == "report.html":
            raise PermissionError
        return real(self, target)

    Path("out").mkdir()
    Path("out/genes.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(PermissionError), staged(Path("out"), [], force=True) as draft:
        (draft / "genes.csv").write_text("new")
        (draft / "report.html").write_text("new")
    assert contents("out") == {"genes.csv": b"old"}


@pytest.mark.parametrize(
    "twice", ["--split-by a --split-by b", "--n-genes 5 --n-genes=6", "--evaluate --no-evaluate"]
)
def test_an_option_given_twice_is_refused(run, twice):
    assert "given 2 times" in run(f"panel cells.h5ad {twice} -o out", status=2)


def test_inputs_are_joined_by_gene_whatever_each_calls_it(cells):
    ids = np.array([f"ENSG{i:011}" for i in range(60)])
    by_id = cells[:, ::-1].copy()
    by_id.var_names = [f"{name}.7" for name in ids[::-1]]
    by_id.write_h5ad("ids.h5ad")
    cells.var["gene_ids"] = ids
    cells.write_h5ad("symbols.h5ad")
    adata = sg.read(["symbols.h5ad", "ids.h5ad"])
    assert adata.var["gene_ids"].tolist() == ids.tolist()
    assert_array_equal(adata[150:].to_df(), cells.to_df())


def test_a_matrix_folders_own_list_of_genes_is_never_replaced(run, cells):
    Path("run").mkdir()
    io.mmwrite("run/matrix.mtx", cells.X.T)
    Path("run/genes.csv").write_text("\n".join(cells.var_names))
    Path("run/barcodes.csv").write_text("\n".join(cells.obs_names))
    assert "genes.csv is an input" in run("cluster run -o run --force", status=1)


def test_a_series_matrix_needs_only_its_label(run):
    counts = pd.read_csv("counts.tsv", sep="\t", index_col=0, keep_default_na=False)
    lines = [
        ["!Sample_geo_accession", *counts.columns],
        ["!Sample_characteristics_ch1", *(f"sick y/n: {i % 2}" for i in range(24))],
        ["!series_matrix_table_begin"],
    ]
    text = "".join("\t".join(line) + "\n" for line in lines)
    text += np.log2(counts).round(3).to_csv(sep="\t", index_label="ID_REF") + "!series_matrix_table_end\n"
    Path("GSE1_series_matrix.txt.gz").write_bytes(gzip.compress(text.encode()))
    run("biomarkers GSE1_series_matrix.txt.gz --groupby 'sick y/n' --n-genes 3 --no-evaluate -o out")
    assert set(read_genes("out/genes.csv")) == {"=A1", "SEPT2", "NA"}


def test_a_list_is_read_in_the_naming_that_the_data_have(run, cells):
    wanted = cells.var_names[-2:].tolist()
    Path("list.csv").write_text(f"Ensembl ID,Symbol\nENSG1,{wanted[0]}\nENSG2,{wanted[1]}\n")
    run(f"{QUICK} --include list.csv -o out")
    assert set(wanted) < set(read_genes("out/genes.csv"))


def test_the_version(run):
    assert run("--version") == f"scglean {sg.__version__}\n"

"""Matrix Market folders and Cell Ranger's .h5, alone and as batches."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import scglean as sg
from scglean._calls.messages import InputError

GENES = ["CD3E", "NA", "ACTB"]
IDS = ["ENSG01", "ENSG02", "ENSG03"]
CELLS = ["AAAC-1", "AAAG-1", "001", "AACT-1"]
COUNTS = np.array([[1, 0, 4], [0, 0, 7], [9, 2, 0], [3, 5, 6]])


def lines(*columns, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in zip(*columns, strict=True))


FEATURES = {
    "version 3": lines(IDS, GENES, ["Gene Expression"] * 3),
    "version 2": lines(IDS, GENES),
    "one column": lines(GENES),
    "multiome": lines(IDS, GENES, ["Gene Expression"] * 3, ["chr1"] * 3, "123", "456"),
    "R's write.csv": '"","x"\n' + lines("123", GENES, separator=","),
    "a header": "\ufeffgene_id\tgene_symbol\r\n" + lines(IDS, GENES).replace("\n", "\r\n"),
}


@pytest.fixture
def folder(save, save_mtx):
    def write(
        prefix="run/", ending="", features=FEATURES["version 3"], counts=COUNTS, cells=CELLS, name="features"
    ):
        save(features, f"{prefix}{name}.tsv{ending}")
        save(lines(cells), f"{prefix}barcodes.tsv{ending}")
        return save_mtx(counts.T, f"{prefix}matrix.mtx{ending}")

    return write


def check(adata, counts=COUNTS, cells=CELLS):
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (cells, GENES)
    assert_array_equal(adata.X.toarray(), counts)
    assert (adata.X.format, adata.X.dtype) == ("csr", np.float32)


@pytest.mark.parametrize("form", FEATURES)
@pytest.mark.parametrize(
    ("ending", "name"), [("", "features"), (".gz", "genes"), (".bz2", "genes"), (".xz", "features")]
)
def test_a_matrix_folder_in_any_form(folder, form, ending, name):
    matrix = folder("run/GSM1_", ending, FEATURES[form], name=name)
    check(sg.read(matrix))
    check(adata := sg.read(matrix.parent))
    assert adata.var.get("gene_ids", pd.Series(IDS)).tolist() == IDS


@pytest.mark.parametrize("n_cells", [3, 4])
@pytest.mark.parametrize("name", ["count_matrix.mtx", "DGE.mtx"])
def test_parse_has_its_cells_in_rows_even_if_the_matrix_is_square(save, save_mtx, name, n_cells):
    save(
        "gene_id,gene_name,genome\n" + lines(IDS, GENES, ["hg38"] * 3, separator=","),
        "all/DGE_filtered/all_genes.csv",
    )
    cells = pd.DataFrame({"bc_wells": CELLS, "sample": list("aabb"), "tscp_count": 5})[:n_cells]
    save(cells.to_csv(index=False), "all/DGE_filtered/cell_metadata.csv")
    save_mtx(COUNTS, f"all/DGE_unfiltered/{name}")
    adata = sg.read(save_mtx(COUNTS[:n_cells], f"all/DGE_filtered/{name}").parent.parent)
    check(adata, COUNTS[:n_cells], CELLS[:n_cells])
    assert (adata.obs["sample"].tolist(), adata.var["gene_ids"].tolist()) == (list("aabb")[:n_cells], IDS)


def test_the_filtered_matrix_of_a_pipeline_is_found(folder, save_h5, tmp_path):
    folder("Gene/raw/", counts=COUNTS + 1)
    folder("Gene/filtered/")
    check(sg.read(tmp_path / "Gene"))
    save_h5(COUNTS + 1, "sample/outs/raw_feature_bc_matrix.h5", CELLS, GENES)
    save_h5(COUNTS, "sample/outs/filtered_feature_bc_matrix.h5", CELLS, GENES)
    check(sg.read(tmp_path / "sample"))
    with pytest.raises(InputError, match="has matrices in 2 of its folders"):
        sg.read(tmp_path)


@pytest.fixture
def series(folder, save_h5, save_mtx, save):
    """Three samples, of which one is an .h5 and one has only the series' list of genes."""
    folder("geo/GSM1_a_", ".gz")
    save_h5(2 * COUNTS, "geo/GSM2_filtered_feature_bc_matrix.h5", CELLS, GENES)
    save(FEATURES["version 2"], "geo/GSE1_genes.tsv.gz")
    save(lines(CELLS), "geo/barcodes_GSM3.tsv")
    return save_mtx(3 * COUNTS.T, "geo/matrix_GSM3.mtx").parent


def test_the_samples_of_a_folder_are_batches(series):
    adata = sg.read(series)
    batches = ["GSM1_a", "GSM2", "GSM3"]
    check(adata, np.vstack([COUNTS, 2 * COUNTS, 3 * COUNTS]), [f"{c}-{b}" for b in batches for c in CELLS])
    assert adata.obs[adata.uns["read"]["batch_key"]].tolist() == list(np.repeat(batches, 4))


def test_a_sheet_describes_batches_or_cells_and_never_leaves_open_which_cell(series):
    of_batches = pd.DataFrame({"id": ["GSM3", "GSM2", "GSM1_a"], "batch": ["x", "y", "y"]})
    adata = sg.read(series, samples=of_batches)
    assert adata.obs["batch"].tolist() == ["y"] * 8 + ["x"] * 4
    assert adata.uns["read"]["batch_key"] == "input_batch"
    with pytest.warns(UserWarning, match="sheet lacks 11"):
        adata = sg.read(series, samples=pd.DataFrame({"id": ["AAAG-1-GSM2"], "kind": "T"}))
    assert_array_equal(adata.X.toarray(), [2 * COUNTS[1]])
    with pytest.raises(InputError, match=r"ids that several inputs have.*'AAAC-1-GSM1_a'"):
        sg.read(series, samples=pd.DataFrame({"id": CELLS, "kind": "T"}))


def test_antibodies_are_set_apart(folder):
    features = lines([*IDS, "CD4"], [*GENES, "CD4"], ["Gene Expression"] * 3 + ["Antibody Capture"])
    adata = sg.read(folder(features=features, counts=np.c_[COUNTS, [5, 6, 7, 8]]))
    check(adata)
    assert_array_equal(adata.obsm["other_features"].toarray().ravel(), [5, 6, 7, 8])


@pytest.mark.filterwarnings("error::FutureWarning")
def test_two_genomes_stand_side_by_side(save_h5):
    for name, rows in (("raw.h5", [0, 1, 2, 3]), ("filtered.h5", [3, 2])):
        save_h5(COUNTS[:, :2], name, CELLS, GENES[:2], genome="hg19")
        path = save_h5(COUNTS[rows, 2:], name, [CELLS[row] for row in rows], GENES[2:], genome="mm10")
    check(adata := sg.read(path.with_name("raw.h5")))
    assert adata.var["genome"].tolist() == ["hg19", "hg19", "mm10"]
    with pytest.warns(UserWarning, match="under one genome only"):
        check(sg.read(path), COUNTS * [[1, 1, 0], [1, 1, 0], [1, 1, 1], [1, 1, 1]])


def test_a_fault_of_a_folder_gets_its_own_cause(folder, save, save_mtx):
    matrix = folder("short/", cells=CELLS[:2])
    with pytest.raises(
        InputError, match=r"is 3 by 4, but features\.tsv lists 3 genes and barcodes\.tsv 2 cells"
    ):
        sg.read(matrix)
    with pytest.raises(InputError, match="holds no matrix"):
        sg.read(matrix.with_name("features.tsv"))
    folder("lone/GSM1_")
    with pytest.raises(InputError, match=r"has no features\.tsv or genes\.tsv of its own"):
        sg.read(save_mtx(COUNTS.T, "lone/GSM2_matrix.mtx"))
    folder("velocity/")
    with pytest.raises(InputError, match="matrices of the same cells"):
        sg.read(save_mtx(COUNTS.T, "velocity/spliced.mtx").parent)
    matrix = folder("cut/")
    whole = matrix.read_bytes()
    for content in (
        whole[:-12],
        whole.replace(b"3 4 6", b"9 4 6"),
        whole + b"0" * 9_000_000,
        whole[:-12] + bytes(12),
        whole[:-7] + b",",
    ):
        matrix.write_bytes(content)
        with pytest.raises(InputError, match=r"matrix\.mtx is damaged"):
            sg.read(matrix)
    with pytest.raises(InputError, match="is not a Matrix Market file"):
        sg.read(save("a,b\n1,2\n", "cut/matrix.mtx"))


def test_an_index_beyond_the_features_is_damage(save_h5):
    path = save_h5(COUNTS, "bad.h5", CELLS, ["A", "B", "Blank-1"])
    with h5py.File(path, "a") as file:
        file["matrix/indices"][0] = 10**9
    with pytest.raises(InputError, match=r"bad\.h5 is damaged"):
        sg.read(path)

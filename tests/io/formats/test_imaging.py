"""Xenium, MERSCOPE and CosMx: genes, controls, positions and ids, each as it was written."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import scglean as sg
from scglean._calls.messages import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

GENES = ["Gad1", "Aph1b/c", "Max"]
COUNTS = np.array([[1, 0, 4], [0, 0, 7], [9, 2, 0], [3, 5, 6]])
CONTROLS = np.array([[1, 0], [0, 0], [2, 3], [0, 1]])
BOTH = np.hstack([COUNTS, CONTROLS])
POSITIONS = np.array([[1.5, 20.25], [3.5, 40.5], [-5.25, 60.75], [7.5, 80.125]])
XENIUM_IDS = ["aaaa-1", "aaab-1", "aaac-1", "aaad-1"]
XENIUM_FEATURES = [*GENES, "NegControlProbe_00002", "DeprecatedCodeword_0001"]
XENIUM_TYPES = ["Gene Expression"] * 3 + ["Negative Control Probe", "Deprecated Codeword"]


def check(adata, ids, tmp_path):
    adata.write_h5ad(tmp_path / "saved.h5ad")
    adata = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (ids, GENES)
    assert_array_equal(adata.to_df(), COUNTS)
    assert adata.X.dtype == np.float32
    assert_array_equal(adata.obs["control_counts"], CONTROLS.sum(axis=1))
    assert_array_equal(adata.obsm["spatial"], POSITIONS)
    assert adata.obs["area"].tolist() == [10, 11, 12, 13]


def cell_table(ids, x, y):
    """The rows are in another order than the matrix's."""
    return pd.DataFrame({**ids, x: POSITIONS[:, 0], y: POSITIONS[:, 1], "area": range(10, 14)})[::-1]


@pytest.fixture
def xenium(save_h5, tmp_path):
    def write(folder="run", prefix="", ids=XENIUM_IDS):
        name = f"{folder}/{prefix}cell_feature_matrix.h5"
        save_h5(BOTH, name, list(map(str, XENIUM_IDS if ids is None else ids)), XENIUM_FEATURES, XENIUM_TYPES)
        return cell_table({"cell_id": ids}, "x_centroid", "y_centroid"), tmp_path / folder

    return write


@pytest.mark.parametrize("part", ["", "cell_feature_matrix.h5", "experiment.xenium"])
@pytest.mark.parametrize("ids", [XENIUM_IDS, [1, 2, 3, 10]])
def test_xenium_by_its_folder_or_a_file(xenium, tmp_path, part, ids):
    cells, folder = xenium(ids=ids)
    cells.to_csv(folder / "cells.csv.gz", index=False)
    (folder / "experiment.xenium").write_text("{}")
    adata = sg.read(folder / part)
    check(adata, list(map(str, ids)), tmp_path)
    assert_array_equal(adata.obsm["other_features"].toarray(), CONTROLS)
    assert adata.uns["other_features"].tolist() == XENIUM_FEATURES[3:]


def test_xenium_with_parquet_whose_ids_are_bytes(xenium, tmp_path):
    cells, folder = xenium()
    cells.assign(cell_id=cells["cell_id"].map(str.encode), stain="DAPI").to_parquet(folder / "cells.parquet")
    check(adata := sg.read(folder), XENIUM_IDS, tmp_path)
    assert adata.obs["stain"].cat.categories.tolist() == ["DAPI"]


def test_xenium_as_a_matrix_folder(save, save_mtx, tmp_path):
    matrix = save_mtx(BOTH.T, "run/cell_feature_matrix/matrix.mtx.gz")
    features = "".join(f"{n}\t{n}\t{kind}\n" for n, kind in zip(XENIUM_FEATURES, XENIUM_TYPES, strict=True))
    save(features, "run/cell_feature_matrix/features.tsv.gz")
    save("\n".join(XENIUM_IDS), "run/cell_feature_matrix/barcodes.tsv.gz")
    save(cell_table({"cell_id": XENIUM_IDS}, "x_centroid", "y_centroid").to_csv(index=False), "run/cells.csv")
    for path in (matrix, matrix.parent, matrix.parent.parent):
        check(sg.read(path), XENIUM_IDS, tmp_path)


def test_several_slides_in_one_folder_are_batches(xenium):
    for prefix in ("GSM1_", "GSM2_"):
        cells, folder = xenium(prefix=prefix)
        cells.to_parquet(folder / f"{prefix}cells.parquet")
    adata = sg.read(folder)
    assert adata.obs["batch"].tolist() == ["GSM1"] * 4 + ["GSM2"] * 4
    assert adata.obs_names.is_unique
    assert_array_equal(adata.obsm["spatial"], np.vstack([POSITIONS] * 2))
    assert_array_equal(adata.obsm["other_features"].toarray(), np.vstack([CONTROLS] * 2))


def test_a_table_of_cells_that_is_absent_short_or_another_runs(xenium):
    cells, folder = xenium()
    assert "spatial" not in sg.read(folder).obsm
    cells[1:].to_parquet(folder / "cells.parquet")
    with pytest.warns(UserWarning, match="1 cells are not in the table.*aaad-1"):
        assert_array_equal(sg.read(folder).obsm["spatial"], [*POSITIONS[:3], [np.nan] * 2])
    with pytest.raises(InputError, match=r"holds no matrix\. Pass .*cell_feature_matrix\.h5"):
        sg.read(folder / "cells.parquet")
    cells.assign(cell_id=list("wxyz")).to_parquet(folder / "cells.parquet")
    with pytest.raises(InputError, match="lists none of the matrix's cells"):
        sg.read(folder)
    (folder / "cells.parquet").write_bytes((folder / "cells.parquet").read_bytes()[:500])
    with pytest.raises(InputError, match=r"cells\.parquet is damaged"):
        sg.read(folder)


#: The ways in which a spreadsheet or Windows saves a CSV again.
SAVINGS = [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}, {"sep": "\t", "quoting": 1}]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize(("corner", "heading"), [("cell", "EntityID"), ("", "")])
def test_merscope_keeps_ids_of_39_digits(save, tmp_path, corner, heading, saving):
    ids = [str(10**38 + i) for i in range(4)]
    table = pd.DataFrame(BOTH, ids, [*GENES, "Blank-1", "Blank-2"])
    matrix = save("\ufeff" + table.to_csv(index_label=corner, **saving), "run/liver_cell_by_gene.csv")
    cells = cell_table({heading: ids}, "center_x", "center_y").assign(fov=np.nan)
    save("\ufeff" + cells.to_csv(index=False, **saving), "run/liver_cell_metadata.csv")
    check(sg.read(matrix), ids, tmp_path)
    check(sg.read(matrix.parent), ids, tmp_path)
    assert sg.read_table(matrix).n_vars == 5


def test_ids_that_a_spreadsheet_rounded_get_that_cause(save):
    with pytest.raises(InputError, match="A spreadsheet has rounded"):
        sg.read(save("cell,Gad1,Max\n1.12825E+17,1,2\n1.12825E+17,3,4\n", "cell_by_gene.csv"))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("names", [None, ["c_1_1_1", "c_1_1_2", "c_1_2_1", "c_1_2_2"]])
def test_cosmx_names_cells_across_fields_and_drops_cell_0(save, tmp_path, names, saving):
    keys = {"fov": [1, 1, 2, 2], "cell_ID": [1, 2, 1, 2]}
    table = pd.DataFrame(keys).join(pd.DataFrame(BOTH, columns=[*GENES, "NegPrb1", "SystemControl2"]))
    table.loc[-1] = [1, 0, 900, 900, 900, 9, 9]
    matrix = save(table.sort_index().to_csv(index=False, **saving), "run/s3_exprMat_file.csv.gz")
    cells = cell_table(keys | ({"cell": names} if names else {}), "CenterX_global_px", "CenterY_global_px")
    save(cells.to_csv(**saving), "run/s3_metadata_file.csv.gz")
    check(sg.read(matrix.parent), names or ["1_1", "2_1", "1_2", "2_2"], tmp_path)
    labels = pd.DataFrame(keys | {"kind": list("abcd")})[::-1].reset_index(drop=True)
    assert sg.read(matrix, samples=labels).obs["kind"].tolist() == list("abcd")


def test_rhapsody_names_targets_by_symbol_and_sets_antibodies_apart(save):
    headings = ["CD3|CD3E|AHS0033|pAbO", "CD3E|NM_000733.3|Reference_end", "ADA|NM_000022.3|PolyA_1"]
    table = pd.DataFrame(COUNTS, pd.Index([8812, 7, 450011, 93], name="Cell_Index"), headings)
    adata = sg.read(save("####\n## Pipeline 1.9\n## Sample: a, b\n####\n" + table.to_csv(), "Mols.csv.xz"))
    assert (adata.obs_names.tolist(), adata.var_names.tolist()) == (
        ["8812", "7", "450011", "93"],
        ["CD3E", "ADA"],
    )
    assert_array_equal(adata.to_df(), COUNTS[:, 1:])
    assert_array_equal(adata.obsm["other_features"], COUNTS[:, :1])
    assert "control_counts" not in adata.obs

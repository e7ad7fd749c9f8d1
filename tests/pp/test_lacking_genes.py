"""A gene that a whole donor or condition lacks is not filled in there."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import scglean as sg
from scglean._adata.samples import DONOR_WORDS, find_columns, read_samples
from scglean._matrix.matrix import Matrix
from scglean._matrix.summary import summarise
from scglean.estimators.sdae import estimator
from scglean.estimators.sdae.self_check import CheckedEstimates

N_CELLS = 1200
#: Mean counts of the planted genes, which are the last, in the cells that have them.
LEVELS = [0.1, 1, 10]
PLANTED = slice(-len(LEVELS), None)
MALE = np.arange(N_CELLS) % 2 == 1
SEX = np.where(MALE, "M", "F")


def simulate(lacking, ambient=0.0, **obs):
    """Three types with ten markers each, thirty shared genes, and the genes that some cells lack."""
    rng = np.random.default_rng(0)
    rates = np.hstack([np.kron(np.eye(3), np.full(10, 1.5)), np.tile(rng.uniform(0.3, 3, 30), (3, 1))])
    planted = np.where(lacking.reshape(N_CELLS, -1), ambient, 1) * LEVELS
    means = np.hstack([rates[np.arange(N_CELLS) % 3], planted]) * rng.lognormal(0, 0.3, (N_CELLS, 1))
    adata = ad.AnnData(sparse.csr_matrix(rng.poisson(means), dtype=np.float32))
    adata.obs = adata.obs.assign(**obs)
    return adata


def impute(adata, **arguments):
    sg.pp.scsdae_impute(adata, progress=False, **arguments)
    if arguments.get("output") == "obsm":
        return adata.obsm["scsdae"]
    layer = adata.layers["scsdae"]
    return (layer if sparse.issparse(layer) else layer.compute()).toarray()


def leak(values, lacking):
    return values[lacking, PLANTED].mean(0) / values[~lacking, PLANTED].mean(0)


@pytest.fixture(scope="module")
def by_sex():
    adata = simulate(MALE, sex=SEX)
    impute(adata)
    return adata


@pytest.fixture(scope="module")
def unbounded():
    return impute(simulate(MALE))


def test_males_lose_the_gene_and_nothing_else_changes(by_sex, unbounded):
    values = by_sex.layers["scsdae"].toarray()
    assert by_sex.uns["scsdae"]["passed"]
    assert by_sex.uns["scsdae"]["sample_keys"] == ["sex"]
    assert leak(unbounded, MALE)[:2].min() > 0.1
    assert leak(values, MALE).max() < 0.05
    assert_array_equal(values[~MALE], unbounded[~MALE])
    assert_array_equal(values[:, :60], unbounded[:, :60])


@pytest.mark.filterwarnings("ignore:On held-out molecules")
@pytest.mark.parametrize("ambient", [0, 0.01])
@pytest.mark.parametrize(
    "arguments", [{}, {"replace": "all"}, {"output": "obsm"}, {"schedule": "paper"}, {"batch_key": "flask"}]
)
def test_it_holds_with_ambient_counts_and_any_arguments(arguments, ambient):
    adata = simulate(MALE, ambient, **{arguments.get("batch_key", "sex"): SEX})
    assert leak(impute(adata, **arguments), MALE).max() < 0.05
    assert adata.uns["scsdae"]["imputed"]


def test_it_holds_for_any_units_and_for_raw():
    logged = simulate(MALE, sex=SEX)
    logged.raw = logged.copy()
    dense = logged.X.toarray()
    logged.X = sparse.csr_matrix(np.log2(1 + 1e4 * dense / dense.sum(1, keepdims=True)))
    assert leak(impute(logged), MALE).max() < 0.05
    assert leak(impute(logged, use_raw=True, target_sum=1e6), MALE).max() < 0.05


def test_each_of_several_columns_bounds_its_own_gene():
    rng = np.random.default_rng(1)
    donor = rng.integers(4, size=N_CELLS)
    guide = rng.choice(np.array(["KO", "control", None]), N_CELLS)
    lacking = np.column_stack([MALE, donor == 2, guide == "KO"])
    values = impute(simulate(lacking, is_male=MALE, donorID=donor, guide=guide))
    assert max(leak(values, lacking[:, i])[i] for i in range(3)) < 0.05
    assert_array_equal(values, impute(simulate(lacking, guide=guide, donorID=donor, is_male=MALE)))


def test_one_female_among_many_males_with_ambient_counts():
    donor = np.arange(N_CELLS) % 10
    assert leak(impute(simulate(donor > 0, 0.01, donor=donor)), donor > 0)[1:].max() < 0.05


def test_a_donor_of_four_cells_that_the_training_sample_missed(monkeypatch):
    sampled = summarise(Matrix(np.ones((N_CELLS, 1))), np.random.default_rng(0), 400)
    monkeypatch.setattr(estimator, "summarise", lambda matrix, rng: summarise(matrix, rng, 400))
    lacking = np.isin(np.arange(N_CELLS), np.setdiff1d(np.arange(N_CELLS), sampled.rows)[:4])
    assert leak(impute(simulate(lacking, donor=np.where(lacking, "small", SEX))), lacking).max() < 0.05


def test_hundreds_of_small_donors_are_bounded_and_still_imputed(unbounded):
    adata = simulate(MALE, donor=np.arange(N_CELLS) % 302)
    values = impute(adata)
    zero = adata.X[:, 30:60].toarray() == 0
    assert leak(values, MALE)[1:].max() < 0.05
    assert values[:, 30:60][zero].mean() > 0.9 * unbounded[:, 30:60][zero].mean()


def test_clusters_and_measures_change_nothing(unbounded):
    names = ["leiden", "cell_type", "leiden_sample", "donor_cluster", "mouseCellType"]
    others = {"sample": [f"c{i}" for i in range(N_CELLS)], "stim": np.linspace(0, 1, N_CELLS), "batch": "a"}
    adata = simulate(MALE, **dict.fromkeys(names, SEX), **others, library_size=MALE + 1000, n_guides=MALE)
    assert_array_equal(impute(adata), unbounded)
    assert adata.uns["scsdae"]["sample_keys"] == []


def test_the_usual_names_are_found_and_logged(caplog):
    donors = ["Donor", "donor_id", "PATIENTS", "Sample_ID", "sampleName", "sampleid", "orig.ident", "mouse2"]
    others = ["Sex", "batches", "library", "time_point", "sgRNA", "disease__ontology_label", "KO"]
    adata = simulate(MALE, **dict.fromkeys([*donors, *others, "ident", "sexy", "phase"], SEX))
    with caplog.at_level(logging.INFO, "scglean"):
        assert list(read_samples(adata, ..., None)) == sorted(donors + others)
    assert "orig.ident" in caplog.text
    assert find_columns(adata, DONOR_WORDS) == sorted(donors)


def test_a_vague_name_counts_if_its_levels_are_conditions():
    levels = {"group": np.where(MALE, "WT", "dKO"), "class": np.where(MALE, "T cell", "B cell"), "type": MALE}
    assert list(read_samples(simulate(MALE, **levels), ..., None)) == ["group"]


def test_other_columns_or_none_can_be_named(by_sex, unbounded):
    adata = simulate(MALE, flask=SEX, sex=SEX, barcode=np.arange(N_CELLS))
    assert_array_equal(impute(adata, sample_keys="flask"), by_sex.layers["scsdae"].toarray())
    assert_array_equal(impute(adata, sample_keys=None), unbounded)
    with pytest.raises(ValueError, match="Nearest: 'flask'"):
        impute(adata, sample_keys=["flasc"])
    with pytest.raises(ValueError, match="does not group them"):
        impute(adata, sample_keys=["barcode"])


@pytest.mark.parametrize("storage", ["backed", "lazy"])
def test_a_matrix_on_disk_gives_the_same(by_sex, storage, tmp_path):
    pytest.importorskip("dask")
    simulate(MALE, sex=SEX).write_h5ad(tmp_path / "cells.h5ad")
    if storage == "backed":
        adata = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    else:
        pytest.importorskip("xarray")
        adata = ad.experimental.read_lazy(tmp_path / "cells.h5ad")
    assert_allclose(impute(adata), by_sex.layers["scsdae"].toarray(), atol=1e-4)


def test_a_stored_model_bounds_known_and_new_levels(by_sex, unbounded, tmp_path):
    by_sex.write_h5ad(tmp_path / "imputed.h5ad")
    model = sg.SDAE.from_arrays(ad.read_h5ad(tmp_path / "imputed.h5ad").uns["scsdae"]["model"])
    layer = by_sex.layers["scsdae"].toarray()
    assert_array_equal(model.transform(by_sex.X, samples=by_sex.obs[["sex"]]).toarray(), layer)
    assert_allclose(model.transform(by_sex.X[:5], samples={"sex": SEX[:5]}).toarray(), layer[:5], atol=1e-5)
    assert_array_equal(model.transform(by_sex.X).toarray(), unbounded)
    new_donor = model.transform(by_sex.X[MALE], samples=np.full(MALE.sum(), "new")).toarray()
    assert (new_donor[:, PLANTED].mean(0) < 0.05 * layer[~MALE, PLANTED].mean(0)).all()


def test_the_estimator_takes_the_columns_as_samples(by_sex):
    values = sg.SDAE().fit_transform(by_sex.X, samples=pd.Series(SEX))
    assert_array_equal(values.toarray(), by_sex.layers["scsdae"].toarray())
    with pytest.raises(ValueError, match="a level for each of 1200 cells"):
        sg.SDAE().fit(by_sex.X, samples=SEX[1:])


def test_the_self_check_is_bounded_without_its_held_out_molecules(monkeypatch):
    calls = []
    table = CheckedEstimates.table
    monkeypatch.setattr(CheckedEstimates, "table", lambda *pair: calls.append(pair) or table(*pair))
    # A small donor has a single molecule of each shared gene, and a tenth of those are held out.
    adata = simulate(MALE)[:1000].copy()
    small = np.arange(1000) < 4
    dense = adata.X.toarray()
    dense[small, 30:60] = 0
    dense[0, 30:60] = 1
    model = sg.SDAE().fit(dense, samples=small)
    checked, bounds = calls[-1]
    pd.testing.assert_frame_equal(model.evidence_.self_check, table(checked, bounds))
    shown = checked.check.seen.counts[small[checked.rows]].sum(0) > 0
    hidden_only = ~shown & (checked.check.held_out[small[checked.rows]].sum(0) > 0)
    # A gene that these four cells could well lack has no bound in either. Any other must have a lower one.
    in_check = bounds.factors[0][1]
    in_result = model.bounds_.factors["0"].loc["True"].to_numpy()
    is_telling = hidden_only & (np.minimum(in_check, in_result) < 1)
    assert is_telling.any()
    assert (in_check[is_telling] < in_result[is_telling]).all()

"""Among more cells than are trained on, a rare type is drawn more often, and counts as no more than it is."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import scglean as sg
from scglean._matrix import storage
from scglean._matrix.matrix import Matrix
from scglean._matrix.summary import summarise
from scglean.estimators.clustering import sampling
from scglean.estimators.clustering.profiles import Profiles


def planted(sizes, n_genes=150):
    """Overdispersed counts, sorted by type. Type k has eight times as much of genes 10k to 10k + 9."""
    rng, types = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    means = rng.lognormal(-1, 0.7, n_genes) * (1 + 7 * (np.arange(n_genes) // 10 == types[:, None]))
    means *= rng.lognormal(0, 0.3, (len(types), 1)) * rng.gamma(10, 0.1, means.shape)
    return sparse.csr_array(rng.poisson(means).astype(np.float32)), types


@pytest.fixture
def draw(monkeypatch):
    monkeypatch.setattr(sampling, "TRAINING_CELLS", 2000)
    monkeypatch.setattr(sampling, "_PILOT_CELLS", 1600)

    def draw(data):
        matrix, rng = Matrix(data), np.random.default_rng(0)
        pilot = summarise(matrix, rng, sampling.pilot_size(matrix.shape[0]))
        return sampling.training_sample(matrix, pilot, rng)

    return draw


@pytest.fixture(scope="module")
def atlas():
    return planted([12_000, 6000, 1960, 40])


def test_a_rare_type_is_favoured_and_the_weights_undo_it(draw, atlas):
    counts, types = atlas
    sample = draw(counts)
    assert (sample.counts != counts[sample.rows]).nnz == 0
    assert np.sum(types[sample.rows] == 3) >= 20  # an even sample has 4
    shares = np.bincount(types[sample.rows], sample.weights) / len(sample.rows)
    np.testing.assert_allclose(shares, np.bincount(types) / len(types), rtol=0.25)


@pytest.mark.parametrize("n_cells", [2000, 2001, 3000, 20_000])
def test_the_sample_has_its_size_whatever_the_atlas(draw, atlas, n_cells):
    assert len(draw(atlas[0][:n_cells]).rows) == pytest.approx(2000, rel=0.1)


@pytest.mark.parametrize("store", ["reordered", "dense", "dask"])
def test_storage_blocks_and_gene_order_change_no_draw(draw, atlas, store, monkeypatch):
    counts = atlas[0][::3]
    wanted = draw(counts)
    monkeypatch.setattr(storage, "BLOCK_ENTRIES", 150 * 37)
    data = counts[:, np.random.default_rng(0).permutation(150)] if store == "reordered" else counts.toarray()
    found = draw(pytest.importorskip("dask.array").from_array(data, (999, 70)) if store == "dask" else data)
    np.testing.assert_array_equal(found.rows, wanted.rows)
    np.testing.assert_array_equal(found.weights, wanted.weights)


def test_surprise_is_the_deviance_from_the_likeliest_profile():
    profiles = Profiles(np.array([[8.0, 1, 1], [1, 1, 8]]))
    counts = sparse.csr_array(np.array([[80, 10, 10], [0, 0, 0], [0, 40, 60]], dtype=np.float32))
    wanted = [0, 0, (40 * np.log(40 / 10) - 40 + 10 - 3) / np.sqrt(101)]
    np.testing.assert_allclose(profiles.misfit(counts), wanted, rtol=1e-5)
    assert profiles.misfit(counts[:0]).shape == (0,)


def test_fssc_finds_one_cell_in_five_hundred_and_nothing_else():
    counts, types = planted([60_000, 30_000, 9800, 200])
    model = sg.FSSC().fit(counts)
    own = model.labels_ == 3
    assert model.labels_.max() == 3
    assert adjusted_rand_score(types, model.labels_) > 0.95
    assert (own & (types == 3)).sum() / (own | (types == 3)).sum() > 0.8
    assert model.get_support()[30:40].any()
    # What is reported of a gene holds for all the cells, not just for the favoured ones.
    gene, cluster = model.ranking_[0], int(model.markers_["group"].iloc[0])
    outside = counts[:, [gene]].toarray()[model.labels_ != cluster]
    assert model.markers_["share_out"].iloc[0] == pytest.approx(np.mean(outside > 0), abs=0.01)

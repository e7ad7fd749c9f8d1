import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import scglean as sg
from scglean.estimators.fssc import FastSchedule, PaperSchedule

BRIEF = FastSchedule(pretraining_steps=100, settling_steps=20, round_steps=5)
BRIEF_PAPER = PaperSchedule(pretraining_epochs=60, stage_epochs=2, share_removed=0.4, first_penalty=0.5)


def test_it_follows_scikit_learn_and_labels_new_cells(three_types):
    counts, types = three_types.X, three_types.obs["cell_type"]
    model = clone(sg.FSSC(3, n_genes=10, schedule=BRIEF))
    np.testing.assert_array_equal(model.fit_transform(counts[:200]), model.transform(counts[:200]))
    model = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(model.predict(counts[:200]), model.labels_)
    np.testing.assert_array_equal(model.predict(counts[:1]), model.labels_[:1])
    assert adjusted_rand_score(types[200:], model.predict(counts[200:])) > 0.8
    assert model.get_support().sum() == 10
    assert len(model.get_feature_names_out()) == model.embedding_.shape[1]
    with pytest.raises(ValueError, match="annotate"):
        model.predict(counts[:, :50])
    with pytest.raises(ValueError, match="log-normalised"):
        model.predict(counts.log1p())


def test_fits_in_threads_agree_and_touch_no_global_state(three_types):
    def state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), torch.get_num_threads()  # noqa: NPY002

    def fit(seed):
        with torch.no_grad():
            return sg.FSSC(schedule=BRIEF, random_state=seed).fit(three_types.X).embedding_

    before, alone = state(), fit(0)
    with ThreadPoolExecutor(2) as pool:
        same, other = pool.map(fit, [0, 1])
    np.testing.assert_array_equal(same, alone)
    assert not np.array_equal(other, alone)
    assert state() == before


def test_the_papers_schedule_restarts_down_to_its_survivors(three_types):
    noise = np.flatnonzero(~three_types.var["informative"] & (three_types.X.getnnz(0) > 50))[:1]
    model = sg.FSSC(3, schedule=BRIEF_PAPER).fit(three_types.X, include=noise)
    assert len(model.path_) >= 2
    assert model.path_["n_genes"].iloc[-1] <= 32
    assert model.path_["mpari"].iloc[model.round_] == model.path_["mpari"].max()
    assert model.ranking_[0] == noise[0]
    assert sorted(model.ranking_) == list(np.flatnonzero(three_types.X.getnnz(0)))
    planted = three_types.var["informative"].to_numpy()[model.ranking_]
    assert roc_auc_score(planted, -np.arange(len(planted))) > 0.8
    assert adjusted_rand_score(three_types.obs["cell_type"], model.labels_) > 0.7


def test_the_lasso_alone_ranks_the_genes_of_the_clusters_above_other_correlated_genes():
    """Genes 0 to 19 tell the types, and 20 to 59 follow a weaker gradient, so the screen passes both."""
    rng = np.random.default_rng(0)
    log_means = np.zeros((900, 120))
    log_means[:, :20] = 1.5 * (np.arange(900)[:, None] % 4 == np.arange(20) % 4)
    log_means[:, 20:60] = 0.3 * rng.normal(size=(900, 1)) * rng.choice([-1, 1], 40)
    model = sg.FSSC(4, schedule=FastSchedule(n_top_genes=0)).fit(rng.poisson(2 * np.exp(log_means)))
    assert model.path_["n_genes"].iloc[0] >= 60
    assert roc_auc_score(model.ranking_[:60] < 20, -np.arange(60)) > 0.9
    assert len(set(model.ranking_[:4] % 4)) >= 3  # three markers tell four types
    assert (model.path_["lambda"].iloc[1:] > 0).all()


def test_more_candidates_than_the_network_reads_all_get_a_rank():
    adata = sg.datasets.simulate(200, 2600, n_types=2, informative=0.02, signal=2, depth=20)
    model = sg.FSSC(schedule=BRIEF).fit(adata.X, mask=np.ones(2600, dtype=bool))
    assert sorted(model.ranking_) == list(np.flatnonzero(adata.X.getnnz(0)))
    assert adjusted_rand_score(adata.obs["cell_type"], model.labels_) > 0.9


def test_a_rare_type_without_the_markers_of_any_common_one_is_found():
    adata = sg.datasets.simulate(4000, 600, n_types=3, rare=[0.005], signal=1.5)
    types = adata.obs["cell_type"].cat.codes.to_numpy()
    rare, own = types == 3, sg.FSSC().fit(adata.X).labels_ == 3
    assert (rare & own).sum() / (rare | own).sum() > 0.8


@pytest.mark.parametrize(("n_cells", "n_genes", "seed"), [(5000, 100, 3), (30_000, 60, 1)])
def test_noisy_genes_that_sway_the_library_make_no_clusters(n_cells, n_genes, seed):
    rng = np.random.default_rng(seed)
    means = rng.lognormal(-1, 1, n_genes) * rng.lognormal(0, 0.3, (n_cells, 1))
    assert not sg.FSSC().fit(rng.poisson(means * rng.gamma(1, 1, means.shape))).labels_.any()


def test_two_groups_of_identical_cells_are_two_clusters():
    rng = np.random.default_rng(0)
    types = rng.choice(3, 40_000, p=[0.6, 0.39, 0.01])[:20_000] % 2  # here depth explains all the variance
    model = sg.FSSC(schedule=BRIEF).fit(np.rint(rng.lognormal(0, 1.2, (3, 30)))[types])
    assert adjusted_rand_score(types, model.labels_) == 1

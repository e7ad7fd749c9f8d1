import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score

import scglean as sg
from scglean._matrix.cells import Cells
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.device import CPU
from scglean._torch.k_means import group_means
from scglean.estimators.clustering.mixture import class_posterior
from scglean.estimators.clustering.signal import find_signal
from scglean.estimators.clustering.tree import grow_tree
from scglean.estimators.fssc.fine_tuning import fine_tune
from scglean.estimators.fssc.model import Model
from scglean.estimators.fssc.rounds import LassoPath, Round, choose_round


def cells_of(adata):
    totals = np.asarray(adata.X.sum(1), dtype=np.float32).ravel()
    batches = adata.obs["batch"].cat.codes.to_numpy().astype(int)
    return Cells(sparse.csr_array(adata.X, dtype=np.float32), totals / np.median(totals), batches)


@pytest.mark.parametrize("n_types", [1, 2, 5])
def test_the_signal_counts_planted_directions_and_not_batches(n_types):
    adata = sg.datasets.simulate(1000, 400, n_types=n_types, informative=0.2, n_batches=2, dropout=0.2)
    signal = find_signal(cells_of(adata), np.random.default_rng(0))
    assert signal.n_components == n_types - 1
    assert signal.has_signal[adata.var["informative"]].sum() >= 0.9 * adata.var["informative"].sum()


@pytest.mark.parametrize("n_dimensions", [2, 5, 20])
def test_the_tree_leaves_one_cloud_whole(n_dimensions):
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(2000, n_dimensions)) * np.linspace(3, 1, n_dimensions)
    assert grow_tree(torch.tensor(cloud, dtype=torch.float32), np.ones(2000), None, rng).n_clusters(1) == 1


def test_the_tree_finds_clouds_of_very_different_sizes():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(5), [900, 600, 400, 90, 10])
    tree = grow_tree(
        torch.tensor(rng.normal(size=(2000, 10)) + 10 * np.eye(10)[truth], dtype=torch.float32),
        np.ones(2000),
        None,
        rng,
    )
    assert tree.n_clusters(1) == 5
    assert adjusted_rand_score(truth, tree.labels(5)) > 0.99


def test_class_posterior_equals_scikit_learns_discriminant():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 500, p=[0.6, 0.3, 0.1])
    points = rng.normal(size=(500, 4)) @ (np.eye(4) + 0.3) + np.eye(4)[labels]
    wanted = LinearDiscriminantAnalysis(solver="lsqr").fit(points, labels).predict_proba(points)
    np.testing.assert_allclose(
        class_posterior(torch.tensor(points), torch.tensor(np.eye(3)[labels])), wanted, atol=1e-3
    )


def test_mpari_is_a_centred_mean_of_five():
    labels = np.random.default_rng(0).integers(2, size=(8, 12))
    rounds = [
        Round(Model(np.arange(9 - i), {}, np.zeros((2, 1))), row, 0, 0, 0) for i, row in enumerate(labels)
    ]
    pari = [adjusted_rand_score(labels[i - 1], labels[i]) for i in range(2, 7)]
    assert LassoPath(rounds, [], np.eye(2)[labels[0]]).table()["mpari"].iloc[4] == pytest.approx(
        np.mean(pari)
    )


def test_the_chosen_round_is_the_smallest_on_the_plateau_that_has_every_cluster():
    table = {
        "n_genes": [900, 150, 60, 30, 25, 10],
        "n_clusters": [4, 4, 4, 4, 3, 4],
        "agreement": [1, 0.95, 0.95, 0.935, 0.94, 0.95],
        "mpari": [0.9, 0.99, 0.98, 0.9, 1, 0.7],
        "worst_cluster": 0.9,
    }
    assert [choose_round(pd.DataFrame(table), rule) for rule in ("plateau", "mpari")] == [3, 1]
    table["worst_cluster"] = [1, 0.9, 0.8, 0.5, 0, 0.3]  # a rare cluster fills with strangers
    assert choose_round(pd.DataFrame(table), "plateau") == 2


def test_a_rare_type_beside_a_wide_one_gets_its_own_cluster_among_many_cells():
    rng = np.random.default_rng(0)
    types = np.repeat([0, 1, 2, 3], [10_000, 10_000, 9940, 60])
    points = 12 * np.eye(16)[types.clip(max=2)] + 0.7 * rng.standard_normal((len(types), 16))
    points[:, 3] += np.where(types == 2, rng.uniform(-6, 6, len(types)), 0)
    points[types == 3, 3:5] += 4, 6  # off to one side of the long third cloud
    tree = grow_tree(torch.from_numpy(points).float(), np.ones(len(types)), None, rng)
    labels = tree.labels(tree.n_clusters(1))
    own = labels == labels[-1]
    assert (own & (types == 3)).sum() / (own | (types == 3)).sum() > 0.9


def test_fine_tuning_moves_a_border_to_where_the_whole_population_has_it():
    """Two Poisson types of 99% and 1%, of which the sample holds equally many."""
    rng, rates = np.random.default_rng(0), np.array([[6.0, 6.0], [6.0, 18.0]])
    types = np.arange(4000) % 2
    counts = sparse.csr_array(rng.poisson(rates[types]).astype(np.float32))
    cells = Cells(counts, np.ones(4000, dtype=np.float32), np.zeros(4000, dtype=np.int64))
    encoder = CountEncoder.random([16, 4], cells, rng, CPU)
    centres = group_means(encoder.embed(cells), torch.from_numpy(types), 2).numpy()
    model = Model(np.arange(2), encoder.to_arrays(), centres)

    def errors(weights):
        tuned = fine_tune(model, cells, weights / weights.mean(), np.eye(2)[types], 1.0, rng)
        return np.mean(tuned.assign(tuned.embed(cells))[0][types == 0])

    assert errors(np.array([99.0, 1.0])[types]) < errors(np.ones(4000)) / 3

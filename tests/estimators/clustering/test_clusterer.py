import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score

import scglean as sg
from scglean._matrix.cells import Cells
from scglean.estimators.clustering.checks import border_valleys, check_clusters
from scglean.estimators.clustering.clusterer import cluster_cells
from scglean.estimators.clustering.mixture import class_posterior
from scglean.estimators.clustering.signal import find_signal
from scglean.estimators.clustering.tree import Tree
from scglean.estimators.clustering.valley import valley_between
from scglean.estimators.markers import find_markers


def cells_of(adata):
    totals = np.asarray(adata.X.sum(1), dtype=np.float32).ravel()
    batches = adata.obs["batch"].cat.codes.to_numpy().astype(int)
    return Cells(sparse.csr_array(adata.X, dtype=np.float32), totals / np.median(totals), batches)


@pytest.mark.parametrize("n_types", [1, 2, 5])
def test_the_signal_counts_planted_directions_and_not_batches(n_types):
    adata = sg.datasets.simulate(1000, 400, n_types=n_types, informative=0.2, n_batches=2, dropout=0.2)
    signal = find_signal(cells_of(adata), np.random.default_rng(0))
    assert signal.n_components == n_types - 1
    assert signal.is_informative[adata.var["informative"]].sum() >= 0.9 * adata.var["informative"].sum()


def as_cells(counts):
    totals = counts.sum(1).astype(np.float32)
    return Cells.of_one_batch(sparse.csr_array(counts, dtype=np.float32), totals / np.median(totals))


def clusters_of(points, counts=None):
    """The default cut of these points. Without counts, the second look sees only noise."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(3, (len(points), 20)) if counts is None else counts
    found = cluster_cells(
        torch.tensor(points, dtype=torch.float32), as_cells(counts), np.ones(len(points)), rng
    )
    return found.posterior(found.tree.n_clusters(1)).argmax(1).numpy()


@pytest.mark.parametrize("n_dimensions", [2, 5, 20])
def test_the_tree_leaves_one_cloud_whole(n_dimensions):
    rng = np.random.default_rng(0)
    assert not clusters_of(rng.normal(size=(2000, n_dimensions)) * np.linspace(3, 1, n_dimensions)).any()


def test_the_tree_finds_clouds_of_very_different_sizes():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(5), [900, 600, 400, 90, 10])
    labels = clusters_of(rng.normal(size=(2000, 10)) + 10 * np.eye(10)[truth])
    assert labels.max() == 4
    assert adjusted_rand_score(truth, labels) > 0.99


def test_a_rare_type_that_the_embedding_lacks_is_found_in_its_clusters_counts():
    rng = np.random.default_rng(0)
    types = np.repeat([0, 1, 2], [4000, 3970, 30])
    points = 12 * np.eye(8)[types.clip(max=1)] + rng.standard_normal((len(types), 8))
    means = 1 + 9 * np.outer(types == 2, np.arange(150) < 8)
    assert adjusted_rand_score(types, clusters_of(points, rng.poisson(means))) > 0.999


def test_a_rare_type_beside_a_wide_one_gets_its_own_cluster_among_many_cells():
    rng = np.random.default_rng(0)
    types = np.repeat([0, 1, 2, 3], [10_000, 10_000, 9940, 60])
    points = 12 * np.eye(16)[types.clip(max=2)] + 0.7 * rng.standard_normal((len(types), 16))
    points[:, 3] += np.where(types == 2, rng.uniform(-6, 6, len(types)), 0)
    points[types == 3, 3:5] += 4, 6  # off to one side of the long third cloud
    labels = clusters_of(points)
    own = labels == labels[-1]
    assert (own & (types == 3)).sum() / (own | (types == 3)).sum() > 0.9


def valley_of(first, second):
    points = np.concatenate([first, second])[:, None]
    rows = np.arange(len(points))
    return valley_between(points, np.ones(len(points)), rows[: len(first)], rows[len(first) :])


@pytest.mark.parametrize("distribution", [stats.norm, stats.uniform, stats.expon, stats.t(3)])
def test_no_cut_of_one_population_is_real(distribution):
    values = np.sort(distribution.rvs(size=5000, random_state=0))
    assert not any(valley_of(values[:n], values[n:]).is_real for n in (50, 500, 2500, 4500, 4950))


def test_the_evidence_grows_with_cells_and_distance():
    def between(n_cells, distance):
        values = stats.norm.ppf((np.arange(n_cells) + 0.5) / n_cells)
        return valley_of(values, values + distance)

    assert between(30, 4).evidence < between(300, 4).evidence < between(300, 6).evidence
    peak = stats.norm.cdf(2 / 3) - stats.norm.cdf(-2 / 3)
    middle = 2 * (stats.norm.cdf(8 / 3) - stats.norm.cdf(4 / 3))
    assert between(3000, 4).density == pytest.approx(middle / peak, abs=0.01)
    assert between(3000, 4).separation == pytest.approx(4, abs=0.01)


def test_a_split_with_an_empty_side_is_dropped():
    tree = Tree(pd.DataFrame({"node": [0, 1, 2, 4]}))  # the leaves are 3, 5, 6, 7 and 8
    leaves = np.array([7, 7, 8, 5, 6, 6])
    pruned, new_nodes = tree.without_empty_nodes(leaves)
    assert pruned.n_leaves == 4
    for n_clusters, wanted in {2: [0, 0, 0, 1, 1, 1], 3: [0, 0, 0, 1, 2, 2], 4: leaves}.items():
        assert adjusted_rand_score(wanted, pruned.ancestors_in_cut(n_clusters)[new_nodes[leaves]]) == 1


def test_each_check_finds_what_was_planted_and_nothing_else():
    """0 to 3 are types. 4 is type 2 at a fifth of the depth, 5 is type 3 of another batch, 6 doublets."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(7), [300, 290, 280, 270, 100, 90, 60])
    types = 1 + 9 * (np.arange(100) // 10 == np.arange(4)[:, None])
    shifted = types[3] * np.where(np.arange(100) >= 95, 6, 1)
    counts = rng.poisson(np.vstack([types, types[2] / 5, shifted, types[0] + types[1]])[labels])
    cells = as_cells(counts)
    points = np.log1p(counts / cells.size_factors[:, None])
    markers = find_markers(cells.counts, labels, list("0123456")).table
    valleys = border_valleys(points, np.ones(len(labels)), labels, 7)
    checks = check_clusters(cells, points, labels, valleys, markers, (labels == 5).astype(int))
    found = {
        check: set(rows["group"] + "-" + rows["other"]) for check, rows in checks.astype(str).groupby("check")
    }
    assert found["doublet"] == {"6-0", "6-1"}
    assert found["depth"] >= {"4-2"}
    assert found["batch"] == {"5-3", "3-5"}
    assert "4" in set(checks.query("check == 'no marker'")["group"])
    assert not {"0", "1"} & set(checks.query("check != 'depth'")["group"])


def test_class_posterior_equals_scikit_learns_discriminant():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 500, p=[0.6, 0.3, 0.1])
    points = rng.normal(size=(500, 4)) @ (np.eye(4) + 0.3) + np.eye(4)[labels]
    wanted = LinearDiscriminantAnalysis(solver="lsqr").fit(points, labels).predict_proba(points)
    np.testing.assert_allclose(
        class_posterior(torch.tensor(points), torch.tensor(np.eye(3)[labels])), wanted, atol=1e-3
    )

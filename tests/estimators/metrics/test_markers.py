import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import jensenshannon

from scglean.estimators.metrics.markers import cluster_specific_score, describe_markers


def test_cluster_specific_score_equals_scipy():
    means = np.random.default_rng(0).gamma(0.5, size=(5, 30))
    wanted = [max(1 - jensenshannon(gene, alone, base=2) for alone in np.eye(5)) for gene in means.T]
    np.testing.assert_allclose(cluster_specific_score(means), wanted)


def test_markers_equal_a_groupby():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=900)
    levels = rng.poisson(np.array([[8, 1, 0.5], [1, 1, 0.5], [1, 4, 2]])[groups])
    table, means = describe_markers(
        sparse.csr_array(np.log1p(levels)), groups, ["a", "b", "c"], np.ones(len(groups))
    )
    assert table["group"].tolist() == ["a", "c", "c"]
    np.testing.assert_allclose(means, pd.DataFrame(np.log1p(levels)).groupby(groups).mean())
    inside, outside = levels[groups == 2, 2], levels[groups != 2, 2]
    wanted = [np.log2(inside.mean() / outside.mean()), (inside > 0).mean(), (outside > 0).mean()]
    np.testing.assert_allclose(
        table.loc[2, ["log2_fold_change", "share_in", "share_out"]].tolist(), wanted, rtol=0.01
    )


def test_a_weight_counts_as_so_many_copies_of_the_cell():
    rng = np.random.default_rng(0)
    values, groups = sparse.csr_array(np.log1p(rng.poisson(1, (30, 5)))), np.arange(30) % 3
    weights = rng.integers(1, 4, 30)
    copies = np.repeat(np.arange(30), weights)
    found = describe_markers(values, groups, ["a", "b", "c"], weights.astype(float))
    wanted = describe_markers(values[copies], groups[copies], ["a", "b", "c"], np.ones(len(copies)))
    pd.testing.assert_frame_equal(found[0], wanted[0])
    np.testing.assert_allclose(found[1], wanted[1])

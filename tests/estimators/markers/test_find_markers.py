"""The markers' scores are scikit-learn's, planted truth is recovered, and a gate's scores are honest."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

from scglean.estimators.markers import find_markers


def find(counts, groups, **options):
    names = list("abcd"[: groups.max() + 1])
    return find_markers(sparse.csr_array(counts.astype(np.float32)), groups, names, **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_every_score_is_that_of_an_independent_computation(rng):
    groups = rng.integers(3, size=200)
    counts = rng.poisson(rng.lognormal(-0.5, 1, (3, 300))[groups])
    counts[0] = 0
    weights = rng.uniform(1, 5, 200)
    values = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    table = find(counts, groups, weights=weights, n_genes=4).table
    for row in table.itertuples():
        is_in = groups == "abc".index(row.group)
        gene = values[:, row.gene]
        pair = is_in | (groups == "abc".index(row.nearest))
        assert row.precision == pytest.approx(average_precision_score(is_in, gene, sample_weight=weights))
        assert row.auc == pytest.approx(roc_auc_score(is_in, gene, sample_weight=weights))
        assert row.nearest_auc == pytest.approx(
            roc_auc_score(is_in[pair], gene[pair], sample_weight=weights[pair])
        )
        assert row.share_in == pytest.approx(np.average(gene[is_in] > 0, weights=weights[is_in]))
        assert row.share_out == pytest.approx(np.average(gene[~is_in] > 0, weights=weights[~is_in]))
        molecules = gene * np.median(counts[1:].sum(1))
        inside = (molecules[is_in] @ weights[is_in] + 1) / weights[is_in].sum()
        outside = (molecules[~is_in] @ weights[~is_in] + 1) / weights[~is_in].sum()
        assert row.log2_fold_change == pytest.approx(np.log2(inside / outside), abs=1e-5)
    precisions = [average_precision_score(groups == 0, gene, sample_weight=weights) for gene in values.T]
    best = sorted(precisions, reverse=True)[:4]  # the first two genes tie
    assert [precisions[gene] for gene in table["gene"][:4]] == pytest.approx(best, abs=1e-12)
    assert table["gene"][:4].is_unique


def test_a_group_that_only_two_genes_together_define_gets_both(rng):
    groups = np.arange(900) % 3
    means = np.full((3, 40), 3.0)
    means[:, :2] = [[9, 9], [9, 0.01], [0.01, 9]]
    counts = rng.poisson(means[groups])
    gate = find(counts, groups).gates.query("group == 'a'")
    assert set(gate["gene"]) == {0, 1}
    assert gate[["precision", "recall"]].min(axis=None) > 0.95
    per_10_000 = 1e4 * counts / counts.sum(1, keepdims=True)
    passing = (per_10_000[:, gate["gene"]] > gate["threshold"].to_numpy()).all(axis=1)
    assert np.mean(passing == (groups == 0)) > 0.98


def test_shuffled_labels_give_gates_at_chance(rng):
    counts = rng.poisson(1, (240, 2000))
    gates = [find(counts, rng.permutation(240) % 4).gates.drop_duplicates("group") for _ in range(6)]
    assert np.nanmean([table["precision"] for table in gates]) == pytest.approx(0.25, abs=0.07)


def test_sister_groups_are_each_others_nearest(rng):
    groups = np.arange(400) % 4
    means = np.ones((4, 60))
    means[:2, :10] = 8
    means[2:, 10:20] = 8
    means[np.arange(4), 20 + np.arange(4)] = 8
    best = find(rng.poisson(means[groups]), groups).table.query("rank == 1")
    assert best["gene"].tolist() == [20, 21, 22, 23]
    assert best["nearest"].tolist() == list("badc")


def test_a_marker_of_half_the_donors_has_half_the_consistency(rng):
    groups = np.arange(500) % 2
    donors = np.arange(500) // 100
    groups[donors == 4] = 1  # this donor cannot tell
    means = np.ones((500, 50))
    means[groups == 0, 0] = 9
    means[(groups == 0) & (donors < 2), 1] = 9
    table = find(rng.poisson(means), groups, batches=donors).table[:2]
    assert table[["gene", "consistency", "n_batches"]].to_numpy().tolist() == [[0, 1, 4], [1, 0.5, 4]]


def test_one_group_has_no_markers_and_an_empty_group_does_no_harm(rng):
    counts = rng.poisson(1, (30, 20))
    alone = find(counts, np.zeros(30, dtype=int), batches=np.arange(30) % 2)
    assert alone.table.empty and alone.gates.empty
    table = find(counts, 2 * (np.arange(30) % 2)).table
    assert set(table["group"]) == set(table["nearest"]) == {"a", "c"}

"""A batch is corrected where shared populations show its effect, and nowhere else."""

import logging

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import scglean as sg
from scglean._labels.batches import batch_codes
from scglean._matrix.cells import Cells
from scglean.estimators.clustering.batch_alignment import align
from scglean.estimators.clustering.batch_links import link_batches


def planted(*contents, batch_effect=1.5):
    """Counts, types and batches, where batch i holds the types `contents[i]`, 100 cells of each."""
    n_types = max(map(max, contents)) + 1
    adata = sg.datasets.simulate(
        100 * n_types * len(contents),
        300,
        n_types=n_types,
        informative=0.3,
        signal=1.5,
        n_batches=len(contents),
        batch_effect=batch_effect,
    )
    types = adata.obs["cell_type"].cat.codes.to_numpy()
    batches = adata.obs["batch"].cat.codes.to_numpy()
    kept = np.array([cell_type in contents[batch] for cell_type, batch in zip(types, batches, strict=True)])
    return adata.X[kept], types[kept], batches[kept]


def links_of(counts, batches):
    counts = sparse.csr_array(counts, dtype=np.float32)
    totals = counts.sum(1)
    names, codes = batch_codes(batches, len(totals))
    return link_batches(Cells(counts, totals / np.median(totals), codes), names)


@pytest.mark.parametrize(
    ("contents", "linked", "uncorrected"),
    [
        ([[0], [1], [2]], [], ["0", "1", "2"]),
        ([[0, 1], [2, 3]], [], ["0", "1"]),
        ([[0, 1, 2], [0, 1, 3]], [["0", "1"]], []),
        ([[0, 1], [0, 1], [2]], [["0", "1"]], ["2"]),
        ([[0, 1], [2, 3], [0, 1], [2, 3]], [["0", "2"], ["1", "3"]], []),
        ([[0, 1], [0, 1, 2, 3], [2, 3]], [["0", "1", "2"]], []),
    ],
)
def test_batches_are_linked_by_two_shared_types(contents, linked, uncorrected):
    counts, _, batches = planted(*contents)
    links = links_of(counts, batches)
    assert links.linked == linked
    assert links.uncorrected == uncorrected


def test_shared_types_without_an_offset_need_no_correction():
    counts, _, batches = planted([0, 1, 2], [0, 1, 3], batch_effect=0)
    assert not links_of(counts, batches).codes.any()


def test_small_batches_are_linked_and_a_single_cell_is_not():
    adata = sg.datasets.simulate(1500, 300, n_types=3, signal=1.5, n_batches=50)
    links = links_of(adata.X, np.array(["alone", *adata.obs["batch"].iloc[1:]]))
    assert [len(group) for group in links.linked] == [50]
    assert links.uncorrected == ["alone"]


@pytest.mark.parametrize(("n_cells", "n_genes"), [(2, 5), (12, 1), (40, 2)])
def test_too_little_data_links_nothing(n_cells, n_genes):
    counts = np.random.default_rng(0).poisson(5, (n_cells, n_genes)) + 1
    assert links_of(counts, np.arange(n_cells) % 2).uncorrected == ["0", "1"]


def test_constant_genes_are_still_refused_by_name():
    with pytest.raises(ValueError, match="No gene is left"):
        sg.FSSC(check_counts=False).fit(np.full((40, 5), 3), batches=np.arange(40) % 2)


def test_alignment_moves_shared_clouds_and_keeps_private_ones_apart():
    rng = np.random.default_rng(0)
    types = np.repeat([0, 1, 2, 0, 1, 3, 4], 150)
    batches = np.repeat([0, 0, 0, 1, 1, 1, 0], 150)
    groups = np.where(types == 4, -1, 0)
    latent = 8 * np.eye(6)[types] + 6 * np.eye(6)[5] * batches[:, None] + rng.normal(size=(len(types), 6))
    latent = torch.tensor(latent, dtype=torch.float32)
    aligned = align(latent, batches, groups, rng)
    means = aligned.reshape(7, 150, 6).mean(1)
    assert (means[:2] - means[3:5]).norm(dim=1).max() < 1
    assert (means[2] - means[5]).norm() > 10
    assert torch.equal(aligned[groups < 0], latent[groups < 0])


def test_sorted_types_give_the_fit_without_batches(caplog):
    counts, types, batches = planted([0], [1], [2], batch_effect=0)
    with caplog.at_level(logging.INFO, logger="scglean"):
        model = sg.FSSC().fit(counts, batches=batches)
    without = sg.FSSC().fit(counts)
    assert adjusted_rand_score(types, model.labels_) > 0.95
    np.testing.assert_array_equal(model.embedding_, without.embedding_)
    assert model.uncorrected_batches_ == ["0", "1", "2"]
    assert without.uncorrected_batches_ == without.linked_batches_ == []
    assert "uncorrected" in caplog.text


def test_shared_types_mix_and_private_ones_stay_apart_in_any_gene_order():
    counts, types, batches = planted([0, 1, 2], [0, 1, 3], [4])
    model = sg.FSSC().fit(counts, batches=batches)
    assert adjusted_rand_score(types, model.labels_) > 0.95
    assert model.linked_batches_ == [["0", "1"]]
    reversed_genes = sg.FSSC().fit(counts.toarray()[:, ::-1], batches=batches)
    np.testing.assert_array_equal(model.embedding_, reversed_genes.embedding_)


def test_tight_types_are_not_split_by_what_is_left_of_a_batch_effect():
    adata = sg.datasets.simulate(6000, 500, n_types=8, n_batches=4, signal=2)
    model = sg.FSSC().fit(adata.X, batches=adata.obs["batch"])
    assert adjusted_rand_score(adata.obs["cell_type"], model.labels_) > 0.98

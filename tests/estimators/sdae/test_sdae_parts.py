"""The parts of scSDAE, each against something independent."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.decomposition import PCA

from scglean._matrix.cells import Cells
from scglean.estimators.sdae.network import StackedAutoencoder
from scglean.estimators.sdae.posterior import Prior, fit_dispersion
from scglean.estimators.sdae.schedule import SCHEDULES
from scglean.estimators.sdae.self_check import MAX_CHECKED_CELLS, hold_out
from scglean.estimators.sdae.start import start_from_principal_axes
from scglean.estimators.sdae.training import Training


def as_cells(counts):
    n = len(counts)
    return Cells(sparse.csr_array(counts.astype(np.float32)), np.ones(n, np.float32), np.zeros(n, int))


def training(schedule, on_step=lambda: None):
    rng = np.random.default_rng(0)
    cells = as_cells(rng.poisson(1, (40, 12)))
    network = StackedAutoencoder.random(schedule, cells, 1, rng, torch.device("cpu"))
    return Training(network, cells, schedule, 1.0, rng, on_step)


@pytest.mark.parametrize("count", [0, 1, 7])
def test_the_posterior_mean_is_bayes_rule(count):
    levels = np.linspace(1e-6, 40, 40_000)
    density = stats.gamma.pdf(levels, 2, scale=1.5 / 2) * stats.poisson.pmf(count, levels)
    ours = Prior(torch.tensor([1.5]), torch.tensor([2.0])).posterior_mean(torch.tensor([float(count)]), 1)
    assert_allclose(ours, np.average(levels, weights=density), rtol=1e-3)


def test_planted_dispersions_are_recovered():
    rng, theta = np.random.default_rng(0), np.array([0.1, 0.5, 2.0])
    cells = as_cells(rng.negative_binomial(theta, theta / (theta + 2), (3000, 3)))
    rates = torch.full((3000, 3), 2.0)
    assert_allclose(fit_dispersion(rates, rates, cells, rng), theta, rtol=0.25)


def test_held_out_molecules_are_gone_from_training():
    counts = np.random.default_rng(0).poisson(2, (1500, 20))
    seen, hidden = hold_out(as_cells(counts), np.random.default_rng(0))
    assert hidden.shape[0] == MAX_CHECKED_CELLS
    assert_array_equal(seen.counts.sum(0) + hidden.sum(0), counts.sum(0))
    assert hidden.sum() == pytest.approx(0.1 * 2 * 20 * MAX_CHECKED_CELLS, rel=0.05)


def test_pretraining_changes_one_pair_of_layers_at_a_time():
    def note_changes():
        now = [[layer.weights[0].detach().clone() for layer in pair] for pair in pairs]
        changed.append([i for i in range(3) for j in range(2) if not now[i][j].equal(before[i][j])])
        before[:] = now

    run = training(replace(SCHEDULES["paper"], widths=(9, 7, 3), pretraining_steps=2), note_changes)
    pairs = [(run.network.encoder.network, run.network.decoder.network), *run.network.inner]
    before, changed = [[layer.weights[0].detach().clone() for layer in pair] for pair in pairs], []
    run.pretrain()
    assert changed == [[i, i] for i in (0, 0, 1, 1, 2, 2)]


def test_tuning_returns_to_the_best_weights():
    def score():
        snapshots.append(run.network.predict(run.cells)[1])
        return [0.1, 0.3, 0.2][len(snapshots) - 1]

    run, snapshots = training(replace(SCHEDULES["fast"], tuning_steps=101)), []
    assert run.tune(score) == ({50: 0.1, 100: 0.3, 101: 0.2}, 100)
    assert run.network.predict(run.cells)[1].equal(snapshots[1])
    assert not snapshots[2].equal(snapshots[1])


def test_the_papers_network_has_the_authors_widths_and_input():
    run = training(SCHEDULES["paper"])
    shapes = [tuple(down.weights[0].shape) for down, _ in run.network.inner]
    assert shapes == [(500, 500), (500, 2000), (2000, 10)]
    assert_allclose(
        run.network.encoder.standardise(run.cells), np.log1p(run.cells.counts.toarray()), rtol=1e-6
    )


@pytest.mark.parametrize("widths", [(16, 4), (16, 10, 4)])
def test_the_start_takes_the_principal_components_through_the_bottleneck(widths):
    rng = np.random.default_rng(0)
    cells = as_cells(rng.poisson(np.exp(1 + rng.normal(0, 0.4, (300, 3)) @ rng.normal(size=(3, 60)))))
    schedule = replace(SCHEDULES["fast"], widths=widths)
    network = StackedAutoencoder.random(schedule, cells, 1, rng, torch.device("cpu"))
    for layer in (network.encoder.network, network.decoder.network, *chain(*network.inner)):
        layer.weights[0].detach().zero_()
    start_from_principal_axes(network, cells, rng)

    z_scores = network.encoder.standardise(cells).numpy()
    latent, rates = network.predict(cells)
    pca = PCA(3, svd_solver="full")
    components = pca.fit_transform(z_scores)
    assert np.abs(np.corrcoef(latent.numpy().T, components.T)[:3, 4:].diagonal()).min() > 0.999
    log_ratios = rates.log() - rates.log().mean(0)
    assert np.corrcoef(log_ratios.numpy().ravel(), pca.inverse_transform(components).ravel())[0, 1] > 0.95

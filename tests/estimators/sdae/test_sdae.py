"""`sg.SDAE` with its real default schedule, on planted truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import scglean as sg

N_FITTED, NAMES = 600, [f"g{i}" for i in range(130)]
TYPES, DONORS = np.arange(700) % 3, np.array(["a", "b"])[np.arange(700) % 2]


@pytest.fixture(scope="module")
def truth():
    """Means of 30 markers, each absent from two of three types, and of 100 independent genes."""
    rng = np.random.default_rng(0)
    markers = np.kron(np.eye(3), np.geomspace(0.5, 5, 10))
    rates = np.hstack([markers, np.tile(np.geomspace(0.05, 5, 100), (3, 1))])
    return rates[TYPES] * rng.lognormal(0, 0.3, (700, 1))


@pytest.fixture(scope="module")
def counts(truth):
    return np.random.default_rng(1).poisson(truth)


@pytest.fixture(scope="module")
def model(counts):
    return sg.SDAE().fit(counts[:N_FITTED], batches=DONORS[:N_FITTED], gene_names=NAMES)


@pytest.fixture(scope="module")
def values(model, counts):
    return model.transform(counts, batches=DONORS).toarray()


def test_the_number_of_threads_changes_nothing(counts, monkeypatch):
    monkeypatch.setattr("scglean.estimators.sdae.imputer._MAX_DENSE_ENTRIES", 100 * 130)
    monkeypatch.setattr("scglean._matrix.storage.BLOCK_ENTRIES", 300 * 130)
    results = []
    for n_threads in (1, 3):
        for module in ("_calls.threads", "estimators.sdae.fit_bounds"):
            monkeypatch.setattr(f"scglean.{module}.n_threads", lambda n=n_threads: n)
        results.append(sg.SDAE(fallback=False).fit_transform(counts, batches=DONORS).toarray())
    assert_array_equal(*results)


def test_new_cells_come_closer_to_their_true_levels(values, counts, truth):
    factors = counts.sum(1, keepdims=True) / np.median(counts[:N_FITTED].sum(1))
    errors = [np.abs(x - np.log1p(truth / factors))[N_FITTED:] for x in (values, np.log1p(counts / factors))]
    zero = counts[N_FITTED:] == 0
    assert errors[0][zero].mean() < 0.5 * errors[1][zero].mean()


def test_an_absent_marker_stays_absent(values):
    levels = np.sort([values[k == TYPES, :30].mean(0) for k in range(3)], axis=0)
    assert (levels[1] < 0.05 * levels[2]).all()


def test_independent_genes_do_not_become_correlated(values):
    r = np.corrcoef(values[:, 30:].T)
    assert np.mean(np.abs(r[np.triu_indices(100, 1)]) > 0.3) <= 0.001


def test_the_weights_kept_are_those_that_predicted_best(model):
    history = model.evidence_.history.set_index("step")["gain"]
    assert model.passed_
    assert model.evidence_.stopped_at == history.idxmax()


def test_a_tables_genes_are_matched_by_name(model, counts, values):
    table = pd.DataFrame(counts, columns=NAMES).iloc[:, ::-1].assign(extra=0)
    assert_allclose(model.transform(table, batches=DONORS).toarray()[:, -2::-1], values, rtol=1e-5)


def test_a_batch_unseen_in_training_is_imputed(model, counts, values):
    unseen = model.transform(counts, batches=np.full(700, "c")).toarray()
    assert np.corrcoef(unseen[counts == 0], values[counts == 0])[0, 1] > 0.95


def test_new_cells_that_do_not_fit_are_refused(model, counts):
    with pytest.raises(ValueError, match="fitted on 2 batches"):
        model.transform(counts)
    with pytest.raises(ValueError, match="has 129 genes"):
        model.transform(counts[:, 1:], batches=DONORS)
    with pytest.raises(ValueError, match=r"lacks 1 of the genes.*'g0'"):
        model.transform(counts[:, 1:], batches=DONORS, gene_names=NAMES[1:])
    with pytest.raises(ValueError, match="log-normalised data, but the model was fitted on counts"):
        model.transform(np.log1p(counts), batches=DONORS)


def test_a_panels_total_is_not_taken_for_a_library(counts):
    model = sg.SDAE().fit(counts, mask=np.arange(130) < 30, gene_names=NAMES)
    with pytest.raises(ValueError, match="not library sizes"):
        model.transform(counts[:, :30], gene_names=NAMES[:30])


def test_it_clones_and_pickles_as_an_estimator(model, counts, values):
    with pytest.raises(NotFittedError):
        clone(model).transform(counts)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(counts, batches=DONORS).toarray(), values)


def test_a_few_hundred_cells_with_many_noisy_genes_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    rates = np.hstack([np.kron(np.eye(2), np.full(20, 2.0)), np.tile(rng.lognormal(-2, 1.4, 600), (2, 1))])
    counts = rng.poisson(rates[np.arange(400) % 2] * rng.gamma(3, 1 / 3, (400, 640)))
    assert sg.SDAE().fit(counts).passed_

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from scglean.estimators.metrics.held_out import log_gains, per_molecule


def test_the_gain_is_a_multinomial_log_likelihood_ratio():
    rng = np.random.default_rng(0)
    hidden, (estimate, average) = rng.poisson(1, (5, 8)), rng.dirichlet(np.ones(8), (2, 5))
    ours, theirs = (
        stats.multinomial.logpmf(hidden, hidden.sum(1), p)
        for p in (0.99 * estimate + 0.01 * average, average)
    )
    assert_allclose(log_gains(7 * estimate, sparse.csr_array(hidden), 3 * average), ours - theirs)


def test_the_standard_error_is_the_spread_over_repeats():
    rng = np.random.default_rng(0)
    molecules = rng.poisson(10, (500, 200))
    nats = molecules * rng.normal(0.5, 1, molecules.shape)
    means, errors = np.transpose([per_molecule(*pair) for pair in zip(nats, molecules, strict=True)])
    assert errors.mean() == pytest.approx(means.std(), rel=0.1)

import numpy as np
import pytest

from scglean.estimators.metrics.noise_edge import noise_edge


@pytest.mark.parametrize("shape", [(300, 40), (40, 300)])
def test_noise_comes_close_to_the_edge_and_stays_below_it(shape):
    rng = np.random.default_rng(0)
    largest = max(np.linalg.eigvalsh(np.corrcoef(rng.normal(size=shape).T))[-1] for _ in range(10))
    assert 0.85 * noise_edge(*shape) < largest < noise_edge(*shape)

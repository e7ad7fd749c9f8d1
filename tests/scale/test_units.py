import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from scglean._scale.detection import scale_of
from scglean._scale.units import LogUnits


@pytest.mark.parametrize("base", [np.e, 2, 10])
@pytest.mark.parametrize("scale", [0.5, 1000])
def test_counts_are_recovered_from_their_logarithms(base, scale):
    rng = np.random.default_rng(0)
    counts, factors = rng.poisson(rng.lognormal(-1, 2, (50, 200))), rng.uniform(0.5, 2, 50) / scale
    counts[3], factors[3] = 0, 1
    logged = sparse.csr_array((np.log1p(counts / factors[:, None]) / np.log(base)).astype(np.float32))
    recovered, found = LogUnits.of(logged, scale_of(logged).base).molecules(logged)
    assert_array_equal(recovered.toarray(), counts)
    assert_allclose(found, factors, rtol=1e-5)


def test_one_tiny_continuous_value_is_not_taken_for_a_molecule():
    values = np.random.default_rng(0).lognormal(3, 1, (20, 100))
    values[:, 0] = 1e-4
    logged = sparse.csr_array(np.log1p(values).astype(np.float32))
    assert np.median(LogUnits.of(logged, np.e).molecules(logged)[0].data) < 3

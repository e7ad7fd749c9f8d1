import numpy as np
import pytest
from scipy import special

from scglean._scale.normalise import log1p


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log1p_is_right_to_the_last_digits_at_any_magnitude(dtype):
    values = np.append(np.geomspace(1e-30, 1e30, 100_001), [0, np.nan]).astype(dtype)
    logs = log1p(values)
    assert logs.dtype == dtype
    np.testing.assert_allclose(logs, special.log1p(values.astype(float)), rtol=4 * np.finfo(dtype).eps)


def test_log1p_of_whole_numbers_is_not_rounded():
    np.testing.assert_allclose(log1p(np.arange(5)), np.log([1, 2, 3, 4, 5]))

import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

from scglean._matrix.assembly import RowStack, overlay


def test_overlaid_blocks_stack_to_what_dense_assignment_gives():
    rng, columns, stack = np.random.default_rng(0), np.array([5, 0, 3]), RowStack(7)
    expected, values = (rng.poisson(1, (10, n)).astype(np.float32) for n in (7, 3))
    for rows in (slice(0, 1), slice(1, 10)):
        stack.append(overlay(sparse.csr_array(expected[rows]), values[rows], columns))
    expected[:, columns] = values
    result = stack.matrix()
    assert_array_equal(result.toarray(), expected)
    assert result.nnz == np.count_nonzero(expected)
    assert result.has_canonical_format

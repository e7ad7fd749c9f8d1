import numpy as np
import pytest
import torch
from scipy import sparse, stats

from scglean._matrix.cells import Cells
from scglean._torch.device import CPU
from scglean._torch.minibatches import dense_cells
from scglean._torch.thinning import MoleculeSplitter, split_molecules


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_the_kernel_equals_the_formula(share):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(0, 3, 70), (50, 70)) * rng.choice([1, 1, 0.37], (50, 1))
    cells = Cells(sparse.csr_array(counts.astype(np.float32)), rng.random(50, np.float32), np.arange(50) % 3)
    splitter = MoleculeSplitter(cells, share, CPU)
    drawn = [torch.from_numpy(part) for part in splitter.draw(rng.integers(50, size=80), rng)]
    by_kernel = [dense_cells(part, CPU) for part in splitter(*drawn)]
    splitter.cells = dense_cells(cells, CPU)
    torch.testing.assert_close(by_kernel, list(splitter(*drawn)))


@pytest.mark.parametrize(("count", "share"), [(3, 0.5), (127, 0.9), (128, 0.02), (5000, 0.3)])
def test_a_split_is_binomial_and_its_genes_independent(count, share):
    counts = sparse.csr_array(np.full((20_000, 3), count, dtype=np.float32))
    cells = Cells.of_one_batch(counts, np.ones(20_000, np.float32))
    kept, rest = (part.counts.toarray() for part in split_molecules(cells, share, np.random.default_rng(0)))
    assert (kept + rest == count).all()
    values = np.arange(count + 1)
    found = np.searchsorted(np.sort(kept.ravel()), values, side="right") / kept.size
    np.testing.assert_allclose(found, stats.binom.cdf(values, count, share), atol=0.012)
    assert abs(np.corrcoef(kept.T)[0, 1]) < 0.03

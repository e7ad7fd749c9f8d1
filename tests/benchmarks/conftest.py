import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

# The benchmarks are not installed: they are run from the checkout.
sys.path.append(str(Path(__file__).resolve().parents[2]))


def _planted_cells(seed):
    rng = np.random.default_rng(seed)
    types = np.repeat([0, 1, 2], 100)
    means = np.ones((300, 60))
    for gene in range(9):
        means[:, gene] = np.where(types == gene // 3, 8, 0.1)
    adata = ad.AnnData(sparse.csr_matrix(rng.poisson(means)))
    adata.var_names = [f"g{gene}" for gene in range(60)]
    adata.obs["cell_type"] = np.array(["a", "b", "c"])[types]
    adata.obs["common_type"] = adata.obs["cell_type"].str.upper()
    adata.strings_to_categoricals()
    return adata


@pytest.fixture
def cells():
    """100 cells each of the types a, b and c, which g0 to g2, g3 to g5 and g6 to g8 mark among 60 genes."""
    return _planted_cells(seed=0)


@pytest.fixture
def pair(cells):
    """Measured cells of the three types, and a reference that lacks the type c."""
    spatial = _planted_cells(seed=1)
    is_absent = spatial.obs["cell_type"] == "c"
    spatial.obs["common_type"] = spatial.obs["common_type"].mask(is_absent)
    spatial.obs["common_status"] = np.where(is_absent, "no counterpart", "mapped")
    return spatial, cells[cells.obs["cell_type"] != "c"].copy()


@pytest.fixture
def study():
    """60 samples in two cohorts of which one is shifted, and 100 genes of which 20 follow the label."""
    is_ill = np.arange(60) % 2 == 1
    is_shifted = np.arange(60) >= 30
    values = np.random.default_rng(0).normal(size=(60, 100))
    values[is_ill, :20] += 1.5
    values[is_shifted] += 10
    adata = ad.AnnData(values)
    adata.obs["label"] = np.where(is_ill, "ill", "well")
    adata.obs["cohort"] = np.where(is_shifted, "second", "first")
    adata.strings_to_categoricals()
    return adata

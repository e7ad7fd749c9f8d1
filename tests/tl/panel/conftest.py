"""A whole transcriptome with planted markers, housekeeping genes, subtypes and a response."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

N_GENES = 6000
SUBTYPES = {"T4": "T", "T8": "T", "B1": "B", "B2": "B", "M": "M"}


@pytest.fixture(scope="session")
def _tissue():
    """Genes such as ``T_0`` mark a class or, more weakly, a subtype. ``ISG_0`` and others rise when sick."""
    rng = np.random.default_rng(0)
    subtypes = np.repeat(list(SUBTYPES), 80)
    classes = np.array([SUBTYPES[name] for name in subtypes])
    is_sick = np.arange(len(subtypes)) % 2 == 1
    means = {}
    for name in ("T", "B", "M"):
        means |= {f"{name}_{i}": 0.03 + 8 * (classes == name) for i in range(8)}
    for name in ("T4", "T8", "B1", "B2"):
        means |= {f"{name}_{i}": 0.03 + 2 * (subtypes == name) for i in range(6)}
    means |= {f"ISG_{i}": 0.05 + 2.5 * is_sick for i in range(6)}
    means["HUGE"] = 0.03 + 3000 * (classes == "M")
    means["MALAT1"] = 20 + 80 * (subtypes == "T4")
    means["RPL13"] = 10 + 60 * (subtypes == "B1")
    means["EVEN"] = np.full(len(subtypes), 30)
    planted = rng.poisson(np.column_stack(list(means.values())))
    levels = np.where(np.arange(N_GENES - len(means)) < 700, 1.2, 0.01)
    counts = np.hstack([planted, rng.poisson(levels, (len(subtypes), len(levels)))])
    genes = [*means, *(f"FILL{i}" for i in range(len(levels)))]
    obs = {"class": classes, "subtype": subtypes, "health": np.where(is_sick, "sick", "well")}
    return AnnData(
        sparse.csr_matrix(counts.astype(np.float32)),
        obs=pd.DataFrame(obs, [f"cell{i}" for i in range(len(subtypes))]).astype("category"),
        var=pd.DataFrame({"gene_ids": [f"ENSG{i:011}" for i in range(N_GENES)]}, genes),
    )


@pytest.fixture
def tissue(_tissue):
    return _tissue.copy()

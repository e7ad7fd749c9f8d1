import gc
import os

import matplotlib
import matplotlib.pyplot as plt
import pytest

import scglean as sg

matplotlib.use("agg")
# Tests run side by side, one for each core.
os.environ |= {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
# As in the command: with so many libraries loaded, each search for garbage is long.
gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def _three_types():
    return sg.datasets.simulate(300, 120, n_types=3, informative=0.25, signal=2, depth=2)


@pytest.fixture
def three_types(_three_types):
    """300 cells of three clear types, with 30 planted genes among 120."""
    return _three_types.copy()


@pytest.fixture(scope="session")
def _clustered(_three_types):
    return sg.tl.fssc(_three_types, n_genes=12, copy=True)


@pytest.fixture
def clustered(_clustered):
    """The same cells with a default FSSC result of 12 genes."""
    return _clustered.copy()

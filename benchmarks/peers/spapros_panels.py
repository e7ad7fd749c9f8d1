"""Spapros with its defaults, on the training cells' 2,000 most variable genes.

python -m benchmarks.peers.spapros_panels [number of genes] [data set ...]

Needs spapros, numpy<2.3 and scikit-misc, in an environment of their own. A run takes ten minutes.
"""

import sys

import spapros

from benchmarks.data import load_cells
from benchmarks.harness import save, show, timed
from benchmarks.scoring.cells import log_normalised, variable_genes
from benchmarks.scoring.panels import selector_f1

DEFAULT_N_GENES = 25
DEFAULT_SETS = ("pbmc3k", "worm_neuron", "baron_mouse1")


def select(train, n_genes):
    """Give the genes of Spapros' probe set."""
    logged = log_normalised(train)
    logged.var["highly_variable"] = variable_genes(train)
    selector = spapros.se.ProbesetSelector(logged, "cell_type", n=n_genes, verbosity=0)
    selector.select_probeset()
    return list(selector.probeset.index[selector.probeset["selection"]])


def measure(name, n_genes):
    """Time and score one set."""
    f1, seconds = timed(selector_f1, load_cells(name), select, n_genes)
    return {"data": name, "version": spapros.__version__, "genes": n_genes, "f1": f1, "seconds": seconds}


if __name__ == "__main__":
    n_genes = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_N_GENES
    rows = (measure(name, n_genes) for name in sys.argv[2:] or DEFAULT_SETS)
    show(save("spapros", rows))

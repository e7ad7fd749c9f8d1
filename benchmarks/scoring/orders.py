"""The score of a panel as it is ordered, with fewer probes for genes that would crowd the image."""

import numpy as np
import pandas as pd

from benchmarks.scoring.cells import total_counts, training_cells
from benchmarks.scoring.markers import labelled_wilcoxon
from benchmarks.scoring.panels import panel_f1

ORDERED_SIZES = (10, 25, 50)
HOUSEKEEPING = r"(?i)^(MT[-.]|RP[LS]\d|RPLP\d|MALAT1$|ACTB$|B2M$|EEF1A1$|GAPDH$|TMSB4X$|TPT1$)"
#: The probes of a gene that is ordered in full. Shares of probes are therefore eighths.
N_PROBES = 8


def panel_load(adata, genes, probe_shares=None):
    """Give each type's mean number of molecules of the panel's genes, per 10,000 of all its molecules.

    ``probe_shares`` holds the share of its probes that each gene is ordered with, by default all.
    """
    if probe_shares is None:
        probe_shares = np.ones(len(genes))
    molecules = adata[:, list(genes)].X @ np.asarray(probe_shares, dtype=np.float64)
    library_sizes = np.maximum(total_counts(adata.X, axis=1), 1)
    loads = pd.Series(1e4 * (molecules / library_sizes))
    return loads.groupby(adata.obs["cell_type"].to_numpy()).mean()


def ordered_f1(adata, design, n_genes):
    """Give `panel_f1` when a gene with half of its probes yields half of its molecules.

    ``design(train, n_genes)`` gives the genes and their shares of probes.
    """
    genes, probe_shares = design(training_cells(adata), n_genes)
    measured = adata[:, list(genes)].copy()
    chances = np.asarray(probe_shares)[measured.X.indices]
    measured.X.data = np.random.default_rng(0).binomial(measured.X.data, chances)
    return panel_f1(measured, genes)


def wilcoxon_order(train, n_genes, max_load=500):
    """Order Wilcoxon markers without housekeeping genes, as the baseline under the same rules.

    While some type's load is above ``max_load``, the gene that adds most to the highest load loses
    a probe. A gene with no probe left makes way for the next marker.
    """
    ranking = pd.Index(labelled_wilcoxon(train))
    ranking = ranking[~ranking.str.match(HOUSEKEEPING)]
    candidates = list(ranking[: 20 * n_genes])
    full_loads = pd.DataFrame({gene: panel_load(train, [gene]) for gene in candidates})
    probes = pd.Series(N_PROBES, index=candidates[:n_genes])
    reserves = candidates[n_genes:]
    while True:
        loads = full_loads[probes.index] * probes / N_PROBES
        type_loads = loads.sum(axis=1)
        if type_loads.max() <= max_load:
            return probes.index, probes.to_numpy() / N_PROBES
        heaviest = loads.loc[type_loads.idxmax()].idxmax()
        probes[heaviest] -= 1
        if probes[heaviest] == 0:
            probes = probes.drop(heaviest)
            probes[reserves.pop(0)] = N_PROBES

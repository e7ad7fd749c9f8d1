import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from scglean._matrix.cells import Cells
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.device import CPU
from scglean._torch.k_means import group_means
from scglean.estimators.fssc.fine_tuning import fine_tune
from scglean.estimators.fssc.model import Model
from scglean.estimators.fssc.rounds import LassoPath, Round, choose_round


def test_mpari_is_a_centred_mean_of_five():
    labels = np.random.default_rng(0).integers(2, size=(8, 12))
    rounds = [
        Round(Model(np.arange(9 - i), {}, np.zeros((2, 1))), row, 0, 0, 0) for i, row in enumerate(labels)
    ]
    pari = [adjusted_rand_score(labels[i - 1], labels[i]) for i in range(2, 7)]
    assert LassoPath(rounds, [], np.eye(2)[labels[0]]).table["mpari"].iloc[4] == pytest.approx(np.mean(pari))


def test_the_chosen_round_is_the_smallest_on_the_plateau_that_has_every_cluster():
    table = {
        "n_genes": [900, 150, 60, 30, 25, 10],
        "n_clusters": [4, 4, 4, 4, 3, 4],
        "agreement": [1, 0.95, 0.95, 0.935, 0.94, 0.95],
        "mpari": [0.9, 0.99, 0.98, 0.9, 1, 0.7],
        "worst_cluster": 0.9,
    }
    assert [choose_round(pd.DataFrame(table), rule) for rule in ("plateau", "mpari")] == [3, 1]
    table["worst_cluster"] = [1, 0.9, 0.8, 0.5, 0, 0.3]  # a rare cluster fills with strangers
    assert choose_round(pd.DataFrame(table), "plateau") == 2


def test_fine_tuning_moves_a_border_to_where_the_whole_population_has_it():
    """Two Poisson types of 99% and 1%, of which the sample holds equally many."""
    rng, rates = np.random.default_rng(0), np.array([[6.0, 6.0], [6.0, 18.0]])
    types = np.arange(4000) % 2
    counts = sparse.csr_array(rng.poisson(rates[types]).astype(np.float32))
    cells = Cells(counts, np.ones(4000, dtype=np.float32), np.zeros(4000, dtype=np.int64))
    encoder = CountEncoder.random([16, 4], cells, rng, CPU)
    centres = group_means(encoder.embed(cells), torch.from_numpy(types), 2).numpy()
    model = Model(np.arange(2), encoder.to_arrays(), centres)

    def errors(weights):
        tuned = fine_tune(model, cells, weights / weights.mean(), np.eye(2)[types], 1.0, rng)
        return np.mean(tuned.nearest_centres(tuned.embed(cells))[types == 0])

    assert errors(np.array([99.0, 1.0])[types]) < errors(np.ones(4000)) / 3

"""The record of a λ path: its rounds, their pARI and mpARI, and the choice of one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from scglean.estimators.fssc.model import Model

#: The paper's mpARI is the mean pARI of so many rounds.
_MPARI_WINDOW = 5
#: The plateau is the rounds whose agreement is within this of the best.
_PLATEAU = 0.02
#: ARI hardly notices a rare cluster, so the worst-kept cluster must be within this of its best too.
_WORST_CLUSTER_PLATEAU = 0.15
#: With more genes than this, a network learns the borderline cells by heart.
_MAX_GENES = 200
#: Fewer genes than this may keep the clusters, but leave some without a marker of their own.
_MIN_GENES = 20


@dataclass(frozen=True)
class Round:
    """The network at the end of one round."""

    model: Model
    labels: np.ndarray  #: of the training cells
    penalty: float  #: λ
    reconstruction_loss: float
    clustering_loss: float


@dataclass(frozen=True)
class LassoPath:
    """The rounds, from the most genes to the fewest, and the ranking that they give."""

    rounds: list[Round]
    ranking: np.ndarray  #: every candidate; the last to be removed comes first
    target: np.ndarray  #: (n_cells, n_clusters) probabilities of the clusters that the path started from
    n_greedy_genes: int = 0  #: those after the included ones that a greedy search ordered, not the lasso

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each round.

        ``pari`` is the ARI with the round before, and ``mpari`` its centred mean over five rounds.
        ``agreement`` is the ARI with the clusters that the path started from, and ``worst_cluster``
        the lowest Jaccard index that one of those has with its best match.
        """
        round_labels = [entry.labels for entry in self.rounds]
        first_labels = self.target.argmax(1)
        pari = pd.Series([np.nan, *(adjusted_rand_score(*pair) for pair in pairwise(round_labels))])
        table = {
            "n_genes": [len(entry.model.genes) for entry in self.rounds],
            "n_clusters": [len(np.unique(labels)) for labels in round_labels],
            "lambda": [entry.penalty for entry in self.rounds],
            "reconstruction_loss": [entry.reconstruction_loss for entry in self.rounds],
            "clustering_loss": [entry.clustering_loss for entry in self.rounds],
            "pari": pari,
            "mpari": pari.rolling(_MPARI_WINDOW, center=True, min_periods=1).mean(),
            "agreement": [adjusted_rand_score(first_labels, labels) for labels in round_labels],
            "worst_cluster": [_worst_jaccard(first_labels, labels) for labels in round_labels],
        }
        return pd.DataFrame(table).rename(index=str)


def _worst_jaccard(first_labels: np.ndarray, labels: np.ndarray) -> float:
    shared = contingency_matrix(first_labels, labels)
    unions = shared.sum(1, keepdims=True) + shared.sum(0) - shared
    return float((shared / unions).max(1).min())


def choose_round(table: pd.DataFrame, rule: str) -> int:
    """Return the last round on the plateau of agreement or, as in the paper, the round of highest mpARI.

    A round that has lost a cluster is passed over. So is one outside the limits on the number of genes,
    unless all are.
    """
    rounds = table[table["n_clusters"] == table["n_clusters"].max()]
    if rule == "mpari":
        return int(rounds["mpari"].fillna(0)[::-1].idxmax())
    rounds = rounds[rounds["n_genes"] >= min(_MIN_GENES, rounds["n_genes"].max())]
    rounds = rounds[rounds["n_genes"] <= max(_MAX_GENES, rounds["n_genes"].min())]
    rounds = rounds[rounds["worst_cluster"] >= rounds["worst_cluster"].max() - _WORST_CLUSTER_PLATEAU]
    rounds = rounds[rounds["agreement"] >= rounds["agreement"].max() - _PLATEAU]
    return int(rounds.index[-1])

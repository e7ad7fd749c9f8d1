"""The λ path's record: the ranking by order of removal, pARI, mpARI and the choice of round."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from scglean.estimators.fssc.model import Model

#: The plateau is the rounds whose agreement is within this of the best,
_PLATEAU = 0.02
#: among those with so many genes or fewer. With more, a network learns the borderline cells by heart.
_FEW_GENES = 200
#: ARI hardly notices a rare cluster, so the worst-kept cluster must be within this of its best too.
_WORST_PLATEAU = 0.15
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
class Path:
    """What a schedule returns."""

    rounds: list[Round]
    removed: list[int]  #: every gene, in the order of its removal
    #: (n_cells, n_clusters) probabilities that the rounds were trained towards, if they share any.
    start: np.ndarray | None = None
    evidence: pd.DataFrame | None = None  #: for the number of clusters
    has_structure: bool = True

    def ranking(self) -> np.ndarray:
        """The last gene to go is the best."""
        return np.array(self.removed[::-1], dtype=np.int64)

    def reference(self) -> np.ndarray:
        """(n_cells, n_clusters) probabilities from all genes, for confidence to be calibrated on."""
        first = self.rounds[0]
        return np.eye(len(first.model.centres))[first.labels] if self.start is None else self.start

    def table(self) -> pd.DataFrame:
        """A row for each round.

        ``pari`` is the ARI with the round before, and ``mpari`` its centred mean over five rounds.
        ``agreement`` is the ARI with the clusters that the path started from, and ``worst_cluster``
        the lowest Jaccard index that one of those has with its best match.
        """
        labels = [entry.labels for entry in self.rounds]
        first = self.reference().argmax(1)
        pari = pd.Series([np.nan, *(adjusted_rand_score(a, b) for a, b in pairwise(labels))])
        table = {
            "n_genes": [len(entry.model.genes) for entry in self.rounds],
            "n_clusters": [len(np.unique(of_round)) for of_round in labels],
            "lambda": [entry.penalty for entry in self.rounds],
            "reconstruction_loss": [entry.reconstruction_loss for entry in self.rounds],
            "clustering_loss": [entry.clustering_loss for entry in self.rounds],
            "pari": pari,
            "mpari": pari.rolling(5, center=True, min_periods=1).mean(),
            "agreement": [adjusted_rand_score(first, of_round) for of_round in labels],
            "worst_cluster": [_worst_match(first, of_round) for of_round in labels],
        }
        return pd.DataFrame(table).rename(index=str)


def _worst_match(first: np.ndarray, labels: np.ndarray) -> float:
    shared = contingency_matrix(first, labels)
    return float((shared / (shared.sum(1, keepdims=True) + shared.sum(0) - shared)).max(1).min())


def choose_round(table: pd.DataFrame, rule: str) -> int:
    """The last round on the plateau of agreement or, as in the paper, the round of highest mpARI.

    A round that has lost a cluster is passed over.
    """
    whole = table[table["n_clusters"] == table["n_clusters"].max()]
    if rule == "mpari":
        return int(whole["mpari"].fillna(0)[::-1].idxmax())
    whole = whole[whole["n_genes"] >= min(_MIN_GENES, whole["n_genes"].max())]
    few = whole[whole["n_genes"] <= max(_FEW_GENES, whole["n_genes"].min())]
    few = few[few["worst_cluster"] >= few["worst_cluster"].max() - _WORST_PLATEAU]
    return int(few.index[few["agreement"] >= few["agreement"].max() - _PLATEAU][-1])

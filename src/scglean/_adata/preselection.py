"""Whether a list, a mask or the genes that are left in the data owe their place to luck with the labels."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from scglean._adata.leakage import Ranking, rankings_of_labels, results_of_labels
from scglean._adata.results import read_result
from scglean._adata.source import Source
from scglean._calls.messages import InputError, Suggestion
from scglean.estimators.evaluation.luck import in_doubt, owes_to_labels, owes_to_ranking, p_values
from scglean.estimators.evaluation.study import Study

#: In ``independent``, this name vouches for the genes of the data themselves.
ALL_GENES = "var"
_IF_INDEPENDENT = "if these were chosen on other data, pass ", Suggestion("independent", ALL_GENES), "."
#: Dropping a few genes leaves a fold's choice much as it was, whichever they are.
_MAX_KEPT_SHARE = 2 / 3


class LuckCheck:
    """Compares genes with every ranking that these labels gave, and with one that they give now."""

    def __init__(self, source: Source, study: Study, groupby: str) -> None:
        self.source = source
        self.study = study
        self.groupby = groupby
        self._training_sets: dict[tuple[str, bytes], set[bytes]] = defaultdict(set)

    def origin(self, columns: np.ndarray, besides: str | None = None) -> str | None:
        """Say, in words, where lucky genes among ``columns`` seem to come from, if there are such."""
        n_genes = len(self.source.genes)
        if not 0 < len(columns) <= _MAX_KEPT_SHARE * n_genes:
            return None
        for ranking in rankings_of_labels(self.source.adata, self.groupby, 2 * len(columns)):
            if ranking.key != besides and self._owes_to(ranking, columns, max(ranking.n_screened, n_genes)):
                return f"uns[{ranking.key!r}], which was made with these labels"
        if owes_to_labels(columns, self._p_values):
            return "a test of these labels in these samples"
        return None

    def refuse_subset(self) -> None:
        """Refuse data that were cut down to the genes that did best, since no fold can get the rest back."""
        adata = self.source.adata
        n_genes = len(self.source.genes)
        narrowed = narrowing_rankings(self.source, self.groupby)
        keys = [
            ranking.key
            for ranking in narrowed
            if self._owes_to(ranking, np.arange(n_genes), ranking.n_screened)
        ]
        for key in results_of_labels(adata, self.groupby):
            n_screened = read_result(adata, key).get("n_screened", 0)
            if n_screened > n_genes and in_doubt(self._p_values, n_screened).mean() > 0.5:
                keys.append(key)
        if keys:
            raise InputError(
                f"The data hold only {n_genes} genes, which were kept for doing well with these labels (see "
                f"uns[{keys[0]!r}]), so any score of them would be inflated.",
                remedy=("Use the data with all their genes; or, ", *_IF_INDEPENDENT),
            )

    def refuse_candidates(self, allowed: np.ndarray, key: str) -> None:
        """Refuse the data's genes, or the ``allowed`` among them, before a selector of this key is run."""
        self.refuse_subset()
        if resembled := self.origin(np.flatnonzero(allowed)):
            raise InputError(
                f"The candidate genes of {key!r} seem to come from {resembled}, so its scores would be "
                f"inflated.",
                remedy=("Select from all genes; or, ", *_IF_INDEPENDENT),
            )

    def refuse_fixed_answer(self, name: str, columns: np.ndarray, train: np.ndarray) -> None:
        """Refuse a user's selector that gives the same lucky genes, in order, for other training rows."""
        seen = self._training_sets[name, columns.tobytes()]
        seen.add(train.tobytes())
        if len(seen) == 2 and (resembled := self.origin(columns)):
            raise InputError(
                f"Selector {name!r} gives the same genes in different folds, and they seem to come from "
                f"{resembled}.",
                remedy=(
                    "It must choose from the samples that it is given; or pass ",
                    Suggestion("independent", [name]),
                    ".",
                ),
            )

    def _owes_to(self, ranking: Ranking, columns: np.ndarray, n_screened: int) -> bool:
        ranked = pd.unique(ranking.genes.to_numpy(dtype=object))
        found = self.source.genes.find(ranked)
        is_doubtful = in_doubt(self._p_values, n_screened)
        doubtful = found[np.append(is_doubtful, True)[found]]
        return owes_to_ranking(np.isin(doubtful, columns), int(is_doubtful[columns].sum()), n_screened)

    @cached_property
    def _p_values(self) -> np.ndarray:
        return p_values(self.study)


def narrowing_rankings(source: Source, groupby: str) -> list[Ranking]:
    """Return the rankings of these labels that were made on more genes than the data have now."""
    rankings = rankings_of_labels(source.adata, groupby, 2 * len(source.genes))
    return [ranking for ranking in rankings if len(source.genes) < _MAX_KEPT_SHARE * ranking.n_screened]


def n_screened(source: Source, groupby: str) -> int:
    """Return the number of genes that these were picked from with these labels, or 0 if they were not.

    A selector stores it, because its result may replace the only record of that.
    """
    n_genes = len(source.genes)
    counts = [
        read_result(source.adata, key).get("n_screened", 0)
        for key in results_of_labels(source.adata, groupby)
    ]
    for ranking in narrowing_rankings(source, groupby):
        if owes_to_ranking(source.genes.find(ranking.genes.unique()) >= 0, n_genes, ranking.n_screened):
            counts.append(ranking.n_screened)
    return int(max(counts, default=0))

"""A gate: a few genes, each of which a cell must express above a threshold to count as one of the group.

The measure is that of NS-Forest (Aevermann et al. 2021), and the search is a greedy one.
"""

from dataclasses import dataclass

import numpy as np

MAX_GATE_GENES = 3
#: The β of the F-score. At 0.5, as in NS-Forest, precision counts for more than recall, which dropouts limit.
_BETA = 0.5
#: A further gene must raise the F-score by so much, or it would only fit a few stray cells.
_MIN_GAIN = 0.01


@dataclass(frozen=True)
class Gate:
    """The threshold of each of its genes, which are rows of the candidates' values."""

    thresholds: dict[int, float]
    f_score: float  #: on the cells that it was fitted to

    def passes(self, values: np.ndarray, *, ignoring: int | None = None) -> np.ndarray:
        """Flag the cells, the columns of ``values``, that are above every threshold."""
        passing = np.ones(values.shape[1], dtype=bool)
        for gene, threshold in self.thresholds.items():
            if gene != ignoring:
                passing &= values[gene] > threshold
        return passing


def fit_gate(values: np.ndarray, is_member: np.ndarray, weights: np.ndarray) -> Gate:
    """Choose up to three rows of the (n_candidates, n_cells) ``values``, and their thresholds.

    Each step adds the gene that helps most. The earlier thresholds are then set again, since a gene can
    afford a lower one once another keeps the wrong cells out.
    """

    def with_gene(gate: Gate, gene: int) -> Gate:
        passing = gate.passes(values, ignoring=gene) & (values[gene] > 0)
        threshold, f_score = _best_threshold(
            values[gene, passing], is_member[passing], weights[passing], size
        )
        return Gate(gate.thresholds | {gene: threshold}, f_score)

    size = weights[is_member].sum()
    gate = Gate({}, 0.0)
    for _ in range(min(MAX_GATE_GENES, len(values))):
        trials = [with_gene(gate, gene) for gene in range(len(values)) if gene not in gate.thresholds]
        longer = max(trials, key=lambda trial: trial.f_score)
        for gene in longer.thresholds:
            longer = with_gene(longer, gene)
        if gate.thresholds and longer.f_score < gate.f_score + _MIN_GAIN:
            break
        gate = longer
    # The gate that is scored is the one that a reader sees.
    rounded = {gene: float(f"{threshold:.3g}") for gene, threshold in gate.thresholds.items()}
    return Gate(rounded, gate.f_score)


def precision_and_recall(
    passing: np.ndarray, is_member: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Score the cells that pass a gate. Precision is NaN if none does, and recall if none is a member."""
    n_right = weights[passing & is_member].sum()
    precision = n_right / weights[passing].sum() if passing.any() else np.nan
    recall = n_right / weights[is_member].sum() if is_member.any() else np.nan
    return precision, recall


def _best_threshold(
    values: np.ndarray, is_member: np.ndarray, weights: np.ndarray, size: float
) -> tuple[float, float]:
    """Return the threshold of the highest F-score on positive ``values``, and that score.

    ``size`` is the weight of the whole group, including the members that are not among these cells. A
    threshold lies midway between two values, or at 0 if every cell that expresses the gene should pass.
    """
    if not len(values):
        return 0.0, 0.0
    order = np.argsort(-values)
    values = values[order]
    n_passing = np.cumsum(weights[order])
    n_right = np.cumsum((weights * is_member)[order])
    f_scores = (1 + _BETA**2) * n_right / (_BETA**2 * size + n_passing)
    f_scores[:-1][values[:-1] == values[1:]] = -1  # no threshold parts equal values
    last = int(f_scores.argmax())
    threshold = values[last : last + 2].mean() if last + 1 < len(values) else 0.0
    return float(threshold), float(f_scores[last])

"""A panel's first genes, by forward selection in a multinomial logistic regression.

With few genes, many cells of a type read zero for its only marker. A Gaussian model of the pairs of types
cannot see which cells those are, and a model of single cells can. It overfits sooner, so it chooses only
the first genes.
"""

from itertools import islice

import numpy as np

from scglean.estimators.selection.greedy import forward_selection

#: The ridge penalties of the genes' coefficients and of the intercepts.
_PENALTY = 20.0
_INTERCEPT_PENALTY = 0.01
#: The variance that is added to a gene's before it is standardised, so that faint genes stay faint.
_NOISE = 0.03
#: 1 would weigh all classes alike. Slightly less keeps a large class from spilling into a rare one.
_BALANCE = 0.85
#: At each step, so many genes of highest score statistic are tried in the model.
_N_TRIALS = 16
#: So many first genes are chosen again, since they were chosen without knowing the later ones.
_N_RESELECTED = 10
#: Two types count as told apart when less than this share of their cells goes to the other.
_MAX_CONFUSION = 0.005
#: The lengths of a Newton step that are tried in turn. A full step overshoots, as all classes move at once.
_STEP_LENGTHS = (0.8, 0.4, 0.2, 0.1, 0.03)
#: Half a trial step changes a logit by at most this, which keeps the odds within single precision.
_MAX_CHANGE = 25


def logistic_order(
    values: np.ndarray,
    classes: np.ndarray,
    class_sizes: np.ndarray,
    n_genes: int,
    chosen: np.ndarray,
    merit: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add up to ``n_genes`` columns to those ``chosen``, and stop early if all classes are told apart.

    ``values`` (n_cells, n_candidates) are a sample of data whose classes have ``class_sizes`` cells.
    Returns the added columns, and for each the pair of classes that it helps most (higher, lower).
    """
    model = LogisticLoss(values, classes, class_sizes)
    for gene in chosen:
        next(forward_selection(model, np.arange(len(merit)) == gene))

    def add_genes(n_wanted: int) -> None:
        remaining_merit = merit.copy()
        remaining_merit[model.genes] = 0
        for _ in islice(forward_selection(model, remaining_merit), n_wanted):
            if model.tells_all_apart():
                break

    add_genes(min(n_genes, _N_RESELECTED))
    if len(model.genes) == len(chosen) + _N_RESELECTED:
        for _ in range(_N_RESELECTED):
            model.remove(model.genes[len(chosen)])
            add_genes(1)
        if not model.tells_all_apart():
            add_genes(n_genes - _N_RESELECTED)

    added = model.genes[len(chosen) :]
    pairs = []
    for gene in added:
        first, second = model.pair_helped[gene]
        is_first_higher = values[classes == first, gene].mean() >= values[classes == second, gene].mean()
        pairs.append((first, second) if is_first_higher else (second, first))
    return np.array(added, dtype=np.int64), np.array(pairs, dtype=np.int64).reshape(-1, 2)


class LogisticLoss:
    """The greedy criterion: the penalised, class-weighted loss of a multinomial logistic regression.

    Refitting the model for every gene at every step would be too slow. A score test finds a few promising
    genes, and one Newton step for each of those tells how far the loss would fall.

    In all arrays cells are columns, and classes or genes are rows. Newton's method treats each class by
    itself, which leaves out the Hessian's blocks between classes.
    """

    def __init__(self, values: np.ndarray, classes: np.ndarray, class_sizes: np.ndarray) -> None:
        n_classes = len(class_sizes)
        class_weights = class_sizes ** (1 - _BALANCE) / np.bincount(classes)
        cell_weights = class_weights[classes]
        self._cell_weights = (cell_weights / cell_weights.mean()).astype(np.float32)
        standardised = (values - values.mean(0)) / np.sqrt(values.var(0) + _NOISE)
        self._features = np.ascontiguousarray(standardised.T)
        self._squared_features = self._features**2
        self._one_hot = (classes == np.arange(n_classes)[:, None]).astype(np.float32)
        self._weighted_one_hot = self._one_hot * self._cell_weights
        self._trial_coefficients: dict[int, np.ndarray] = {}
        self.genes: list[int] = []
        self.pair_helped: dict[int, tuple[int, int]] = {}
        self._fit(np.zeros((n_classes, 1), dtype=np.float32))

    def gains(self, merit: np.ndarray) -> np.ndarray:
        """Return ``merit`` times the fall in the loss for the most promising genes, and −∞ for the rest."""
        residuals, curvature = self._derivatives()
        promise = np.where(merit > 0, self._score_statistics(residuals, curvature) * merit, -1)
        trials = np.argsort(-promise, kind="stable")[:_N_TRIALS]
        trials = trials[merit[trials] > 0]

        steps = self._newton_steps(trials, residuals, curvature)
        start = np.pad(self._coefficients, ((0, 0), (0, 1)))
        gains = np.full(len(merit), -np.inf)
        for gene, step in zip(trials, steps, strict=True):
            fall, length = self._try_step(start, step, gene)
            gains[gene] = fall * merit[gene]
            self._trial_coefficients[gene] = start + length * step
        return gains

    def add(self, gene: int) -> None:
        """Refit with a gene that :meth:`gains` has just tried, and note which pair it helps most."""
        confusion_before = self._confusion()
        self.genes.append(gene)
        self._fit(self._trial_coefficients[gene])
        # Adding 1 puts every pair above the zeros of the lower triangle.
        improvement = np.triu(confusion_before - self._confusion() + 1, 1)
        self.pair_helped[gene] = divmod(int(improvement.argmax()), len(improvement))

    def remove(self, gene: int) -> None:
        """Refit without a gene. That starts further from the optimum, so it takes more steps."""
        position = self.genes.index(gene)
        del self.genes[position]
        self._fit(np.delete(self._coefficients, position + 1, axis=1), n_steps=5)

    def tells_all_apart(self) -> bool:
        """Tell whether no two classes are confused any more."""
        return bool(np.triu(self._confusion(), 1).max() < _MAX_CONFUSION)

    def _confusion(self) -> np.ndarray:
        """Return the mean probability that the cells of each of two classes give to the other."""
        confusion = self._one_hot @ self._probabilities.T / self._one_hot.sum(1, keepdims=True)
        return (confusion + confusion.T) / 2

    def _score_statistics(self, residuals: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """Return Rao's score statistic of each gene, summed over classes and adjusted for the intercept."""
        scores, with_intercept = np.hsplit(self._features @ np.vstack([residuals, curvature]).T, 2)
        of_intercept = with_intercept**2 / (curvature.sum(1) + 1e-6)
        information = self._squared_features @ curvature.T - of_intercept + _PENALTY
        return (scores**2 / information).sum(1)

    def _newton_steps(
        self, trials: np.ndarray, residuals: np.ndarray, curvature: np.ndarray
    ) -> list[np.ndarray]:
        """Return, for each trial gene, the (n_classes, n_terms + 1) step that brings it into the model.

        The gene is regressed on the model's terms. Its slope follows from what that leaves, and the other
        coefficients give way by as much as the gene overlaps with them.
        """
        features = self._features[trials]
        n_terms = len(self._design)
        products = (curvature[:, None] * self._design) @ np.vstack([self._design, features]).T
        hessians = products[..., :n_terms] + np.diag(self._penalties)
        cross_products = products[..., n_terms:]
        overlaps = np.linalg.solve(hessians, cross_products)  # (n_classes, n_terms, n_trials)

        scores = residuals @ features.T - (self._gradient(residuals)[..., None] * overlaps).sum(1)
        information = curvature @ self._squared_features[trials].T - (cross_products * overlaps).sum(1)
        slopes = scores / (information + _PENALTY)
        ones = np.ones(len(slopes), dtype=np.float32)
        return [slopes[:, [i]] * np.column_stack([-overlaps[..., i], ones]) for i in range(len(trials))]

    def _try_step(self, start: np.ndarray, step: np.ndarray, gene: int) -> tuple[float, float]:
        """Return how far the loss falls with half of a trial gene's step or with all of it, and which it is.

        Each half of the step multiplies the present odds by the same factors.
        """
        self._trial_design[-1] = self._features[gene]
        changes = (step / 2) @ self._trial_design
        of_true_classes = np.vdot(changes, self._weighted_one_hot)
        factors = np.exp(changes.clip(-_MAX_CHANGE, _MAX_CHANGE, out=changes), out=changes)
        odds = self._probabilities
        falls = []
        for n_halves in (1, 2):
            odds = odds * factors
            cross_entropy = np.log(odds.sum(0)) @ self._cell_weights - n_halves * of_true_classes
            penalty = _penalty(start + n_halves / 2 * step) - _penalty(start)
            falls.append(-float(cross_entropy + penalty))
        return max(falls), 0.5 if falls[0] >= falls[1] else 1.0

    def _fit(self, coefficients: np.ndarray, n_steps: int = 3) -> None:
        """Take damped Newton steps from ``coefficients``, all with the Hessians of that starting point."""
        intercept = np.ones_like(self._features[:1])
        self._design = np.vstack([intercept, self._features[self.genes]])
        self._trial_design = np.vstack([self._design, intercept])  # the last row is each trial gene's in turn
        self._penalties = np.array([_INTERCEPT_PENALTY] + [_PENALTY] * len(self.genes), dtype=np.float32)
        self._coefficients = coefficients
        self._loss, self._probabilities = self._evaluate(coefficients, self._design)
        _, curvature = self._derivatives()
        hessians = (curvature[:, None] * self._design) @ self._design.T + np.diag(self._penalties)
        for _ in range(n_steps):
            residuals, _ = self._derivatives()
            step = np.linalg.solve(hessians, self._gradient(residuals)[..., None])[..., 0]
            for length in _STEP_LENGTHS:
                coefficients = self._coefficients + length * step
                loss, probabilities = self._evaluate(coefficients, self._design)
                if loss < self._loss:
                    self._coefficients = coefficients
                    self._loss = loss
                    self._probabilities = probabilities
                    break

    def _derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-likelihood's first and negated second derivatives by each logit."""
        residuals = (self._one_hot - self._probabilities) * self._cell_weights
        curvature = self._probabilities * (1 - self._probabilities) * self._cell_weights
        return residuals, curvature

    def _gradient(self, residuals: np.ndarray) -> np.ndarray:
        """Return the gradient of the penalised log-likelihood by the coefficients."""
        return residuals @ self._design.T - self._coefficients * self._penalties

    def _evaluate(self, coefficients: np.ndarray, design: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and the (n_classes, n_cells) probabilities."""
        logits = coefficients @ design
        logits -= logits.max(0)
        of_true_classes = np.vdot(logits, self._weighted_one_hot)
        np.maximum(logits, -30, out=logits)  # lower, the odds would be denormal and slow
        odds = np.exp(logits, out=logits)
        totals = odds.sum(0)
        odds /= totals
        return float(np.log(totals) @ self._cell_weights - of_true_classes + _penalty(coefficients)), odds


def _penalty(coefficients: np.ndarray) -> float:
    return _PENALTY / 2 * float(np.vdot(coefficients[:, 1:], coefficients[:, 1:]))

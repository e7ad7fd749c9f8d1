"""Logistic regression whose probabilities can be believed on the query."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from scglean.estimators.metrics.classifier import fit_predictor

#: Each cell is in the training set several times, so the penalty is 20 times the default. Shrinking
#: the features does that without an argument that scikit-learn is renaming.
_MODEL = make_pipeline(
    FunctionTransformer(lambda features: features / 20**0.5),
    LogisticRegression(class_weight="balanced", max_iter=1000, tol=2e-4),
)
#: Held-out simulated cells are easier than a query's: the panel was chosen on them, and the assay is
#: known exactly. Without this factor, confidence was 3 points above accuracy on the benchmark sets.
_CONFIDENCE_SHRINKAGE = 0.8


class CalibratedClassifier:
    """A classifier trained on simulated cells, with temperature scaling on held-out ones.

    Its probabilities are then adjusted to the proportions of the types in the query.
    ``held_out`` flags rows of ``simulated``, and leaves some of every class.
    ``known`` flags the rows of ``query`` that are of one of these classes.
    """

    def __init__(
        self,
        simulated: np.ndarray,
        classes: np.ndarray,
        held_out: np.ndarray,
        query: np.ndarray,
        known: np.ndarray,
    ) -> None:
        features = np.log1p(simulated)
        n_classes = int(classes.max()) + 1
        trial = fit_predictor(_MODEL, features[~held_out], classes[~held_out], n_classes)
        logits = np.log(trial(features[held_out]) + 1e-30)
        truth = classes[held_out]
        weights = 1 / np.bincount(truth)[truth]

        def loss(inverse_temperature: float) -> float:
            return -weights @ log_softmax(inverse_temperature * logits, axis=1)[np.arange(len(truth)), truth]

        best = minimize_scalar(loss, bounds=(0.25, 2), method="bounded", options={"xatol": 0.01})
        self.inverse_temperature = _CONFIDENCE_SHRINKAGE * best.x
        self.predict = fit_predictor(_MODEL, features, classes, n_classes)
        logits = self._logits(query)[known]
        self.log_sizes = np.zeros(n_classes)
        for _ in range(30):  # Saerens, Latinne and Decaestecker's EM for a shift of the proportions
            self.log_sizes = np.log(softmax(logits + self.log_sizes, axis=1).sum(0) + 1)

    def __call__(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's label, and the (n_cells, n_classes) probabilities.

        The label weighs the proportions by their square root. At full weight a rare type loses
        its doubtful cells to a common one, and macro-F1 falls.
        """
        logits = self._logits(counts)
        labels = (logits + self.log_sizes / 2).argmax(1)
        return labels, softmax(logits + self.log_sizes, axis=1)

    def _logits(self, counts: np.ndarray) -> np.ndarray:
        return self.inverse_temperature * np.log(self.predict(np.log1p(counts)) + 1e-30)

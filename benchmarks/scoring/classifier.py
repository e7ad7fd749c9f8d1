"""The classifier that judges gene lists, and the score of its labels."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def logistic_regression(class_weight="balanced"):
    """Make a logistic regression on standardised genes. By default every class weighs the same."""
    return make_pipeline(StandardScaler(), LogisticRegression(class_weight=class_weight, max_iter=1000))


def macro_f1(truth, predicted):
    """Average the F1 score over the true types. Any other label, such as "unknown", is just wrong."""
    return float(f1_score(truth, predicted, labels=np.unique(truth), average="macro"))

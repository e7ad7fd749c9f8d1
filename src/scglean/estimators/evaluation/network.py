"""The classifier of the ClearF++ paper."""

from itertools import repeat

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor
from torch.nn.functional import cross_entropy

from scglean._torch.device import CPU, to_array, to_tensor
from scglean._torch.mlp import MLP
from scglean._torch.optimisers import Adam
from scglean._torch.step_loop import run_steps


class TanhNetwork(ClassifierMixin, BaseEstimator):
    """For n genes, tanh layers of 2n and n units; 500 full-batch steps of Adam at 1e-3."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TanhNetwork":
        """Train on all rows at once."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        widths = (X.shape[1], 2 * X.shape[1], X.shape[1], len(self.classes_))
        self.layers_ = MLP.random(widths, np.random.default_rng(self.random_state), CPU)
        inputs, targets = to_tensor(X, CPU), torch.from_numpy(codes)
        optimiser = Adam(self.layers_.parameters(), 1e-3)
        run_steps(lambda: cross_entropy(self._logits(inputs), targets), repeat(()), optimiser, 500)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """(n_rows, n_classes)"""
        return to_array(self._logits(to_tensor(X, CPU)).double().softmax(1))

    def _logits(self, x: Tensor) -> Tensor:
        for i, (weight, bias) in enumerate(zip(self.layers_.weights, self.layers_.biases, strict=True)):
            x = torch.addmm(bias, x.tanh() if i else x, weight)
        return x

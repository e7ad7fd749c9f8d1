"""The multilayer perceptron that every encoder and decoder is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from scglean._torch.device import CPU, to_array, to_tensor
from scglean._torch.linear import linear


def parameter(values: np.ndarray, device: torch.device) -> Tensor:
    """Return a trainable copy of ``values``."""
    return to_tensor(values, device).requires_grad_()


@dataclass
class MLP:
    """Affine layers with ReLU between them, and a linear output.

    A weight is (inputs, outputs), so that a row of the first one belongs to one gene.
    """

    weights: list[Tensor]
    biases: list[Tensor]

    @classmethod
    def random(cls, widths: Sequence[int], rng: np.random.Generator, device: torch.device) -> "MLP":
        """Draw uniform weights within 1/sqrt(inputs), on the host so that all devices get the same."""
        weights = []
        biases = []
        for n_inputs, n_outputs in pairwise(widths):
            values = rng.uniform(-1, 1, (n_inputs, n_outputs)) / np.sqrt(n_inputs)
            weights.append(parameter(values, device))
            biases.append(parameter(np.zeros(n_outputs), device))
        return cls(weights, biases)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "MLP":
        """Rebuild the network on the CPU from the result of :meth:`to_arrays`."""
        n_layers = len(arrays) // 2
        weights = [parameter(arrays[f"weight_{i}"], CPU) for i in range(n_layers)]
        biases = [parameter(arrays[f"bias_{i}"], CPU) for i in range(n_layers)]
        return cls(weights, biases)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays, ``weight_0``, ``bias_0`` and so on, that any AnnData file can hold."""
        weights = {f"weight_{i}": to_array(weight) for i, weight in enumerate(self.weights)}
        biases = {f"bias_{i}": to_array(bias) for i, bias in enumerate(self.biases)}
        return weights | biases

    def parameters(self) -> list[Tensor]:
        """Return the tensors that training changes."""
        return [*self.weights, *self.biases]

    def __call__(self, x: Tensor) -> Tensor:
        for i, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if i > 0:
                x = x.relu()
            x = linear(x, weight, bias)
        return x

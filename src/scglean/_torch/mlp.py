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
    """A trainable copy of ``values``."""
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
        """Uniform weights within 1/sqrt(inputs), drawn on the host so that devices agree."""
        shapes = list(pairwise(widths))
        return cls(
            [parameter(rng.uniform(-1, 1, shape) / np.sqrt(shape[0]), device) for shape in shapes],
            [parameter(np.zeros(shape[1]), device) for shape in shapes],
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "MLP":
        """The inverse of :meth:`to_arrays`, on the CPU."""
        layers = range(len(arrays) // 2)
        return cls(*([parameter(arrays[f"{kind}_{i}"], CPU) for i in layers] for kind in ("weight", "bias")))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays, ``weight_0``, ``bias_0`` and so on, that any AnnData file can hold."""
        kinds = {"weight": self.weights, "bias": self.biases}
        return {f"{kind}_{i}": to_array(t) for kind, tensors in kinds.items() for i, t in enumerate(tensors)}

    def parameters(self) -> list[Tensor]:
        """The tensors that training changes."""
        return [*self.weights, *self.biases]

    def __call__(self, x: Tensor) -> Tensor:
        for i, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = linear(x.relu() if i else x, weight, bias)
        return x

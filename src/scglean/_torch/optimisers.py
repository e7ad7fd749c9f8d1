"""Optimisers on torch's update functions, whose state can be cut down when genes leave a model.

The classes in ``torch.optim`` import the compiler when first built, which takes two seconds.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adadelta import adadelta
from torch.optim.adam import adam


class Optimiser(ABC):
    """Parameters, the running moments of their gradients, and the full learning rate."""

    def __init__(self, parameters: Sequence[Tensor], learning_rate: float, n_moments: int) -> None:
        self.parameters = list(parameters)
        self.learning_rate = learning_rate
        self.moments = [[torch.zeros_like(p) for p in self.parameters] for _ in range(n_moments)]
        self.n_steps = [p.new_zeros(()) for p in self.parameters]

    @abstractmethod
    def step(self, gradients: list[Tensor], learning_rate: float) -> None:
        """Update the parameters in place, with this step's learning rate."""

    def select(self, old: Tensor, index: Tensor, axis: int) -> Tensor:
        """Cut the parameter ``old`` and its moments to these entries of an axis, and return the new one."""
        i = next(i for i, tensor in enumerate(self.parameters) if tensor is old)
        for moment in self.moments:
            moment[i] = moment[i].index_select(axis, index)
        self.parameters[i] = old.detach().index_select(axis, index).requires_grad_()
        return self.parameters[i]


class Adam(Optimiser):
    """Adam, or AMSGrad, as one pass over each parameter."""

    def __init__(
        self,
        parameters: Sequence[Tensor],
        learning_rate: float,
        *,
        amsgrad: bool = False,
        beta2: float = 0.999,
    ) -> None:
        super().__init__(parameters, learning_rate, n_moments=3 if amsgrad else 2)
        self.amsgrad = amsgrad
        self.beta2 = beta2

    def step(self, gradients: list[Tensor], learning_rate: float) -> None:
        adam(
            self.parameters,
            gradients,
            exp_avgs=self.moments[0],
            exp_avg_sqs=self.moments[1],
            max_exp_avg_sqs=self.moments[2] if self.amsgrad else [],
            state_steps=self.n_steps,
            fused=True,
            amsgrad=self.amsgrad,
            beta1=0.9,
            beta2=self.beta2,
            lr=learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


class Adadelta(Optimiser):
    """Adadelta with ρ = 0.95, as FSSC's authors use it."""

    def __init__(self, parameters: Sequence[Tensor], learning_rate: float) -> None:
        super().__init__(parameters, learning_rate, n_moments=2)

    def step(self, gradients: list[Tensor], learning_rate: float) -> None:
        adadelta(
            self.parameters,
            gradients,
            square_avgs=self.moments[0],
            acc_deltas=self.moments[1],
            state_steps=self.n_steps,
            lr=learning_rate,
            rho=0.95,
            eps=1e-6,
            weight_decay=0.0,
            maximize=False,
        )

"""The one training loop. A schedule chooses its loss, optimiser, length and rate."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from scglean._torch.cuda_graph import Function, recorded
from scglean._torch.device import is_cuda
from scglean._torch.minibatches import Minibatch, on_device
from scglean._torch.optimisers import Optimiser

#: A run of so many steps becomes a CUDA graph. Recording costs four steps and a wait for the device.
_WORTH_RECORDING = 50


def constant(progress: float) -> float:
    """The full learning rate throughout."""
    return 1.0


def warm_up_and_decay(progress: float) -> float:
    """A share of the learning rate that rises over the first 5% and falls over the last 40%."""
    return min(1.0, 0.1 + progress / 0.05, 0.02 + (1 - progress) / 0.4)


def run_steps(
    loss: Callable[..., Tensor],
    batches: Iterator[Minibatch],
    optimiser: Optimiser,
    n_steps: int,
    *,
    rate: Callable[[float], float] = constant,
    after_step: Callable[[], object] | None = None,
) -> Tensor:
    """Minimise ``loss``, and return its mean over the last steps. No step waits for a CUDA device.

    ``loss`` takes the parts of a minibatch, on the parameters' device, and follows the rules of
    :func:`recorded`. If it gives a vector, the first entry is minimised and the others are only
    reported. ``after_step`` runs without gradients: it is the place for a proximal operator or a
    progress bar.
    """
    device, recent = optimiser.parameters[0].device, deque[Tensor](maxlen=20)

    @torch.enable_grad()
    def differentiate(*batch: Any) -> list[Tensor]:
        terms = loss(*batch).reshape(-1)
        gradients = torch.autograd.grad(terms[0], optimiser.parameters, materialize_grads=True)
        # A fused update reads memory in order, whatever the strides say.
        return [terms.detach(), *(gradient.contiguous() for gradient in gradients)]

    compute: Function = differentiate
    with ExitStack() as graphs, torch.no_grad():
        for step in range(n_steps):
            batch = [on_device(part, device) for part in next(batches)]
            if step == 0 and is_cuda(device) and n_steps >= _WORTH_RECORDING:
                compute = graphs.enter_context(recorded(differentiate, batch, device))
            terms, *gradients = compute(*batch)
            recent.append(terms.clone())
            optimiser.step(gradients, optimiser.rate * rate(step / n_steps))
            if after_step is not None:
                after_step()
    return torch.stack(list(recent)).mean(0)

"""The one training loop. A schedule chooses its loss, optimiser, length and learning rate."""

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
_MIN_STEPS_TO_RECORD = 50
#: The loss that a run reports is the mean of so many last steps, since one minibatch is noisy.
_N_REPORTED_STEPS = 20

#: The learning rate rises over this first share of the steps, from this share of its full value.
_WARM_UP_SHARE = 0.05
_FIRST_LEARNING_RATE = 0.1
#: It falls over this last share of the steps, to this share of its full value.
_DECAY_SHARE = 0.4
_LAST_LEARNING_RATE = 0.02


def constant(progress: float) -> float:
    """Keep the full learning rate throughout."""
    return 1.0


def decay(progress: float) -> float:
    """Return a share of the full learning rate that falls evenly as ``progress`` goes from 0 to 1."""
    return min(1.0, _LAST_LEARNING_RATE + 1 - progress)


def warm_up_and_decay(progress: float, decay_share: float = _DECAY_SHARE) -> float:
    """Return the share of the full learning rate to use when ``progress``, from 0 to 1, has been made."""
    rising = _FIRST_LEARNING_RATE + progress / _WARM_UP_SHARE
    falling = _LAST_LEARNING_RATE + (1 - progress) / decay_share
    return min(1.0, rising, falling)


def run_steps(
    loss: Callable[..., Tensor],
    minibatches: Iterator[Minibatch],
    optimiser: Optimiser,
    n_steps: int,
    *,
    annealing: Callable[[float], float] = constant,
    after_step: Callable[[], object] | None = None,
    is_done: Callable[[int], bool] | None = None,
) -> Tensor:
    """Minimise ``loss``, and return its mean over the last steps. No step waits for a CUDA device.

    ``loss`` takes the parts of a minibatch, on the parameters' device, and follows the rules of
    :func:`recorded`. If it gives a vector, the first entry is minimised and the others are only
    reported. ``annealing`` gives the share of the optimiser's learning rate from the share of the steps that
    are done. ``after_step`` runs without gradients: it is the place for a proximal operator or a
    progress bar. ``is_done`` takes the number of steps so far, and can end the run early.
    """
    device = optimiser.parameters[0].device
    recent_losses = deque[Tensor](maxlen=_N_REPORTED_STEPS)

    @torch.enable_grad()
    def differentiate(*minibatch: Any) -> list[Tensor]:
        """Return the terms of the loss, followed by each parameter's gradient."""
        terms = loss(*minibatch).reshape(-1)
        gradients = torch.autograd.grad(terms[0], optimiser.parameters, materialize_grads=True)
        # A fused update reads memory in order, whatever the strides say.
        return [terms.detach(), *(gradient.contiguous() for gradient in gradients)]

    compute: Function = differentiate
    with ExitStack() as graphs, torch.no_grad():
        for step in range(n_steps):
            minibatch = [on_device(part, device) for part in next(minibatches)]
            if step == 0 and is_cuda(device) and n_steps >= _MIN_STEPS_TO_RECORD:
                compute = graphs.enter_context(recorded(differentiate, minibatch, device))
            terms, *gradients = compute(*minibatch)
            recent_losses.append(terms.clone())  # a graph overwrites its results
            optimiser.step(gradients, optimiser.learning_rate * annealing(step / n_steps))
            if after_step is not None:
                after_step()
            if is_done is not None and is_done(step + 1):
                break
    return torch.stack(list(recent_losses)).mean(0)

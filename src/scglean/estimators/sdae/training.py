"""Algorithm 1 up to its prediction: noisy pretraining of one layer at a time, then tuning of the whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._torch.count_encoder import log_normalised
from scglean._torch.minibatches import Minibatch, minibatches
from scglean._torch.optimisers import Adam
from scglean._torch.sparsity_loss import sparsity_penalised_loss
from scglean._torch.step_loop import constant, run_steps, warm_up_and_decay
from scglean._torch.thinning import MoleculeSplitter
from scglean.estimators.sdae.network import StackedAutoencoder
from scglean.estimators.sdae.schedule import Schedule

#: The share of its inputs that a layer loses to dropout noise, as in the paper.
DROPOUT = 0.2
#: The share of a cell's molecules that thinning shows to the network.
SHOWN_SHARE = 0.5
#: The number of tuning steps between two scores on the held-out molecules.
STEPS_PER_CHECK = 50
#: The learning rate falls over this last share of the steps. From a good start, most of what is left to
#: gain comes from averaging the minibatches' noise away.
_DECAY_SHARE = 0.8
#: Adam's memory of squared gradients. A short one suits a short, annealed run; the paper has the usual one.
_SHORT_BETA2 = 0.99
_USUAL_BETA2 = 0.999


@dataclass
class Training:
    """The training of ``network``, which is changed in place: :meth:`pretrain`, and then :meth:`tune`."""

    network: StackedAutoencoder
    cells: Cells
    schedule: Schedule
    alpha: float  #: the weight of the penalty on zeros in the paper's loss
    rng: np.random.Generator
    on_step: Callable[[], object]  #: called after each step, to move a progress bar

    def __post_init__(self) -> None:
        self._minibatch_rows = minibatches(len(self.cells), self.schedule.batch_size, self.rng)
        # Without thinning, every molecule is shown.
        shown_share = SHOWN_SHARE if self.schedule.noise == "thinning" else 1.0
        self._splitter = MoleculeSplitter(self.cells, shown_share, self.network.device)

    def pretrain(self) -> None:
        """Teach each pair of layers, from the outside in, to restore its input from a noisy copy."""
        network = self.network
        n_steps = self.schedule.pretraining_steps
        if n_steps == 0:
            return
        loss = partial(self._gene_loss, whole_stack=False)
        draw = partial(self._draw_cells, whole_stack=False)
        self._run(loss, draw, network.outer_parameters(), n_steps)

        hidden = network.encoder.embed(self.cells).relu()
        for depth, pair in enumerate(network.inner):
            loss = partial(self._hidden_loss, depth, hidden)
            draw = partial(self._draw_rows, width=hidden.shape[1])
            self._run(loss, draw, pair.parameters(), n_steps, decay_weights=False)
            with torch.no_grad():
                hidden = network.encode_inner(depth, hidden)

    def tune(self, score: Callable[[], float]) -> tuple[dict[int, float], int]:
        """Train the whole stack. Return the ``score`` at each checked step, and the step that is kept."""
        parameters = self.network.parameters()
        n_steps = self.schedule.tuning_steps
        scores: dict[int, float] = {}
        kept_step = 0
        kept_values: list[Tensor] = []

        def check(step: int) -> None:
            nonlocal kept_step, kept_values
            if step % STEPS_PER_CHECK != 0 and step != n_steps:
                return
            scores[step] = score()
            is_best = scores[step] >= max(scores.values())
            if is_best or not self.schedule.stop_early:
                kept_step = step
                kept_values = [tensor.detach().clone() for tensor in parameters]

        loss = partial(self._gene_loss, whole_stack=True)
        draw = partial(self._draw_cells, whole_stack=True)
        self._run(loss, draw, parameters, n_steps, after_step=check)
        for tensor, values in zip(parameters, kept_values, strict=True):
            tensor.detach().copy_(values)
        return scores, kept_step

    def _run(
        self,
        loss: Callable[..., Tensor],
        draw: Callable[[np.ndarray], Minibatch],
        parameters: list[Tensor],
        n_steps: int,
        *,
        decay_weights: bool = True,
        after_step: Callable[[int], None] = lambda step: None,
    ) -> None:
        """Minimise ``loss`` with a new optimiser. ``draw`` makes its arguments from a minibatch's rows."""
        schedule = self.schedule
        annealing = partial(warm_up_and_decay, decay_share=_DECAY_SHARE) if schedule.anneal else constant
        beta2 = _SHORT_BETA2 if schedule.anneal else _USUAL_BETA2
        optimiser = Adam(parameters, schedule.learning_rate, beta2=beta2)
        steps = count()

        def finish_step() -> None:
            step = next(steps)
            if decay_weights and schedule.weight_decay:
                decay = schedule.weight_decay * schedule.learning_rate * annealing(step / n_steps)
                self._shrink_outer_weights(1 - decay)
            after_step(step + 1)
            self.on_step()

        drawn = map(draw, self._minibatch_rows)
        run_steps(loss, drawn, optimiser, n_steps, annealing=annealing, after_step=finish_step)

    def _draw_cells(self, rows: np.ndarray, *, whole_stack: bool) -> Minibatch:
        """Draw the arguments of :meth:`_gene_loss`."""
        schedule = self.schedule
        hidden_mask = self._dropout_mask((len(rows), schedule.widths[0]), schedule.hidden_dropout)
        drawn = *self._splitter.draw(rows, self.rng), hidden_mask
        if schedule.noise == "thinning" or whole_stack:
            return drawn
        return *drawn, self._dropout_mask((len(rows), self.network.decoder.n_genes), DROPOUT)

    def _gene_loss(
        self,
        rows: Tensor,
        starts: Tensor,
        hidden_mask: Tensor,
        gene_mask: Tensor | None = None,
        *,
        whole_stack: bool,
    ) -> Tensor:
        """Score the prediction of some cells from a noisy copy, by all layers or by the outer pair alone."""
        network = self.network
        shown, rest = self._splitter(rows, starts)
        target = rest if self.schedule.noise == "thinning" else shown
        inputs = network.encoder.standardise(shown)
        if gene_mask is not None:
            inputs.mul_(gene_mask)
        hidden = network.encoder.network(inputs).relu() * hidden_mask
        if whole_stack:
            _, hidden = network.through_bottleneck(hidden)
        if self.schedule.loss == "counts":
            return network.decoder.loss(hidden, target)
        output, _ = network.decoder(hidden, target.batches)
        return sparsity_penalised_loss(output, log_normalised(target, network.device), self.alpha)

    def _draw_rows(self, rows: np.ndarray, *, width: int) -> Minibatch:
        """Draw the last two arguments of :meth:`_hidden_loss`."""
        return rows, self._dropout_mask((len(rows), width), DROPOUT)

    def _hidden_loss(self, depth: int, hidden: Tensor, rows: Tensor, mask: Tensor) -> Tensor:
        """Return the squared error with which one inner pair restores some rows of its input."""
        clean = hidden[rows]
        encoded = self.network.encode_inner(depth, clean * mask)
        restored = self.network.decode_inner(depth, encoded)
        return (restored - clean).square().mean()

    def _dropout_mask(self, shape: tuple[int, int], share: float) -> np.ndarray:
        """Draw factors that drop this share of the values, from our own generator: torch's is global."""
        if share == 0:
            return np.ones(1, dtype=np.float32)
        is_kept = self.rng.random(shape, dtype=np.float32) >= share
        return is_kept / np.float32(1 - share)

    def _shrink_outer_weights(self, factor: float) -> None:
        """Decay the weights from and to the genes, but not the batches' offsets, the decoder's last rows."""
        width = self.schedule.widths[0]
        self.network.encoder.network.weights[0].mul_(factor)
        self.network.decoder.network.weights[0][:width].mul_(factor)

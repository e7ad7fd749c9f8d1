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
from scglean._torch.minibatches import AnyCells, Minibatch, minibatches
from scglean._torch.optimisers import Adam
from scglean._torch.sparsity_loss import sparsity_penalised_loss
from scglean._torch.step_loop import constant, run_steps, warm_up_and_decay
from scglean._torch.thinning import split_molecules
from scglean.estimators.sdae.network import StackedAutoencoder
from scglean.estimators.sdae.schedule import Schedule

#: The share of its inputs that a layer loses to dropout noise, as in the paper.
DROPOUT = 0.2
#: The share of a cell's molecules that thinning shows to the network.
SHOWN = 0.5
#: Tuning steps between two scores on the held-out molecules.
STEPS_PER_CHECK = 50


@dataclass
class Training:
    """Trains ``network`` in place."""

    network: StackedAutoencoder
    cells: Cells
    schedule: Schedule
    alpha: float  #: of the paper's loss
    rng: np.random.Generator
    tick: Callable[[], object]  #: called after each step

    def __post_init__(self) -> None:
        self._rows = minibatches(len(self.cells), self.schedule.batch_size, self.rng)

    def pretrain(self) -> None:
        """Each pair of layers learns to restore the output of the one before from a noisy copy."""
        network, n_steps = self.network, self.schedule.pretraining_steps
        if not n_steps:
            return
        loss, draw = partial(self._gene_loss, whole=False), partial(self._draw_cells, whole=False)
        self._run(loss, draw, network.parameters(inner=False), n_steps)
        hidden = network.encoder.embed(self.cells).relu()
        for i, (down, up) in enumerate(network.inner):
            parameters = down.parameters() + up.parameters()
            loss, draw = (
                partial(self._hidden_loss, i, hidden),
                partial(self._draw_rows, width=hidden.shape[1]),
            )
            self._run(loss, draw, parameters, n_steps, decay=False)
            with torch.no_grad():
                hidden = network.down(i, hidden)

    def tune(self, score: Callable[[], float]) -> tuple[dict[int, float], int]:
        """Train the whole stack. Returns the ``score`` at each check, and the step whose weights are kept."""
        parameters, n_steps = self.network.parameters(), self.schedule.tuning_steps
        scores: dict[int, float] = {}
        kept: dict[int, list[Tensor]] = {}

        def after_step(step: int) -> None:
            if step % STEPS_PER_CHECK == 0 or step == n_steps:
                scores[step] = score()
                if not self.schedule.stop_early or scores[step] >= max(scores.values()):
                    kept.clear()
                    kept[step] = [p.detach().clone() for p in parameters]

        loss, draw = partial(self._gene_loss, whole=True), partial(self._draw_cells, whole=True)
        self._run(loss, draw, parameters, n_steps, after_step=after_step)
        last_step, values = kept.popitem()
        for tensor, value in zip(parameters, values, strict=True):
            tensor.detach().copy_(value)
        return scores, last_step

    def _run(
        self,
        loss: Callable[..., Tensor],
        draw: Callable[[np.ndarray], Minibatch],
        parameters: list[Tensor],
        n_steps: int,
        *,
        decay: bool = True,
        after_step: Callable[[int], None] = lambda step: None,
    ) -> None:
        # A short memory of gradients suits a short run; the paper's Adam has the usual one.
        rate, beta2 = (warm_up_and_decay, 0.99) if self.schedule.anneal else (constant, 0.999)
        optimiser, steps = Adam(parameters, self.schedule.learning_rate, beta2=beta2), count()

        def finish_step() -> None:
            step = next(steps)
            if decay and self.schedule.weight_decay:
                self._shrink(1 - self.schedule.weight_decay * optimiser.rate * rate(step / n_steps))
            after_step(step + 1)
            self.tick()

        run_steps(loss, map(draw, self._rows), optimiser, n_steps, rate=rate, after_step=finish_step)

    def _draw_cells(self, rows: np.ndarray, *, whole: bool) -> Minibatch:
        schedule = self.schedule
        shown = target = self.cells[rows]
        if schedule.noise == "thinning":
            shown, target = split_molecules(shown, SHOWN, self.rng)
        gene_share = DROPOUT if schedule.noise == "dropout" and not whole else 0
        gene_dropout = self._dropout(shown.counts.shape, gene_share)
        hidden_dropout = self._dropout((len(rows), schedule.widths[0]), schedule.hidden_dropout)
        return shown, target, gene_dropout, hidden_dropout

    def _gene_loss(
        self, shown: AnyCells, target: AnyCells, gene_dropout: Tensor, hidden_dropout: Tensor, *, whole: bool
    ) -> Tensor:
        network = self.network
        x = network.encoder.standardise(shown).mul_(gene_dropout)
        hidden = network.encoder.network(x).relu() * hidden_dropout
        if whole:
            _, hidden = network.through_bottleneck(hidden)
        if self.schedule.loss == "counts":
            return network.decoder.loss(hidden, target)
        output = network.decoder(hidden, target.batches)[0]
        return sparsity_penalised_loss(output, log_normalised(target, network.device), self.alpha)

    def _draw_rows(self, rows: np.ndarray, *, width: int) -> Minibatch:
        return rows, self._dropout((len(rows), width), DROPOUT)

    def _hidden_loss(self, i: int, hidden: Tensor, rows: Tensor, dropout: Tensor) -> Tensor:
        clean = hidden[rows]
        return (self.network.up(i, self.network.down(i, clean * dropout)) - clean).square().mean()

    def _dropout(self, shape: tuple[int, int], share: float) -> np.ndarray:
        """Factors that drop this share of the values, from our own generator: torch's is global."""
        if not share:
            return np.ones(1, dtype=np.float32)
        return (self.rng.random(shape, dtype=np.float32) >= share) / np.float32(1 - share)

    def _shrink(self, factor: float) -> None:
        """Decay the weights from and to the genes, but not the batches' offsets, the decoder's last rows."""
        self.network.encoder.network.weights[0].mul_(factor)
        self.network.decoder.network.weights[0][: self.schedule.widths[0]].mul_(factor)

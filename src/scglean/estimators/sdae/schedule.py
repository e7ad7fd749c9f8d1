"""How the autoencoder is built and trained. ``docs/scsdae.md`` measures each departure from the paper."""

from dataclasses import dataclass, replace
from typing import Literal

#: However few the cells are, the network is adapted as for this share of ``Schedule.sized_for``.
_MIN_SHARE_OF_CELLS = 0.1
#: The first layer is not narrowed below the width of the default bottleneck.
_MIN_FIRST_WIDTH = 32


@dataclass(frozen=True)
class Schedule:
    """The settings of one way to run the paper's Algorithm 1."""

    #: The widths of the encoder's layers, with the bottleneck last. The decoder mirrors them.
    widths: tuple[int, ...]
    #: ``"thinning"`` shows some molecules and asks for the rest; ``"dropout"`` hides inputs in pretraining.
    noise: Literal["thinning", "dropout"]
    #: ``"counts"`` is a negative binomial likelihood; ``"sparsity"`` is the paper's loss on ln(1 + CPM).
    loss: Literal["counts", "sparsity"]
    #: The number of steps for which each pair of layers is trained by itself.
    pretraining_steps: int
    #: The number of steps for which the whole stack is trained afterwards.
    tuning_steps: int
    #: The number of cells in a minibatch.
    batch_size: int
    #: Adam's learning rate, or its peak with ``anneal``.
    learning_rate: float
    #: Whether the network starts from the principal axes of the cells, and not from random weights alone.
    principal_start: bool = False
    #: Whether the learning rate warms up at the start of each stage, and decays over most of it.
    anneal: bool = False
    #: Whether to keep the weights that predicted the held-out molecules best, and not the last ones.
    stop_early: bool = False
    #: The share of the first hidden layer that is dropped in each step.
    hidden_dropout: float = 0.0
    #: The decoupled weight decay of the two layers that touch the genes.
    weight_decay: float = 0.0
    #: What the trained network's input is multiplied by. It learned from halved cells, in which a single
    #: count at the median depth averages ½ log 3, or 0.8 of the log 2 that it is in a whole cell.
    #: Larger counts lose less.
    damping: float = 1.0
    #: The smallest number of cells that the full network suits.
    sized_for: int = 1

    def for_cells(self, n_cells: int) -> "Schedule":
        """Narrow the first layer and raise the decay for few cells, which the full network would memorise."""
        share = min(1, max(n_cells / self.sized_for, _MIN_SHARE_OF_CELLS))
        full_width, *inner_widths = self.widths
        min_width = min(full_width, _MIN_FIRST_WIDTH)
        first_width = max(round(full_width * share), min_width)
        weight_decay = self.weight_decay / share**0.5
        return replace(self, widths=(first_width, *inner_widths), weight_decay=weight_decay)

    @property
    def n_steps(self) -> int:
        """The number of steps of pretraining and tuning together."""
        return len(self.widths) * self.pretraining_steps + self.tuning_steps


SCHEDULES = {
    "fast": Schedule(
        widths=(128, 32),
        noise="thinning",
        loss="counts",
        pretraining_steps=0,
        tuning_steps=200,
        batch_size=128,
        learning_rate=6e-3,
        principal_start=True,
        anneal=True,
        stop_early=True,
        hidden_dropout=0.2,
        weight_decay=7.0,
        damping=0.85,
        sized_for=2000,
    ),
    "paper": Schedule(
        widths=(500, 500, 2000, 10),
        noise="dropout",
        loss="sparsity",
        pretraining_steps=1000,
        tuning_steps=2000,
        batch_size=256,
        learning_rate=1e-3,
    ),
}

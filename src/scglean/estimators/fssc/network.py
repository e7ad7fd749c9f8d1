"""FSSC's network in training: a count autoencoder on the surviving genes, with a DEC head."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from scglean._torch.count_decoder import CountDecoder
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.dec import clustering_loss, soft_assignment
from scglean._torch.device import to_array, to_indices
from scglean._torch.k_means import group_means
from scglean._torch.minibatches import AnyCells
from scglean._torch.optimisers import Optimiser
from scglean.estimators.fssc.model import Model
from scglean.estimators.fssc.path import Round
from scglean.estimators.fssc.problem import Problem


class Network:
    """The encoder reads ``genes``, which dwindle; the decoder predicts those of ``outputs``.

    Only the decoder is told the batch, so new cells need none.
    """

    def __init__(
        self,
        problem: Problem,
        genes: np.ndarray,
        outputs: np.ndarray,
        widths: Sequence[int],
        *,
        three_heads: bool,
        variance_floor: float,
    ) -> None:
        self.genes, self.device = genes, problem.device
        self.inputs = problem.cells.genes(genes)
        self.outputs = self.inputs if outputs is genes else problem.cells.genes(outputs)
        unbatched = replace(self.inputs, batches=np.zeros_like(self.inputs.batches))
        self.encoder = CountEncoder.random(
            widths, unbatched, problem.rng, self.device, variance_floor=variance_floor
        )
        self.decoder = CountDecoder.random(
            widths[::-1],
            self.outputs,
            problem.rng,
            self.device,
            n_batches=int(problem.cells.batches.max()) + 1,
            zero_inflated=problem.zero_inflated,
            three_heads=three_heads,
        )
        self.centres = torch.zeros(0, widths[-1], dtype=torch.float32, device=self.device)

    @property
    def first_layer(self) -> Tensor:
        """The weights under the group lasso: a row for each of ``genes``."""
        return self.encoder.network.weights[0]

    def parameters(self) -> list[Tensor]:
        """Those of the autoencoder, and the centres once there are any."""
        head = [self.centres] if len(self.centres) else []
        return [*self.encoder.parameters(), *self.decoder.parameters(), *head]

    def place_centres(self, centres: Tensor) -> None:
        """Start the DEC head."""
        self.centres = centres.to(self.device).requires_grad_()

    def joint_loss(
        self, noisy: Tensor, cells: AnyCells, latent: Tensor, target: Tensor, gamma: float
    ) -> Tensor:
        """L = L_ZINB + γ L_C, and its terms: of ``cells`` from ``noisy``, and of ``latent`` to ``target``."""
        reconstruction = self.decoder.loss(noisy, cells)
        clustering = clustering_loss(target, soft_assignment(latent, self.centres))
        return torch.stack([reconstruction + gamma * clustering, reconstruction, clustering])

    def remove(self, rows: np.ndarray, optimiser: Optimiser, *, outputs_too: bool = False) -> None:
        """Compact away these rows of the first layer: their genes are out for good.

        ``outputs_too`` is for a decoder with one head that predicts just the encoder's genes.
        """
        kept = np.delete(np.arange(len(self.genes)), rows)
        index = to_indices(kept, self.device)
        self.encoder.network.weights[0] = optimiser.keep(self.first_layer, index, 0)
        self.encoder.centre, self.encoder.scale = self.encoder.centre[:, index], self.encoder.scale[index]
        self.genes, self.inputs = self.genes[kept], self.inputs.genes(kept)
        if outputs_too:
            decoder, self.outputs = self.decoder, self.inputs
            for last in (decoder.network.weights, decoder.network.biases):
                last[-1] = optimiser.keep(last[-1], index, -1)
            decoder.per_gene = [optimiser.keep(values, index, -1) for values in decoder.per_gene]
            decoder.n_genes = len(kept)

    @torch.no_grad()
    def assignment(self) -> Tensor:
        """Q of the training cells."""
        return soft_assignment(self.encoder.embed(self.inputs), self.centres)

    @torch.no_grad()
    def end_round(self, penalty: float, losses: Tensor, centre_on: Tensor | None = None) -> Round:
        """A record of the network, after moving the centres to the means of any given clusters."""
        _, reconstruction, clustering = to_array(losses).tolist()
        latent = self.encoder.embed(self.inputs)
        if centre_on is not None:
            self.centres.copy_(group_means(latent.cpu(), centre_on, len(self.centres)))
        model = Model(self.genes, self.encoder.to_arrays(), to_array(self.centres))
        labels = to_array(soft_assignment(latent, self.centres).argmax(1))
        return Round(model, labels, penalty, reconstruction, clustering)

"""FSSC's network in training: a count autoencoder on the surviving genes, with a DEC head."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from scglean._matrix.cells import Cells
from scglean._torch.count_decoder import CountDecoder
from scglean._torch.count_encoder import CountEncoder
from scglean._torch.dec import clustering_loss, soft_assignment
from scglean._torch.device import to_array, to_indices
from scglean._torch.k_means import group_means
from scglean._torch.minibatches import AnyCells
from scglean._torch.optimisers import Optimiser
from scglean.estimators.fssc.model import Model
from scglean.estimators.fssc.rounds import Round


class Autoencoder:
    """An encoder that reads fewer and fewer ``genes``, a decoder of counts, and the clusters' centres.

    Only the decoder is told the batch, so new cells need none.

    Parameters
    ----------
    cells
        The training cells, with all candidate genes.
    genes
        The genes that the encoder reads at first.
    widths
        Those of the encoder's layers, of which the last is the latent space. The decoder mirrors them.
    as_published
        As in the paper, the decoder predicts every candidate, with a head each for the mean, the dispersion
        and the dropout. Otherwise it predicts the means of ``genes``, and the other two are one value a gene.
    """

    def __init__(
        self,
        cells: Cells,
        genes: np.ndarray,
        widths: Sequence[int],
        rng: np.random.Generator,
        device: torch.device,
        *,
        zero_inflated: bool,
        as_published: bool = False,
    ) -> None:
        self.device = device
        self.genes = genes
        self.inputs = cells.genes(genes)
        self.decoded_genes = np.arange(cells.counts.shape[1]) if as_published else genes
        self.outputs = cells if as_published else self.inputs
        # Without a floor under its variance, one molecule of a rare gene would be a huge z-score.
        variance_floor = 1e-8 if as_published else 0.1
        self.encoder = CountEncoder.random(
            widths, self.inputs.without_batches(), rng, device, variance_floor=variance_floor
        )
        self.decoder = CountDecoder.random(
            widths[::-1],
            self.outputs,
            rng,
            device,
            n_batches=int(cells.batches.max()) + 1,
            zero_inflated=zero_inflated,
            three_heads=as_published,
        )
        self.centres = torch.zeros(0, widths[-1], dtype=torch.float32, device=device)

    @property
    def first_layer(self) -> Tensor:
        """The weights under the group lasso: a row for each of ``genes``."""
        return self.encoder.network.weights[0]

    def parameters(self) -> list[Tensor]:
        """Return those of the encoder and decoder, and the centres once there are any."""
        head = [self.centres] if len(self.centres) else []
        return [*self.encoder.parameters(), *self.decoder.parameters(), *head]

    def place_centres(self, centres: Tensor) -> None:
        """Start the DEC head with these (n_clusters, n_latent) centres."""
        self.centres = centres.to(self.device).requires_grad_()

    def embed(self) -> Tensor:
        """Return the latent points of the training cells."""
        return self.encoder.embed(self.inputs)

    def joint_loss(
        self, noisy_latent: Tensor, outputs: AnyCells, latent: Tensor, target: Tensor, gamma: float
    ) -> Tensor:
        """Return the paper's L = L_ZINB + γ L_C, followed by its two terms.

        L_ZINB is that of ``outputs`` as decoded from ``noisy_latent``. L_C is KL(P ‖ Q), where P is
        ``target`` and Q is the soft assignment of ``latent`` to the centres.
        """
        reconstruction = self.decoder.loss(noisy_latent, outputs)
        clustering = clustering_loss(target, soft_assignment(latent, self.centres))
        return torch.stack([reconstruction + gamma * clustering, reconstruction, clustering])

    def remove_genes(self, rows: np.ndarray, optimiser: Optimiser, *, from_decoder: bool = False) -> None:
        """Delete these rows of the first layer, so that their genes are out for good.

        With ``from_decoder``, a decoder of just the encoder's genes loses them too.
        """
        kept = np.delete(np.arange(len(self.genes)), rows)
        index = to_indices(kept, self.device)
        self.genes = self.genes[kept]
        self.inputs = self.inputs.genes(kept)
        self.encoder.network.weights[0] = optimiser.select(self.first_layer, index, 0)
        self.encoder.centre = self.encoder.centre[:, index]
        self.encoder.scale = self.encoder.scale[index]
        if not from_decoder:
            return
        self.decoded_genes = self.genes
        self.outputs = self.inputs
        layers = self.decoder.network
        layers.weights[-1] = optimiser.select(layers.weights[-1], index, -1)
        layers.biases[-1] = optimiser.select(layers.biases[-1], index, -1)
        self.decoder.per_gene = [optimiser.select(values, index, -1) for values in self.decoder.per_gene]
        self.decoder.n_genes = len(kept)

    @torch.no_grad()
    def assignment(self) -> Tensor:
        """Return Q of the training cells."""
        return soft_assignment(self.embed(), self.centres)

    @torch.no_grad()
    def record_round(self, penalty: float, losses: Tensor, centre_on: np.ndarray | None = None) -> Round:
        """Record the network as it is. Its centres first move to the means of the clusters ``centre_on``."""
        _, reconstruction, clustering = to_array(losses).tolist()
        latent = self.embed()
        if centre_on is not None:
            self.centres.copy_(group_means(latent.cpu(), torch.from_numpy(centre_on), len(self.centres)))
        model = Model(self.genes, self.encoder.to_arrays(), to_array(self.centres))
        labels = to_array(soft_assignment(latent, self.centres).argmax(1))
        return Round(model, labels, penalty, reconstruction, clustering)

"""A unit of time that lets training times be compared between machines."""

import time
from itertools import pairwise

import numpy as np

BATCH_SIZE = 256
N_GENES = 2000
#: The FSSC paper's layers, from the input to the decoder's last hidden layer.
WIDTHS = (N_GENES, 256, 64, 32, 64, 256)


def plain_step_seconds(steps=30):
    """Time one training step of the FSSC paper's network in ordinary PyTorch: the median of ``steps``.

    The published schedule, about 81 restarts of 300 epochs, is some 400,000 of these for 4,000 cells.
    """
    # Imported here, so that the processes which time a first call have not loaded torch already.
    import torch
    from torch import nn
    from torch.nn.functional import logsigmoid, softplus

    network = nn.Sequential()
    for n_inputs, n_outputs in pairwise(WIDTHS):
        network.append(nn.Linear(n_inputs, n_outputs))
        network.append(nn.ReLU())
    network.append(nn.Linear(WIDTHS[-1], 3 * N_GENES))  # A mean, dispersion and dropout for each gene.
    optimiser = torch.optim.Adam(network.parameters(), amsgrad=True)
    counts = torch.poisson(torch.full((BATCH_SIZE, N_GENES), 0.1))
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        noisy = counts.log1p() + torch.randn_like(counts)
        log_mean, raw_dispersion, dropout_logit = network(noisy).chunk(3, dim=1)
        dispersion = softplus(raw_dispersion)
        logits = log_mean - dispersion.log()
        distribution = torch.distributions.NegativeBinomial(dispersion, logits=logits, validate_args=False)
        log_count = distribution.log_prob(counts) + logsigmoid(-dropout_logit)
        log_zero = torch.logaddexp(log_count, logsigmoid(dropout_logit))
        loss = -torch.where(counts == 0, log_zero, log_count).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))

"""The (zero-inflated) negative binomial likelihood of counts.

.. math::
    NB(x) = \\frac{\\Gamma(x+\\theta)}{\\Gamma(\\theta)\\,x!}
    \\Big(\\frac{\\theta}{\\theta+\\mu}\\Big)^\\theta \\Big(\\frac{\\mu}{\\theta+\\mu}\\Big)^x,
    \\qquad ZINB(x) = \\pi\\,\\delta_0(x) + (1-\\pi)\\,NB(x)

:func:`log_likelihood` is the formula, which any device runs. On the CPU, :func:`count_loss`
gets the same value and its gradients from one kernel.
"""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import logsigmoid

from scglean._torch import likelihood_kernel as kernel
from scglean._torch.device import to_tensor


def log_likelihood(counts: Tensor, log_mean: Tensor, dispersion: Tensor, dropout: Tensor | None) -> Tensor:
    """Return each entry's log-likelihood. ``dispersion`` is θ, and ``dropout`` the logit of π or None."""
    log_mean = log_mean.clamp(-kernel.LOG_MEAN_LIMIT, kernel.LOG_MEAN_LIMIT)
    theta = dispersion.clamp(kernel.MIN_DISPERSION, kernel.MAX_DISPERSION)
    log_odds = log_mean - theta.log()
    coefficient = (counts + theta).lgamma() - theta.lgamma() - (counts + 1).lgamma()
    log_nb = coefficient + theta * logsigmoid(-log_odds) + counts * logsigmoid(log_odds)
    if dropout is None:
        return log_nb
    log_not_dropped = log_nb + logsigmoid(-dropout)
    log_either = torch.logaddexp(log_not_dropped, logsigmoid(dropout))
    return torch.where(counts == 0, log_either, log_not_dropped)


class _FusedLoss(torch.autograd.Function):
    """The loss from the CPU's kernel, which computes the gradients during the forward pass."""

    @staticmethod
    def forward(
        ctx: Any, counts: sparse.csr_array, log_sizes: np.ndarray, log_rate: Tensor, *heads: Tensor
    ) -> Tensor:
        # The kernel overwrites the first gradient, and adds to the others.
        ctx.gradients = [torch.empty_like(log_rate), *(head.new_zeros(head.shape) for head in heads)]
        values = [tensor.detach().contiguous().numpy() for tensor in (log_rate, *heads)]
        gradients = [tensor.numpy() for tensor in ctx.gradients]
        if len(heads) == 1:  # the kernel takes a dropout head without rows for no inflation
            values.append(values[1][:0])
            gradients.append(gradients[1][:0])
        indptr = counts.indptr.astype(np.int32, copy=False)
        indices = counts.indices.astype(np.int32, copy=False)
        total = kernel.loss_and_gradients(indptr, indices, counts.data, log_sizes, *values, *gradients)
        return log_rate.new_tensor(total / log_rate.numel())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        scale = grad / ctx.gradients[0].numel()
        gradients = [gradient.mul_(scale) for gradient in ctx.gradients]
        return None, None, *gradients


def count_loss(
    counts: sparse.csr_array | Tensor,
    size_factors: np.ndarray | Tensor,
    log_rate: Tensor,
    dispersion: Tensor,
    dropout: Tensor | None = None,
) -> Tensor:
    """Return the negative log-likelihood, averaged over cells and genes.

    Parameters
    ----------
    counts
        (n_cells, n_genes), float32. Sparse on the CPU, where stored zeros are allowed, and dense elsewhere.
    size_factors
        (n_cells,). The mean is ``size_factors * exp(log_rate)``.
    log_rate
        (n_cells, n_genes), the logarithm of the mean at a size factor of 1.
    dispersion, dropout
        θ and the logit of π: (n_cells, n_genes), or (1, n_genes) for one value a gene. Without
        ``dropout`` there is no zero inflation.
    """
    if isinstance(counts, Tensor):
        log_mean = log_rate + to_tensor(size_factors, counts.device).log_()[:, None]
        return -log_likelihood(counts, log_mean, dispersion, dropout).mean()
    heads = [dispersion] if dropout is None else [dispersion, dropout]
    log_sizes = np.log(size_factors, dtype=np.float32)
    return _FusedLoss.apply(counts, log_sizes, log_rate.contiguous(), *heads)

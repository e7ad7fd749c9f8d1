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
    """Of each entry. ``dispersion`` is θ, and ``dropout`` the logit of π, or None for no inflation."""
    log_mean = log_mean.clamp(-kernel.LOG_MEAN_LIMIT, kernel.LOG_MEAN_LIMIT)
    theta = dispersion.clamp(kernel.MIN_DISPERSION, kernel.MAX_DISPERSION)
    log_odds = log_mean - theta.log()
    coefficient = (counts + theta).lgamma() - theta.lgamma() - (counts + 1).lgamma()
    observed = coefficient + theta * logsigmoid(-log_odds) + counts * logsigmoid(log_odds)
    if dropout is None:
        return observed
    observed = observed + logsigmoid(-dropout)
    return torch.where(counts == 0, torch.logaddexp(observed, logsigmoid(dropout)), observed)


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, counts: sparse.csr_array, log_sizes: np.ndarray, log_rate: Tensor, *heads: Tensor
    ) -> Tensor:
        ctx.gradients = [torch.empty_like(log_rate), *(head.new_zeros(head.shape) for head in heads)]
        values = [t.detach().contiguous().numpy() for t in (log_rate, *heads)]
        gradients = [t.numpy() for t in ctx.gradients]
        if len(heads) == 1:  # the kernel takes a dropout head without rows for no inflation
            values.append(values[1][:0])
            gradients.append(gradients[1][:0])
        indptr, indices = (a.astype(np.int32, copy=False) for a in (counts.indptr, counts.indices))
        total = kernel.loss_and_gradients(indptr, indices, counts.data, log_sizes, *values, *gradients)
        return log_rate.new_tensor(total / log_rate.numel())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        scale = grad / ctx.gradients[0].numel()
        return None, None, *(gradient.mul_(scale) for gradient in ctx.gradients)


def count_loss(
    counts: sparse.csr_array | Tensor,
    size_factors: np.ndarray | Tensor,
    log_rate: Tensor,
    dispersion: Tensor,
    dropout: Tensor | None = None,
) -> Tensor:
    """The negative log-likelihood, averaged over cells and genes.

    Parameters
    ----------
    counts
        (n_cells, n_genes), float32. Sparse on the CPU, where stored zeros are allowed, and dense elsewhere.
    size_factors
        (n_cells,). The mean is ``size_factors * exp(log_rate)``.
    log_rate
        (n_cells, n_genes).
    dispersion, dropout
        (n_cells, n_genes), or (1, n_genes) for one value a gene.
    """
    if isinstance(counts, Tensor):
        log_mean = log_rate + to_tensor(size_factors, counts.device).log_()[:, None]
        return -log_likelihood(counts, log_mean, dispersion, dropout).mean()
    heads = [dispersion] if dropout is None else [dispersion, dropout]
    return _FusedLoss.apply(counts, np.log(size_factors, dtype=np.float32), log_rate.contiguous(), *heads)

"""The loss of the scSDAE paper."""

from torch import Tensor


def sparsity_penalised_loss(output: Tensor, target: Tensor, alpha: float) -> Tensor:
    """Return the mean squared error on non-zero targets, plus α times the mean absolute output on zeros."""
    is_observed = target.sign()  # expression is never negative
    n_observed = is_observed.sum()
    n_zeros = target.numel() - n_observed
    on_observed = output * is_observed
    squared_error = (on_observed - target).square().sum() / n_observed.clamp(min=1)
    on_zeros = output - on_observed
    penalty = on_zeros.abs().sum() / n_zeros.clamp(min=1)
    return squared_error + alpha * penalty

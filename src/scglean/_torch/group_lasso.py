"""The proximal step of the group lasso, λ Σ_j ‖W_j‖₂, where row j holds one gene's weights."""

from torch import Tensor

#: The smallest norm that is divided by, so that a row of zeros stays one.
_MIN_NORM = 1e-30


def group_soft_threshold(weight: Tensor, threshold: Tensor) -> Tensor:
    """Shorten each row by its threshold, in place, but not below zero. Return the norms before."""
    norms = weight.norm(dim=1)
    shrinkage = 1 - threshold / norms.clamp_min(_MIN_NORM)
    weight.mul_(shrinkage.clamp_min(0)[:, None])
    return norms


def group_hard_threshold(weight: Tensor, threshold: Tensor) -> Tensor:
    """Zero the rows that are shorter than their threshold, in place. Return the norms before."""
    norms = weight.norm(dim=1)
    is_kept = norms >= threshold
    weight.mul_(is_kept[:, None])
    return norms

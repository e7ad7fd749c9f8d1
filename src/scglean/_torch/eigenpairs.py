"""The largest eigenvalues of a covariance matrix, and their vectors."""

import numpy as np
import torch
from torch import Tensor

#: Subspace iteration follows so many directions more than are wanted, for so many double steps.
_N_EXTRA_DIRECTIONS = 16
_N_ITERATIONS = 8


@torch.no_grad()
def leading_eigenpairs(
    matrix: Tensor, n_pairs: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to ``n_pairs`` eigenvalues, largest first, and their vectors as columns."""
    shape = len(matrix), n_pairs + _N_EXTRA_DIRECTIONS
    basis = torch.from_numpy(rng.standard_normal(shape, dtype=np.float32))
    for _ in range(_N_ITERATIONS):
        basis = torch.linalg.qr(matrix @ (matrix @ basis)).Q
    eigenvalues, rotation = torch.linalg.eigh(basis.T @ matrix @ basis)
    eigenvectors = basis @ rotation
    return eigenvalues.flip(0)[:n_pairs].numpy(), eigenvectors.flip(1)[:, :n_pairs].numpy()


@torch.no_grad()
def principal_components(points: Tensor, n_components: int, rng: np.random.Generator) -> Tensor:
    """Return the points' coordinates on their first principal axes. ``points`` is centred in place."""
    points -= points.mean(0)
    values = points.numpy()
    products = torch.from_numpy(values.T @ values)  # NumPy sees the symmetry, and does half of torch's work
    _, axes = leading_eigenpairs(products.div_(len(points)), n_components, rng)
    return points @ torch.from_numpy(axes)

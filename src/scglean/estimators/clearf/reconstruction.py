"""The ClearF score: reconstruction error over all samples, less that of each class fitted alone.

A reconstruction is linear in the gene: x̂ = Σ h u uᵀx over a few orthonormal vectors u of samples.
Its error is R = ‖x‖² − Σ h (2 − h) (uᵀx)². The ‖x‖² of the classes add up to that of all samples,
so the score needs only the second term, and no reconstruction is ever formed.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, eigsh

from scglean.estimators.clearf.z_scores import ZScores

#: Up to so many samples, kernel PCA is exact. Above, so many are Nyström's landmarks.
MAX_EXACT, LANDMARKS = 500, 256
#: Of the pre-image's kernel ridge regression, as in scikit-learn's ``KernelPCA``.
RIDGE = 1.0


@dataclass(frozen=True)
class Embedding:
    """How the samples of one gene cluster are embedded."""

    kind: str  #: "rbf" or "linear"
    n_components: int
    gamma: float | None  #: None is one over the cluster's number of genes


def clearf_scores(
    z: ZScores, classes: np.ndarray, clusters: np.ndarray, embedding: Embedding, rng: np.random.Generator
) -> np.ndarray:
    """Each gene's score, computed within its cluster."""
    scores = np.zeros(z.shape[1])
    members = [np.flatnonzero(classes == code) for code in np.unique(classes)]
    gene_sets = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]

    def of_cluster(part: ZScores, seed: int) -> np.ndarray:
        own = np.random.default_rng(seed)
        by_class = sum(explained(part.rows(rows), embedding, own) for rows in members)
        return by_class - explained(part, embedding, own)

    # Small problems are mostly Python, which threads only slow down.
    with ThreadPoolExecutor(torch.get_num_threads() if len(classes) > MAX_EXACT else 1) as pool:
        found = pool.map(of_cluster, z.split(gene_sets), rng.integers(2**31, size=len(gene_sets)))
        scores[np.concatenate(gene_sets)] = np.concatenate(list(found))
    return scores


def explained(z: ZScores, embedding: Embedding, rng: np.random.Generator) -> np.ndarray:
    """‖x‖² − R for each gene."""
    n_samples, n_genes = z.shape
    if embedding.kind == "linear":
        components, _ = _leading(lambda v: z.times(z.projected(v).T), n_samples, embedding, rng)
        basis = np.column_stack([np.full(n_samples, n_samples**-0.5), components])
        return (z.projected(basis).astype(np.float64) ** 2).sum(0)
    gamma = embedding.gamma or 1 / n_genes
    components, variances = _leading(_rbf_kernel(z, gamma, rng), n_samples, embedding, rng)
    basis, eigenvalues = _pre_image_spectrum(components * np.sqrt(variances), gamma)
    shrinkage = eigenvalues / (eigenvalues + RIDGE)
    return (shrinkage * (2 - shrinkage)) @ z.projected(basis).astype(np.float64) ** 2


def _rbf_kernel(z: ZScores, gamma: float, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """The product with the samples' kernel matrix, or with Nyström's C W⁻¹ Cᵀ in its place."""
    n_samples, lengths = z.shape[0], z.squared_lengths()
    marks = np.sort(rng.choice(n_samples, n_samples if n_samples <= MAX_EXACT else LANDMARKS, replace=False))
    kernel = z.times(np.ascontiguousarray(z.rows(marks).dense().T * (2 * gamma)))
    kernel -= gamma * lengths[:, None]
    kernel -= gamma * lengths[marks]
    np.exp(kernel.clip(-30, 0, out=kernel), out=kernel)  # lower, products would be denormal and slow
    if n_samples <= MAX_EXACT:
        return kernel.astype(np.float64).__matmul__
    inner = cho_factor(kernel[marks].astype(np.float64) + 1e-3 * np.eye(LANDMARKS), check_finite=False)

    def times(vectors: np.ndarray) -> np.ndarray:
        weights = cho_solve(inner, kernel.T @ vectors.astype(np.float32), check_finite=False)
        return kernel @ weights.astype(np.float32)

    return times


def _leading(
    times: Callable[[np.ndarray], np.ndarray], n_samples: int, embedding: Embedding, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvectors and eigenvalues of a kernel, once centred. Null ones are dropped."""
    n_wanted = embedding.n_components

    def centred(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors.reshape(n_samples, -1)
        product = times(vectors - vectors.mean(0)).astype(np.float64)
        return product - product.mean(0)

    if n_samples <= max(100, 2 * n_wanted):
        values, vectors = np.linalg.eigh(centred(np.eye(n_samples)))
    else:
        # The shift keeps Lanczos going where the samples are identical and the kernel is null.
        operator = LinearOperator((n_samples,) * 2, lambda v: centred(v).ravel() + 1e-3 * v, dtype=float)
        start, n_vectors = rng.standard_normal(n_samples), max(10, 2 * n_wanted + 1)
        values, vectors = eigsh(
            operator, n_wanted, which="LA", v0=start, ncv=min(n_vectors, n_samples), tol=1e-5
        )
        values -= 1e-3
    kept = np.flatnonzero(values > 1e-5 * max(values.max(), 1))[-n_wanted:]
    return vectors[:, kept], values[kept]


def _pre_image_spectrum(embedded: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvectors and eigenvalues of the embedded samples' RBF kernel, by pivoted Cholesky.

    The kernel of a few dimensions has very low rank: under ten columns for one component.
    """
    factor, unexplained = np.empty((0, len(embedded))), np.ones(len(embedded))
    while unexplained.sum() > 1e-6 and len(factor) < MAX_EXACT:
        pivot = unexplained.argmax()
        column = np.exp(-gamma * ((embedded - embedded[pivot]) ** 2).sum(1)) - factor[:, pivot] @ factor
        factor = np.vstack([factor, column / np.sqrt(unexplained[pivot])])
        unexplained = np.maximum(unexplained - factor[-1] ** 2, 0)
    vectors, singular_values, _ = np.linalg.svd(factor.T, full_matrices=False)
    return vectors, singular_values**2

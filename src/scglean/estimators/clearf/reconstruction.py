"""The ClearF score: the reconstruction error over all samples, less that of each class fitted alone.

A reconstruction is linear in the gene: x̂ = Σ h u uᵀx over a few orthonormal vectors u of samples, each
with a shrinkage h. Its error is R = ‖x‖² − Σ h (2 − h) (uᵀx)². The ‖x‖² of the classes add up to that
of all samples, so the score needs only the second term, and no reconstruction is ever formed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from typing import TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.linalg import LinearOperator, eigsh

from scglean._calls.threads import in_parallel
from scglean._matrix.sampling import uniform_sample
from scglean.estimators.clearf.z_scores import ZScores
from scglean.estimators.selection.cholesky import IncrementalCholesky

#: Kernel PCA is exact up to so many samples. With more, Nyström's method uses some of them as landmarks.
_MAX_EXACT_SAMPLES = 500
_N_LANDMARKS = 256
#: Up to so many samples, a full eigendecomposition is used in place of Lanczos iterations.
_MAX_EIGH_SAMPLES = 100
#: The penalty of the pre-image's kernel ridge regression, as in scikit-learn's ``KernelPCA``.
_PRE_IMAGE_RIDGE = 1.0
#: Added to a kernel's diagonal, since identical samples make it singular.
_JITTER = 1e-3

#: Multiplies the samples' kernel matrix by an (n_samples, n_vectors) array.
KernelProduct: TypeAlias = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Embedding:
    """How the samples of one gene cluster are embedded."""

    kind: str  #: "rbf" or "linear"
    n_components: int
    gamma: float | None  #: None is one over the cluster's number of genes


def clearf_scores(
    z: ZScores, classes: np.ndarray, clusters: np.ndarray, embedding: Embedding, rng: np.random.Generator
) -> np.ndarray:
    """Return each gene's score R_all − Σ R_class, computed within its cluster of genes."""
    class_rows = [np.flatnonzero(classes == code) for code in np.unique(classes)]
    gene_sets = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    seeds = rng.integers(2**31, size=len(gene_sets))  # one each, so that threads change no result

    def score_cluster(genes: np.ndarray, seed: int) -> np.ndarray:
        cluster = (z if len(gene_sets) == 1 else z.genes(genes)).by_rows()
        cluster_rng = np.random.default_rng(seed)
        by_class = sum(explained_squares(cluster.rows(rows), embedding, cluster_rng) for rows in class_rows)
        return by_class - explained_squares(cluster, embedding, cluster_rng)

    # Small problems are mostly Python, which threads only slow down.
    tasks = list(zip(gene_sets, seeds, strict=True))
    is_large = len(classes) > _MAX_EXACT_SAMPLES
    cluster_scores = (
        in_parallel(lambda task: score_cluster(*task), tasks)
        if is_large
        else list(starmap(score_cluster, tasks))
    )
    scores = np.zeros(z.shape[1])
    scores[np.concatenate(gene_sets)] = np.concatenate(cluster_scores)
    return scores


def explained_squares(z: ZScores, embedding: Embedding, rng: np.random.Generator) -> np.ndarray:
    """Return ‖x‖² − R for each gene: the sum of squares that its reconstruction accounts for."""
    n_samples, n_genes = z.shape
    if embedding.kind == "linear":
        components, _ = _kernel_pca(_linear_kernel(z), n_samples, embedding.n_components, rng)
        constant = np.full(n_samples, n_samples**-0.5)  # reconstructs the gene's mean
        basis = np.column_stack([constant, components])
        return (z.projected(basis).astype(np.float64) ** 2).sum(0)

    gamma = embedding.gamma or 1 / n_genes
    components, variances = _kernel_pca(_rbf_kernel(z, gamma, rng), n_samples, embedding.n_components, rng)
    basis, eigenvalues = _pre_image_spectrum(components * np.sqrt(variances), gamma)
    shrinkage = eigenvalues / (eigenvalues + _PRE_IMAGE_RIDGE)
    return (shrinkage * (2 - shrinkage)) @ z.projected(basis).astype(np.float64) ** 2


def _linear_kernel(z: ZScores) -> KernelProduct:
    """Return the product with Z Zᵀ."""
    return lambda vectors: z.times(z.projected(vectors).T)


def _rbf_kernel(z: ZScores, gamma: float, rng: np.random.Generator) -> KernelProduct:
    """Return the product with the samples' RBF kernel, or with Nyström's C W⁻¹ Cᵀ in its place.

    C is the kernel between all samples and the landmarks, and W that among the landmarks.
    """
    n_samples = z.shape[0]
    is_exact = n_samples <= _MAX_EXACT_SAMPLES
    landmarks = uniform_sample(n_samples, n_samples if is_exact else _N_LANDMARKS, rng)

    # −γ ‖x − y‖² = 2γ xᵀy − γ ‖x‖² − γ ‖y‖²
    squared_norms = z.squared_row_norms()
    exponents = z.times((z if is_exact else z.rows(landmarks)).dense("F").T)
    exponents *= 2 * gamma
    exponents -= gamma * squared_norms[:, None]
    exponents -= gamma * squared_norms[landmarks]
    exponents.clip(-30, 0, out=exponents)  # lower, products would be denormal and slow
    kernel = np.exp(exponents, out=exponents)
    if is_exact:
        exact_kernel = kernel.astype(np.float64)
        return lambda vectors: exact_kernel @ vectors

    among_landmarks = kernel[landmarks].astype(np.float64) + _JITTER * np.eye(_N_LANDMARKS)
    factor = cho_factor(among_landmarks, check_finite=False)

    def nystrom_product(vectors: np.ndarray) -> np.ndarray:
        weights = cho_solve(factor, kernel.T @ vectors.astype(np.float32), check_finite=False)
        return kernel @ weights.astype(np.float32)

    return nystrom_product


def _kernel_pca(
    kernel_product: KernelProduct, n_samples: int, n_components: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvectors and eigenvalues of the centred kernel. Null ones are dropped."""

    def centred_product(vectors: np.ndarray) -> np.ndarray:
        vectors = vectors.reshape(n_samples, -1)
        product = kernel_product(vectors - vectors.mean(0)).astype(np.float64)
        return product - product.mean(0)

    def shifted_product(vector: np.ndarray) -> np.ndarray:
        # The shift keeps Lanczos going where the samples are identical and the kernel is null.
        return centred_product(vector).ravel() + _JITTER * vector

    if n_samples <= max(_MAX_EIGH_SAMPLES, 2 * n_components):
        eigenvalues, eigenvectors = np.linalg.eigh(centred_product(np.eye(n_samples)))
    else:
        operator = LinearOperator((n_samples, n_samples), shifted_product, dtype=float)
        start = rng.standard_normal(n_samples)
        n_lanczos_vectors = min(max(10, 2 * n_components + 1), n_samples)
        eigenvalues, eigenvectors = eigsh(
            operator, n_components, which="LA", v0=start, ncv=n_lanczos_vectors, tol=1e-5
        )
        eigenvalues -= _JITTER
    is_null = eigenvalues <= 1e-5 * max(eigenvalues.max(), 1)
    kept = np.flatnonzero(~is_null)[-n_components:]
    return eigenvectors[:, kept], eigenvalues[kept]


def _pre_image_spectrum(embedded: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvectors and eigenvalues of the embedded samples' RBF kernel, by pivoted Cholesky.

    The kernel of a few dimensions has very low rank: under ten columns for one component.
    """
    cholesky = IncrementalCholesky(np.ones(len(embedded)), _MAX_EXACT_SAMPLES, min_variance=0)
    while cholesky.residual_variances.sum() > 1e-6 and cholesky.rank < _MAX_EXACT_SAMPLES:
        pivot = int(cholesky.residual_variances.argmax())
        squared_distances = ((embedded - embedded[pivot]) ** 2).sum(1)
        cholesky.add(pivot, np.exp(-gamma * squared_distances))
    eigenvectors, singular_values, _ = np.linalg.svd(cholesky.factor.T, full_matrices=False)
    return eigenvectors, singular_values**2

"""ClearF++ as a scikit-learn selector."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from scglean._calls.arguments import check_choice, check_count, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.threads import one_blas_thread
from scglean._calls.torch_state import default_torch_state
from scglean._labels.batches import batch_codes
from scglean._labels.classes import Classes, as_classes
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import Matrix
from scglean._matrix.sampling import stratified_sample
from scglean._scale.preparation import Preparation, prepared_scale, read_rows
from scglean._torch.device import resolve_device
from scglean.estimators.clearf.gene_clusters import cluster_genes
from scglean.estimators.clearf.order import class_means, covering_order, marked_classes
from scglean.estimators.clearf.reconstruction import Embedding, clearf_scores
from scglean.estimators.clearf.z_scores import z_score
from scglean.estimators.metrics.fold_change import log2_fold_changes
from scglean.estimators.selection.candidates import canonical_order

#: Labelled samples that are scored. Of more, the largest classes are cut down.
MAX_SAMPLES = 20_000
DEFAULT_N_GENES = 50


class ClearF(SelectorMixin, BaseEstimator):
    """Select the genes that each class alone reconstructs better than all samples together.

    The parameters are those of :func:`scglean.tl.clearf_pp`, and:

    Parameters
    ----------
    prepared_output
        Let ``transform`` give the genes prepared as the training samples were (scaled to their
        reference, logged, missing values filled), and not as they came.

    Attributes
    ----------
    scores_
        (n_features,) the paper's score; NaN for a gene that was no candidate.
    clusters_
        (n_features,) each gene's cluster; -1 for a gene that was no candidate.
    ranking_
        The candidates' columns, best first. The first ``n_genes_`` are selected.
    details_
        A row for each gene of ``ranking_``: ``score``, ``group``, ``direction``,
        ``log2_fold_change`` and ``cluster``.
    preparation_
        How the values were prepared; its ``method`` is a value of ``prepare``.
    scale_
        The scale of the prepared values, from which the fold changes follow.

    Examples
    --------
    >>> model = make_pipeline(sg.ClearF(30, prepared_output=True), StandardScaler(), LogisticRegression())
    >>> model.fit(discovery, diagnoses).score(validation, their_diagnoses)
    """

    def __init__(
        self,
        n_genes: int | None = None,
        *,
        n_feature_clusters: int | str = "auto",
        clustering: str | None = "dec",
        embedding: str = "rbf",
        n_components: int = 1,
        gamma: float | None = None,
        order: str = "cover",
        prepare: str = "auto",
        log_base: float | None = None,
        prepared_output: bool = False,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.n_genes = n_genes
        self.n_feature_clusters = n_feature_clusters
        self.clustering = clustering
        self.embedding = embedding
        self.n_components = n_components
        self.gamma = gamma
        self.order = order
        self.prepare = prepare
        self.log_base = log_base
        self.prepared_output = prepared_output
        self.device = device
        self.random_state = random_state

    @one_blas_thread()
    @default_torch_state()
    def fit(self, X: Any, y: Any, batches: Any = None, mask: np.ndarray | None = None) -> "ClearF":
        """Score and rank the genes of ``X`` (samples by genes), or those flagged in ``mask``."""
        check_parameters(self)
        self._check_parameters()
        rng, device = seeded(self.random_state), resolve_device(self.device)
        matrix, classes = self._read(X, y)
        batch = batch_codes(batches, matrix.shape[0])[1]
        rows = stratified_sample(classes.codes, MAX_SAMPLES, rng)
        classes, batch = classes[rows], batch[rows]
        classes.require_crossed(batch)
        is_logged = self.log_base is not None and self.prepare == "auto"
        sample, method = read_rows(matrix, rows, "none" if is_logged else self.prepare)
        self.scale_ = prepared_scale(sample, method, self.log_base)
        preparation = Preparation.fit(sample, method)
        # Missing values have no order, so it then follows from what stands in for them.
        genes = canonical_order(preparation(sample) if np.isnan(sample.data).any() else sample)
        genes = genes[(preparation.usable if mask is None else preparation.usable & mask)[genes]]
        sample = preparation(sample)
        z, deviations = z_score(sample, genes, classes.codes, batch)
        if not (varying := deviations > 0).all():
            z, genes, deviations = z.genes(np.flatnonzero(varying)), genes[varying], deviations[varying]
        self._check_counts(len(genes))

        clusters = np.zeros(len(genes), dtype=np.int64)
        if self.clustering not in (None, "none") and self.n_feature_clusters != 1:
            n_clusters = None if self.n_feature_clusters == "auto" else int(self.n_feature_clusters)
            clusters = cluster_genes(z, str(self.clustering), n_clusters, rng, device)
        embedding = Embedding(self.embedding, self.n_components, self.gamma)
        scores = clearf_scores(z, classes.codes, clusters, embedding, rng)
        order = np.argsort(-scores, kind="stable")
        if self.order == "cover":
            order = covering_order(z, deviations, classes.codes, scores)

        means = class_means(z, classes.codes) * deviations
        groups, up = marked_classes(means)
        details = {
            "score": scores,
            "group": pd.Categorical.from_codes(groups, classes.names),
            "direction": pd.Categorical.from_codes(up.astype(int), ["down", "up"]),
            "log2_fold_change": log2_fold_changes(sample, genes, classes, means, groups, self.scale_),
            "cluster": clusters,
        }
        self.preparation_, self.n_samples_, self.ranking_ = preparation, len(rows), genes[order]
        self.details_ = pd.DataFrame(details).iloc[order].reset_index(drop=True)
        self.n_genes_ = self.n_genes or min(DEFAULT_N_GENES, len(genes))
        self.scores_, self.clusters_ = np.full(matrix.shape[1], np.nan), np.full(matrix.shape[1], -1)
        self.scores_[genes], self.clusters_[genes] = scores, clusters
        return self

    def transform(self, X: Any) -> Any:
        """The selected genes, in the order of their columns."""
        if not self.prepared_output:
            return super().transform(X)
        columns, matrix = self.get_support(indices=True), Matrix(self._validate(X, reset=False))
        rows, _ = read_rows(matrix, np.arange(matrix.shape[0]), self.preparation_.method)
        return self.preparation_(rows)[:, columns].toarray()

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.ranking_[: self.n_genes_])

    def _validate(self, X: Any, *, reset: bool) -> np.ndarray | sparse.csr_array:
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)

    def _read(self, X: Any, y: Any) -> tuple[Matrix, Classes]:
        matrix = X if isinstance(X, Matrix) else Matrix(self._validate(X, reset=True))
        self.n_features_in_ = matrix.shape[1]
        if y is None:
            raise ValueError("ClearF requires y to be passed, but the target y is None.")
        classes = as_classes(y if isinstance(y, Classes | pd.Series | pd.Categorical) else column_or_1d(y))
        if len(classes.codes) != matrix.shape[0]:
            raise ValueError(f"X has {matrix.shape[0]} samples, but y has {len(classes.codes)} labels.")
        return matrix, classes

    def _check_parameters(self) -> None:
        check_choice("clustering", self.clustering, ("dec", "kmeans", "none", None))
        check_choice("embedding", self.embedding, ("rbf", "linear"))
        check_choice("order", self.order, ("cover", "score"))
        check_count("n_components", self.n_components)
        if self.gamma is not None and not 0 < self.gamma < np.inf:
            raise ValueError(f"gamma={self.gamma!r} must be a positive number, or None.")
        if self.log_base is not None and not (1 < self.log_base <= 10 and self.prepare in ("auto", "none")):
            raise ValueError(
                f"log_base={self.log_base!r} must be above 1 and at most 10, and is only for values "
                "that are logged already."
            )

    def _check_counts(self, n_candidates: int) -> None:
        if not n_candidates:
            raise MatrixError("has no candidate gene that varies. Widen mask_var, or check the matrix")
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes, maximum=n_candidates, of="candidate genes")
        if self.n_feature_clusters != "auto":
            check_count(
                "n_feature_clusters", self.n_feature_clusters, maximum=n_candidates, of="candidate genes"
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

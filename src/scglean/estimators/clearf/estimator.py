"""ClearF++ as a scikit-learn selector."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from scglean._calls.arguments import check_choice, check_count, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.messages import Argument, InputError
from scglean._calls.threads import serial_libraries, side_by_side
from scglean._calls.torch_state import default_torch_state
from scglean._labels.batches import batch_codes
from scglean._labels.classes import Classes, as_classes
from scglean._matrix.errors import MatrixError
from scglean._matrix.matrix import Matrix, refuse_anndata
from scglean._matrix.sampling import stratified_sample
from scglean._scale.preparation import Preparation, prepared_scale, read_rows
from scglean._torch.device import resolve_device
from scglean.estimators.clearf.effects import describe_effects
from scglean.estimators.clearf.gene_clusters import cluster_genes
from scglean.estimators.clearf.order import class_means, covering_order
from scglean.estimators.clearf.reconstruction import Embedding, clearf_scores
from scglean.estimators.clearf.z_scores import ZScores, z_score
from scglean.estimators.selection.candidates import canonical_order

#: At most so many labelled samples are scored. Of more, the largest classes are cut down.
MAX_SAMPLES = 20_000
DEFAULT_N_GENES = 50


class ClearF(SelectorMixin, BaseEstimator):
    """Select the genes that tell classes apart, by ClearF++ (Wang, Kim and Sohn, 2023).

    A gene scores high if a low-dimensional embedding of each class alone reconstructs it better than
    one of all samples together.

    Parameters
    ----------
    n_genes
        The number of genes to select. By default it is 50, or all if there are fewer.
    n_feature_clusters
        The number of gene clusters. ``"auto"`` takes one for each principal component above the noise,
        from 5 to 20. With 1 the method is ClearF-one.
    clustering
        How the genes are clustered: ``"dec"`` (deep embedded clustering), ``"kmeans"``, or None for a
        single cluster.
    embedding
        How the samples are embedded: ``"rbf"`` for kernel PCA, or ``"linear"`` for PCA. With
        ``clustering=None``, PCA also finds genes that matter only together.
    n_components
        The number of dimensions of the embedding. Several, with a single cluster, give the original ClearF.
    gamma
        The inverse width of the RBF kernel. By default it is one over the cluster's number of genes.
    order
        With ``"cover"``, every class gets its genes and near-copies are passed over. ``"score"`` is the
        paper's order, by score alone.
    prepare
        How the values are prepared: ``"cells"`` (total-count scaling, log), ``"bulk_counts"`` (low-count
        filter, median-of-ratios, log), ``"log"``, ``"arcsinh"`` (for intensities with negative values),
        or ``"none"``. ``"auto"`` tells from the values.
    log_base
        The base of values that are logged already, for the fold changes. By default it is found
        from the values or, where they do not show it, taken to be 2 in bulk data and e in cells.
    prepared_output
        Whether ``transform`` gives the genes prepared as the training samples were (scaled to their
        reference, logged, missing values filled), and not as they came.
    device
        The torch device, such as ``"cuda"``, on which the genes are clustered.
    random_state
        The seed for sampling and for the clustering of the genes.

    Attributes
    ----------
    scores_
        The paper's score of each gene, with NaN for a gene that was no candidate.
    clusters_
        The cluster of each gene, with -1 for a gene that was no candidate.
    ranking_
        The candidates' columns, best first. The first ``n_genes_`` are selected.
    details_
        A table with a row for each gene of ``ranking_``: ``score``, ``group``, ``direction``,
        ``log2_fold_change`` and ``cluster``.
    preparation_
        How the values were prepared. Its ``method`` is a value of ``prepare``.
    scale_
        The scale of the prepared values, from which the fold changes follow.

    See Also
    --------
    scglean.tl.clearf_pp : The same method on AnnData.

    References
    ----------
    Wang, Kim and Sohn (2023), Bioengineering 10(7), 824, doi:10.3390/bioengineering10070824.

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

    @serial_libraries()
    @default_torch_state()
    def fit(self, X: Any, y: Any, batches: Any = None, mask: np.ndarray | None = None) -> "ClearF":
        """Score and rank the genes of ``X`` (samples by genes) for the classes ``y``.

        ``batches`` names each sample's batch, and ``mask`` flags the candidate genes.
        """
        check_parameters(self)
        self._check_parameters()
        rng = seeded(self.random_state)
        matrix, classes = self._read(X, y)
        device = resolve_device(self.device, matrix.shape[0])
        _, batches = batch_codes(batches, matrix.shape[0])

        rows = stratified_sample(classes.codes, MAX_SAMPLES, rng)
        classes = classes[rows]
        batches = batches[rows]
        classes.require_crossed(batches)
        prepared, genes = self._prepare(matrix, rows, mask)
        z, stds = z_score(prepared, genes, classes.codes, batches)
        if not stds.all():
            varying = np.flatnonzero(stds)
            z = z.genes(varying)
            genes = genes[varying]
            stds = stds[varying]
        self._check_enough_candidates(len(genes))

        clusters = self._cluster_genes(z, rng, device)
        embedding = Embedding(self.embedding, self.n_components, self.gamma)
        scores = clearf_scores(z, classes.codes, clusters, embedding, rng)
        means = class_means(z, classes.codes) * stds
        order, details = side_by_side(
            lambda: self._order(z, stds, classes.codes, scores),
            lambda: describe_effects(prepared, genes, classes, means, self.scale_),
        )
        details.insert(0, "score", scores)
        details["cluster"] = clusters
        self.details_ = details.iloc[order].reset_index(drop=True)
        self.ranking_ = genes[order]
        self.n_samples_ = len(rows)
        self.n_genes_ = self.n_genes or min(DEFAULT_N_GENES, len(genes))
        self.scores_ = np.full(matrix.shape[1], np.nan)
        self.scores_[genes] = scores
        self.clusters_ = np.full(matrix.shape[1], -1)
        self.clusters_[genes] = clusters
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected genes, in the order of their columns."""
        if not self.prepared_output:
            return super().transform(X)
        columns = self.get_support(indices=True)
        matrix = Matrix(self._validate(X, reset=False))
        values, _ = read_rows(matrix, np.arange(matrix.shape[0]), self.preparation_.method)
        return self.preparation_(values)[:, columns].toarray()

    def _prepare(
        self, matrix: Matrix, rows: np.ndarray, mask: np.ndarray | None
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Fit the preparation. Return the prepared rows, and the candidates' columns in canonical order."""
        is_logged = self.log_base is not None and self.prepare == "auto"
        values, method = read_rows(matrix, rows, "none" if is_logged else self.prepare)
        self.scale_ = prepared_scale(values, method, self.log_base)
        self.preparation_ = Preparation.fit(values, method)
        # Missing values have no order, so it then follows from what stands in for them.
        has_missing = np.isnan(values.data).any()
        prepared = self.preparation_(values)
        genes = canonical_order(prepared if has_missing else values)
        is_candidate = self.preparation_.usable if mask is None else self.preparation_.usable & mask
        return prepared, genes[is_candidate[genes]]

    def _order(self, z: ZScores, stds: np.ndarray, classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        if self.order == "cover":
            return covering_order(z, stds, classes, scores)
        return np.argsort(-scores, kind="stable")

    def _cluster_genes(self, z: ZScores, rng: np.random.Generator, device: torch.device) -> np.ndarray:
        if self.clustering in (None, "none") or self.n_feature_clusters == 1:
            return np.zeros(z.shape[1], dtype=np.int64)
        n_clusters = None if self.n_feature_clusters == "auto" else int(self.n_feature_clusters)
        return cluster_genes(z, str(self.clustering), n_clusters, rng, device)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "ranking_")
        return np.isin(np.arange(self.n_features_in_), self.ranking_[: self.n_genes_])

    def _validate(self, X: Any, *, reset: bool) -> np.ndarray | sparse.csr_array:
        return validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)

    def _read(self, X: Any, y: Any) -> tuple[Matrix, Classes]:
        refuse_anndata(X)
        matrix = X if isinstance(X, Matrix) else Matrix(self._validate(X, reset=True))
        self.n_features_in_ = matrix.shape[1]
        if y is None:
            raise InputError("ClearF requires y to be passed, but the target y is None.")
        classes = as_classes(y if isinstance(y, Classes | pd.Series | pd.Categorical) else column_or_1d(y))
        if len(classes.codes) != matrix.shape[0]:
            raise InputError(f"X has {matrix.shape[0]} samples, but y has {len(classes.codes)} labels.")
        return matrix, classes

    def _check_parameters(self) -> None:
        check_choice("clustering", self.clustering, ("dec", "kmeans", "none", None))
        check_choice("embedding", self.embedding, ("rbf", "linear"))
        check_choice("order", self.order, ("cover", "score"))
        check_count("n_components", self.n_components)
        if self.gamma is not None and not 0 < self.gamma < np.inf:
            raise InputError(Argument("gamma", self.gamma), " must be a positive number, or None.")
        if self.log_base is not None and not (1 < self.log_base <= 10 and self.prepare in ("auto", "none")):
            raise InputError(
                Argument("log_base", self.log_base),
                " must be above 1 and at most 10, and is only for values that are logged already.",
            )

    def _check_enough_candidates(self, n_candidates: int) -> None:
        if not n_candidates:
            remedy = "Widen ", Argument("mask_var"), ", or check the matrix."
            raise MatrixError("has no candidate gene that varies", remedy)
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes, maximum=n_candidates, of="candidate genes")
        if self.n_feature_clusters != "auto":
            check_count(
                "n_feature_clusters", self.n_feature_clusters, maximum=n_candidates, of="candidate genes"
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

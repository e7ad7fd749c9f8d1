"""FSSC as a scikit-learn estimator."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from scglean._calls.arguments import check_choice, check_count, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.messages import Argument, InputError, InputWarning
from scglean._calls.progress import progress_bar
from scglean._calls.threads import one_blas_thread
from scglean._calls.torch_state import default_torch_state
from scglean._genes.fitted import FittedGenes, names_of
from scglean._matrix.matrix import Matrix, as_matrix
from scglean._matrix.summary import Summary, summarise
from scglean._scale.checks import require_count_values, require_counts
from scglean._scale.normalise import log_normalise, size_factors
from scglean._torch.device import resolve_device
from scglean.estimators.clustering.sampling import pilot_size
from scglean.estimators.clustering.tree import ClusterTree, grow_tree
from scglean.estimators.fssc.embedding import Embedding, embed
from scglean.estimators.fssc.fine_tuning import fine_tune
from scglean.estimators.fssc.lasso_path import lasso_path
from scglean.estimators.fssc.model import Model, fit_sharpness
from scglean.estimators.fssc.paper_schedule import paper_path
from scglean.estimators.fssc.results_pass import embed_matrix
from scglean.estimators.fssc.rounds import LassoPath, choose_round
from scglean.estimators.fssc.schedules import SCHEDULES, FastSchedule, PaperSchedule
from scglean.estimators.fssc.training_set import TrainingSet, draw_training_set
from scglean.estimators.metrics.agreement import held_out_agreement
from scglean.estimators.metrics.markers import describe_markers

MAX_CLUSTERS = 200
#: The scale of new cells is checked on so many of them.
_N_CELLS_CHECKED = 500


class FSSC(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, BaseEstimator):
    """Cluster cells and rank the genes that define the clusters, from raw counts.

    The parameters are those of :func:`scglean.tl.fssc`. ``schedule`` may also be a
    ``FastSchedule`` or a ``PaperSchedule`` with other settings.

    Attributes
    ----------
    labels_, confidence_, embedding_
        Each cell's cluster (0 is the largest), the probability of it, and the cell's latent point.
    ranking_
        The columns of the candidate genes, best first. The first ``n_genes_`` are selected.
    markers_, cluster_means_
        For each ranked gene, what it marks, and its mean log-normalised value in each cluster.
    path_, round_
        A row for each round of the path, and the round whose model gives the labels.
    agreement_
        The ARI between ``labels_`` and what the selected genes alone predict in held-out cells.
    cluster_evidence_
        A row for each number of clusters that was considered; None for the paper's schedule.
    has_structure_
        False if the genes vary no more together than independent ones would.
    linked_batches_, uncorrected_batches_
        The groups of batches that were corrected into each other, as lists of names, and the names of
        the batches that were left as they are. Both are empty without two batches.

    See Also
    --------
    scglean.tl.fssc : The same method on AnnData, with its references.

    Examples
    --------
    >>> model = sg.FSSC(n_genes=30).fit(counts)
    >>> labels = model.predict(new_counts)
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_genes: int | None = None,
        resolution: float = 1.0,
        likelihood: str = "zinb",
        schedule: str | FastSchedule | PaperSchedule = "fast",
        round_choice: str = "auto",
        check_counts: bool = True,
        device: str = "auto",
        random_state: int | None = 0,
        progress: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_genes = n_genes
        self.resolution = resolution
        self.likelihood = likelihood
        self.schedule = schedule
        self.round_choice = round_choice
        self.check_counts = check_counts
        self.device = device
        self.random_state = random_state
        self.progress = progress

    @default_torch_state()
    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        batches: np.ndarray | None = None,
        mask: np.ndarray | None = None,
        include: np.ndarray | None = None,
        exclude: np.ndarray | None = None,
        gene_names: Any = None,
    ) -> "FSSC":
        """Fit to (n_cells, n_genes) counts. ``y`` is ignored.

        ``batches`` names each cell's batch. ``mask`` flags the candidate genes, and ``include``
        and ``exclude`` are columns that must and must not be selected. ``gene_names``, by default a
        table's columns, let :meth:`predict` match genes by name.
        """
        matrix = as_matrix(X, progress=self.progress)
        include = np.asarray(() if include is None else include, dtype=np.int64)
        schedule = self._checked_schedule(matrix.shape[0], len(include))
        device = resolve_device(self.device)
        names = names_of(X, gene_names, matrix.shape[1])
        rng = seeded(self.random_state)

        summary = summarise(matrix, rng, pilot_size(matrix.shape[0]))
        require_counts(summary, check_scale=self.check_counts)
        training = draw_training_set(
            matrix, summary, rng, batches=batches, mask=mask, include=include, exclude=exclude
        )
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes, maximum=training.n_genes, of="candidate genes")

        with progress_bar("FSSC", 1, show=self.progress) as bar, one_blas_thread():

            def report_progress(share_done: float) -> None:
                bar.update(max(share_done - bar.n, 0))

            if isinstance(schedule, FastSchedule):
                path, model = self._train(training, schedule, rng, device, report_progress)
            else:
                path, model = self._train_as_published(training, schedule, rng, device, report_progress)

        self.model_ = replace(model, genes=training.columns[model.genes])
        self.fitted_genes_ = FittedGenes.of(summary.sample, names)
        self.target_sum_ = summary.median_library
        self.linked_batches_ = training.batch_links.linked
        self.uncorrected_batches_ = training.batch_links.uncorrected
        self._label_cells(matrix, summary, training, path)
        self._describe_genes(training, path)
        self._warn()
        return self

    @default_torch_state()
    def transform(self, X: Any, *, gene_names: Any = None) -> np.ndarray:
        """Return each cell's latent point. With names here and in the fit, genes are matched by name."""
        check_is_fitted(self)
        matrix = as_matrix(X, progress=self.progress)
        names = names_of(X, gene_names, matrix.shape[1])
        remedy = "To label cells that a panel measured, use sg.tl.annotate."
        columns, model_genes = self.fitted_genes_.locate(self.model_.genes, names, matrix.shape[1], remedy)
        matrix = matrix.genes(columns)
        summary = summarise(matrix, seeded(0), n_sampled=_N_CELLS_CHECKED)
        require_count_values(summary, check_scale=self.check_counts)
        factors = size_factors(summary.library_sizes, self.target_sum_)
        latent, _ = embed_matrix(replace(self.model_, genes=model_genes), matrix, factors)
        return latent

    @default_torch_state()
    def predict(self, X: Any, *, gene_names: Any = None) -> np.ndarray:
        """Return each cell's cluster, which is the nearest centre of the DEC head."""
        latent = self.transform(X, gene_names=gene_names)
        labels, _ = self.model_.assign(latent)
        return labels

    def fit_transform(self, X: Any, y: None = None, **kwargs: Any) -> np.ndarray:
        """Fit, and return ``embedding_``."""
        return self.fit(X, **kwargs).embedding_

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return the selected genes, as a flag for each column or as column numbers."""
        check_is_fitted(self)
        selected = np.sort(self.ranking_[: self.n_genes_])
        return selected if indices else np.isin(np.arange(self.n_features_in_), selected)

    def to_arrays(self) -> dict[str, Any]:
        """Return what :meth:`predict` needs, as plain arrays that any AnnData file can hold."""
        check_is_fitted(self)
        names = self.fitted_genes_.names.index.to_numpy(dtype=object)
        return {
            "genes": names[self.model_.genes] if len(names) else names,
            "columns": self.model_.genes,
            "encoder": self.model_.encoder,
            "centres": self.model_.centres,
            "target_sum": self.target_sum_,
            **self.fitted_genes_.to_arrays(),
            "check_counts": self.check_counts,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "FSSC":
        """Return a model that can predict and transform, from :meth:`to_arrays` or ``uns["fssc"]["model"]``.

        Examples
        --------
        >>> model = sg.FSSC.from_arrays(adata.uns["fssc"]["model"])
        >>> labels = model.predict(query.X, gene_names=query.var_names)
        """
        estimator = cls(len(arrays["centres"]), check_counts=bool(arrays["check_counts"]))
        estimator.model_ = Model(np.array(arrays["columns"]), arrays["encoder"], np.array(arrays["centres"]))
        estimator.fitted_genes_ = FittedGenes.from_arrays(arrays)
        estimator.target_sum_ = float(arrays["target_sum"])
        return estimator

    @property
    def n_features_in_(self) -> int:
        """The number of genes in the fit."""
        return len(self.fitted_genes_.shares)

    @property
    def _n_features_out(self) -> int:
        return self.model_.centres.shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _train(
        self,
        training: TrainingSet,
        schedule: FastSchedule,
        rng: np.random.Generator,
        device: torch.device,
        report_progress: Callable[[float], None],
    ) -> tuple[LassoPath, Model]:
        """Embed, cluster, rank, and fit the final model."""
        zero_inflated = self.likelihood == "zinb"
        embedding = embed(training, schedule, rng, device, report_progress, zero_inflated=zero_inflated)
        tree, n_clusters = self._cluster(training, embedding, rng)
        path = lasso_path(training, embedding, tree, n_clusters, schedule, rng, report_progress)
        model = self._choose_model(path, schedule)
        self.has_structure_ = embedding.signal.has_structure
        self.cluster_evidence_ = tree.evidence()
        if self.has_structure_:
            model = fine_tune(model, training.cells, training.weights, path.target, schedule.share_seen, rng)
        return path, model

    def _train_as_published(
        self,
        training: TrainingSet,
        schedule: PaperSchedule,
        rng: np.random.Generator,
        device: torch.device,
        report_progress: Callable[[float], None],
    ) -> tuple[LassoPath, Model]:
        """Run the authors' path, in which each round embeds and clusters by itself."""
        zero_inflated = self.likelihood == "zinb"
        n_clusters = self.n_clusters
        if n_clusters is None:  # the paper has no way to choose it, so the default's is borrowed
            embedding = embed(
                training, FastSchedule(), rng, device, report_progress, zero_inflated=zero_inflated
            )
            _, n_clusters = self._cluster(training, embedding, rng)
        path = paper_path(
            training, n_clusters, schedule, rng, device, report_progress, zero_inflated=zero_inflated
        )
        self.has_structure_ = True
        self.cluster_evidence_ = None
        return path, self._choose_model(path, schedule)

    def _cluster(
        self, training: TrainingSet, embedding: Embedding, rng: np.random.Generator
    ) -> tuple[ClusterTree, int]:
        """Return the tree of the training cells, and the number of clusters to cut it into."""
        signal = embedding.signal
        tree = grow_tree(embedding.latent, training.weights, self.n_clusters, rng, weak_signal=signal.is_weak)
        if self.n_clusters is not None:
            return tree, self.n_clusters
        return tree, tree.n_clusters(self.resolution) if signal.has_structure else 1

    def _choose_model(self, path: LassoPath, schedule: FastSchedule | PaperSchedule) -> Model:
        rule = schedule.round_choice if self.round_choice == "auto" else self.round_choice
        self.path_ = path.table()
        self.round_ = choose_round(self.path_, rule)
        return path.rounds[self.round_].model

    def _label_cells(self, matrix: Matrix, summary: Summary, training: TrainingSet, path: LassoPath) -> None:
        """Label every cell, and number the clusters by size. A centre without cells is dropped."""
        factors = size_factors(summary.library_sizes, self.target_sum_)
        self.embedding_, n_molecules = embed_matrix(self.model_, matrix, factors)
        sharpness = 0.0  # without structure, any cluster is as likely as any other
        if self.has_structure_:
            sharpness = fit_sharpness(self.model_.log_assignment(self.embedding_[training.rows]), path.target)
        labels, probabilities = self.model_.assign(self.embedding_, sharpness)
        sizes = np.bincount(labels)
        by_size = np.argsort(-sizes, kind="stable")
        self.labels_ = np.argsort(by_size)[labels]
        self.model_ = replace(self.model_, centres=self.model_.centres[by_size[: np.count_nonzero(sizes)]])
        # A label is worth nothing where the model's genes have no counts.
        self.confidence_ = probabilities * (1 - 0.5**n_molecules)

    def _describe_genes(self, training: TrainingSet, path: LassoPath) -> None:
        """Record the ranking, what each gene marks, and how well the selected genes give the clusters."""
        self.ranking_ = training.columns[path.ranking]
        self.n_genes_ = self.n_genes or len(self.model_.genes)
        ranked = training.cells.genes(path.ranking)
        labels = self.labels_[training.rows]
        names = [str(cluster) for cluster in range(len(self.model_.centres))]
        values = log_normalise(ranked.counts, ranked.size_factors)
        self.markers_, self.cluster_means_ = describe_markers(values, labels, names, training.weights)
        self.agreement_ = held_out_agreement(ranked.counts[:, : self.n_genes_], labels, training.weights)

    def _warn(self) -> None:
        if not self.has_structure_:
            problem = "FSSC found no structure: these cells look like one population."
            warnings.warn(InputWarning(problem, is_recorded=True), stacklevel=4)
        n_found = len(self.model_.centres)
        if n_found < (self.n_clusters or 0):
            problem = f"The cells fill only {n_found} of the {self.n_clusters} clusters."
            warnings.warn(InputWarning(problem), stacklevel=4)

    def _checked_schedule(self, n_cells: int, n_included: int) -> FastSchedule | PaperSchedule:
        """Refuse bad parameters, and return the schedule."""
        check_parameters(self)
        if self.n_clusters is not None:
            check_count("n_clusters", self.n_clusters, maximum=n_cells, of="cells")
            check_count("n_clusters", self.n_clusters, maximum=MAX_CLUSTERS, of="clusters that FSSC can fit")
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes)
            if self.n_genes < n_included:
                too_many = f" names {n_included} genes, which is more than "
                raise InputError(Argument("include"), too_many, Argument("n_genes", self.n_genes), ".")
        if not 0 < self.resolution < np.inf:
            remedy = "Higher gives more clusters."
            raise InputError(Argument("resolution", self.resolution), " must be above 0.", remedy=remedy)
        check_choice("likelihood", self.likelihood, ("zinb", "nb"))
        check_choice("round_choice", self.round_choice, ("auto", "plateau", "mpari"))
        if isinstance(self.schedule, FastSchedule | PaperSchedule):
            return self.schedule
        check_choice("schedule", self.schedule, SCHEDULES)
        return SCHEDULES[self.schedule]

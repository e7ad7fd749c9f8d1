"""FSSC as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from scglean._calls.arguments import check_choice, check_count, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.messages import Argument, InputError, InputWarning
from scglean._calls.progress import progress_bar
from scglean._calls.threads import serial_libraries, side_by_side
from scglean._calls.torch_state import default_torch_state
from scglean._genes.fitted import FittedGenes, names_of
from scglean._matrix.matrix import as_matrix
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_count_values, require_counts
from scglean._scale.normalise import log_normalise, size_factors
from scglean._torch.device import resolve_device
from scglean.estimators.clustering.checks import check_clusters
from scglean.estimators.clustering.sampling import pilot_size
from scglean.estimators.fssc.confidence import confidence
from scglean.estimators.fssc.description import cluster_markers, node_table
from scglean.estimators.fssc.model import Model
from scglean.estimators.fssc.results_pass import embed_matrix
from scglean.estimators.fssc.schedules import SCHEDULES, FastSchedule, PaperSchedule
from scglean.estimators.fssc.steps import Fit, Steps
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
        The columns of the candidate genes, best first. The first ``n_genes_`` are selected. A greedy
        search ordered ``n_greedy_genes_`` at the top, and the lasso the others.
    markers_, cluster_means_
        For each ranked gene, what it marks, and its mean log-normalised value in each cluster.
    path_, round_
        A row for each round of the path, and the round whose model gives the labels.
    agreement_
        The ARI between ``labels_`` and what the selected genes alone predict in held-out cells.
    cluster_markers_, checks_
        Each cluster's own markers and gate, and a row for each reason to doubt a cluster.
    tree_, leaves_, cluster_evidence_
        A row for each node of the tree, each cell's leaf, and a row for each number of clusters that the
        tree can give. All are None for the paper's schedule.
    has_structure_
        False if the cells look like one population or one continuum.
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
        order: str = "cover",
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
        self.order = order
        self.likelihood = likelihood
        self.schedule = schedule
        self.round_choice = round_choice
        self.check_counts = check_counts
        self.device = device
        self.random_state = random_state
        self.progress = progress

    @default_torch_state()
    @serial_libraries()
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
        device = resolve_device(self.device, matrix.shape[0])
        names = names_of(X, gene_names, matrix.shape[1])
        rng = seeded(self.random_state)

        summary = summarise(matrix, rng, pilot_size(matrix.shape[0]))
        require_counts(summary, check_scale=self.check_counts)
        training = draw_training_set(
            matrix, summary, rng, batches=batches, mask=mask, include=include, exclude=exclude
        )
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes, maximum=training.n_genes, of="candidate genes")

        with progress_bar("FSSC", 1, show=self.progress) as bar:
            steps = Steps(
                training,
                matrix.genes(training.columns),
                size_factors(summary.library_sizes, summary.median_library),
                n_clusters=self.n_clusters,
                resolution=self.resolution,
                zero_inflated=self.likelihood == "zinb",
                round_choice=schedule.round_choice if self.round_choice == "auto" else self.round_choice,
                rng=rng,
                device=device,
                report_progress=lambda share_done: bar.update(max(share_done - bar.n, 0)),
            )
            fit = (
                steps.run(schedule)
                if isinstance(schedule, FastSchedule)
                else steps.run_as_published(schedule)
            )

        results = fit.results
        self.path_ = fit.path.table
        self.round_ = fit.round
        self.has_structure_ = fit.has_structure
        self.model_ = replace(results.model, genes=training.columns[results.model.genes])
        self.fitted_genes_ = FittedGenes.of(summary.sample, names)
        self.target_sum_ = summary.median_library
        self.linked_batches_ = training.batch_links.linked
        self.uncorrected_batches_ = training.batch_links.uncorrected
        self.labels_ = results.labels
        self.embedding_ = results.latent
        side_by_side(
            partial(self._describe_clusters, training, fit, exclude, rng),
            partial(self._describe_genes, training, fit),
        )
        self._warn()
        return self

    @default_torch_state()
    @serial_libraries()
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
        return self.model_.nearest_centres(latent)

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

    def _describe_genes(self, training: TrainingSet, fit: Fit) -> None:
        """Record the ranking, what each gene marks, how well the selected give the clusters, and the tree."""
        path = fit.path
        self.ranking_ = training.columns[path.ranking]
        self.n_greedy_genes_ = path.n_greedy_genes
        self.n_genes_ = self.n_genes or len(self.model_.genes)
        ranked = training.cells.genes(path.ranking)
        labels = self.labels_[training.rows]
        names = [str(cluster) for cluster in range(len(self.model_.centres))]
        values = log_normalise(ranked.counts, ranked.size_factors)
        self.markers_, self.cluster_means_ = describe_markers(values, labels, names, training.weights)
        self.agreement_ = held_out_agreement(ranked.counts[:, : self.n_genes_], labels, training.weights)
        self._describe_tree(training, fit, values)

    def _describe_clusters(
        self, training: TrainingSet, fit: Fit, exclude: np.ndarray | None, rng: np.random.Generator
    ) -> None:
        """Record each cluster's markers and checks, and each cell's confidence."""
        self.confidence_ = confidence(training, fit)
        labels = self.labels_[training.rows]
        names = [str(cluster) for cluster in range(len(self.model_.centres))]
        self.cluster_markers_ = cluster_markers(training, labels, names, exclude, rng)
        markers = self.cluster_markers_.table
        self.checks_ = check_clusters(
            training.cells, fit.points, labels, fit.valleys, markers, training.batches
        )

    def _describe_tree(self, training: TrainingSet, fit: Fit, ranked_values: sparse.csr_array) -> None:
        results = fit.results
        self.leaves_ = results.leaves
        self.tree_ = None
        self.cluster_evidence_ = None
        if results.tree is not None and results.leaves is not None:
            self.tree_ = node_table(results.tree, results.leaves, training, ranked_values)
            self.cluster_evidence_ = results.tree.cut_table()

    def _warn(self) -> None:
        n_on_continuum = (self.checks_["check"] == "continuum").sum()
        if not self.has_structure_:
            problem = "FSSC found no structure: these cells look like one population, or one continuum."
            warnings.warn(InputWarning(problem, is_recorded=True), stacklevel=4)
        elif n_on_continuum == len(self.model_.centres):
            problem = (
                "No cluster is clear of its neighbours: the borders may be arbitrary cuts of a continuum."
            )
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
        check_choice("order", self.order, ("cover", "path"))
        check_choice("likelihood", self.likelihood, ("zinb", "nb"))
        check_choice("round_choice", self.round_choice, ("auto", "plateau", "mpari"))
        schedule = self.schedule
        if isinstance(schedule, str):
            check_choice("schedule", schedule, SCHEDULES)
            schedule = SCHEDULES[schedule]
        if isinstance(schedule, FastSchedule) and self.order == "path":
            return replace(schedule, n_top_genes=0)
        return schedule

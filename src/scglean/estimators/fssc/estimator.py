"""FSSC as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from scglean._calls.arguments import check_choice, check_count, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.progress import progress_bar
from scglean._calls.threads import one_blas_thread
from scglean._calls.torch_state import default_torch_state
from scglean._genes.fitted import FittedGenes, names_of
from scglean._labels.batches import batch_codes
from scglean._matrix.cells import Cells
from scglean._matrix.errors import GeneError
from scglean._matrix.matrix import as_matrix
from scglean._matrix.summary import summarise
from scglean._scale.checks import require_counts
from scglean._scale.normalise import log_normalise, size_factors
from scglean._torch.device import resolve_device
from scglean.estimators.clustering.sampling import pilot_size, training_sample
from scglean.estimators.fssc.batch_links import link_batches
from scglean.estimators.fssc.fast_path import fast_path
from scglean.estimators.fssc.labeller import Labeller
from scglean.estimators.fssc.outcome import describe_genes, label_cells
from scglean.estimators.fssc.paper_path import paper_path
from scglean.estimators.fssc.path import Path, choose_round
from scglean.estimators.fssc.polish import polish
from scglean.estimators.fssc.problem import Problem
from scglean.estimators.fssc.schedules import SCHEDULES, FastSchedule, PaperSchedule
from scglean.estimators.fssc.start import find_start
from scglean.estimators.selection.candidates import choose_candidates, excess_variance

MAX_CLUSTERS = 200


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
        The ARI between ``labels_`` and the labels that the selected genes alone give to held-out cells.
    cluster_evidence_
        A row for each number of clusters that was considered; None for the paper's schedule.
    has_structure_
        False if the genes vary no more together than independent ones would.
    linked_batches_, uncorrected_batches_
        The groups of batches that were corrected into each other, as lists of names, and the names of
        the batches that were left as they are. Both are empty without two batches.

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
        matrix, rng = as_matrix(X, progress=self.progress), seeded(self.random_state)
        included = np.asarray(() if include is None else include, dtype=np.int64)
        schedule, device = self._check_parameters(matrix.shape[0], len(included)), resolve_device(self.device)
        names = names_of(X, gene_names, matrix.shape[1])
        batch_names, codes = batch_codes(batches, matrix.shape[0])
        summary = summarise(matrix, rng, pilot_size(matrix.shape[0]))
        require_counts(summary, check_scale=self.check_counts)
        sample = training_sample(matrix, summary, rng)
        factors = size_factors(summary.library_sizes[sample.rows], summary.median_library)
        links = link_batches(Cells(sample.counts, factors, codes[sample.rows]), batch_names)
        cells = Cells(sample.counts, factors, links.codes)
        scores = excess_variance(log_normalise(cells.counts, factors), cells.batches)
        candidates = choose_candidates(cells.counts, scores, mask=mask, include=included, exclude=exclude)
        self._check_candidates(candidates, included)
        with progress_bar("FSSC", 1, show=self.progress) as bar, one_blas_thread():
            problem = Problem(
                cells.genes(candidates),
                sample.weights,
                links.groups,
                scores[candidates],
                pd.Index(candidates).get_indexer(included),
                self.n_clusters,
                self.resolution,
                self.likelihood == "zinb",
                rng,
                device,
                lambda done: bar.update(max(done - bar.n, 0)),
            )
            path = _run(problem, schedule)
            self.path_ = path.table()
            rule = schedule.round_choice if self.round_choice == "auto" else self.round_choice
            self.round_ = choose_round(self.path_, rule)
            model = path.rounds[self.round_].model
            if isinstance(schedule, FastSchedule) and path.has_structure:
                model = polish(model, problem, path.reference(), schedule.keep)

        self.linked_batches_ = links.linked
        self.uncorrected_batches_ = links.uncorrected
        self.cluster_evidence_, self.has_structure_ = path.evidence, path.has_structure
        self.ranking_, self.n_genes_ = candidates[path.ranking()], self.n_genes or len(model.genes)
        model, library = replace(model, genes=candidates[model.genes]), FittedGenes.of(summary.sample, names)
        labeller = Labeller(model, library, summary.median_library)
        found = label_cells(labeller, matrix, summary.library_sizes, sample, path)
        self.labeller_, self.embedding_ = found.labeller, found.latent
        self.labels_, self.confidence_ = found.labels, found.confidence
        self.markers_, self.cluster_means_, self.agreement_ = describe_genes(
            problem.cells.genes(path.ranking()),
            found.labels[sample.rows],
            sample.weights,
            self.n_genes_,
            found.labeller,
        )
        if not self.has_structure_:
            warnings.warn("FSSC found no structure: these cells look like one population.", stacklevel=2)
        if (n_found := len(self.cluster_means_)) < (self.n_clusters or 0):
            warnings.warn(f"The cells fill only {n_found} of the {self.n_clusters} clusters.", stacklevel=2)
        return self

    @default_torch_state()
    def transform(self, X: Any, *, gene_names: Any = None) -> np.ndarray:
        """The latent point of each cell. With names here and in the fit, genes are matched by name."""
        check_is_fitted(self)
        matrix = as_matrix(X, progress=self.progress)
        names = names_of(X, gene_names, matrix.shape[1])
        return self.labeller_.embed_new(matrix, names, check_scale=self.check_counts)

    @default_torch_state()
    def predict(self, X: Any, *, gene_names: Any = None) -> np.ndarray:
        """The cluster of each cell: the argmax of the DEC head."""
        latent = self.transform(X, gene_names=gene_names)
        return self.labeller_.model.assign(latent)[0]

    def fit_transform(self, X: Any, y: None = None, **kwargs: Any) -> np.ndarray:
        """Fit, and return ``embedding_``."""
        return self.fit(X, **kwargs).embedding_

    def get_support(self, indices: bool = False) -> np.ndarray:
        """The selected genes, as a flag for each column or as column numbers."""
        check_is_fitted(self)
        selected = np.sort(self.ranking_[: self.n_genes_])
        return selected if indices else np.isin(np.arange(self.n_features_in_), selected)

    def to_arrays(self) -> dict[str, Any]:
        """What :meth:`predict` needs, as plain arrays that any AnnData file can hold."""
        check_is_fitted(self)
        return {**self.labeller_.to_arrays(), "check_counts": self.check_counts}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "FSSC":
        """A model that can predict and transform, from :meth:`to_arrays` or ``uns["fssc"]["model"]``.

        Examples
        --------
        >>> model = sg.FSSC.from_arrays(adata.uns["fssc"]["model"])
        >>> labels = model.predict(query.X, gene_names=query.var_names)
        """
        estimator = cls(len(arrays["centres"]), check_counts=bool(arrays["check_counts"]))
        estimator.labeller_ = Labeller.from_arrays(arrays)
        return estimator

    @property
    def n_features_in_(self) -> int:
        return len(self.labeller_.library.shares)

    @property
    def _n_features_out(self) -> int:
        return self.labeller_.model.centres.shape[1]

    def _check_parameters(self, n_cells: int, n_included: int) -> FastSchedule | PaperSchedule:
        check_parameters(self)
        if self.n_clusters is not None:
            check_count("n_clusters", self.n_clusters, maximum=n_cells, of="cells")
            check_count("n_clusters", self.n_clusters, maximum=MAX_CLUSTERS, of="clusters that FSSC can fit")
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes)
            if self.n_genes < n_included:
                raise ValueError(
                    f"include names {n_included} genes, which is more than n_genes={self.n_genes}."
                )
        if not 0 < self.resolution < np.inf:
            raise ValueError(f"resolution={self.resolution!r} must be above 0. Higher gives more clusters.")
        check_choice("likelihood", self.likelihood, ("zinb", "nb"))
        check_choice("round_choice", self.round_choice, ("auto", "plateau", "mpari"))
        if isinstance(self.schedule, FastSchedule | PaperSchedule):
            return self.schedule
        check_choice("schedule", self.schedule, SCHEDULES)
        return SCHEDULES[self.schedule]

    def _check_candidates(self, candidates: np.ndarray, included: np.ndarray) -> None:
        if len(constant := np.setdiff1d(included, candidates)):
            raise GeneError(
                "is included, but is the same in every cell", int(constant[0]), "Drop it from include."
            )
        if not len(candidates):
            raise ValueError("No gene is left to choose from: all are constant, masked or excluded.")
        if self.n_genes is not None:
            check_count("n_genes", self.n_genes, maximum=len(candidates), of="candidate genes")


def _run(problem: Problem, schedule: FastSchedule | PaperSchedule) -> Path:
    if isinstance(schedule, FastSchedule):
        return fast_path(problem, schedule)
    # The paper has no way to choose the number of clusters, so the default's is borrowed.
    return paper_path(problem, schedule, problem.n_clusters or find_start(problem, FastSchedule()).n_clusters)

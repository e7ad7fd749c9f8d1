"""The scikit-learn face of scSDAE."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from scglean._calls.arguments import check_choice, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.progress import progress_bar
from scglean._calls.torch_state import default_torch_state
from scglean._genes.fitted import FittedGenes, names_of
from scglean._labels.batches import batch_codes
from scglean._matrix.assembly import RowStack, overlay
from scglean._matrix.cells import Cells
from scglean._matrix.matrix import Matrix, as_matrix
from scglean._matrix.moments import row_totals
from scglean._matrix.summary import summarise
from scglean._scale.normalise import size_factors
from scglean._torch.device import resolve_device
from scglean.estimators.sdae.bound_fitting import bounds_of_cells, fit_bounds
from scglean.estimators.sdae.bounds import BATCHES, CellBounds, SampleBounds, as_samples
from scglean.estimators.sdae.fitting import fit_denoiser
from scglean.estimators.sdae.imputer import Imputer
from scglean.estimators.sdae.inputs import genes_to_impute, read_units, require_same_scale
from scglean.estimators.sdae.matching import match_batches
from scglean.estimators.sdae.schedule import SCHEDULES, Schedule
from scglean.estimators.sdae.self_check import BASELINES, unbeaten


class SDAE(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Impute counts or log-normalised values with a stacked denoising autoencoder.

    The parameters are those of :func:`scglean.pp.scsdae_impute`. ``schedule`` may also be a
    :class:`~scglean.estimators.sdae.schedule.Schedule`.

    Attributes
    ----------
    imputed_
        (n_genes,) bool: the genes whose values :meth:`transform` changes.
    alpha_
        The α that is used.
    passed_
        Whether the network beat every baseline on the held-out molecules.
    evidence_
        Those scores (``self_check``), and the course of tuning (``history``, ``stopped_at``).

    Examples
    --------
    >>> model = sg.SDAE().fit(reference.X, gene_names=reference.var_names)
    >>> query.layers["scsdae"] = model.transform(query.X, gene_names=query.var_names)
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        replace: str = "zeros",
        schedule: str | Schedule = "fast",
        target_sum: float | None = None,
        fallback: bool | str = "auto",
        check_counts: bool = True,
        device: str = "auto",
        random_state: int | None = 0,
        progress: bool = False,
    ) -> None:
        self.alpha = alpha
        self.replace = replace
        self.schedule = schedule
        self.target_sum = target_sum
        self.fallback = fallback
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
        samples: Any = None,
        mask: np.ndarray | None = None,
        include: np.ndarray | None = None,
        exclude: np.ndarray | None = None,
        gene_names: Any = None,
    ) -> Self:
        """Train on cells by genes, of any storage, and run the self-check.

        The genes flagged in ``mask`` are imputed or, without one, the 2,000 most variable.
        ``include`` and ``exclude`` (columns) add and take away. ``gene_names``, by default a
        table's columns, let :meth:`transform` match genes by name.

        ``samples`` is a table, or one array, of each cell's donor, sample, sex or condition. A gene
        that one of their levels lacks, or one of the ``batches``, is not filled in there.
        """
        schedule, alpha = self._checked_arguments()
        matrix, rng, device = (
            as_matrix(X, progress=self.progress),
            seeded(self.random_state),
            resolve_device(self.device),
        )
        names = names_of(X, gene_names, matrix.shape[1])
        batch_names, codes = batch_codes(batches, matrix.shape[0])
        levels = as_samples(samples, batches if len(batch_names) > 1 else None, matrix.shape[0])
        summary = summarise(matrix, rng)
        units = read_units(summary, self.target_sum, check_scale=self.check_counts)
        filled = np.diff(summary.sample.indptr) > 0
        counts = units.molecules(summary.sample if filled.all() else summary.sample[filled])[0]
        sampled_batches, codes = np.unique(codes[summary.rows[filled]], return_inverse=True)
        totals = row_totals(counts)
        cells = Cells(counts, size_factors(totals, np.median(totals)), codes)
        columns = genes_to_impute(cells, mask, include, exclude)
        library = float(np.median(totals)) if schedule.loss == "counts" else 1e6
        with progress_bar("scSDAE", schedule.n_steps, show=self.progress) as bar:
            denoiser, self.evidence_, checked = fit_denoiser(
                Cells(counts[:, columns].sorted_indices(), size_factors(totals, library), codes),
                len(sampled_batches),
                schedule,
                alpha=alpha,
                replace=self.replace,
                rng=rng,
                device=device,
                tick=bar.update,
            )
        self.bounds_: SampleBounds | None = None
        if levels:
            in_sample = np.flatnonzero(filled)[checked.rows]
            self.bounds_, self_check = fit_bounds(
                Imputer(denoiser, units, library, columns, self.replace),
                matrix,
                match_batches(batch_names[sampled_batches], batches, matrix.shape[0]),
                levels,
                checked=checked,
                checked_rows=summary.rows[in_sample],
                checked_block=summary.sample[in_sample],
            )
            self.evidence_ = replace(self.evidence_, self_check=self_check)
        self.imputer_ = Imputer(denoiser, units, library, columns, self._what_to_replace())
        self.library_, self.batches_ = (
            FittedGenes.of(counts, names),
            batch_names[sampled_batches].astype(object),
        )
        return self

    @default_torch_state()
    def transform(
        self, X: Any, *, batches: np.ndarray | None = None, samples: Any = None, gene_names: Any = None
    ) -> sparse.csr_matrix:
        """Every gene of ``X``, log-normalised as in the fit, with the imputed ones filled in.

        A batch that the fit did not see is imputed as the average of those that it did.
        A level of ``samples`` keeps the bounds of the fit or, if it is new, gets those of its own counts.
        """
        check_is_fitted(self)
        matrix = as_matrix(X, progress=self.progress)
        n_cells, n_genes = matrix.shape
        names = names_of(X, gene_names, n_genes)
        remedy = "Fit a model on these cells, or on the genes that both have."
        genes, read = self.library_.locate(self.imputer_.columns, names, n_genes, remedy)
        codes = self.batch_codes(batches, n_cells)
        require_same_scale(matrix, self.imputer_.units, check_scale=self.check_counts)
        imputer, result = replace(self.imputer_, columns=read), RowStack(n_genes)
        subset = None if np.array_equal(genes, range(n_genes)) else genes
        bounds = self.cell_bounds(imputer, matrix.genes(subset), batches, samples)
        for block in imputer.blocks(matrix, codes, subset, bounds):
            result.append(overlay(block.observed, block.values, genes[read]))
        return result.matrix()

    def fit_transform(self, X: Any, y: None = None, **fit_arguments: Any) -> sparse.csr_matrix:
        """:meth:`fit`, then :meth:`transform` with the same ``batches`` and ``samples``."""
        per_cell = {name: fit_arguments.get(name) for name in ("batches", "samples")}
        return self.fit(X, **fit_arguments).transform(X, **per_cell)

    def cell_bounds(
        self, imputer: Imputer, matrix: Matrix, batches: np.ndarray | None, samples: Any
    ) -> CellBounds:
        """Each cell's bounds as ``imputer`` takes them. The matrix is read only for levels that are new."""
        n_cells = matrix.shape[0]
        by_batch = self.bounds_ is not None and BATCHES in self.bounds_.factors
        levels = as_samples(samples, batches if by_batch else None, n_cells)
        return bounds_of_cells(self.bounds_, imputer, matrix, self.batch_codes(batches, n_cells), levels)

    def batch_codes(self, batches: np.ndarray | None, n_cells: int) -> np.ndarray:
        """Each cell's batch as ``imputer_`` takes it."""
        return match_batches(self.batches_, batches, n_cells)

    def to_arrays(self) -> dict[str, Any]:
        """What :meth:`transform` needs, as plain arrays that any AnnData file can hold."""
        check_is_fitted(self)
        fitted = {**self.imputer_.to_arrays(), **self.library_.to_arrays()}
        if self.bounds_ is not None:
            fitted["bounds"] = self.bounds_.to_arrays()
        return {**fitted, "batches": self.batches_, "check_counts": self.check_counts}

    @classmethod
    @default_torch_state()
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """A model that can :meth:`transform`, from :meth:`to_arrays` or ``uns["scsdae"]["model"]``."""
        model = cls(check_counts=bool(arrays["check_counts"]))
        model.imputer_ = Imputer.from_arrays(arrays)
        model.bounds_ = SampleBounds.from_arrays(arrays["bounds"]) if "bounds" in arrays else None
        model.library_, model.batches_ = (
            FittedGenes.from_arrays(arrays),
            np.array(arrays["batches"], dtype=object),
        )
        return model

    @property
    def n_features_in_(self) -> int:
        return len(self.library_.shares)

    @property
    def imputed_(self) -> np.ndarray:
        read = np.isin(np.arange(self.n_features_in_), self.imputer_.columns)
        return read & (self.imputer_.replace != "nothing")

    @property
    def alpha_(self) -> float:
        return self.imputer_.denoiser.alpha

    @property
    def passed_(self) -> bool:
        return not unbeaten(self.evidence_.self_check)

    def _checked_arguments(self) -> tuple[Schedule, float | None]:
        check_parameters(self)
        check_choice("replace", self.replace, ("zeros", "all"))
        check_choice("fallback", self.fallback, ("auto", True, False))
        if self.alpha != "auto" and not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf):
            raise ValueError(f'alpha={self.alpha!r} must be "auto" or a number of at least 0.')
        alpha = None if self.alpha == "auto" else float(self.alpha)
        if isinstance(self.schedule, Schedule):
            return self.schedule, alpha
        check_choice("schedule", self.schedule, SCHEDULES)
        return SCHEDULES[self.schedule], alpha

    def _what_to_replace(self) -> str:
        if self.passed_:
            return self.replace
        fall_back = self.schedule != "paper" if self.fallback == "auto" else self.fallback
        rivals = " or ".join(BASELINES[name] for name in unbeaten(self.evidence_.self_check))
        outcome = (
            "Nothing is imputed: the result holds the observed values. fallback=False imputes all the same."
            if fall_back
            else "The imputed values may be worse than the data. fallback=True leaves the data as it is."
        )
        warnings.warn(f"On held-out molecules, scSDAE does not beat {rivals}. {outcome}", stacklevel=3)
        return "nothing" if fall_back else self.replace

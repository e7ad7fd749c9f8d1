"""scSDAE as a scikit-learn transformer, which runs the steps of a fit."""

import dataclasses
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from scglean._calls.arguments import check_choice, seeded
from scglean._calls.entry_point import check_parameters
from scglean._calls.messages import Argument, InputError, InputWarning, Suggestion
from scglean._calls.progress import progress_bar
from scglean._calls.threads import serial_libraries
from scglean._calls.torch_state import default_torch_state
from scglean._genes.fitted import FittedGenes, names_of
from scglean._labels.batches import batch_codes
from scglean._matrix.matrix import as_matrix
from scglean._matrix.summary import summarise
from scglean._torch.device import resolve_device
from scglean.estimators.sdae.denoiser import fit_denoiser
from scglean.estimators.sdae.fit_bounds import FittedBounds, as_levels, fit_bounds
from scglean.estimators.sdae.imputer import Imputer
from scglean.estimators.sdae.inputs import (
    TrainingSample,
    genes_to_impute,
    match_batches,
    read_units,
    require_same_scale,
)
from scglean.estimators.sdae.results_pass import Layout, ResultsPass
from scglean.estimators.sdae.schedule import SCHEDULES, Schedule
from scglean.estimators.sdae.self_check import BASELINES, unbeaten_baselines

#: The paper's network reads counts per million.
_PAPER_LIBRARY = 1e6


class SDAE(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Impute zeros with a stacked denoising autoencoder (scSDAE; Chi and Deng, 2020).

    It takes counts or log-normalised values, and returns log-normalised values. A fit holds some
    molecules out of training, and checks that the network predicts them better than simple fills do.

    Parameters
    ----------
    alpha
        How strongly a zero holds its estimate down: larger values fill in less. With ``"auto"`` it is
        chosen on the held-out molecules, or is 1 with ``schedule="paper"``.
    replace
        With ``"zeros"`` every observed value is kept, and with ``"all"`` those are denoised too.
    schedule
        How the network is built and trained: ``"fast"``, ``"paper"`` for the authors' settings, or a
        :class:`~scglean.estimators.sdae.schedule.Schedule`.
    target_sum
        The total that each cell's counts are normalised to. By default it is that of the median cell.
    fallback
        Whether to impute nothing if the self-check fails. ``"auto"`` means yes, except with
        ``schedule="paper"``. Either way there is a warning.
    check_counts
        Whether to find out what scale the values are on. With False they are taken as counts.
    device
        Where the network is trained: ``"cpu"``, an accelerator such as ``"cuda"``, or ``"auto"``.
    random_state
        The seed of the sample of cells, the held-out molecules and the training.
    progress
        Whether to show a progress bar.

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

    See Also
    --------
    scglean.pp.scsdae_impute : The same method on an AnnData.

    References
    ----------
    Chi W, Deng M (2020). Sparsity-penalized stacked denoising autoencoders for imputing single-cell
    RNA-seq data. Genes 11(5), 532. doi:10.3390/genes11050532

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
    @serial_libraries()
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
        """Train the network on a sample of the cells, and run the self-check.

        Parameters
        ----------
        X
            Cells by genes: an array, a sparse matrix, a table, or a matrix on disk or on Dask.
        y
            It is ignored.
        batches
            Each cell's batch. Each batch keeps its own level of every gene.
        samples
            A table, or one array, of each cell's donor, sample, sex or condition. A gene that one of
            their levels lacks, or one of the ``batches``, is not filled in there.
        mask
            A flag for each gene to impute. By default the 2,000 most variable genes are imputed.
        include
            The columns of further genes to impute.
        exclude
            The columns of genes that are not to be imputed.
        gene_names
            Names by which :meth:`transform` matches the genes. By default they are a table's columns.

        Returns
        -------
        The fitted estimator.
        """
        schedule, alpha = self._checked_parameters()
        matrix = as_matrix(X, progress=self.progress)
        n_cells, n_genes = matrix.shape
        rng = seeded(self.random_state)
        device = resolve_device(self.device, n_cells)
        names = names_of(X, gene_names, n_genes)
        batch_names, codes = batch_codes(batches, n_cells)
        levels = as_levels(samples, batches if len(batch_names) > 1 else None, n_cells)

        # 1. Choose the cells to train on, and the genes to impute.
        summary = summarise(matrix, rng)
        units = read_units(summary, self.target_sum, check_scale=self.check_counts)
        sample = TrainingSample.of(summary, units, batch_names, codes)
        columns = genes_to_impute(sample, mask, include, exclude)

        # 2. Fit the denoiser.
        unit_library = sample.median_library if schedule.loss == "counts" else _PAPER_LIBRARY
        with progress_bar("scSDAE", schedule.n_steps, show=self.progress) as bar:
            denoiser, scores, checked = fit_denoiser(
                sample.cells(columns, unit_library),
                len(sample.batch_names),
                schedule,
                alpha=alpha,
                replace=self.replace,
                rng=rng,
                device=device,
                on_step=bar.update,
            )
        imputer = Imputer(denoiser, units, unit_library, columns, self.replace)

        # 3. Bound what is filled in for each donor, sample and condition.
        bounds = None
        if levels:
            fitted_codes = match_batches(sample.batch_names, batches, n_cells)
            bounds, self_check = fit_bounds(imputer, matrix, fitted_codes, levels, sample, checked)
            scores = dataclasses.replace(scores, self_check=self_check)

        # 4. Act on the self-check.
        unbeaten = unbeaten_baselines(scores.self_check)
        if unbeaten:
            falls_back = self.schedule != "paper" if self.fallback == "auto" else bool(self.fallback)
            warnings.warn(_failed_self_check(unbeaten, falls_back=falls_back), stacklevel=4)
            if falls_back:
                imputer = dataclasses.replace(imputer, replace="nothing")

        self.imputer_ = imputer
        self.bounds_ = bounds
        self.evidence_ = scores
        self.fitted_genes_ = FittedGenes.of(sample.counts, names)
        self.batches_ = sample.batch_names.astype(object)
        return self

    @default_torch_state()
    @serial_libraries()
    def transform(
        self, X: Any, *, batches: np.ndarray | None = None, samples: Any = None, gene_names: Any = None
    ) -> sparse.csr_matrix:
        """Log-normalise cells as in the fit, and fill in the imputed genes.

        Parameters
        ----------
        X
            Cells by genes, on the same scale as those of the fit.
        batches
            Each cell's batch. One that the fit did not see is imputed as the average of those that it did.
        samples
            Each cell's donor, sample, sex or condition. A level keeps the bounds that it had in the fit
            or, if it is new, gets those of its own counts.
        gene_names
            Names by which the genes are matched to those of the fit. By default they are a table's columns.

        Returns
        -------
        A CSR matrix of float32, with the shape of ``X``.
        """
        check_is_fitted(self)
        matrix = as_matrix(X, progress=self.progress)
        n_genes = matrix.shape[1]
        names = names_of(X, gene_names, n_genes)
        remedy = "Fit a model on these cells, or on the genes that both have."
        gene_columns, imputed_genes = self.fitted_genes_.locate(self.imputer_.columns, names, n_genes, remedy)
        require_same_scale(matrix, self.imputer_.units, check_scale=self.check_counts)
        is_as_fitted = np.array_equal(gene_columns, np.arange(n_genes))
        results_pass = ResultsPass.of(
            self,
            matrix,
            Layout(n_genes, gene_columns[imputed_genes]),
            gene_columns=None if is_as_fitted else gene_columns,
            imputed_genes=imputed_genes,
            batches=batches,
            samples=samples,
        )
        layer, _ = results_pass.layer(matrix)
        return layer

    def fit_transform(self, X: Any, y: None = None, **fit_arguments: Any) -> sparse.csr_matrix:
        """Call :meth:`fit`, and then :meth:`transform` with the same ``batches`` and ``samples``."""
        self.fit(X, **fit_arguments)
        return self.transform(X, batches=fit_arguments.get("batches"), samples=fit_arguments.get("samples"))

    def to_arrays(self) -> dict[str, Any]:
        """Return what :meth:`transform` needs, as plain arrays that any AnnData file can hold."""
        check_is_fitted(self)
        arrays = {**self.imputer_.to_arrays(), **self.fitted_genes_.to_arrays()}
        if self.bounds_ is not None:
            arrays["bounds"] = self.bounds_.to_arrays()
        arrays["batches"] = self.batches_
        arrays["check_counts"] = self.check_counts
        return arrays

    @classmethod
    @default_torch_state()
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Make a model that can :meth:`transform`, from :meth:`to_arrays` or ``uns["scsdae"]["model"]``."""
        model = cls(check_counts=bool(arrays["check_counts"]))
        model.imputer_ = Imputer.from_arrays(arrays)
        model.bounds_ = FittedBounds.from_arrays(arrays["bounds"]) if "bounds" in arrays else None
        model.fitted_genes_ = FittedGenes.from_arrays(arrays)
        model.batches_ = np.array(arrays["batches"], dtype=object)
        return model

    @property
    def n_features_in_(self) -> int:
        return len(self.fitted_genes_.shares)

    @property
    def imputed_(self) -> np.ndarray:
        is_imputed = np.zeros(self.n_features_in_, dtype=bool)
        is_imputed[self.imputer_.columns] = self.imputer_.replace != "nothing"
        return is_imputed

    @property
    def alpha_(self) -> float:
        return self.imputer_.denoiser.alpha

    @property
    def passed_(self) -> bool:
        return not unbeaten_baselines(self.evidence_.self_check)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _checked_parameters(self) -> tuple[Schedule, float | None]:
        """Refuse bad parameters, and return the schedule and α, which is None if it is to be chosen."""
        check_parameters(self)
        check_choice("replace", self.replace, ("zeros", "all"))
        check_choice("fallback", self.fallback, ("auto", True, False))
        if self.alpha == "auto":
            alpha = None
        elif isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf:
            alpha = float(self.alpha)
        else:
            raise InputError(Argument("alpha", self.alpha), ' must be "auto" or a number of at least 0.')
        if isinstance(self.schedule, Schedule):
            return self.schedule, alpha
        check_choice("schedule", self.schedule, SCHEDULES)
        return SCHEDULES[self.schedule], alpha


def _failed_self_check(unbeaten: list[str], *, falls_back: bool) -> InputWarning:
    """Word the warning that names the baselines that the network did not beat."""
    baselines = " or ".join(BASELINES[name] for name in unbeaten)
    if falls_back:
        outcome = "Nothing is imputed: the result holds the observed values."
        remedy = Suggestion("fallback", False), " imputes all the same."
    else:
        outcome = "The imputed values may be worse than the data."
        remedy = Suggestion("fallback", True), " leaves the data as it is."
    problem = f"On held-out molecules, scSDAE does not beat {baselines}. {outcome}"
    return InputWarning(problem, remedy=remedy, is_recorded=True)

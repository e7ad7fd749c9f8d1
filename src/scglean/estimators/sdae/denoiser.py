"""The denoiser, which estimates the true levels behind counts, and the steps that fit it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from scglean._calls.threads import side_by_side
from scglean._matrix.cells import Cells
from scglean._torch.device import CPU, to_array, to_indices, to_tensor
from scglean.estimators.metrics.held_out import constant_fill
from scglean.estimators.sdae.bounds import CellBounds
from scglean.estimators.sdae.network import StackedAutoencoder, average_rates
from scglean.estimators.sdae.posterior import MAX_FLOOR_MOLECULES, Prior, fit_dispersion
from scglean.estimators.sdae.schedule import Schedule
from scglean.estimators.sdae.self_check import CheckedEstimates, HeldOutScores, SelfCheck, hold_out
from scglean.estimators.sdae.start import start_from_principal_axes
from scglean.estimators.sdae.training import Training

#: What ``alpha="auto"`` chooses from. At 1 a count has the weight that Bayes' rule gives it. Less
#: would lift zeros above their expected level, merely to match observed values that chance has lifted.
ALPHAS = (1.0, 1.4, 2.0, 2.8, 4.0, 8.0)
#: The gain per molecule that is given up for a larger α, for each value of ``replace``. Only a clear
#: gain is worth moving observed values.
_GAIN_TOLERANCE = {"zeros": 0.0, "all": 0.015}
#: The dispersions are fitted on at most so many cells, which are dense together.
_MAX_DISPERSION_CELLS = 3072
#: The ``max_floor`` of formats 1 and 2, which did not store it. A model's arrays pass through no migration.
_MAX_FLOOR_OF_FORMAT_2 = 0.01


@dataclass(frozen=True)
class Denoiser:
    """A trained network, with the settings of the posterior that turns its output into an estimate."""

    network: StackedAutoencoder
    average: Tensor  #: (n_batches + 1, n_genes), from :func:`average_rates`
    dispersion: Tensor  #: (n_genes,); not used with the paper's loss, whose output is taken as it is
    alpha: float
    max_floor: float = MAX_FLOOR_MOLECULES  #: the most molecules that are added to a prediction

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Denoiser":
        """Rebuild the denoiser on the CPU from the result of :meth:`to_arrays`."""
        return cls(
            network=StackedAutoencoder.from_arrays(arrays["network"]),
            average=to_tensor(arrays["average"], CPU),
            dispersion=to_tensor(arrays["dispersion"], CPU),
            alpha=float(arrays["alpha"]),
            max_floor=float(arrays.get("max_floor", _MAX_FLOOR_OF_FORMAT_2)),
        )

    def to_arrays(self) -> dict[str, Any]:
        """Return plain arrays that any AnnData file can hold."""
        return {
            "network": self.network.to_arrays(),
            "average": to_array(self.average),
            "dispersion": to_array(self.dispersion),
            "alpha": self.alpha,
            "max_floor": self.max_floor,
        }

    def __call__(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """Return the cells' latent points, and the (n_cells, n_genes) estimates in molecules."""
        latent, rates = self.network.predict(cells)
        if not self.network.log_link:
            size_factors = to_tensor(cells.size_factors, rates.device)
            return latent, rates.mul_(size_factors[:, None])
        average = self.average[cells.batches]
        prior = Prior.around(rates, average, cells.size_factors, self.dispersion, self.max_floor)
        counts = to_tensor(cells.counts, rates.device)
        return latent, prior.posterior_mean(counts, self.alpha)


def fit_denoiser(
    cells: Cells,
    n_batches: int,
    schedule: Schedule,
    *,
    alpha: float | None,
    replace: str,
    rng: np.random.Generator,
    device: torch.device,
    on_step: Callable[[], object],
) -> tuple[Denoiser, HeldOutScores, CheckedEstimates]:
    """Train a denoiser on all but some held-out molecules, and score it and the baselines on those.

    An ``alpha`` of None is chosen on the held-out molecules, or is 1 in the paper's loss. The estimates
    behind the scores are returned too, so that they can be scored again once there are bounds.
    """
    # Hold molecules out.
    shuffled_rows = rng.permutation(len(cells))
    cells, held_out = hold_out(cells[shuffled_rows], rng)
    average = to_tensor(average_rates(cells, n_batches), device)
    check = SelfCheck(cells, held_out, average, replace)

    # Train the network.
    schedule = schedule.for_cells(len(cells))
    network = StackedAutoencoder.random(schedule, cells, n_batches, rng, device)
    if schedule.principal_start:
        start_from_principal_axes(network, cells, rng)
    training = Training(network, cells, schedule, 1.0 if alpha is None else alpha, rng, on_step)

    def gain_of_network() -> float:
        _, rates = network.predict(check.seen)
        return check.gain_per_molecule(check.cell_gains(rates))

    training.pretrain()
    gains, stopped_at = training.tune(gain_of_network)
    network.encoder.scale *= schedule.damping

    # Fit the posterior: around the average cell as a baseline, and around the network's output.
    first_cells = cells[:_MAX_DISPERSION_CELLS]
    first_average = average[to_indices(first_cells.batches, device)]
    network_rng, baseline_rng = rng.spawn(2)

    def around_network() -> tuple[Tensor, float, Tensor]:
        if not network.log_link:
            plain = Denoiser(network, average, torch.ones_like(average[0]), training.alpha)
            return plain.dispersion, plain.alpha, plain(check.seen)[1]
        _, rates = network.predict(first_cells)
        return _fit_posterior(rates, first_average, first_cells, check, alpha, network_rng)

    def around_average() -> tuple[Tensor, float, Tensor]:
        return _fit_posterior(first_average, first_average, first_cells, check, None, baseline_rng)

    # A GPU runs one after the other anyway, on the caller's stream.
    fits = (
        side_by_side(around_network, around_average)
        if device == CPU
        else (around_network(), around_average())
    )
    (dispersion, chosen_alpha, estimate), (_, _, independent) = fits
    denoiser = Denoiser(network, average, dispersion, chosen_alpha)

    # Score the estimates.
    constant = to_tensor(constant_fill(to_array(check.counts), check.expected), device)
    estimates = {"constant": constant, "independent": independent, "network": estimate}
    checked = CheckedEstimates(check, shuffled_rows[: len(check.seen)], estimates)
    scores = HeldOutScores(
        self_check=checked.table(CellBounds()),
        history=pd.DataFrame({"step": list(gains), "gain": list(gains.values())}),
        stopped_at=stopped_at,
        n_molecules=check.held_out_totals.sum(),
    )
    # On the CPU it can be pickled for a worker or a machine without a GPU.
    on_cpu = Denoiser.from_arrays(denoiser.to_arrays())
    return on_cpu, scores, checked


def _fit_posterior(
    rates: Tensor,
    average: Tensor,
    cells: Cells,
    check: SelfCheck,
    alpha: float | None,
    rng: np.random.Generator,
) -> tuple[Tensor, float, Tensor]:
    """Return the dispersions around ``rates``, α, and the estimate for the checked cells.

    ``rates`` and ``average`` have a row for each of ``cells``, which start with the checked ones.
    """
    dispersion = fit_dispersion(rates, average, cells, rng)
    prior = Prior.around(rates[: len(check.seen)], check.average, check.seen.size_factors, dispersion)
    if alpha is None:
        alpha = _choose_alpha(prior, check)
    return dispersion, alpha, prior.posterior_mean(check.counts, alpha)


def _choose_alpha(prior: Prior, check: SelfCheck) -> float:
    """Of the α within a standard error of the best, return the largest, which stays closest to the data."""
    cell_gains = {}
    for alpha in ALPHAS:
        estimate = prior.posterior_mean(check.counts, alpha)
        cell_gains[alpha] = check.cell_gains_after_imputing(estimate)
    best_alpha = max(ALPHAS, key=lambda alpha: cell_gains[alpha].sum())
    table = check.compare(cell_gains, best_alpha)
    is_as_good = table["lead"] <= table["error"] + _GAIN_TOLERANCE[check.replace]
    return float(table.index[is_as_good].max())

"""Train a denoiser, choose its α, and check it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from scglean._calls.threads import one_blas_thread
from scglean._matrix.cells import Cells
from scglean._torch.device import to_array, to_indices, to_tensor
from scglean.estimators.metrics.held_out import constant_fill
from scglean.estimators.sdae.bounds import CellBounds
from scglean.estimators.sdae.denoiser import Denoiser
from scglean.estimators.sdae.network import StackedAutoencoder, average_rates
from scglean.estimators.sdae.posterior import Prior, fit_dispersion
from scglean.estimators.sdae.schedule import Schedule
from scglean.estimators.sdae.self_check import CheckedEstimates, SelfCheck, hold_out
from scglean.estimators.sdae.training import Training

#: What ``alpha="auto"`` chooses from. At 1 a count has the weight that Bayes' rule gives it. Less
#: would lift zeros above their expected level, merely to match observed values that chance has lifted.
ALPHAS = (1.0, 1.4, 2.0, 2.8, 4.0, 8.0)
#: Nats per molecule that are given up for a larger α. Only a clear gain is worth moving observed values.
_TOLERANCE = {"zeros": 0.0, "all": 0.015}
#: Cells that the dispersions are fitted on.
_DISPERSION_CELLS = 3072


@dataclass(frozen=True)
class Evidence:
    """What the held-out molecules said."""

    self_check: pd.DataFrame  #: the baselines and ``network``, as :meth:`SelfCheck.compare` gives them
    history: pd.DataFrame  #: the ``gain`` of the network's own output at each checked ``step`` of tuning
    stopped_at: int
    n_molecules: float


@one_blas_thread()
def fit_denoiser(
    cells: Cells,
    n_batches: int,
    schedule: Schedule,
    *,
    alpha: float | None,
    replace: str,
    rng: np.random.Generator,
    device: torch.device,
    tick: Callable[[], object],
) -> tuple[Denoiser, Evidence, CheckedEstimates]:
    """An ``alpha`` of None is chosen on the held-out molecules, or is 1 in the paper's loss.

    The denoiser comes back on the CPU, so that it can be pickled for a worker or a machine without a GPU.
    """
    schedule = schedule.for_cells(len(cells))
    order = rng.permutation(len(cells))
    cells, hidden = hold_out(cells[order], rng)
    average = to_tensor(average_rates(cells, n_batches), device)
    check = SelfCheck(cells, hidden, average, replace)
    network = StackedAutoencoder.random(schedule, cells, n_batches, rng, device)
    training = Training(network, cells, schedule, 1.0 if alpha is None else alpha, rng, tick)
    training.pretrain()
    history, stopped_at = training.tune(lambda: check.gain(check.nats(network.predict(check.seen)[1])))
    network.encoder.scale *= schedule.damping

    some = cells[:_DISPERSION_CELLS]
    flat = average[to_indices(some.batches, device)]
    independent = _best_posterior(flat, flat, some, check, None, rng)[2]
    if network.log_link:
        dispersion, alpha, estimate = _best_posterior(network.predict(some)[1], flat, some, check, alpha, rng)
        denoiser = Denoiser(network, average, dispersion, alpha)
    else:
        denoiser = Denoiser(network, average, torch.ones_like(average[0]), training.alpha)
        estimate = denoiser(check.seen)[1]
    constant = to_tensor(constant_fill(to_array(check.counts), check.expected), device)
    estimates = {"constant": constant, "independent": independent, "network": estimate}
    checked = CheckedEstimates(check, order[: len(check.seen)], estimates)
    curve = pd.DataFrame({"step": list(history), "gain": list(history.values())})
    denoiser = Denoiser.from_arrays(denoiser.to_arrays())
    return denoiser, Evidence(checked.table(CellBounds()), curve, stopped_at, check.molecules.sum()), checked


def _best_posterior(
    rates: torch.Tensor,
    average: torch.Tensor,
    cells: Cells,
    check: SelfCheck,
    alpha: float | None,
    rng: np.random.Generator,
) -> tuple[torch.Tensor, float, torch.Tensor]:
    """The dispersions around ``rates``, α, and the checked cells' estimate. ``cells`` start with those.

    Of the α within a standard error of the best, the largest stays closest to the data.
    """
    dispersion = fit_dispersion(rates, average, cells, rng)
    prior = Prior.around(rates[: len(check.seen)], check.average, check.seen.size_factors, dispersion)
    alphas = ALPHAS if alpha is None else (alpha,)
    nats = {a: check.nats_of_imputed(prior.posterior_mean(check.counts, a)) for a in alphas}
    table = check.compare(nats, max(nats, key=lambda a: nats[a].sum()))
    chosen = float(table.index[table["lead"] <= table["error"] + _TOLERANCE[check.replace]].max())
    return dispersion, chosen, prior.posterior_mean(check.counts, chosen)

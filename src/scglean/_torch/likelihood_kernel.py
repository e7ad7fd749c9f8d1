"""The ZINB loss and its three gradients in one pass, for the CPU.

Each row is first scored as if it held only zeros; its few counts are then gathered, scored
and written over. Both loops vectorise, because exp and log are polynomials here and not
calls into libm. The kernel is serial and releases the GIL: numba's own threads would fight
torch's.

``likelihood`` has the formula. Here ``lost`` is π, ``kept`` is 1 − π, and an array named ``to_x`` is the
gradient of the loss with respect to x: the log of the mean, θ itself, or the logit of π.
"""

import numpy as np
from numba import njit

#: Means and dispersions are held within these, where float32 is finite throughout.
LOG_MEAN_LIMIT = 25.0
MIN_DISPERSION = 1e-6
MAX_DISPERSION = 1e8

f32 = np.float32
# A plain Python number would turn the arithmetic into float64.
_ZERO = f32(0)
_HALF = f32(0.5)
_ONE = f32(1)
_TWO = f32(2)
_THREE = f32(3)
_LOG_2 = f32(np.log(2))
_LOG_2_PI = f32(np.log(2 * np.pi))
#: The bits of √½ as a float32.
_BITS_OF_ROOT_HALF = 0x3F3504F3

# Not "reassoc": the formulas below are arranged to avoid cancellation, and must stay so.
_FAST = {"nnan", "ninf", "nsz", "arcp", "contract"}
_inline = njit(inline="always", fastmath=_FAST, error_model="numpy")
_loop = njit(nogil=True, cache=True, fastmath=_FAST, error_model="numpy")


@_inline
def _exp(x: f32) -> f32:
    """Return exp(x) as 2ⁿ exp(r): a whole n goes into the exponent's bits, and r into a Taylor series."""
    x = max(x, f32(-60))
    whole = np.floor(x * f32(1 / np.log(2)) + _HALF)
    r = x - whole * f32(0.693359375) + whole * f32(2.12194440e-4)  # log 2, in two parts
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    return (_ONE + r * (_ONE + r * (_HALF + r * tail))) * np.int32((np.int32(whole) + 127) << 23).view(f32)


@_inline
def _log1p(excess: f32, x: f32) -> f32:
    """Return log(x), where x = 1 + excess: near 1 only ``excess`` is accurate, and near 0 only ``x``.

    x is split into a power of 2 and a mantissa from √½ to √2, whose logarithm is a series of artanh.
    """
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _BITS_OF_ROOT_HALF) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(f32)
    f = excess if exponent == 0 else mantissa - _ONE
    s = f / (_TWO + f)
    z = s * s
    return f32(exponent) * _LOG_2 + s * (_TWO + z * (f32(2 / 3) + z * (f32(2 / 5) + z * f32(2 / 7))))


@_inline
def _log(x: f32) -> f32:
    return _log1p(x - _ONE, x)


@_inline
def _stirling_error(z: f32) -> tuple[f32, f32]:
    """Return log Γ(z) − ((z − ½) log z − z + ½ log 2π), and its derivative."""
    small = z < _THREE  # where the series needs Γ(z + 3) = z (z + 1) (z + 2) Γ(z)
    inverse = _ONE / (z + _THREE if small else z)
    square = inverse * inverse
    value = inverse * (f32(1 / 12) - square * (f32(1 / 360) - square * f32(1 / 1260)))
    slope = -square * (f32(1 / 12) - square * (f32(1 / 120) - square * f32(1 / 252)))
    over_z = _ONE / z
    over_pair = _ONE / ((z + _ONE) * (z + _TWO))
    shift = _log(_ONE + _THREE * over_z)
    to_value = (z + f32(2.5)) * shift + _log(z * z * over_pair) - _THREE
    to_slope = shift - _HALF * (over_z + inverse) - (z + z + _THREE) * over_pair
    return value + (to_value if small else _ZERO), slope + (to_slope if small else _ZERO)


@_loop
def _split_dropout(logit: np.ndarray, lost: np.ndarray, kept: np.ndarray) -> None:
    """Fill ``lost`` with π, and ``kept`` with 1 − π."""
    for g in range(len(logit)):
        odds = _exp(min(max(logit[g], f32(-30)), f32(30)))
        kept[g] = _ONE / (_ONE + odds)
        lost[g] = odds * kept[g]


@_loop
def _score_as_zeros(
    log_rate: np.ndarray,
    log_size: f32,
    dispersion: np.ndarray,
    lost: np.ndarray,
    kept: np.ndarray,
    mean: np.ndarray,
    loss: np.ndarray,
    to_mean: np.ndarray,
    to_dispersion: np.ndarray,
    to_dropout: np.ndarray,
) -> None:
    """Fill the last five arrays for one cell, as if all its counts were zero."""
    for g in range(len(log_rate)):
        mu = _exp(min(max(log_rate[g] + log_size, f32(-LOG_MEAN_LIMIT)), f32(LOG_MEAN_LIMIT)))
        theta = dispersion[g]
        pi = lost[g]
        ratio = mu / theta
        log_ratio = _log1p(ratio, _ONE + ratio)
        sampled = kept[g] * _exp(-theta * log_ratio)
        chance = sampled / (pi + sampled) if pi > 0 else _ONE  # that the zero is the NB's own
        share = ratio / (_ONE + ratio)
        mean[g] = mu
        loss[g] = -_log(pi + sampled) if pi > 0 else theta * log_ratio
        to_mean[g] = chance * theta * share
        to_dispersion[g] = chance * (log_ratio - share)
        to_dropout[g] = chance - kept[g]


@_loop
def _score_counts(
    n: np.uint32, counts: np.ndarray, means: np.ndarray, thetas: np.ndarray, kept: np.ndarray
) -> None:
    """Overwrite the first ``n`` ``counts`` with their loss, and ``means`` and ``thetas`` with gradients.

    This is the saddle-point form of the NB, in which nothing large is subtracted.
    """
    for k in range(n):
        x = counts[k]
        mu = means[k]
        theta = thetas[k]
        total = x + theta
        inverse = _ONE / (theta + mu)
        excess = (x - mu) * inverse
        growth = total * inverse
        log_growth = _log1p(excess, growth)
        of_total, slope_total = _stirling_error(total)
        of_theta, slope_theta = _stirling_error(theta)
        of_count, _ = _stirling_error(x)
        exponent = theta * log_growth + x * _log1p(-theta * excess / x, growth * mu / x)
        width = _log(np.sqrt(theta / (total * x)) * kept[k]) - _HALF * _LOG_2_PI
        counts[k] = of_theta + of_count - of_total - exponent - width
        means[k] = -theta * excess
        thetas[k] = excess - log_growth - _HALF * x / (theta * total) + slope_theta - slope_total


@njit(nogil=True, cache=True, fastmath=True)
def _total(values: np.ndarray) -> f32:
    """Sum the values. Only here may the compiler reorder additions, so that the loop vectorises."""
    total = _ZERO
    for g in range(len(values)):
        total += values[g]
    return total


@_loop
def _add(source: np.ndarray, target: np.ndarray) -> None:
    for g in range(len(source)):
        target[g] += source[g]


@_loop
def loss_and_gradients(
    indptr: np.ndarray,
    indices: np.ndarray,
    counts: np.ndarray,
    log_sizes: np.ndarray,
    log_rate: np.ndarray,
    dispersion: np.ndarray,
    dropout: np.ndarray,
    to_rate: np.ndarray,
    to_dispersion: np.ndarray,
    to_dropout: np.ndarray,
) -> float:
    """Return the summed loss of CSR counts, fill ``to_rate``, and add to the other two gradients.

    ``dispersion`` and ``dropout`` have a row for each cell or one for all; ``dropout`` has
    none for the plain NB.
    """
    n_cells, n_genes = log_rate.shape
    work = np.zeros((11, n_genes), np.float32)
    # One cell's values for every gene.
    theta = work[0]
    lost = work[1]
    kept = work[2]
    mean = work[3]
    loss = work[4]
    row_dispersion = work[5]
    row_dropout = work[6]
    # The same for its genes with a count, gathered at the front.
    xs = work[7]
    mus = work[8]
    thetas = work[9]
    kepts = work[10]
    genes = np.empty(n_genes, np.uint32)
    kept[:] = 1
    total = 0.0
    for i in range(n_cells):
        if i < len(dispersion):
            for g in range(n_genes):
                theta[g] = min(max(dispersion[i, g], f32(MIN_DISPERSION)), f32(MAX_DISPERSION))
        if i < len(dropout):
            _split_dropout(dropout[i], lost, kept)
        row_rate = to_rate[i]
        _score_as_zeros(
            log_rate[i], log_sizes[i], theta, lost, kept, mean, loss, row_rate, row_dispersion, row_dropout
        )
        n = np.uint32(0)
        for entry in range(np.uint32(indptr[i]), np.uint32(indptr[i + 1])):
            gene = np.uint32(indices[entry])
            x = counts[entry]
            genes[n] = gene
            xs[n] = x
            mus[n] = mean[gene]
            thetas[n] = theta[gene]
            kepts[n] = kept[gene]
            n = np.uint32(n + (x > f32(1e-6)))  # a stored zero is written over by the next entry
        _score_counts(n, xs, mus, thetas, kepts)
        for k in range(n):
            gene = genes[k]
            loss[gene] = xs[k]
            row_rate[gene] = mus[k]
            row_dispersion[gene] = thetas[k]
            row_dropout[gene] = lost[gene]
        total += float(_total(loss))
        _add(row_dispersion, to_dispersion[min(i, len(dispersion) - 1)])
        if len(dropout):
            _add(row_dropout, to_dropout[min(i, len(dropout) - 1)])
    return total

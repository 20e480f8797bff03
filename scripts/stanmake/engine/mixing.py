"""R-hat and effective sample sizes (Vehtari et al. 2021), for many parameters at once.

They equal ArviZ's, which takes one parameter at a time, and so seconds for thousands of effects.
Arrays are parameters by chains by draws.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

TAILS = (0.05, 0.95)


def measures(values: np.ndarray) -> np.ndarray:
    """A row for each parameter: its bulk and tail effective sample sizes, and its R-hat."""
    halves = split(values)
    scores = _normal_scores(halves)
    bulk = effective_size(scores)
    limits = np.quantile(np.sort(values.reshape(len(values), -1)), TAILS, axis=1)
    tails = [effective_size(1.0 * (halves <= limit[:, None, None])) for limit in limits]
    if values.shape[1] == 1:
        # One chain's halves stand for two chains.
        halves = split(halves)
        scores = _normal_scores(halves)
    middle = np.median(np.sort(halves.reshape(len(halves), -1)), axis=1)
    folded = _normal_scores(np.abs(halves - middle[:, None, None]))
    return np.column_stack([bulk, np.min(tails, axis=0), np.fmax(_r_hat(scores), _r_hat(folded))])


def split(values: np.ndarray) -> np.ndarray:
    """Each chain's halves, as chains."""
    half = values.shape[2] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], axis=1)


def effective_size(values: np.ndarray) -> np.ndarray:
    """For the mean, by Geyer's initial monotone sequence. A constant's is the number of draws."""
    count, chains, draws = values.shape
    means = values.mean(axis=2)
    length = 2 ** int(np.ceil(np.log2(2 * draws)))
    spectra = np.fft.rfft(values - means[..., None], length)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power, length)[:, :draws] / draws
    within = covariance[:, :1] * draws / (draws - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    is_constant = total[:, 0] == 0
    correlation = 1 - (within - covariance) / np.where(total > 0, total, 1)
    correlation[:, 0] = 1
    pairs = max((draws - 1) // 2, 1)
    evens = correlation[:, : 2 * pairs : 2]
    sums = evens + correlation[:, 1 : 2 * pairs : 2]
    is_last = sums <= 0
    is_last[:, -1] = True
    rows, last = np.arange(count), is_last.argmax(axis=1)
    falling = np.minimum.accumulate(sums, axis=1)
    before_last = np.where(np.arange(pairs) < last[:, None], falling, 0).sum(axis=1)
    # Half of the last pair steadies the estimate for chains that are better than independent.
    even, pair = evens[rows, last], sums[rows, last]
    spacing = 2 * before_last - 1 + np.where((even > 0) | (pair >= 0), even, 0)
    size = chains * draws
    return np.where(is_constant, size, size / np.maximum(spacing, 1 / np.log10(size)))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantiles of each parameter's ranks. Ties share their mean rank."""
    flat = values.reshape(len(values), -1)
    size, order = flat.shape[1], np.argsort(flat)
    ordered = np.take_along_axis(flat, order, axis=1)
    is_first = np.ones(flat.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=flat.size)
    shared = _scores_by_rank(size)[2 * (firsts % size) + ties - 1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, np.repeat(shared, ties).reshape(flat.shape), axis=1)
    return scores.reshape(values.shape)


@lru_cache(maxsize=8)
def _scores_by_rank(size: int) -> np.ndarray:
    """For ranks 1, 1.5, 2 and so on. SciPy would take longer to import than a small fit takes."""
    ranks = np.arange(2 * size - 1) / 2 + 1
    return np.fromiter(map(NormalDist().inv_cdf, (ranks - 3 / 8) / (size + 1 / 4)), float)


def _r_hat(values: np.ndarray) -> np.ndarray:
    draws = values.shape[2]
    between, within = values.mean(axis=2).var(axis=1, ddof=1), values.var(axis=2, ddof=1)
    with np.errstate(all="ignore"):
        return np.sqrt(between / within.mean(axis=1) + (draws - 1) / draws)

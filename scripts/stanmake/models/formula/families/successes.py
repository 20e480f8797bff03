"""Families for yes or no, and for successes out of trials."""

from typing import Any

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import (
    COUNTS,
    Family,
    LimitableFamily,
    ScipyFamily,
    Support,
    Values,
)
from stanmake.models.formula.families.continuous import PHI, beta_shapes
from stanmake.models.formula.links import LINKS, UNIT_LINKS

MOST_TERMS = 100


def _log_choose(trials: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -special.betaln(y + 1, trials - y + 1) - np.log1p(trials)


def _times(count: np.ndarray, log_chance: np.ndarray) -> np.ndarray:
    """A product in which no occurrence of the impossible counts as zero."""
    return count * np.maximum(log_chance, -1e300)


def _log_first(terms: np.ndarray, n: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The log of a beta-binomial's first probabilities, summed. Each row has its own number."""
    log_term = special.betaln(a, b + n) - special.betaln(a, b)
    total = np.full_like(log_term, -np.inf)
    for k in range(int(np.where(terms > n, 0, terms).max(initial=0))):
        rows = ((k < terms) & (terms <= n))[:, 0]
        total[rows] = np.logaddexp(total[rows], log_term[rows])
        left = n[rows] - k
        log_term[rows] += np.log(left * (a[rows] + k) / ((k + 1) * (b[rows] + left - 1)))
    return np.where(terms > n, 0, total)


def _counts_and_trials(y: np.ndarray, v: Values) -> tuple[np.ndarray, np.ndarray]:
    n = np.broadcast_to(v.trials, (len(v.eta), 1))
    return np.floor(y).clip(-1, n), n


class Bernoulli(Family):
    name = "bernoulli"
    links = UNIT_LINKS
    support = Support("0 or 1 (binomial takes counts out of trials)", discrete=True, low=0, high=1)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        symmetric = LINKS[v.link].log_inverse
        return symmetric((2 * y - 1) * v.eta) if symmetric else np.where(y, v.log_mu, v.log1m_mu)

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        return np.where(y < 1, np.exp(v.log1m_mu), 1)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return (rng.random(v.eta.shape) < v.mu).astype(float)

    def variance(self, v: Values) -> np.ndarray:
        return v.mu * (1 - v.mu)


class Binomial(ScipyFamily):
    name = "binomial"
    links = UNIT_LINKS
    support = COUNTS
    has_trials = True

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        return _log_choose(v.trials, y) + _times(y, v.log_mu) + _times(v.trials - y, v.log1m_mu)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(v.trials.astype(int), v.mu).astype(float)

    def variance(self, v: Values) -> np.ndarray:
        return v.trials * v.mu * (1 - v.mu)

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "binom", (v.trials, v.mu)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        fewer = Values(v.link, v.eta, trials=np.maximum(v.trials - 1, 0))
        return v.trials * v.mu * self.call("cdf", limit - 1, fewer)


class BetaBinomial(LimitableFamily):
    name = "beta_binomial"
    links = UNIT_LINKS
    support = COUNTS
    parameters = (PHI,)
    has_trials = True

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        a, b = beta_shapes(v)
        ratio = special.betaln(a + y, b + (v.trials - y)) - special.betaln(a, b)
        return _log_choose(v.trials, y) + ratio

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        """By summing the shorter tail; where both are long, from a beta with the same moments."""
        (y, n), (a, b) = _counts_and_trials(y, v), beta_shapes(v)
        from_top = y >= n / 2
        terms = np.where(from_top, n - y, y + 1)
        is_long = terms > MOST_TERMS
        near, far = np.where(from_top, b, a), np.where(from_top, a, b)
        total = np.exp(_log_first(np.where(is_long, 0, terms), n, near, far))
        result = np.where(from_top, 1 - total, total)
        if is_long.any():
            shrink = (n - 1) / (v.phi + n)
            smooth = special.betainc(a * shrink, b * shrink, (y + 0.5) / n)
            result = np.where(is_long, smooth, result)
        return result

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        y, n = _counts_and_trials(y, v)
        return _log_first(y + 1, n, *beta_shapes(v))

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        (y, n), (a, b) = _counts_and_trials(y, v), beta_shapes(v)
        return _log_first(n - y, n, b, a)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        (y, n), (a, b) = _counts_and_trials(limit, v), beta_shapes(v)
        return n * v.mu * np.exp(_log_first(y, np.maximum(n - 1, 0), a + 1, b))

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(v.trials.astype(int), rng.beta(*beta_shapes(v))).astype(float)

    def variance(self, v: Values) -> np.ndarray:
        return v.trials * v.mu * (1 - v.mu) * (v.phi + v.trials) / (v.phi + 1)


FAMILIES = [Bernoulli(), Binomial(), BetaBinomial()]

"""Families for counts with no upper limit."""

from typing import Any

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import COUNTS, Parameter, ScipyFamily, Values
from stanmake.models.formula.links import COUNT_LINKS
from stanmake.models.formula.priors import Prior

# Wide priors give rates that no generator can draw from.
LARGEST_RATE = 1e15


def draw_poisson(rate: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rate >= 0, rng.poisson(np.fmin(np.abs(rate), LARGEST_RATE)), np.nan)


class Poisson(ScipyFamily):
    name = "poisson"
    links = COUNT_LINKS
    support = COUNTS

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        return y * v.log_mu - v.mu - special.gammaln(y + 1)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return draw_poisson(v.mu, rng)

    def variance(self, v: Values) -> np.ndarray:
        return v.mu

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "poisson", (v.mu,)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        return v.mu * self.call("cdf", limit - 1, v)


class Negbinomial(ScipyFamily):
    name = "negbinomial"
    links = COUNT_LINKS
    support = COUNTS
    parameters = (Parameter("shape", "log", Prior("lognormal", (1, 2)), start=1),)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        # Counts repeat, and the gamma functions are the costly part.
        distinct, index = np.unique(y, return_inverse=True) if len(v.shape) == 1 else (y, None)
        counts = distinct.reshape(-1, 1)
        ways = -special.betaln(v.shape, counts + 1) - np.log(counts + v.shape)
        ways = ways if index is None else ways[index.ravel()]
        return ways + y * (v.log_mu - np.log(v.shape)) - (y + v.shape) * np.log1p(v.mu / v.shape)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return draw_poisson(rng.standard_gamma(v.shape, v.eta.shape) * v.mu / v.shape, rng)

    def variance(self, v: Values) -> np.ndarray:
        return v.mu + v.mu**2 / v.shape

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "nbinom", (v.shape, v.shape / (v.shape + v.mu))

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        below = special.betainc(v.shape + 1, np.maximum(limit, 1), v.shape / (v.shape + v.mu))
        return np.where(limit >= 1, v.mu * below, 0)


FAMILIES = [Poisson(), Negbinomial()]

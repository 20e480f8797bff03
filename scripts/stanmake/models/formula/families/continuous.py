"""Families for measurements."""

from typing import Any

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import (
    POSITIVE,
    REAL,
    SIGMA,
    LimitableFamily,
    Parameter,
    ScipyFamily,
    Support,
    Values,
)
from stanmake.models.formula.links import POSITIVE_LINKS, REAL_LINKS, UNIT_LINKS
from stanmake.models.formula.priors import Prior

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
PHI = Parameter("phi", "log", Prior("lognormal", (2, 2)), start=2)


class Gaussian(ScipyFamily):
    name = "gaussian"
    links = REAL_LINKS
    support = REAL
    parameters = (SIGMA,)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        return -0.5 * np.square((y - v.mu) / v.sigma) - (np.log(v.sigma) + LOG_ROOT_TWO_PI)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return v.mu + v.sigma * rng.standard_normal(v.eta.shape)

    def variance(self, v: Values) -> np.ndarray:
        return v.sigma**2

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "norm", (v.mu, v.sigma)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        return v.mu * self.call("cdf", limit, v) - v.sigma**2 * self.call("pdf", limit, v)


class Student(ScipyFamily):
    name = "student"
    links = REAL_LINKS
    support = REAL
    parameters = (SIGMA, Parameter("nu", "logm1", Prior("gamma", (2, 0.1)), start=2))

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        constant = special.betaln(0.5, v.nu / 2) + np.log(v.sigma * np.sqrt(v.nu))
        return -(v.nu + 1) / 2 * np.log1p(np.square((y - v.mu) / v.sigma) / v.nu) - constant

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return v.mu + v.sigma * rng.standard_t(v.nu, v.eta.shape)

    def variance(self, v: Values) -> np.ndarray:
        return np.where(v.nu > 2, v.sigma**2 * v.nu / (v.nu - 2), np.inf)

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "t", (v.nu, v.mu, v.sigma)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        tail = (v.nu * v.sigma**2 + (limit - v.mu) ** 2) / (v.nu - 1) * self.call("pdf", limit, v)
        return v.mu * self.call("cdf", limit, v) - tail


class Lognormal(ScipyFamily):
    name = "lognormal"
    is_logged = True
    mean_is_affine = False
    links = ("identity",)
    support = POSITIVE
    parameters = (SIGMA,)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        return Gaussian().log_density(np.log(y), v) - np.log(y)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return np.exp(Gaussian().draw(v, rng))

    def mean(self, v: Values) -> np.ndarray:
        return np.exp(v.mu + v.sigma**2 / 2)

    def variance(self, v: Values) -> np.ndarray:
        return np.expm1(v.sigma**2) * self.mean(v) ** 2

    def like_mu(self, y: np.ndarray) -> np.ndarray:
        return np.log(y)

    def link_variance(self, v: Values) -> np.ndarray:
        return v.sigma**2

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "lognorm", (v.sigma, 0, np.exp(v.mu))

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        return self.mean(v) * special.ndtr((np.log(limit) - v.mu) / v.sigma - v.sigma)


class Gamma(ScipyFamily):
    name = "gamma"
    links = POSITIVE_LINKS
    support = POSITIVE
    parameters = (Parameter("shape", "log", Prior("lognormal", (1.5, 2.5)), start=1),)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        constant = v.shape * np.log(v.shape) - special.gammaln(v.shape)
        return v.shape * (np.log(y) - v.log_mu - y / v.mu) - np.log(y) + constant

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        draws = rng.standard_gamma(v.shape, v.eta.shape) * v.mu / v.shape
        return np.where(v.mu > 0, np.maximum(draws, 1e-300), np.nan)

    def variance(self, v: Values) -> np.ndarray:
        return v.mu**2 / v.shape

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "gamma", (v.shape, 0, v.mu / v.shape)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        return v.mu * special.gammainc(v.shape + 1, limit * v.shape / v.mu)


class Weibull(LimitableFamily):
    name = "weibull"
    links = POSITIVE_LINKS
    support = POSITIVE
    parameters: tuple[Parameter, ...] = (
        Parameter("shape", "log", Prior("lognormal", (0.5, 1.5)), start=0.5),
    )

    def _shape(self, v: Values) -> np.ndarray | float:
        return v.shape

    def _log_scale(self, v: Values) -> np.ndarray:
        return v.log_mu - special.gammaln(1 + 1 / self._shape(v))

    def _log_hazard(self, y: np.ndarray, v: Values) -> np.ndarray:
        """Accumulated up to y."""
        return self._shape(v) * (np.log(y.clip(0)) - self._log_scale(v))

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        log_hazard = self._log_hazard(y, v)
        return log_hazard - np.exp(log_hazard) + np.log(self._shape(v)) - np.log(y)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return np.maximum(self.quantile(rng.random(v.eta.shape), v), 1e-300)

    def variance(self, v: Values) -> np.ndarray:
        step = 1 / self._shape(v)
        return v.mu**2 * np.expm1(special.gammaln(1 + 2 * step) - 2 * special.gammaln(1 + step))

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        return -np.exp(self._log_hazard(y, v))

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        return np.log(-np.expm1(self.log_above(y, v)))

    def quantile(self, share: np.ndarray, v: Values) -> np.ndarray:
        return np.exp(self._log_scale(v) + np.log(-np.log1p(-share)) / self._shape(v))

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        return v.mu * special.gammainc(1 + 1 / self._shape(v), np.exp(self._log_hazard(limit, v)))


class Exponential(Weibull):
    name = "exponential"
    parameters = ()

    def _shape(self, v: Values) -> float:
        return 1.0


class Beta(ScipyFamily):
    name = "beta"
    links = UNIT_LINKS
    support = Support("strictly between 0 and 1", low=0, high=1)
    parameters = (PHI,)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        a, b = beta_shapes(v)
        return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - special.betaln(a, b)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return rng.beta(*beta_shapes(v)).clip(1e-300, 1 - 1e-16)

    def variance(self, v: Values) -> np.ndarray:
        return v.mu * (1 - v.mu) / (1 + v.phi)

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        return "beta", beta_shapes(v)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        a, b = beta_shapes(v)
        return v.mu * special.betainc(a + 1, b, limit)


def beta_shapes(v: Values) -> tuple[np.ndarray, np.ndarray]:
    return np.maximum(v.mu * v.phi, 1e-300), np.maximum(np.exp(v.log1m_mu) * v.phi, 1e-300)


FAMILIES = [Gaussian(), Student(), Lognormal(), Gamma(), Weibull(), Exponential(), Beta()]

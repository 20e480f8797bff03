"""What a family has to say in Python. Its twin in Stan is stan/formula/families/NAME.stan."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stanmake import late
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.priors import Prior

# A quantile is sought within this many sds of the mean, which hold all but 1e-12 (Chebyshev).
FARTHEST = 1e6
HALVINGS = 64


class Values:
    """A family's arguments, as arrays that broadcast to rows by draws.

    For a stacked family, `eta` has the levels after the first along a further, leading axis.
    """

    def __init__(self, link: str, eta: np.ndarray, **others: np.ndarray) -> None:
        self.link = link
        self.eta = eta
        self.others = others

    def __getattr__(self, name: str) -> np.ndarray:
        if name in self.__dict__.get("others", {}):
            return self.others[name]
        raise AttributeError(name)

    @cached_property
    def mu(self) -> np.ndarray:
        return LINKS[self.link].inverse(self.eta)

    @cached_property
    def log_mu(self) -> np.ndarray:
        precise = LINKS[self.link].log_inverse
        return precise(self.eta) if precise else np.log(self.mu)

    @cached_property
    def log1m_mu(self) -> np.ndarray:
        precise = LINKS[self.link].log_complement
        return precise(self.eta) if precise else np.log1p(-self.mu)

    def take(self, rows: np.ndarray) -> "Values":
        by_row = {k: v[rows] for k, v in self.others.items() if v.ndim == 2 and len(v) > 1}
        return Values(self.link, self.eta[..., rows, :], **(self.others | by_row))


@dataclass(frozen=True)
class Parameter:
    """A parameter beyond the mean. A default of None scales with the response."""

    name: str
    link: str
    default: Prior | None
    start: float = 0.0


@dataclass(frozen=True)
class Support:
    words: str
    discrete: bool = False
    low: float = -np.inf
    high: float = np.inf
    # The ends of a continuous range that are themselves possible.
    closed: tuple[float, ...] = ()

    def holds(self, y: np.ndarray) -> np.ndarray:
        if self.discrete:
            return (y >= self.low) & (y <= self.high) & (y % 1 == 0)
        return ((y > self.low) & (y < self.high)) | np.isin(y, self.closed)


SIGMA = Parameter("sigma", "log", None)
REAL = Support("a number")
POSITIVE = Support("above 0", low=0)
ZERO_OR_MORE = Support("0 or more", low=0, closed=(0,))
COUNTS = Support("a whole number, 0 or more", discrete=True, low=0)


def probability(name: str) -> Parameter:
    return Parameter(name, "logit", Prior("beta", (1, 1)), start=-1)


class Family:
    name: str
    links: tuple[str, ...]
    support: Support
    parameters: tuple[Parameter, ...] = ()
    # Parameters that it has only where they are given a formula.
    optional: tuple[Parameter, ...] = ()
    has_trials = False
    is_ordinal = False
    # Whether each level but the first has a linear predictor: its log odds against the first.
    is_stacked = False
    # Whether a response is several columns, which are parts of a whole.
    has_parts = False
    is_circular = False
    # Whether two ordered cuts on the link's scale say how often the ends of its range occur.
    has_cuts = False
    # Whether mu is on the scale of the response's logarithm.
    is_logged = False
    # Whether the mean is a straight line in mu, so that averaging mu averages it.
    mean_is_affine = True
    # Responses that have a probability of their own, apart from the rest of the distribution.
    atoms: tuple[float, ...] = ()

    @property
    def has_latent_scale(self) -> bool:
        """Whether there is one scale on which the predictors' and the residual variances add."""
        return not (self.is_stacked or self.is_circular)

    def parameters_for(self, mean: float) -> tuple[Parameter, ...]:
        """Its parameters, with defaults that suit responses of about this size."""
        return self.parameters

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        raise NotImplementedError

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        """The distribution function."""
        raise NotImplementedError

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def mean(self, v: Values) -> np.ndarray:
        """Per trial, where there are trials."""
        return v.mu

    def variance(self, v: Values) -> np.ndarray:
        raise NotImplementedError

    def like_mu(self, y: np.ndarray) -> np.ndarray:
        """Responses on the scale of mu, which default priors are scaled to."""
        return y

    def link_variance(self, v: Values) -> np.ndarray | float:
        """One response's variance on the link's scale (Nakagawa, Johnson and Schielzeth 2017)."""
        link = LINKS[v.link]
        if self.support.discrete and link.latent_variance:
            return link.latent_variance
        one_trial = Values(v.link, v.eta, **v.others | {"trials": np.ones((1, 1))})
        variance = self.variance(one_trial)
        if v.link == "log":
            return np.log1p(variance / v.mu**2)
        if v.link == "identity":
            return variance
        # The delta method, with the inverse link's slope from a small step.
        step = 1e-5 * np.maximum(np.abs(v.eta), 1e-3)
        return (
            variance * (2 * step / (link.inverse(v.eta + step) - link.inverse(v.eta - step))) ** 2
        )


class LimitableFamily(Family):
    """A family with a distribution function, which cens() and trunc() can wrap.

    Its tails take any limit, whether infinite or outside its range.
    """

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        """The log probability of y or less."""
        raise NotImplementedError

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        raise NotImplementedError

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        """The expectation of y where y <= limit, and of zero elsewhere."""
        raise NotImplementedError

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        return np.exp(self.log_below(y, v))

    def whole_mean(self, v: Values) -> np.ndarray:
        """Of all trials together."""
        return self.mean(v) * v.trials if self.has_trials else self.mean(v)

    def quantile(self, share: np.ndarray, v: Values) -> np.ndarray:
        mean, reach = self.whole_mean(v), FARTHEST * np.sqrt(self.variance(v))
        low, high = np.maximum(mean - reach, self.support.low), mean + reach
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            is_past = self.at_most(middle, v) >= share
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        return np.round(high) if self.support.discrete else np.where(low == 0, 0, high)


class ScipyFamily(LimitableFamily):
    """One whose distribution function SciPy has."""

    def scipy(self, v: Values) -> tuple[str, tuple[Any, ...]]:
        """The name and arguments of the same distribution in scipy.stats."""
        raise NotImplementedError

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        return self.call("logcdf", y, v)

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        return self.call("logsf", y, v)

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        return self.call("cdf", y, v)

    def quantile(self, share: np.ndarray, v: Values) -> np.ndarray:
        return self.call("ppf", share, v)

    def call(self, method: str, at: np.ndarray, v: Values) -> np.ndarray:
        stats = late.module("scipy.stats")
        name, arguments = self.scipy(v)
        return getattr(getattr(stats, name), method)(at, *arguments)

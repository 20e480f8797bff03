"""The Tweedie family: the sum of a Poisson number of gamma amounts, and so zero or more.

Its variance is phi * mu^power. Its density and tails are series over that number, whose terms
rise to one peak and fall (Dunn and Smyth 2005). stan/formula/families/tweedie.stan has the twin.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import (
    ZERO_OR_MORE,
    LimitableFamily,
    Parameter,
    Values,
)
from stanmake.models.formula.families.counts import draw_poisson
from stanmake.models.formula.priors import Prior, rounded

PHI = Parameter("phi", "log", Prior("lognormal", (0, 2)))
POWER = Parameter("power", "logitm1", Prior("uniform", (1, 2)))
# Terms whose logs are this far below the peak's are lost in rounding.
DEPTH = 38
# Terms that follow a bell with an sd of this many strides have the same sum at any stride.
STRIDES_AN_SD = 1.5
# Up to here, all cells take the same terms, whose gamma functions they then share.
MOST_SHARED = 120
LARGEST_PEAK = 1e9
# Only a power within 0.001 of 1 asks for more.
MOST_TERMS = 1000
Incomplete = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _events(amount: np.ndarray, v: Values) -> np.ndarray:
    """The likeliest number for this amount. At mu, it is the Poisson's rate."""
    return amount ** (2 - v.power) / (v.phi * (2 - v.power))


def _gamma(v: Values) -> tuple[np.ndarray, np.ndarray]:
    """The shape and the scale of one event's amount."""
    return (2 - v.power) / (v.power - 1), v.phi * (v.power - 1) * v.mu ** (v.power - 1)


def _series(
    peak: np.ndarray, depth: np.ndarray | float, v: Values
) -> tuple[Iterator[np.ndarray], np.ndarray | float]:
    """The numbers whose terms count, and the stride between them."""
    peak = np.fmin(np.fmax(peak, 1), LARGEST_PEAK)
    reach = np.sqrt(2 * peak * depth)
    low, high = np.floor(peak - reach).clip(1), np.ceil(peak + reach + 2 * depth / 3)
    if (most := high.max(initial=1)) <= MOST_SHARED:
        return iter(np.arange(1, most + 1)), 1.0
    stride = np.floor(np.sqrt(low * (v.power - 1)) / STRIDES_AN_SD).clip(1)
    steps = np.ceil((high - low) / stride).max()
    return (low + k * stride for k in np.arange(np.fmin(steps, MOST_TERMS) + 1)), stride


def _over_events(
    incomplete: Incomplete, y: np.ndarray, near: np.ndarray, v: Values, more_shape: int = 0
) -> np.ndarray:
    """An incomplete gamma function, summed over one or more events by their Poisson chances."""
    rate, (shape, scale) = _events(v.mu, v), _gamma(v)
    numbers, stride = _series(_events(near, v), DEPTH, v)
    total, log_rate, scaled = np.zeros(()), np.log(rate), y.clip(0) / scale
    for number in numbers:
        chance = np.exp(number * log_rate - rate - special.gammaln(number + 1))
        total = total + chance * number**more_shape * incomplete(
            number * shape + more_shape, scaled
        )
    return total * stride


class Tweedie(LimitableFamily):
    name = "tweedie"
    links = ("log",)
    support = ZERO_OR_MORE
    parameters = (PHI, POWER)
    atoms = (0,)

    def parameters_for(self, mean: float) -> tuple[Parameter, ...]:
        # phi has the response's units to the power 2 - power, so its prior covers every power.
        size = float(np.log(mean)) if mean > 0 else 0.0
        default = rounded("lognormal", size / 2, 2 + abs(size))
        return replace(PHI, default=default, start=size / 2), POWER

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        result = -_events(v.mu, v)
        if (positive := y[:, 0] > 0).any():
            result[positive] += self._log_positive(y[positive], v.take(positive))
        return result

    def _log_positive(self, y: np.ndarray, v: Values) -> np.ndarray:
        (shape, scale), peak = _gamma(v), _events(y, v)
        log_base = (1 + shape) * np.log(peak) + shape * np.log(shape)

        def log_term(number: np.ndarray) -> np.ndarray:
            ways = special.gammaln(number + 1) + special.gammaln(number * shape)
            return number * log_base - ways

        before = np.floor(peak).clip(1)
        top, total = np.maximum(log_term(before), log_term(before + 1)), np.zeros(())
        numbers, stride = _series(peak, DEPTH * (v.power - 1), v)
        for number in numbers:
            total = total + np.exp(log_term(number) - top)
        return top + np.log(total * stride) - np.log(y) - y / scale

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        positive = _over_events(special.gammainc, y, np.minimum(y.clip(0), v.mu), v)
        below = np.logaddexp(-_events(v.mu, v), np.log(positive))
        return np.where(y < 0, -np.inf, np.minimum(below, 0))

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        near = np.maximum(np.where(np.isinf(y), 0, y), v.mu)
        above = np.log(_over_events(special.gammaincc, y, near, v))
        return np.where(y < 0, 0, np.minimum(above, 0))

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        shape, scale = _gamma(v)
        near = np.minimum(limit.clip(0), v.mu)
        return shape * scale * _over_events(special.gammainc, limit, near, v, more_shape=1)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        (shape, scale), events = _gamma(v), draw_poisson(_events(v.mu, v), rng)
        amounts = np.maximum(scale * rng.standard_gamma(events * shape), 1e-300)
        return np.where(events == 0, 0, amounts)

    def variance(self, v: Values) -> np.ndarray:
        return v.phi * v.mu**v.power


FAMILIES = [Tweedie()]

"""Families that give zeros, or zeros and ones, a probability of their own."""

import numpy as np

from stanmake.models.formula.families.base import (
    Family,
    LimitableFamily,
    Support,
    Values,
    probability,
)
from stanmake.models.formula.families.continuous import Beta, Gamma, Lognormal
from stanmake.models.formula.families.counts import Negbinomial, Poisson
from stanmake.models.formula.limits import draw_between


class _Mixture(Family):
    atoms: tuple[float, ...] = (0,)
    prefix: str
    chances: tuple[str, ...]

    def __init__(self, base: LimitableFamily) -> None:
        self.base = base
        self.name = f"{self.prefix}_{base.name}"
        self.links, self.is_logged = base.links, base.is_logged
        self.parameters = (*base.parameters, *map(probability, self.chances))
        self.support = base.support
        # A hurdle rescales counts by their chance of passing zero, which depends on mu.
        rescales = self.prefix == "hurdle" and base.support.discrete
        self.mean_is_affine = base.mean_is_affine and not rescales
        if not base.support.discrete:
            high = base.support.high
            words = "0 or more" if np.isinf(high) else "from 0 to 1"
            self.support = Support(words, low=0, high=high, has_ends=True)

    def base_share(self, v: Values) -> np.ndarray:
        """The factor on the base distribution, away from the atoms."""
        raise NotImplementedError

    def ones(self, v: Values) -> np.ndarray | float:
        return 0.0

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        above = self.base_share(v) * self.base.call("sf", y, v)
        return 1 - above - np.where(y < 1, self.ones(v), 0)

    def mean(self, v: Values) -> np.ndarray:
        return self.base_share(v) * self.base.mean(v) + self.ones(v)

    def variance(self, v: Values) -> np.ndarray:
        second = self.base.variance(v) + self.base.mean(v) ** 2
        return self.base_share(v) * second + self.ones(v) - self.mean(v) ** 2

    def link_variance(self, v: Values) -> np.ndarray | float:
        """The link belongs to the base distribution, which the atoms are no part of."""
        return self.base.link_variance(v)

    def like_mu(self, y: np.ndarray) -> np.ndarray:
        return self.base.like_mu(y[~np.isin(y, self.atoms)])


class ZeroInflated(_Mixture):
    prefix = "zero_inflated"
    chances = ("zi",)

    def base_share(self, v: Values) -> np.ndarray:
        return 1 - v.zi

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        counted = np.log1p(-v.zi) + self.base.log_density(y, v)
        return np.logaddexp(np.log(v.zi), counted, out=counted, where=y == 0)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(v.eta.shape) < v.zi, 0, self.base.draw(v, rng))


class Hurdle(_Mixture):
    prefix = "hurdle"
    chances = ("hu",)

    def _base_above_zero(self, v: Values) -> np.ndarray | float:
        if not self.support.discrete:
            return 1.0
        return -np.expm1(self.base.log_density(np.zeros((len(v.eta), 1)), v))

    def base_share(self, v: Values) -> np.ndarray:
        return (1 - v.hu) / self._base_above_zero(v)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        positive = np.log(self.base_share(v)) + self.base.log_density(np.where(y == 0, 1, y), v)
        return np.where(y == 0, np.log(v.hu), positive)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        positive = draw_between(self.base, np.zeros(1), np.full(1, np.inf), v, rng)
        return np.where(rng.random(v.eta.shape) < v.hu, 0, positive)


class ZeroOneInflated(_Mixture):
    prefix = "zero_one_inflated"
    chances = ("zoi", "coi")
    atoms = (0, 1)

    def base_share(self, v: Values) -> np.ndarray:
        return 1 - v.zoi

    def ones(self, v: Values) -> np.ndarray:
        return v.zoi * v.coi

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        at_end = np.isin(y, self.atoms)
        between = np.log1p(-v.zoi) + self.base.log_density(np.where(at_end, 0.5, y), v)
        return np.where(at_end, np.log(v.zoi * np.where(y == 1, v.coi, 1 - v.coi)), between)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        at_end, one = rng.random((2, *v.eta.shape))
        return np.where(at_end < v.zoi, one < v.coi, self.base.draw(v, rng))


FAMILIES = [
    ZeroInflated(Poisson()),
    ZeroInflated(Negbinomial()),
    *(Hurdle(base) for base in (Poisson(), Negbinomial(), Gamma(), Lognormal())),
    ZeroOneInflated(Beta()),
]

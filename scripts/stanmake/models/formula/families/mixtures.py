"""Families that give zeros, or zeros and ones, a probability of their own."""

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import (
    ZERO_OR_MORE,
    LimitableFamily,
    Support,
    Values,
    probability,
)
from stanmake.models.formula.families.continuous import Beta, Gamma, Lognormal
from stanmake.models.formula.families.counts import Negbinomial, Poisson
from stanmake.models.formula.families.successes import Binomial
from stanmake.models.formula.limits import draw_between

BOTH_ENDS = Support("from 0 to 1", low=0, high=1, closed=(0, 1))
ZERO_END = Support("at least 0, and below 1", low=0, high=1, closed=(0,))


class _Mixture(LimitableFamily):
    atoms: tuple[float, ...] = (0,)

    def __init__(
        self, prefix: str, base: LimitableFamily, *chances: str, support: Support | None = None
    ) -> None:
        self.base = base
        self.name = f"{prefix}_{base.name}"
        self.links, self.is_logged, self.has_trials = base.links, base.is_logged, base.has_trials
        self.parameters = (*base.parameters, *map(probability, chances))
        self.support = support or base.support
        self.mean_is_affine = base.mean_is_affine

    def base_share(self, v: Values) -> np.ndarray:
        """The factor on the base distribution, away from the atoms."""
        raise NotImplementedError

    def zeros(self, v: Values) -> np.ndarray:
        return np.exp(self.log_density(np.zeros((len(v.eta), 1)), v))

    def ones(self, v: Values) -> np.ndarray | float:
        """The probability of a 1 that is an atom."""
        return 0.0

    def _base_zeros(self, v: Values) -> np.ndarray | float:
        return self.base.at_most(np.zeros((1, 1)), v) if self.support.discrete else 0.0

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        of_base = np.log(self.base_share(v)) + self.base.log_above(y, v)
        above = np.logaddexp(of_base, np.log(np.where(y < 1, self.ones(v), 0)))
        return np.where(y < 0, 0, np.minimum(above, 0))

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        # With the zeros in it, this tail is never thin enough to be lost in rounding.
        return np.log(-np.expm1(self.log_above(y, v)))

    def quantile(self, share: np.ndarray, v: Values) -> np.ndarray:
        past_zero = (share - self.zeros(v)) / self.base_share(v)
        of_base = self.base.quantile((self._base_zeros(v) + past_zero).clip(0, 1 - 1e-15), v)
        return np.select([past_zero <= 0, share > 1 - self.ones(v)], [0, 1], of_base)

    def mean(self, v: Values) -> np.ndarray:
        return self.base_share(v) * self.base.mean(v) + self.ones(v)

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        of_base = np.where(limit > 0, self.base.mean_below(limit, v), 0)
        return self.base_share(v) * of_base + np.where(limit < 1, 0, self.ones(v))

    def variance(self, v: Values) -> np.ndarray:
        second = self.base.variance(v) + self.base.whole_mean(v) ** 2
        return self.base_share(v) * second + self.ones(v) - self.whole_mean(v) ** 2

    def link_variance(self, v: Values) -> np.ndarray | float:
        """The link belongs to the base distribution, which the atoms are no part of."""
        return self.base.link_variance(v)

    def like_mu(self, y: np.ndarray) -> np.ndarray:
        return self.base.like_mu(y[~np.isin(y, self.atoms)])


class ZeroInflated(_Mixture):
    """Counts with more zeros than their own."""

    def __init__(self, base: LimitableFamily) -> None:
        super().__init__("zero_inflated", base, "zi")

    def base_share(self, v: Values) -> np.ndarray:
        return 1 - v.zi

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        counted = np.log1p(-v.zi) + self.base.log_density(y, v)
        return np.logaddexp(np.log(v.zi), counted, out=counted, where=y == 0)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return np.where(rng.random(v.eta.shape) < v.zi, 0, self.base.draw(v, rng))


class Hurdle(_Mixture):
    """Zeros come from one chance alone, and all else from the base above zero."""

    def __init__(
        self, prefix: str, base: LimitableFamily, chance: str, support: Support | None = None
    ) -> None:
        super().__init__(prefix, base, chance, support=support)
        self.chance = chance
        # Counts are rescaled by their chance of passing zero, which depends on mu.
        self.mean_is_affine = base.mean_is_affine and not base.support.discrete

    def zeros(self, v: Values) -> np.ndarray:
        return v.others[self.chance]

    def _base_above_zero(self, v: Values) -> np.ndarray | float:
        if not self.support.discrete:
            return 1.0
        return -np.expm1(self.base.log_density(np.zeros((len(v.eta), 1)), v))

    def base_share(self, v: Values) -> np.ndarray:
        return (1 - self.zeros(v)) / self._base_above_zero(v)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        inside = np.where(y == 0, min(1, self.support.high / 2), y)
        positive = np.log(self.base_share(v)) + self.base.log_density(inside, v)
        return np.where(y == 0, np.log(self.zeros(v)), positive)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        positive = draw_between(self.base, np.zeros(1), np.full(1, np.inf), v, rng)
        return np.where(rng.random(v.eta.shape) < self.zeros(v), 0, positive)


class _BothEnds(_Mixture):
    atoms = (0, 1)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        at_end = np.isin(y, self.atoms)
        between = np.log(self.base_share(v)) + self.base.log_density(np.where(at_end, 0.5, y), v)
        return np.where(at_end, np.log(np.where(y == 1, self.ones(v), self.zeros(v))), between)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        share = rng.random(v.eta.shape)
        at_ends = [share < self.zeros(v), share > 1 - self.ones(v)]
        return np.select(at_ends, [0, 1], self.base.draw(v, rng))


class ZeroOneInflated(_BothEnds):
    def __init__(self) -> None:
        super().__init__("zero_one_inflated", Beta(), "zoi", "coi", support=BOTH_ENDS)

    def base_share(self, v: Values) -> np.ndarray:
        return 1 - v.zoi

    def zeros(self, v: Values) -> np.ndarray:
        return v.zoi * (1 - v.coi)

    def ones(self, v: Values) -> np.ndarray:
        return v.zoi * v.coi


class OrderedBeta(_BothEnds):
    """The mean's linear predictor also decides, by two cuts, how often the ends occur."""

    has_cuts = True

    def __init__(self) -> None:
        super().__init__("ordered", Beta(), support=BOTH_ENDS)
        self.links, self.mean_is_affine = ("logit",), False

    def base_share(self, v: Values) -> np.ndarray:
        inside = special.expit(v.eta - v.low_cut) * special.expit(v.high_cut - v.eta)
        return inside * -np.expm1(v.low_cut - v.high_cut)

    def zeros(self, v: Values) -> np.ndarray:
        return special.expit(v.low_cut - v.eta)

    def ones(self, v: Values) -> np.ndarray:
        return special.expit(v.eta - v.high_cut)


FAMILIES = [
    *(ZeroInflated(base) for base in (Poisson(), Negbinomial(), Binomial())),
    *(Hurdle("hurdle", base, "hu") for base in (Poisson(), Negbinomial())),
    *(Hurdle("hurdle", base, "hu", ZERO_OR_MORE) for base in (Gamma(), Lognormal())),
    # A beta has no zeros of its own, so brms's name stands for a hurdle.
    Hurdle("zero_inflated", Beta(), "zi", ZERO_END),
    ZeroOneInflated(),
    OrderedBeta(),
]

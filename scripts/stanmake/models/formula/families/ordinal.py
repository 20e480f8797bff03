"""Families for ordered categories, numbered from 1.

The linear predictor already has the first threshold subtracted. `steps` holds each threshold's
distance from the first, as thresholds by 1 by draws.
"""

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import COUNTS, Family, Parameter, Values
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.priors import Prior


class Choice(Family):
    """A response that is one of several levels."""

    support = COUNTS
    mean_is_affine = False

    def log_chances(self, v: Values) -> np.ndarray:
        """Levels by rows by draws."""
        raise NotImplementedError

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        return _of_level(self.log_chances(v), y)

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        return _of_level(self.mean(v).cumsum(axis=0), y)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        below = self.mean(v)[:-1].cumsum(axis=0)
        return 1.0 + (rng.random(below.shape[1:]) > below).sum(axis=0)

    def mean(self, v: Values) -> np.ndarray:
        """Each level's probability, as levels by rows by draws."""
        return np.exp(self.log_chances(v))


def _of_level(by_level: np.ndarray, y: np.ndarray) -> np.ndarray:
    levels = y[:, 0].astype(int) - 1
    return by_level[levels, np.arange(len(y))]


def _distance(thresholds: np.ndarray, v: Values) -> np.ndarray:
    return v.disc * (thresholds - v.eta) if "disc" in v.others else thresholds - v.eta


class Ordinal(Choice):
    is_ordinal = True
    # The thresholds already set the latent scale, so this prior holds disc to 1 on average.
    optional = (Parameter("disc", "log", Prior("normal", (0, 0.001))),)
    has_rising_thresholds = False

    def thresholds(self, counts: np.ndarray, link: str) -> np.ndarray:
        """Those that give the levels these frequencies, with no predictors."""
        raise NotImplementedError

    def link_variance(self, v: Values) -> np.ndarray | float:
        return super().link_variance(v) / v.others.get("disc", 1.0) ** 2


class Cumulative(Ordinal):
    name = "cumulative"
    links = ("logit", "probit")
    has_rising_thresholds = True

    def thresholds(self, counts: np.ndarray, link: str) -> np.ndarray:
        return LINKS[link].forward(np.cumsum(counts)[:-1] / counts.sum())

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        edge = np.full_like(v.steps[:1, 0], np.inf)
        cuts = np.concatenate([-edge, v.steps[:, 0], edge])
        level = y[:, 0].astype(int)
        low, high = _distance(cuts[level - 1], v), _distance(cuts[level], v)
        # Both links are symmetric, so work in the tail that keeps its precision.
        side = np.where(low > 0, -1, 1)
        below = LINKS[v.link].inverse
        return np.log(np.abs(below(side * high) - below(side * low)))

    def mean(self, v: Values) -> np.ndarray:
        return np.diff(LINKS[v.link].inverse(_distance(v.steps, v)), axis=0, prepend=0, append=1)


class StoppingRatio(Ordinal):
    """Levels are passed one after another, and each threshold gives the chance of stopping."""

    name = "sratio"
    links = ("logit", "probit", "cloglog")

    def thresholds(self, counts: np.ndarray, link: str) -> np.ndarray:
        reached = np.cumsum(counts[::-1])[::-1]
        return LINKS[link].forward((counts / reached)[:-1])

    def log_chances(self, v: Values) -> np.ndarray:
        stops = Values(v.link, _distance(v.steps, v))
        chances = np.insert(stops.log1m_mu.cumsum(axis=0), 0, 0, axis=0)
        chances[:-1] += stops.log_mu
        return chances


class AdjacentCategory(Ordinal):
    """Each threshold gives the odds of one level against the next."""

    name = "acat"
    links = ("logit",)

    def thresholds(self, counts: np.ndarray, link: str) -> np.ndarray:
        return -np.diff(np.log(counts))

    def log_chances(self, v: Values) -> np.ndarray:
        against_first = -_distance(v.steps, v).cumsum(axis=0)
        return special.log_softmax(np.insert(against_first, 0, 0, axis=0), axis=0)


FAMILIES = [Cumulative(), StoppingRatio(), AdjacentCategory()]

"""The cumulative family, for ordered categories numbered from 1.

The linear predictor already has the first threshold subtracted. `steps` holds each threshold's
distance from the first, as thresholds by 1 by draws.
"""

import numpy as np

from stanmake.models.formula.families.base import COUNTS, Family, Values
from stanmake.models.formula.links import LINKS


class Cumulative(Family):
    name = "cumulative"
    links = ("logit", "probit")
    support = COUNTS
    is_ordinal = True
    mean_is_affine = False

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        edge = np.full_like(v.steps[:1, 0], np.inf)
        cuts = np.concatenate([-edge, v.steps[:, 0], edge])
        level = y[:, 0].astype(int)
        low, high = cuts[level - 1] - v.eta, cuts[level] - v.eta
        # Both links are symmetric, so work in the tail that keeps its precision.
        side = np.where(low > 0, -1, 1)
        below = LINKS[v.link].inverse
        return np.log(np.abs(below(side * high) - below(side * low)))

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        cuts = np.concatenate([v.steps[:, 0], np.full_like(v.steps[:1, 0], np.inf)])
        return LINKS[v.link].inverse(cuts[y[:, 0].astype(int) - 1] - v.eta)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        latent = v.eta + LINKS[v.link].forward(rng.random(v.eta.shape))
        return 1.0 + (latent > v.steps).sum(axis=0)

    def mean(self, v: Values) -> np.ndarray:
        """Each level's probability, as levels by rows by draws."""
        return np.diff(LINKS[v.link].inverse(v.steps - v.eta), axis=0, prepend=0, append=1)


FAMILIES = [Cumulative()]

"""Families for unordered levels, each but the first with its log odds against the first.

A response of several parts is rows by levels. Its draws are levels by rows by draws.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import COUNTS, Family, Values
from stanmake.models.formula.families.continuous import PHI, Beta
from stanmake.models.formula.families.ordinal import Choice
from stanmake.models.formula.families.successes import Bernoulli, Binomial


class Stacked(Family):
    links = ("logit",)
    is_stacked = True
    mean_is_affine = False
    # The family of one level against all the others.
    margin: Family

    def log_chances(self, v: Values) -> np.ndarray:
        """Levels by rows by draws."""
        return special.log_softmax(np.insert(v.eta, 0, 0, axis=0), axis=0)

    def mean(self, v: Values) -> np.ndarray:
        return special.softmax(np.insert(v.eta, 0, 0, axis=0), axis=0)

    def margins(self, y: np.ndarray, v: Values) -> Iterator[tuple[np.ndarray, Values]]:
        """For each level, the responses and the arguments of `margin`."""
        for level, log_chance in enumerate(self.log_chances(v)):
            own = y[:, level] if self.has_parts else (y == level + 1).astype(float)
            log_odds = log_chance - np.log(np.maximum(-np.expm1(log_chance), 1e-300))
            yield own, Values("logit", log_odds, **v.others)


class Categorical(Stacked, Choice):
    name = "categorical"
    margin = Bernoulli()


class Multinomial(Stacked):
    name = "multinomial"
    support = COUNTS
    has_parts = True
    has_trials = True
    margin = Binomial()

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        ways = special.gammaln(y.sum(axis=-1) + 1) - special.gammaln(y + 1).sum(axis=-1)
        return ways + (np.moveaxis(y, -1, 0) * self.log_chances(v)).sum(axis=0)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        counts = rng.multinomial(v.trials.astype(int), np.moveaxis(self.mean(v), 0, -1))
        return np.moveaxis(counts, -1, 0).astype(float)


class Dirichlet(Stacked):
    name = "dirichlet"
    support = Beta.support
    parameters = (PHI,)
    has_parts = True
    margin = Beta()

    def _shapes(self, v: Values) -> np.ndarray:
        return np.maximum(self.mean(v) * v.phi, 1e-300)

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        shapes, log_y = self._shapes(v), np.log(np.moveaxis(y, -1, 0))
        return special.gammaln(v.phi) + ((shapes - 1) * log_y - special.gammaln(shapes)).sum(axis=0)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        shapes = self._shapes(v)
        # Gamma draws by their logarithms, since those of small shapes round to zero.
        logs = np.log(rng.standard_gamma(shapes + 1)) + np.log(rng.random(shapes.shape)) / shapes
        return special.softmax(logs, axis=0).clip(1e-300, 1 - 1e-16)


FAMILIES = [Categorical(), Multinomial(), Dirichlet()]

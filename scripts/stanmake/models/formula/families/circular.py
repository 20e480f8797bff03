"""The von Mises family, for angles."""

import numpy as np
from scipy import special

from stanmake import late
from stanmake.models.formula.families.base import Family, Parameter, Support, Values
from stanmake.models.formula.priors import Prior

# Tables hold pi as 3.142.
HALF_TURN = np.pi + 0.001


def wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi


class VonMises(Family):
    name = "von_mises"
    links = ("tan_half", "identity")
    support = Support("an angle in radians, from -pi to pi", low=-HALF_TURN, high=HALF_TURN)
    parameters = (Parameter("kappa", "log", Prior("lognormal", (1, 2)), start=1),)
    is_circular = True
    mean_is_affine = False

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        return v.kappa * (np.cos(y - v.mu) - 1) - np.log(2 * np.pi * special.i0e(v.kappa))

    def at_most(self, y: np.ndarray, v: Values) -> np.ndarray:
        """From the point opposite the mean direction."""
        return late.module("scipy.stats").vonmises.cdf(wrapped(y - v.mu), v.kappa)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        return wrapped(rng.vonmises(v.mu, v.kappa))


FAMILIES = [VonMises()]

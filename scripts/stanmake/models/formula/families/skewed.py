"""The skew-normal family, whose mu and sigma are its mean and sd."""

import numpy as np
from scipy import special

from stanmake.models.formula.families.base import REAL, SIGMA, LimitableFamily, Parameter, Values
from stanmake.models.formula.families.continuous import LOG_ROOT_TWO_PI
from stanmake.models.formula.links import REAL_LINKS
from stanmake.models.formula.priors import Prior

ROOT_TWO_OVER_PI = np.sqrt(2 / np.pi)
# This far into the short tail, the usual form of the distribution function starts to cancel.
FAR = 4
NODES, WEIGHTS = np.polynomial.laguerre.laggauss(16)


def _standard(v: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Azzalini's location, scale and delta."""
    delta = v.alpha / np.hypot(1, v.alpha)
    scale = v.sigma / np.sqrt(1 - (ROOT_TWO_OVER_PI * delta) ** 2)
    return v.mu - scale * ROOT_TWO_OVER_PI * delta, scale, delta


def _log_below(z: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    z, alpha = np.broadcast_arrays(z, alpha)
    result = np.log((special.ndtr(z) - 2 * special.owens_t(z, alpha)).clip(0, 1))
    far = (z < 0) & (z * alpha < -FAR) & np.isfinite(z)
    # There it is the part of the integral for Owen's T that lies beyond alpha.
    z, alpha = z[far][:, None], alpha[far][:, None]
    squares = alpha**2 + 2 * NODES / z**2
    integrand = 1 / (np.pi * z**2 * np.sqrt(squares) * (1 + squares))
    result[far] = np.log(integrand @ WEIGHTS) - (z**2 * (1 + alpha**2) / 2)[:, 0]
    return result


class SkewNormal(LimitableFamily):
    name = "skew_normal"
    links = REAL_LINKS
    support = REAL
    parameters = (SIGMA, Parameter("alpha", "identity", Prior("normal", (0, 4))))

    def log_density(self, y: np.ndarray, v: Values) -> np.ndarray:
        location, scale, _ = _standard(v)
        z = (y - location) / scale
        return special.log_ndtr(v.alpha * z) - z**2 / 2 - (np.log(scale / 2) + LOG_ROOT_TWO_PI)

    def log_below(self, y: np.ndarray, v: Values) -> np.ndarray:
        location, scale, _ = _standard(v)
        return _log_below((y - location) / scale, v.alpha)

    def log_above(self, y: np.ndarray, v: Values) -> np.ndarray:
        location, scale, _ = _standard(v)
        return _log_below((location - y) / scale, -v.alpha)

    def draw(self, v: Values, rng: np.random.Generator) -> np.ndarray:
        location, scale, delta = _standard(v)
        folded, plain = rng.standard_normal((2, *v.eta.shape))
        return location + scale * (delta * np.abs(folded) + np.sqrt(1 - delta**2) * plain)

    def variance(self, v: Values) -> np.ndarray:
        return v.sigma**2

    def mean_below(self, limit: np.ndarray, v: Values) -> np.ndarray:
        location, scale, _ = _standard(v)
        of_skew = special.ndtr(np.hypot(1, v.alpha) * (limit - location) / scale)
        at_limit = scale**2 * np.exp(self.log_density(limit, v))
        return location * self.at_most(limit, v) + (v.mu - location) * of_skew - at_limit


FAMILIES = [SkewNormal()]

"""The horseshoe and R2D2 priors: how each slope's prior sd comes from its own and shared scales.

A slope's own scale is held free of bounds, as stan/formula/terms/shrunk.stan holds it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from stanmake.models.formula.priors import Prior


@dataclass(frozen=True)
class Horseshoe:
    """The regularised horseshoe (Piironen and Vehtari 2017)."""

    shape: float
    # The scale of the largest slopes.
    slab: float
    shared: tuple[tuple[str, str, Prior], ...]
    citation = "regularised horseshoe prior (Piironen and Vehtari 2017)"

    def log_density(self, free: np.ndarray) -> np.ndarray:
        return free - (self.shape + 1) / 2 * np.logaddexp(0, 2 * free - np.log(self.shape))

    def draw(self, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        return np.log(np.abs(rng.standard_t(self.shape, size)))

    def sds(
        self, free: np.ndarray, shared: np.ndarray, scale: np.ndarray | float, count: int = 0
    ) -> np.ndarray:
        unlimited = np.exp(free) * shared[0] * scale
        return (unlimited**-2 + 1 / (self.slab**2 * shared[1])) ** -0.5

    def equation(self, names: list[str], scale: str) -> str:
        return (
            f"1 / √(1 / (λ × {names[0]} × {scale})² + 1 / ({self.slab:.3g}² × {names[1]})), with "
            f"each λ half student_t({self.shape:g}, 0, 1)"
        )


@dataclass(frozen=True)
class R2D2:
    """A prior on R², whose variance the slopes share out (Zhang et al. 2022)."""

    shape: float
    shared: tuple[tuple[str, str, Prior], ...]
    slab = 0.0
    citation = "R2D2 prior (Zhang et al. 2022)"

    def log_density(self, free: np.ndarray) -> np.ndarray:
        root = np.logaddexp(0, free)
        return (2 * self.shape - 1) * np.log(root) - root**2 / 2 + special.log_expit(free)

    def draw(self, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        return np.log(np.expm1(np.sqrt(2 * rng.gamma(self.shape, size=size)).clip(1e-150)))

    def sds(
        self, free: np.ndarray, shared: np.ndarray, scale: np.ndarray | float, count: int = 0
    ) -> np.ndarray:
        """With `count`, each value is one slope's, beside typical others to make up so many."""
        squares = np.logaddexp(0, free) ** 2
        total = squares + 2 * self.shape * (count - 1) if count else squares.sum(axis=0)
        return scale * np.sqrt(squares / total * shared[0] / (1 - shared[0]))

    def equation(self, names: list[str], scale: str) -> str:
        return (
            f"{scale} × √(φ × {names[0]} / (1 − {names[0]})), with the shares φ "
            f"dirichlet({self.shape:g})"
        )


def local_scales(prior: Prior, rows: float, unit: float) -> Horseshoe | R2D2:
    """Each of `shared` is a scalar's name, its link and its prior."""
    given = prior.options
    if prior.name == "R2D2":
        mean, precision = given["mean_R2"], given["prec_R2"]
        share = Prior("beta", (mean * precision, (1 - mean) * precision))
        return R2D2(given["cons_D2"], (("R2D2_R2", "logit", share),))
    scale = float(f"{given['par_ratio'] / np.sqrt(rows):.3g}") or given["scale_global"]
    overall = Prior("student_t", (given["df_global"], 0, scale))
    slab = Prior("inv_gamma", (given["df_slab"] / 2, given["df_slab"] / 2))
    shared = ("hs_global", "log", overall), ("hs_slab", "log", slab)
    return Horseshoe(given["df"], given["scale_slab"] * unit, shared)

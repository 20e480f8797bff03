"""The kinds of parameter that terms have, and where each term's lie in Stan's vectors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from stanmake.models.base import Draws, PriorRow, draw_count
from stanmake.models.formula.priors import FLAT, RANGES, Prior

# Stan's variables. Each term has a stretch of each, which may be empty.
VECTORS = ("coefficients", "scalars", "partial_cor", "effects", "latent")
# Draws of those stretches, by the term's key.
Parts = dict[str, Draws]
RANGE_WORDS = {
    "log": "positive values",
    "logm1": "values above 1",
    "logit": "values from 0 to 1",
    "logitm1": "values from 1 to 2",
    "signed": "values from -1 to 1",
}
# How far inside its bounds a first guess is put, if it lies outside them.
INSIDE = 0.05


@dataclass(frozen=True)
class Coefficient:
    """A parameter that multiplies a column. The sampler's geometry is tuned for all of them."""

    name: str
    prior: Prior = FLAT
    start: float = 0.0
    # Where the prior is not on the coefficient as it is reported: what it is on.
    applies_to: str = ""

    @property
    def bounds(self) -> tuple[float, float]:
        return self.prior.bounds

    def prior_row(self) -> PriorRow:
        return self.prior.row(self.name, self.applies_to)


@dataclass(frozen=True)
class Scalar:
    """A single parameter, which has the range of `link`. Stan samples it with no bounds."""

    name: str
    link: str = "identity"
    prior: Prior = FLAT
    start: float = 1.0
    # Roughly its posterior sd once free of bounds, where no pilot fit finds that.
    spread: float = 0.7
    reported: bool = True

    @property
    def bounds(self) -> tuple[float, float]:
        (low, high), (least, most) = self.prior.bounds, RANGES[self.link]
        return max(low, least), min(high, most)

    def bounded(self, free: float) -> float:
        """As in stan/formula/scalars.stan."""
        low, high = self.bounds
        if np.isfinite(high):
            return low + (high - low) * special.expit(free)
        return low + np.exp(free) if np.isfinite(low) else free

    def free(self, value: float) -> float:
        """The inverse of `bounded`, for a first guess."""
        low, high = self.bounds
        if np.isfinite(high):
            share = (value - low) / (high - low)
            return special.logit(INSIDE if share <= 0 else 1 - INSIDE if share >= 1 else share)
        return np.log(value - low if value > low else self.spread) if np.isfinite(low) else value

    def prior_row(self) -> PriorRow:
        is_cut = self.bounds != self.prior.bounds
        return self.prior.row(self.name, RANGE_WORDS[self.link] if is_cut else "")


class Layout:
    """Lays the terms' stretches end to end, in the terms' order."""

    def __init__(self, sizes: Mapping[str, Mapping[str, int]]) -> None:
        self.spans: dict[str, dict[str, slice]] = {key: {} for key in sizes}
        self.sizes = dict.fromkeys(VECTORS, 0)
        for key, own in sizes.items():
            for vector in VECTORS:
                start = self.sizes[vector]
                self.sizes[vector] += own.get(vector, 0)
                self.spans[key][vector] = slice(start, self.sizes[vector])

    def start(self, key: str, vector: str) -> int:
        return self.spans[key][vector].start

    def split(self, draws: Draws) -> Parts:
        """Views of whichever vectors `draws` has."""
        return {
            key: {vector: draws[vector][spans[vector]] for vector in draws.keys() & spans.keys()}
            for key, spans in self.spans.items()
        }

    def join(self, parts: Parts) -> Draws:
        count = draw_count(next(own for own in parts.values() if own))
        draws = {vector: np.zeros((size, count)) for vector, size in self.sizes.items()}
        for key, own in parts.items():
            for vector, values in own.items():
                draws[vector][self.spans[key][vector]] = values
        return draws

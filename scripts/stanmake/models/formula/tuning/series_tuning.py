"""How ar() tunes the sampler. An error here costs time alone.

The pilot takes rows as independent, so it is given rows that have been whitened to be so.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import linalg, sparse

from stanmake import late
from stanmake.models.base import StanData
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.response import Rows
from stanmake.models.formula.timeline import Timeline
from stanmake.models.formula.tuning.tunable import Seen, Tuned

FEWEST_ROWS = 3
NEWTON_STEPS = 5
# In sizeable changes of the linear predictor.
LONGEST_STEP = 2
# These are on the scalars' free scale.
LOOSE, FARTHEST, WIDEST_SPREAD = 2.0, 9.0, 1.0
PROBE = 0.05


@dataclass(frozen=True)
class Ordered:
    """The rows that are fitted, in order of place."""

    order: np.ndarray
    gaps: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, places: np.ndarray) -> "Ordered":
        ordered = np.sort(places)
        return cls(np.argsort(places), timeline.gaps(ordered, timeline.before(ordered, ordered)))


@dataclass(frozen=True)
class Whitening:
    """Makes independent standard values of a series that has noise added: a Kalman filter."""

    rows: Ordered
    ar: float
    # The series' own sd, and the noise's variance in each row.
    sd: float
    noise: np.ndarray

    @cached_property
    def _to_shocks(self) -> np.ndarray:
        """This and `_root` are bidiagonal matrices, as their diagonal and the band below."""
        carry = self.ar**self.rows.gaps
        sharpness = 1 / (self.sd * np.sqrt(1 - carry**2))
        return np.array([sharpness, np.roll(-carry * sharpness, -1)])

    @cached_property
    def _root(self) -> np.ndarray:
        """That of the covariance of the noisy series' shocks."""
        (own, onward), noise = self._to_shocks, self.noise[self.rows.order]
        diagonal = 1 + own**2 * noise + np.roll(onward**2 * noise, 1)
        return linalg.cholesky_banded([diagonal, own * onward * noise], lower=True)

    @property
    def diagonal(self) -> np.ndarray:
        return (self._to_shocks[0] / self._root[0])[np.argsort(self.rows.order)]

    def _shocks(self, values: np.ndarray) -> np.ndarray:
        (own, onward), ordered = self._to_shocks, values[self.rows.order].T
        return (ordered * own + np.roll(ordered * onward, 1, axis=-1)).T

    def whitened(self, values: np.ndarray) -> np.ndarray:
        found = np.empty(values.shape)
        if found.size:
            found[self.rows.order] = linalg.solve_banded((1, 0), self._root, self._shocks(values))
        return found

    def log_density(self, values: np.ndarray) -> float:
        log_determinant = np.log(self._to_shocks[0] / self._root[0]).sum()
        return float(log_determinant - np.sum(self.whitened(values) ** 2) / 2)

    def without_noise(self, values: np.ndarray) -> np.ndarray:
        """The series' mean, given these values of it plus the noise."""
        (own, onward), pull = self._to_shocks, np.empty(len(values))
        solved = linalg.cho_solve_banded((self._root, True), self._shocks(values))
        pull[self.rows.order] = solved * own + np.roll(solved, -1) * onward
        return values - self.noise * pull


@dataclass(frozen=True)
class SeriesTuner:
    """One round's answer."""

    seen: Seen
    scalars: tuple[Scalar, ...]
    timeline: Timeline
    places: np.ndarray
    # The mean's name, and its terms that have a basis, as Series has them.
    target: str
    bases: Mapping[str, int]

    def of_residuals(self, link: str) -> Tuned:
        y, none = self.seen.rows["y"], np.zeros(len(self.places))
        if len(y) < FEWEST_ROWS:
            return Tuned()
        residuals = y - LINKS[link].inverse(self._rest)

        def whitening(free: np.ndarray, sd: float = 1.0) -> Whitening:
            return Whitening(self._rows, self.scalars[0].bounded(free[0]), sd, none)

        def profile(free: np.ndarray) -> float:
            sd = np.sqrt(np.mean(whitening(free).whitened(residuals) ** 2)) or 1.0
            return whitening(free, sd).log_density(residuals)

        centre, spread = self._peak(profile, self._start)
        if link != "identity":
            return Tuned(centre=centre, spread=spread)
        # The pilot's sigma is the stationary one, which these rows keep.
        white = whitening(centre)
        rows = self._whitened(white) | {"y": white.whitened(y)}
        return Tuned(centre=centre, spread=spread, rows=rows)

    def of_effects(self, unit: float) -> Tuned:
        """Penalised quasi-likelihood: each row is a normal measurement of its linear predictor."""
        rest, centre = self._rest, self._start
        if len(rest) < FEWEST_ROWS:
            return Tuned(self._effect_data(np.zeros(len(rest)), rest))
        x, eta = self.seen.rows["x_mu"][:, : len(self._fixed)], rest
        for _ in range(NEWTON_STEPS):
            gradient, weights = self.seen.derivatives(eta)
            noise = 1 / weights.clip(1e-3 / unit**2)
            longest = LONGEST_STEP * unit + 3 * np.sqrt(noise)
            measured = eta + (gradient * noise).clip(-longest, longest)
            white = self._with_noise(noise, centre)
            rest = rest + x @ np.linalg.lstsq(white.whitened(x), white.whitened(measured - rest))[0]
            centre, spread = self._peak(partial(self._density, measured - rest, noise), centre)
            white = self._with_noise(noise, centre)
            eta = rest + white.without_noise(measured - rest)
        data = self._effect_data(0 / noise if self.seen.non_centred else 1 / noise, measured)
        working = white.whitened(measured), np.ones(len(rest))
        return Tuned(data, centre, spread, rows=self._whitened(white), working=working)

    @cached_property
    def _rows(self) -> Ordered:
        return Ordered.of(self.timeline, self.places)

    def _with_noise(self, noise: np.ndarray, free: np.ndarray) -> Whitening:
        ar, sd = (scalar.bounded(value) for scalar, value in zip(self.scalars, free, strict=True))
        return Whitening(self._rows, ar, sd / np.sqrt(1 - ar**2), noise)

    def _density(self, values: np.ndarray, noise: np.ndarray, free: np.ndarray) -> float:
        return self._with_noise(noise, free).log_density(values)

    @property
    def _first_guess(self) -> np.ndarray:
        return np.array([scalar.free(scalar.start) for scalar in self.scalars])

    @property
    def _start(self) -> np.ndarray:
        before = self.seen.before
        return self._first_guess if before is None or before.centre is None else before.centre

    def _peak(
        self, log_density: Callable[[np.ndarray], float], start: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The scalars' centres and spreads, free of their bounds, under a loose normal prior."""
        guess = self._first_guess

        def loss(free: np.ndarray) -> float:
            return np.sum(((free - guess) / LOOSE) ** 2) / 2 - log_density(free)

        steps = np.eye(len(start))
        options = {"initial_simplex": [start, *(start + steps / 2)], "xatol": 0.02, "fatol": 0.05}
        bounds = [(value - FARTHEST, value + FARTHEST) for value in guess]
        best = late.module("scipy.optimize").minimize(
            loss, start, method="Nelder-Mead", bounds=bounds, options=options
        )
        bends = [loss(best.x + step) + loss(best.x - step) - 2 * best.fun for step in PROBE * steps]
        return best.x, np.fmax(np.array(bends) / PROBE**2, WIDEST_SPREAD**-2) ** -0.5

    @cached_property
    def _fixed(self) -> np.ndarray:
        span = self.seen.layout.spans[f"coefficients {self.target}"]["coefficients"]
        return np.arange(span.start, span.stop)

    def _design(self, x: np.ndarray, slopes: np.ndarray) -> sparse.csr_array:
        """Rows by all coefficients, all effects, a zero, and all latent values."""
        layout, levels = self.seen.layout, self.seen.rows["level_mu"]
        first_effect, effects = layout.sizes["coefficients"], layout.sizes["effects"]
        latent = first_effect + effects + 1 + np.arange(layout.sizes["latent"])
        own = ((latent[layout.spans[key]["latent"]], rest) for key, rest in self.bases.items())
        weights = [places[: len(places) - rest] for places, rest in own]
        dense = np.broadcast_to(np.concatenate([self._fixed, *weights]), x.shape)
        columns = np.hstack([dense, first_effect + levels.clip(max=effects)])
        values = np.hstack([x, np.where(levels < effects, slopes, 0)])
        starts = np.arange(len(x) + 1) * columns.shape[1]
        shape = len(x), len(self._estimates)
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape)

    @cached_property
    def _estimates(self) -> np.ndarray:
        found = self.seen.layout.join(self.seen.parts)
        return np.vstack([found["coefficients"], found["effects"], [0], found["latent"]])[:, 0]

    @cached_property
    def _rest(self) -> np.ndarray:
        """The linear predictor without the series."""
        rows = self.seen.rows
        return self._design(rows["x_mu"], rows["slope_mu"]) @ self._estimates + rows["offsets_mu"]

    def _whitened(self, white: Whitening) -> Rows:
        """An effect that changes within a series keeps only its own rows, and offsets the rest."""
        rows, follows = self.seen.rows, np.isfinite(self._rows.gaps[1:])
        is_nested = ~np.diff(rows["level_mu"][self._rows.order], axis=0)[follows].any(axis=0)
        slopes = rows["slope_mu"]
        slopes = np.where(is_nested, white.whitened(slopes), white.diagonal[:, None] * slopes)
        x = white.whitened(rows["x_mu"])
        offsets = white.whitened(self._rest) - self._design(x, slopes) @ self._estimates
        return {"x_mu": x, "slope_mu": slopes, "offsets_mu": offsets}

    def _effect_data(self, weights: np.ndarray, measured: np.ndarray) -> StanData:
        """By place. Where no row is fitted, all is zero."""
        rows, seen = self.seen.rows, self.seen
        shape = len(self.timeline), len(weights)
        placed = sparse.csr_array((weights, (self.places, np.arange(len(weights)))), shape)
        pull = placed @ self._design(rows["x_mu"], rows["slope_mu"])
        pull.eliminate_zeros()
        sigma = "sigma" if self.target == "mu" else f"sigma_{self.target}"
        has_noise = sigma in seen.layout.spans and "se" not in rows
        return {
            "series_info": placed.sum(axis=1),
            "series_score": placed @ (measured - rows["offsets_mu"]),
            "pull_count": pull.nnz,
            "pull": pull.data,
            "pull_column": pull.indices + 1,
            "pull_start": pull.indptr + 1,
            "scalar_of_noise": seen.layout.start(sigma, "scalars") + 1 if has_noise else 0,
            "pilot_noise": seen.parts[sigma]["scalars"][0, 0] if has_noise else 1.0,
        }

"""One response's log-likelihood, as the pilot sees it: a function of the unknowns."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import sparse

from stanmake.data.nodes import Name
from stanmake.models.formula.families.base import Family
from stanmake.models.formula.likelihood import log_likelihood
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.response import Rows
from stanmake.models.formula.stan_rows import StanRows, shift_matrix
from stanmake.models.formula.structure import Predictor, Structure
from stanmake.models.formula.tuning.unknowns import Unknowns

# Derivatives are differences over this share of a predictor's unit, or of a row's own sd.
PROBE = 0.02
IMPOSSIBLE = -1e30


@dataclass(frozen=True)
class Linear:
    """A linear predictor: z times the effects, x times the unknowns at `places`, and offsets."""

    z: sparse.csr_array
    x: np.ndarray
    places: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, predictor: Predictor, rows: Rows, unknowns: Unknowns) -> "Linear":
        x, offsets = rows[f"x_{predictor.target}"], rows[f"offsets_{predictor.target}"]
        R = unknowns.effects.stop
        # The other terms' shifts count as zero.
        z = shift_matrix(rows, predictor.target, 0, R)
        spans = [unknowns.spans[term.key] for term in predictor.terms if term.key in unknowns.spans]
        places = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        own = slice(spans[0].start - R, spans[0].stop - R)
        count = own.stop - own.start
        x = np.hstack([x[:, :count] @ unknowns.unwhitening[own, own], x[:, count:]])
        return cls(z, x, places, offsets)

    def shift(self, values: np.ndarray) -> np.ndarray:
        return self.z @ values[: self.z.shape[1]] + self.x @ values[self.places]


@dataclass(frozen=True)
class Curvature:
    """By row: the log-likelihood's slope in each predictor, and its curvature in pairs of them."""

    gradients: list[np.ndarray]
    weights: dict[tuple[int, int], np.ndarray]


class PilotRows:
    """Lists of predictors' values are in the structure's order, each as rows by draws."""

    def __init__(
        self, structure: Structure, family: Family, rows: StanRows, unknowns: Unknowns
    ) -> None:
        self.structure, self.family, self.stan_rows = structure, family, rows
        self.unknowns = unknowns
        self.targets = [predictor.target for predictor in structure.predictors]
        self.probes = [PROBE * predictor.coefficients.unit for predictor in structure.predictors]
        # A term's stand-in for the likelihood: which predictor, working values and their weights.
        self.working: tuple[int, np.ndarray, np.ndarray] | None = None
        # The mean's sd in each row, from its group effects. The likelihood is averaged over it.
        self.uncertainty: np.ndarray | None = None
        self.take(rows.arrays)
        # The same family, with the curve's value in the place of its first parameter.
        self.straight = structure
        if structure.nonlinear:
            line = replace(structure.nonlinear, tree=Name(self.targets[0]))
            self.straight = replace(structure, nonlinear=line)
            spread = rows.arrays["y"].std() if len(rows) and structure.link == "identity" else 1
            self.probes[0] = PROBE * (spread or 1)

    def take(self, rows: Rows) -> None:
        self.rows = rows
        self.linears = [Linear.of(p, rows, self.unknowns) for p in self.structure.predictors]

    def etas(self, values: np.ndarray) -> list[np.ndarray]:
        return [(linear.shift(values) + linear.offsets)[:, None] for linear in self.linears]

    def mean_eta(self, etas: list[np.ndarray]) -> np.ndarray:
        return self.structure.mean_eta(self.rows, dict(zip(self.targets, etas, strict=True)))

    def log_lik(self, etas: list[np.ndarray], parts: Parts, averaged: bool = True) -> float:
        by_row = self._by_row(self._straightened(etas), parts, averaged)
        total = np.where(np.isfinite(by_row), by_row, IMPOSSIBLE).sum()
        if self.stan_rows.condensed and self.family.name == "gaussian":
            sigma = self.structure.values_from(self.rows, {"mu": etas[0]}, parts).others["sigma"]
            total -= self.stan_rows.condensed * np.log(sigma).item()
        return float(total)

    def _straightened(self, etas: list[np.ndarray]) -> list[np.ndarray]:
        return [self.mean_eta(etas), *etas[1:]] if self.structure.nonlinear else etas

    def _by_row(self, etas: list[np.ndarray], parts: Parts, averaged: bool = True) -> np.ndarray:
        if self.working:
            number, working, weights = self.working
            return -0.5 * weights * (working - etas[number][:, 0]) ** 2
        if averaged and self.uncertainty is not None:
            # Without this, a residual sd would collapse, and rare counts would seem to say nothing.
            etas = [etas[0] + np.outer(self.uncertainty, [-1, 1]), *etas[1:]]
        named = dict(zip(self.targets, np.broadcast_arrays(*etas), strict=True))
        values = self.straight.values_from(self.rows, named, parts)
        return log_likelihood(self.family, self.rows, values).mean(axis=1)

    def curvature(self, etas: list[np.ndarray], parts: Parts) -> Curvature:
        """Only the predictors of the mean are taken to share information, and none is negative."""
        at, means = self._straightened(etas), range(len(self.structure.means))
        probes, is_curve = list(self.probes), self.structure.nonlinear is not None
        here = self._by_row(at, parts)

        def differences(*moved: int) -> tuple[np.ndarray, np.ndarray]:
            steps = [probe if p in moved else 0 for p, probe in enumerate(probes)]
            below, above = (
                self._by_row(
                    [eta + sign * step for eta, step in zip(at, steps, strict=True)], parts
                )
                for sign in (-1, 1)
            )
            return _finite(above - below) / 2, _finite(2 * here - below - above)

        gradients, weights = [np.zeros(len(here)) for _ in etas], {}
        for p, predictor in enumerate(self.structure.predictors):
            if is_curve and p in means[1:]:
                continue
            first, second = differences(p)
            gradients[p], weights[p, p] = first / probes[p], second.clip(0) / probes[p] ** 2
            if not predictor.is_of_mean and predictor.link == "log" and first.any():
                # A spread's curvature follows each residual's square, and so may be next to zero.
                # Its expectation is much the same in all rows that have a spread.
                copies = (first != 0) * self.rows.get("weights", 1)
                weights[p, p] = copies * weights[p, p].sum() / copies.sum()
            if weights[p, p].any():
                widest = probes[p] / PROBE if is_curve and not p else predictor.coefficients.unit
                self.probes[p] = PROBE * min(widest, weights[p, p].mean() ** -0.5)
        if is_curve:
            slopes = [self._curve_slope(etas, p) for p in means]
            weight, gradient = weights[0, 0], gradients[0]
            gradients[: len(slopes)] = [gradient * slope for slope in slopes]
            weights |= {(p, k): weight * slopes[p] * slopes[k] for p in means for k in means[p:]}
            return Curvature(gradients, weights)
        for p, k in combinations(means, 2):
            apart = weights[p, p] * probes[p] ** 2 + weights[k, k] * probes[k] ** 2
            most = np.sqrt(weights[p, p] * weights[k, k])
            shared = (differences(p, k)[1] - apart) / (2 * probes[p] * probes[k])
            weights[p, k] = shared.clip(-most, most)
        return Curvature(gradients, weights)

    def _curve_slope(self, etas: list[np.ndarray], number: int) -> np.ndarray:
        unit = self.structure.predictors[number].coefficients.unit
        step = 1e-5 * (np.abs(etas[number]) + 1e-4 * unit)
        below, above = (
            self.mean_eta([*etas[:number], etas[number] + sign * step, *etas[number + 1 :]])
            for sign in (-1, 1)
        )
        return _finite((above - below) / (2 * step))[:, 0]


def quadratic(
    responses: list[PilotRows], curvatures: list[Curvature], unknowns: Unknowns
) -> tuple[np.ndarray, sparse.csr_array]:
    """The log-likelihood's gradient in the unknowns, and its information."""
    R, count = unknowns.effects.stop, unknowns.count
    gradient, among_effects = np.zeros(count), sparse.csr_array((R, R))
    # The rows of the coefficients and weights.
    dense = np.zeros((count - R, count))
    for response, curvature in zip(responses, curvatures, strict=True):
        for linear, by_row in zip(response.linears, curvature.gradients, strict=True):
            gradient[:R] += by_row @ linear.z
            gradient[linear.places] += by_row @ linear.x
        for (p, k), weights in curvature.weights.items():
            for left, right in [(p, k)] if p == k else [(p, k), (k, p)]:
                one, other = response.linears[left], response.linears[right]
                weighted = one.x.T * weights
                dense[np.ix_(one.places - R, other.places)] += weighted @ other.x
                if other.z.nnz:
                    dense[one.places - R, :R] += weighted @ other.z
                    among_effects += one.z.T @ (sparse.diags_array(weights) @ other.z)
    upper = sparse.hstack([among_effects.tocsr(), sparse.csr_array(dense[:, :R].T)], format="csr")
    return gradient, sparse.vstack([upper, sparse.csr_array(dense)], format="csr")


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)

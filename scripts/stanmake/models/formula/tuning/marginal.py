"""The pilot's posterior of the sds and correlations, with all unknowns integrated out."""

from dataclasses import dataclass

import numpy as np

from stanmake.models.formula.tuning import cells
from stanmake.models.formula.tuning.penalised_fit import PenalisedFit, Quadratic
from stanmake.models.formula.tuning.stages import Stage
from stanmake.models.formula.tuning.unknowns import Bundle


def best_values(
    stages: list[Stage],
    near: Quadratic,
    roots: dict[Bundle, np.ndarray],
    residual_ratio: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The twin of stages.stan at raw values of zero: the unknowns, and its share of `log_volume`.

    `residual_ratio` is the residual variance over its estimate, for each draw of the roots.
    """
    count = len(residual_ratio)
    values = np.outer(np.append(near.values, 1), np.ones(count))
    log_volume, relative, inverses = np.zeros(count), {}, {}
    for bundle, root in roots.items():
        standard = np.einsum("am,mks->aks", np.linalg.inv(near.roots[bundle]), root)
        relative[bundle] = np.einsum("aks,bks->abs", standard, standard).reshape(-1, count)
        sds = np.einsum("mms->ms", root)
        inverses[bundle] = cells.inverse_unit(root.swapaxes(0, 1) / sds[:, None]) / sds
        log_volume -= bundle.size * np.log(sds).sum(axis=0)
    for stage in stages:
        noise = np.outer(stage.noise.residual, residual_ratio) + stage.noise.constant[:, None]
        for later, shares in stage.noise.shares.items():
            noise += shares.reshape(len(noise), later.width**2) @ relative[later]
        shape = (*stage.places.shape, count)
        estimates = (stage.estimates @ values).reshape(shape)
        weights = stage.info[:, :, None] / noise.reshape(shape)
        if stage.bundle is None:
            values[stage.places] = estimates
            log_volume -= 0.5 * np.log(1 - stage.info[:, :, None] + weights).sum(axis=(0, 1))
            continue
        inverse = inverses[stage.bundle]
        precision = np.einsum("dmj,dkj,djs->mkjs", stage.mixing, stage.mixing, weights)
        precision += np.einsum("mas,kas->mks", inverse, inverse)[:, :, None]
        unit, pivots = cells.factor(precision)
        score = np.einsum("dmj,djs->mjs", stage.mixing, weights * estimates)
        best = cells.solve_upper(unit, cells.solve_lower(unit, score) / pivots)
        standard = np.einsum("mas,mjs->ajs", inverse, best)
        log_volume -= 0.5 * (np.log(pivots) + standard**2).sum(axis=(0, 1))
        values[stage.places] = stage.basis.times(best)
    return values[:-1], log_volume


@dataclass
class Marginal:
    """A log density of `fit.free`. It is exact for balanced Gaussian rows."""

    fit: PenalisedFit
    near: Quadratic
    stages: list[Stage]
    # Which scalar is the residual sd, if that is to vary.
    residual: int | None
    # For each partial correlation, as in Stan.
    cor_shapes: np.ndarray

    def __post_init__(self) -> None:
        # At the pilot's values, the log-likelihood is taken to be that of Gaussian rows:
        # -rows × log(sd) - squares / (2 sd²), with the sd in units of its estimate.
        self.rows = self.squares = 0.0
        if (index := self.residual) is not None:
            scalar, free = self.fit.scalars[index], self.fit.free.copy()
            self.residual_sd, found = scalar.bounded(free[index]), []
            for step in (-1e-3, 0, 1e-3):
                free[index] = scalar.free(self.residual_sd * np.exp(step))
                found.append(self.fit.log_lik(self.near.values, free, averaged=False))
            self.squares = (2 * found[1] - found[0] - found[2]) / 2e-6
            self.rows = self.squares - (found[2] - found[0]) / 2e-3

    @property
    def moved(self) -> list[int]:
        """The places in `free` that it depends on."""
        bundles, count = self.fit.unknowns.bundles, len(self.fit.scalars)
        sds = [sd for bundle in bundles for sd in bundle.sds if sd >= 0]
        cors = [count + cor for bundle in bundles for cor in bundle.cors]
        residual = [] if self.residual is None else [self.residual]
        return sorted({*sds, *cors, *residual})

    def log_density(self, free: np.ndarray) -> np.ndarray:
        near, span = self.near, self.fit.unknowns.coefficients
        scalars, partial_cor = self.fit.bounded(free)
        ratio = np.ones(free.shape[1])
        if self.residual is not None:
            ratio = (scalars[self.residual] / self.residual_sd) ** 2
        roots = {bundle: bundle.root(scalars, partial_cor) for bundle in near.roots}
        values, total = best_values(self.stages, near, roots, ratio)
        moves = values - near.values[:, None]
        fit = near.gradient @ moves - 0.5 * (moves * (near.info @ moves)).sum(axis=0)
        total += (fit - self.squares / 2) / ratio - self.rows / 2 * np.log(ratio)
        distance = values[span] - near.prior_mean[span, None]
        total -= 0.5 * (distance * (near.prior_precision[span, span] @ distance)).sum(axis=0)
        total += self.cor_shapes @ np.log1p(-(partial_cor**2))
        for index in self.moved:
            if index < len(scalars):
                scalar = self.fit.scalars[index]
                total += scalar.prior.log_density(scalars[index]) + free[index]
                if np.isfinite(scalar.bounds[1]):
                    total -= 2 * np.logaddexp(0, free[index])
        return total

"""A rough penalised fit. It only tunes the sampler, so an error here costs time alone."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from stanmake.models.formula.families.base import Family
from stanmake.models.formula.likelihood import log_likelihood
from stanmake.models.formula.parameters import Layout
from stanmake.models.formula.response import Rows
from stanmake.models.formula.stan_rows import StanRows
from stanmake.models.formula.structure import Predictor, Structure
from stanmake.models.formula.terms.group import Group

MOST_ROUNDS = 40
ENOUGH_GAIN = 0.05
STENCIL = np.array([-1.0, 0.0, 1.0])


@dataclass
class Block:
    """One column of a group term. Related levels get a basis in which they are independent."""

    term: Group
    column: int
    # Its place among the model's blocks, among the effects, and that of its sd among the scalars.
    number: int
    span: slice
    scalar: int
    levels: np.ndarray
    slopes: np.ndarray
    basis: np.ndarray | None
    sd: float

    def total(self, by_row: np.ndarray) -> np.ndarray:
        return np.bincount(self.levels, by_row, len(self.term.levels))

    def info(self, weights: np.ndarray) -> np.ndarray:
        info = self.total(weights * self.slopes**2)
        return info if self.basis is None else info @ self.basis**2


def _blocks(predictor: Predictor, rows: Rows, layout: Layout, first: int) -> list[Block]:
    levels, slopes = rows[f"level_{predictor.target}"].T, rows[f"slope_{predictor.target}"].T
    blocks: list[Block] = []
    for term in predictor.groups:
        basis, count = None, len(term.levels)
        for column, sd in enumerate(term.scalars):
            slot, start = len(blocks), layout.start(term.key, "effects") + column * count
            own = levels[slot] - start
            if term.root is not None and basis is None:
                counts = np.bincount(own, minlength=count)
                basis = term.root @ np.linalg.eigh(term.root.T * counts @ term.root)[1]
            place = (
                first + slot,
                slice(start, start + count),
                layout.start(term.key, "scalars") + column,
            )
            blocks.append(Block(term, column, *place, own, slopes[slot], basis, 0.5 * sd.start))
    return blocks


class PredictorFit:
    """One linear predictor's share of the pilot. Terms other than these are taken as zero."""

    def __init__(self, predictor: Predictor, rows: Rows, layout: Layout, first_block: int) -> None:
        self.target, self.fixed = predictor.target, predictor.coefficients
        self.x, self.offset = rows[f"x_{self.target}"], rows[f"offsets_{self.target}"]
        self.blocks = _blocks(predictor, rows, layout, first_block)
        count, width = len(self.x), len(self.blocks)
        levels, slopes = (rows[f"{name}_{self.target}"][:, :width] for name in ("level", "slope"))
        self.z = sparse.csr_array(
            (slopes.ravel(), levels.ravel(), np.arange(count + 1) * width),
            (count, layout.sizes["effects"]),
        )
        self.z_transposed = self.z.T
        self.coefficients = np.array([c.start for c in self.fixed.coefficients], dtype=float)
        self.effects = np.zeros(layout.sizes["effects"])
        self.eta = self.x @ self.coefficients + self.offset
        self.probe = 0.02 * self.fixed.unit

    def lifted(self, effects: np.ndarray, backwards: bool = False) -> np.ndarray:
        """From the blocks' own bases to levels, or the transpose of that."""
        effects = effects.copy()
        for block in self.blocks:
            if block.basis is not None:
                effects[block.span] = (block.basis.T if backwards else block.basis) @ effects[
                    block.span
                ]
        return effects

    def weigh(self, weights: np.ndarray) -> None:
        """Take the likelihood as quadratic, with these curvatures in the linear predictor."""
        self.weights = weights
        pairs = zip(self.fixed.coefficients, self.coefficients, strict=True)
        normals = [coefficient.prior.as_normal(value) for coefficient, value in pairs]
        self.prior_mean, self.prior_precision = np.reshape(normals, (-1, 2)).T
        # The least of ridges keeps a coefficient that nothing determines finite.
        ridge = self.prior_precision + 1e-20 * (self.x**2).sum(axis=0) / self.probe**2 + 1e-300
        stacked = np.vstack([self.x * np.sqrt(weights)[:, None], np.diag(np.sqrt(ridge))])
        self.rotation = linalg.solve_triangular(np.linalg.qr(stacked, mode="r"), np.eye(len(ridge)))
        self.info, self.penalty = np.zeros((2, len(self.effects)))
        for block in self.blocks:
            self.info[block.span], self.penalty[block.span] = block.info(weights), block.sd**-2
        self.variance = 1 / np.where(self.penalty > 0, self.info + self.penalty, 1)

    def newton_step(self, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, scale = len(self.coefficients), np.sqrt(self.variance)

        def unpacked(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.rotation @ vector[:count], scale * vector[count:]

        def packed(by_row: np.ndarray, fixed: np.ndarray, effects: np.ndarray) -> np.ndarray:
            fixed = by_row @ self.x + self.prior_precision * fixed
            effects = self.lifted(self.z_transposed @ by_row, True) + self.penalty * effects
            return np.concatenate([fixed @ self.rotation, scale * effects])

        def curvature(vector: np.ndarray) -> np.ndarray:
            step = unpacked(vector)
            return packed(self.weights * self.shift(*step), *step)

        slope = packed(gradient, self.prior_mean - self.coefficients, -self.effects)
        if not len(slope):
            return unpacked(slope)
        operator = LinearOperator((len(slope), len(slope)), curvature, dtype=float)
        return unpacked(cg(operator, slope, rtol=1e-3, atol=0.01, maxiter=60)[0])

    def shift(self, coefficients: np.ndarray, effects: np.ndarray) -> np.ndarray:
        return self.x @ coefficients + self.z @ self.lifted(effects)

    def log_prior(self, coefficients: np.ndarray, effects: np.ndarray) -> float:
        fixed = self.prior_precision @ (coefficients - self.prior_mean) ** 2
        return -0.5 * (fixed + self.penalty @ effects**2)

    def freedom(self, block: Block) -> float:
        """How many of a block's effects the data decide."""
        return float(self.info[block.span] @ self.variance[block.span])

    def update_sds(self) -> float:
        """Returns the largest change, in standard errors."""
        change = 0.0
        for block in self.blocks:
            floor = 1 / max(
                self.info[block.span].mean(), block.term.scalars[block.column].start ** -2
            )
            squares = self.effects[block.span] @ self.effects[block.span]
            sd = np.sqrt((squares + floor) / (self.freedom(block) + 0.5))
            change = max(change, abs(np.log(sd / block.sd)) * np.sqrt(self.freedom(block) + 0.5))
            block.sd = sd
        return change

    def uncertainty(self) -> np.ndarray:
        """The linear predictor's sd in each row, from its group effects."""
        total = np.zeros(len(self.eta))
        for block in self.blocks:
            variance = self.variance[block.span]
            variance = variance if block.basis is None else block.basis**2 @ variance
            total += variance[block.levels] * block.slopes**2
        return np.sqrt(total)


class Pilot:
    """Newton steps for each linear predictor in turn, and for each constant of the family."""

    def __init__(self, structure: Structure, family: Family, rows: StanRows) -> None:
        self.structure, self.family = structure, family
        self.rows, self.condensed = rows.arrays, rows.condensed
        layout = structure.layout
        self.fits: list[PredictorFit] = []
        for predictor in structure.predictors:
            first_block = sum(len(fit.blocks) for fit in self.fits)
            self.fits.append(PredictorFit(predictor, self.rows, layout, first_block))
        self.scalars = structure.scalars
        self.free = np.array([scalar.free(scalar.start) for scalar in self.scalars], dtype=float)
        self.curvature = np.array([scalar.spread for scalar in self.scalars]) ** -2.0
        # The scalar that alone sets how much every row says, if there is one.
        has_residual = "sigma" in layout.spans and len(self.fits) == 1 and "se" not in self.rows
        self.residual = layout.start("sigma", "scalars") if has_residual else None
        parts = layout.split({"scalars": self.free[:, None]})
        tuned = [
            layout.start(term.key, "scalars") + k
            for term in structure.terms
            if term.arguments(parts[term.key])
            for k in range(len(term.scalars))
        ]
        with np.errstate(all="ignore"):
            for _ in range(MOST_ROUNDS):
                gains = [self._improve(fit) for fit in self.fits]
                if max([*gains, *map(self._improve_scalar, tuned)]) < ENOUGH_GAIN:
                    break
            for fit in self.fits:
                self._gradient(fit)

    def _log_lik(self, free: np.ndarray, **changed: np.ndarray) -> np.ndarray:
        etas = {fit.target: fit.eta[:, None] for fit in self.fits} | changed
        etas = dict(zip(etas, np.broadcast_arrays(*etas.values()), strict=True))
        pairs = zip(self.scalars, free, strict=True)
        scalars = np.reshape([scalar.bounded(value) for scalar, value in pairs], (-1, 1))
        parts = self.structure.layout.split({"scalars": scalars})
        values = self.structure.values_from(self.rows, etas, parts)
        return log_likelihood(self.family, self.rows, values)

    def _gradient(self, fit: PredictorFit) -> tuple[np.ndarray, float]:
        probes = {fit.target: fit.eta[:, None] + fit.probe * STENCIL}
        below, here, above = self._log_lik(self.free, **probes).T
        weights = _finite((2 * here - below - above) / fit.probe**2).clip(0)
        gradient = _finite((above - below) / (2 * fit.probe))
        fit.weigh(weights)
        fit.probe = 0.02 * min(fit.fixed.unit, (weights.mean() + 1e-300) ** -0.5)
        return gradient, float(_finite(here, -1e30).sum())

    def _improve(self, fit: PredictorFit) -> float:
        gradient, before = self._gradient(fit)
        before += fit.log_prior(fit.coefficients, fit.effects)
        fixed, effects = fit.newton_step(gradient)
        shift = fit.shift(fixed, effects)
        for length in 0.5 ** np.arange(20):
            eta = fit.eta + length * shift
            moved = fit.coefficients + length * fixed, fit.effects + length * effects
            log_lik = self._log_lik(self.free, **{fit.target: eta[:, None]})
            gain = _finite(log_lik, -1e30).sum() + fit.log_prior(*moved) - before
            if gain > -1e-6:
                fit.eta, (fit.coefficients, fit.effects) = eta, moved
                return max(gain, fit.update_sds() ** 2)
        return 0.0

    def _improve_scalar(self, index: int) -> float:
        # Averaging over the effects' uncertainty keeps a residual sd from collapsing.
        mean = self.fits[0]
        etas = mean.eta[:, None] + np.outer(mean.uncertainty(), [-1, 1] if mean.blocks else [0])
        scalar = self.scalars[index]
        start = scalar.free(scalar.start)

        def objective(step: float) -> float:
            free = self.free.copy()
            free[index] += step
            total = _finite(self._log_lik(free, mu=etas), -1e30).mean(axis=1).sum()
            if index == self.residual and self.condensed:
                total -= self.condensed * np.log(scalar.bounded(free[index]))
            return total - 0.125 * (free[index] - start) ** 2

        below, here, above = map(objective, 0.02 * STENCIL)
        self.curvature[index] = max((2 * here - below - above) / 0.02**2, 0.25)
        step = np.clip((above - below) / 0.04 / self.curvature[index], -2, 2)
        for length in 0.5 ** np.arange(6):
            if (gain := objective(length * step) - here) > 0:
                self.free[index] += length * step
                return gain
        return 0.0


def _finite(values: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    return np.where(np.isfinite(values), values, otherwise)

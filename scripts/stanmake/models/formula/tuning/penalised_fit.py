"""Newton steps for the unknowns, and rough estimates of the scalars between them."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from stanmake.models.formula import correlations
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.tuning import cells
from stanmake.models.formula.tuning.pilot_rows import PilotRows, quadratic
from stanmake.models.formula.tuning.unknowns import UNIT_SD, Bundle, Unknowns

MOST_ROUNDS = 60
ENOUGH_GAIN = 0.05
# Up to this many effects, solving directly is quicker than conjugate gradients.
FEW_EFFECTS = 200
NEAREST_CORRELATION = 1 - 1e-12


@dataclass(frozen=True)
class Quadratic:
    """The log posterior of the unknowns near `values`, for the scalars' estimates."""

    values: np.ndarray
    # Of the log-likelihood.
    gradient: np.ndarray
    info: sparse.csr_array
    prior_mean: np.ndarray
    prior_precision: sparse.csr_array
    # The Cholesky factor of each bundle's covariance.
    roots: dict[Bundle, np.ndarray]

    @property
    def prior_gradient(self) -> np.ndarray:
        return self.prior_precision @ (self.prior_mean - self.values)

    def log_prior(self, values: np.ndarray) -> float:
        distance = values - self.prior_mean
        return float(-0.5 * distance @ (self.prior_precision @ distance))


class PenalisedFit:
    """`free` has the scalars and then the partial correlations, each free of its bounds."""

    def __init__(self, joint: Joint, unknowns: Unknowns, responses: list[PilotRows]) -> None:
        self.joint, self.unknowns, self.responses = joint, unknowns, responses
        self.scalars, layout = joint.scalars, joint.layout
        self.values = np.zeros(unknowns.count)
        self.values[unknowns.coefficients] = unknowns.whitening @ [
            coefficient.start for coefficient in joint.coefficients
        ]
        self.free = np.zeros(len(self.scalars) + layout.sizes["partial_cor"])
        self.spread = np.ones(len(self.free))
        sds = {sd for bundle in unknowns.bundles for sd in bundle.sds}
        for index, scalar in enumerate(self.scalars):
            self.free[index] = scalar.free(scalar.start / 2 if index in sds else scalar.start)
            self.spread[index] = scalar.spread
        # The prior precisions of weights that are in no bundle.
        self.other_precision = np.zeros(unknowns.count)
        parts = self.parts(self.free)
        self.constants = {
            layout.start(term.key, "scalars") + k
            for term in joint.terms
            if term.arguments(parts[term.key])
            for k in range(len(term.scalars))
        }

    def bounded(self, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scalars and partial correlations for some draws of `free`."""
        count = len(self.scalars)
        scalars = [scalar.bounded(row) for scalar, row in zip(self.scalars, free, strict=False)]
        partial_cor = np.tanh(free[count:]).clip(-NEAREST_CORRELATION, NEAREST_CORRELATION)
        return np.reshape(scalars, (count, free.shape[1])), partial_cor

    def parts(self, free: np.ndarray) -> Parts:
        return self.joint.layout.split({"scalars": self.bounded(free[:, None])[0]})

    @property
    def coefficients(self) -> np.ndarray:
        return self.unknowns.unwhitening @ self.values[self.unknowns.coefficients]

    def log_lik(self, values: np.ndarray, free: np.ndarray, averaged: bool = True) -> float:
        parts = self.parts(free)
        return sum(own.log_lik(own.etas(values), parts, averaged) for own in self.responses)

    def expand(self) -> Quadratic:
        unknowns, parts = self.unknowns, self.parts(self.free)
        curvatures = [own.curvature(own.etas(self.values), parts) for own in self.responses]
        gradient, info = quadratic(self.responses, curvatures, unknowns)
        pairs = zip(self.joint.coefficients, self.coefficients, strict=True)
        means, precisions = np.reshape([c.prior.as_normal(at) for c, at in pairs], (-1, 2)).T
        mean, span = np.zeros(unknowns.count), unknowns.coefficients
        mean[span] = unknowns.whitening @ means
        dense = unknowns.unwhitening.T * precisions @ unknowns.unwhitening
        # Coefficients that nothing determines stay finite.
        dense += np.diag(1e-14 * info.diagonal()[span] + 1e-60)
        places = np.arange(span.start, span.stop)[:, None]
        precision = cells.as_sparse(dense[:, :, None], places, unknowns.count)
        if self.other_precision.any():
            precision += sparse.diags_array(self.other_precision)
        bounded = self.bounded(self.free[:, None])
        roots = {bundle: bundle.root(*bounded)[:, :, 0] for bundle in unknowns.bundles}
        for bundle, root in roots.items():
            precision += bundle.precision(root, unknowns.count)
        return Quadratic(self.values, gradient, info, mean, precision, roots)

    def converge(self, held: set[int], rounds: int = MOST_ROUNDS) -> None:
        """Leaves the scalars in `held` as they are, and the correlations of sds in it."""
        for _ in range(rounds):
            near = self.expand()
            spreads = [_Spread(bundle, near) for bundle in self.unknowns.bundles]
            gains = [self._improve_values(near, spreads)]
            for spread in spreads:
                if not {UNIT_SD, *held} & set(spread.bundle.sds):
                    gains.append(self._improve_covariance(spread))
            self._measure_uncertainty(spreads)
            self._add_uncertainty_of_weights(near)
            gains += [self._improve_constant(index) for index in sorted(self.constants - held)]
            if max(gains) < ENOUGH_GAIN:
                break

    def _improve_values(self, near: Quadratic, spreads: list["_Spread"]) -> float:
        step = _newton_step(near, spreads, self.unknowns.effects.stop)
        before = self.log_lik(self.values, self.free) + near.log_prior(self.values)
        for length in 0.5 ** np.arange(25):
            values = self.values + length * step
            gain = self.log_lik(values, self.free) + near.log_prior(values) - before
            if gain > -1e-6:
                self.values = values
                return gain
        return 0.0

    def _improve_covariance(self, spread: "_Spread") -> float:
        """The effects' squares over the number of them that the data decide, as matrices."""
        bundle, root, identity = spread.bundle, spread.root, np.eye(spread.bundle.width)
        effects = bundle.unrelated(self.values[bundle.places][:, :, None])[:, :, 0]
        standard = np.linalg.solve(root, effects)
        freedom = (bundle.size + 0.5) * identity - spread.standard_variance.sum(axis=2)
        # One more level, of the least variance that a level's rows could show, keeps it from zero.
        typical = root.T / [self.scalars[sd].start for sd in bundle.sds]
        floor = np.linalg.inv(spread.standard_info.mean(axis=2) + typical @ typical.T)
        values, vectors = np.linalg.eigh(freedom)
        shrinking = vectors / np.sqrt(values.clip(0.5)) @ vectors.T
        ratio = shrinking @ (standard @ standard.T + floor) @ shrinking
        covariance = root @ ratio @ root.T
        sds = np.sqrt(np.diag(covariance))
        if not np.isfinite(sds).all():
            return 0.0
        before = self.free[list(bundle.sds)]
        for sd, value, decided in zip(bundle.sds, sds, np.diag(freedom), strict=True):
            self.free[sd], self.spread[sd] = self.scalars[sd].free(value), (2 * decided + 1) ** -0.5
        if bundle.cors:
            cors = [[covariance[m, k] / sds[m] / sds[k]] for m, k in correlations.pairs(len(sds))]
            partial = correlations.partials(len(sds), np.array(cors))[:, 0]
            places = len(self.scalars) + np.array(bundle.cors)
            self.free[places] = np.arctanh(partial.clip(-NEAREST_CORRELATION, NEAREST_CORRELATION))
            self.spread[places] = (values.min() + 1) ** -0.5
        return float(np.max((self.free[list(bundle.sds)] - before) ** 2 * np.diag(freedom)))

    def _measure_uncertainty(self, spreads: list["_Spread"]) -> None:
        count = self.unknowns.effects.stop
        of_groups = [spread for spread in spreads if not spread.bundle.is_basis]
        if not of_groups:
            return
        blocks = [cells.as_sparse(s.level_variance(), s.bundle.places, count) for s in of_groups]
        variance = sum(blocks[1:], blocks[0])
        for response in self.responses:
            if response.structure.is_linear and (z := response.linears[0].z).nnz:
                response.uncertainty = np.sqrt(((z @ variance) * z).sum(axis=1).clip(0))

    def _add_uncertainty_of_weights(self, near: Quadratic) -> None:
        """Of those in no bundle, which may outnumber the rows."""
        for response in (own for own in self.responses if own.structure.is_linear):
            linear = response.linears[0]
            if (is_own := self.other_precision[linear.places] > 0).any():
                places = linear.places[is_own]
                sds = self.other_precision[places] ** -0.5
                info = near.info[places][:, places].toarray() * np.outer(sds, sds)
                values, vectors = np.linalg.eigh(info)
                root = sds[:, None] * vectors / np.sqrt(1 + values.clip(0))
                variance = np.square(linear.x[:, is_own] @ root).sum(axis=1)
                of_groups = response.uncertainty if linear.z.nnz else 0
                response.uncertainty = np.sqrt(variance + np.square(of_groups))

    def _improve_constant(self, index: int) -> float:
        scalar = self.scalars[index]
        start = scalar.free(scalar.start)
        etas = [response.etas(self.values) for response in self.responses]

        def objective(step: float) -> float:
            free = self.free.copy()
            free[index] += step
            parts, pairs = self.parts(free), zip(self.responses, etas, strict=True)
            total = sum(response.log_lik(own, parts) for response, own in pairs)
            return total - 0.125 * (free[index] - start) ** 2

        below, here, above = map(objective, (-0.02, 0, 0.02))
        curvature = max((2 * here - below - above) / 0.02**2, 0.25)
        self.spread[index] = curvature**-0.5
        step = np.clip((above - below) / 0.04 / curvature, -2, 2)
        for length in 0.5 ** np.arange(6):
            if (gain := objective(length * step) - here) > 0:
                self.free[index] += length * step
                return gain
        return 0.0


class _Spread:
    """A bundle's uncertainty given all else, in coordinates whose prior is standard normal."""

    def __init__(self, bundle: Bundle, near: Quadratic) -> None:
        self.bundle, self.root = bundle, near.roots[bundle]
        info = cells.on_diagonal(near.info, bundle.places)
        self.basis = None if bundle.relation is None else bundle.related_basis
        if self.basis is not None:
            info = info @ self.basis**2
        self.standard_info = np.einsum("ma,mkj,kb->abj", self.root, info, self.root)
        self.standard_variance = cells.inverse(
            self.standard_info + np.eye(bundle.width)[:, :, None]
        )
        self.variance = np.einsum("ma,abj,kb->mkj", self.root, self.standard_variance, self.root)

    def level_variance(self) -> np.ndarray:
        return self.variance if self.basis is None else self.variance @ self.basis.T**2

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        if self.basis is None:
            return (self.variance * gradient).sum(axis=1)
        return (self.variance * (gradient @ self.basis)).sum(axis=1) @ self.basis.T


def _newton_step(near: Quadratic, spreads: list[_Spread], effect_count: int) -> np.ndarray:
    precision, slope = near.info + near.prior_precision, near.gradient + near.prior_gradient
    first = 0 if effect_count <= FEW_EFFECTS else effect_count
    dense = precision[first:, first:].toarray()
    # A little damping steps over directions that rounding has left without curvature.
    dense[np.diag_indices_from(dense)] *= 1 + 1e-12
    factor = linalg.lu_factor(dense, check_finite=False)
    if not first:
        return linalg.lu_solve(factor, slope, check_finite=False)

    def roughly_solve(gradient: np.ndarray) -> np.ndarray:
        step = np.empty_like(gradient)
        for spread in spreads:
            step[spread.bundle.places] = spread.solve(gradient[spread.bundle.places])
        step[first:] = linalg.lu_solve(factor, gradient[first:], check_finite=False)
        return step

    guide = LinearOperator(precision.shape, roughly_solve, dtype=float)
    return cg(precision, slope, M=guide, rtol=1e-5, maxiter=60)[0]

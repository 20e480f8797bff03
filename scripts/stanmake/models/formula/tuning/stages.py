"""The unknowns in stages, each normal given the earlier ones. docs/geometry.md derives them."""

from dataclasses import dataclass, field, replace
from itertools import filterfalse

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator, cg

from stanmake.models.formula.tuning import cells
from stanmake.models.formula.tuning.penalised_fit import Quadratic
from stanmake.models.formula.tuning.rotations import Basis, full_rotation, soft_rotation
from stanmake.models.formula.tuning.unknowns import Bundle, Unknowns

# With no more levels than this, an sd is too uncertain to be taken at its estimate.
FEW_LEVELS = 10
# With more than this, a dense rotation of the levels costs too much in each gradient.
MANY_LEVELS = 120
# Of conjugate gradients.
MOST_STEPS = 300
# Condensed rows leave about this correlation between columns that share no row.
ROUNDING = 1e-8


@dataclass
class Noise:
    """How the variance of each of a stage's estimates depends on the scalars. It is 1 at theirs."""

    # The shares that come from the residual sd, and from the coefficients' priors.
    residual: np.ndarray
    constant: np.ndarray
    # For each later bundle, estimates by columns by columns: the shares that multiply the entries
    # of its covariance, in coordinates in which the estimate of that is the identity.
    shares: dict[Bundle, np.ndarray] = field(default_factory=dict)


@dataclass
class Stage:
    """A bundle, or the coefficients. The data give one estimate for each of its coordinates."""

    bundle: Bundle | None
    places: np.ndarray
    basis: Basis
    # Estimate d of a level is of the sum over m of mixing[d, m] times its coordinate m.
    mixing: np.ndarray
    info: np.ndarray
    # Times the unknowns and a final 1, this gives the estimates, column after column.
    estimates: sparse.csr_array
    noise: Noise

    def without_levels(self) -> "Stage":
        """It still has its sds, on which the noise of earlier stages depends."""
        return replace(
            self,
            places=self.places[:, :0],
            mixing=self.mixing[:, :, :0],
            info=self.info[:, :0],
            estimates=self.estimates[:0],
            noise=Noise(np.zeros(0), np.zeros(0)),
        )


class Elimination:
    """Integrates the unknowns out of a quadratic, last stage first."""

    def __init__(self, unknowns: Unknowns, near: Quadratic, non_centred: bool) -> None:
        self.unknowns, self.near = unknowns, near
        # What is left has the information `info` less `removed`ᵀ `removed`.
        self.info, self.removed = near.info, np.zeros((0, unknowns.count))
        self.gradient, self.is_left = near.gradient.copy(), np.ones(unknowns.count, dtype=bool)
        self.stages: list[Stage] = []
        # Each later stage's places, and how its best values move with the earlier ones.
        self.responses: list[tuple[Bundle | None, np.ndarray, sparse.csr_array]] = []
        bundles = sorted(unknowns.bundles, key=lambda bundle: bundle.size, reverse=True)
        if non_centred:
            self._take_coefficients()
            self.stages[:0] = [self._plain(bundle) for bundle in bundles]
            for bundle in bundles:
                self._integrate_plainly(bundle)
            return
        others = [bundle for bundle in bundles if not self._try_nested(bundle)]
        self._take_coefficients()
        if large := list(filter(_is_large, others)):
            self._take_large(large)
        dense = list(filterfalse(_is_large, others))
        # Given a common smooth, those of each level are independent, so it is drawn before them.
        for bundle in sorted(dense, key=lambda bundle: self._neighbours(bundle, dense)):
            self._take_dense(bundle)

    def marginal(self, span: slice, others: list[slice]) -> tuple[np.ndarray, np.ndarray]:
        """The information and score of weights that are in no stage, with `others` integrated."""
        places = np.concatenate([np.arange(own.start, own.stop) for own in (span, *others)])
        info, gradient = self._dense_rows(places)[:, places], self.gradient[places]
        size, rest = span.stop - span.start, places[span.stop - span.start :]
        precision = info[size:, size:] + self.near.prior_precision[rest][:, rest].toarray()
        regression = np.linalg.solve(precision, info[size:, :size])
        gradient = gradient[:size] - (gradient[size:] + self.near.prior_gradient[rest]) @ regression
        values, vectors = np.linalg.eigh(info[:size, :size] - info[:size, size:] @ regression)
        info = vectors * values.clip(0) @ vectors.T
        return info, gradient + info @ self.near.values[span]

    def _neighbours(self, bundle: Bundle, others: list[Bundle]) -> int:
        """How many of them share rows with it."""
        info, places = self.near.info, bundle.places.ravel()
        scale = np.sqrt(cells.reciprocal(info.diagonal()))
        shared = scale[places] @ abs(info[places]) * scale
        return sum(shared[other.places].max() > ROUNDING for other in others)

    def _dense_rows(self, places: np.ndarray) -> np.ndarray:
        return self.info[places].toarray() - self.removed[:, places].T @ self.removed

    def _try_nested(self, bundle: Bundle) -> bool:
        """A bundle follows the coefficients if no later stage has tied its levels together."""
        if bundle.size <= FEW_LEVELS or bundle.relation is not None or bundle.is_basis:
            return False
        places = bundle.places.ravel()
        rows = self.info[places]
        row, column = rows[:, places].nonzero()
        if ((row - column) % bundle.size).any():
            return False
        self.is_left[places] = False
        coupling = rows @ sparse.diags_array(self.is_left.astype(float))
        own = cells.on_diagonal(self.info, bundle.places)
        stage, duals = self._stage(bundle, Basis(), own, coupling)
        stage.noise = self._noise(_scatter(places, len(self.is_left)) @ duals)
        regression = cells.as_sparse(cells.inverse(own + self._prior_cells(bundle))) @ coupling
        self.info = self.info - coupling.T @ regression
        self._integrated(stage, regression)
        return True

    def _take_coefficients(self) -> None:
        span = self.unknowns.coefficients
        places = np.arange(span.start, span.stop)
        own, coupling = self._split(places)
        prior = self.near.prior_precision[span, span].toarray()
        whitening = _inverse_root(own + prior)
        # Turn them so that each is uncertain for a reason of its own, as far as may be.
        reasons = whitening.T @ prior @ whitening
        moves = self._later_moves(_scatter(places, len(self.is_left)) @ whitening)
        columns = [
            c for bundle, moved in moves.items() if bundle for c in np.split(moved, bundle.width)
        ]
        for number, column in enumerate(columns, 1):
            reasons -= column.T @ column * number / len(columns)
        basis = whitening @ np.linalg.eigh(reasons)[1]
        data_share = (1 - (basis * (prior @ basis)).sum(axis=0)).clip(0, 1)
        regression = self._remove(whitening, coupling)
        slope = self.gradient[span] + self.near.prior_gradient[span]
        best = self.near.values[span] + whitening @ (slope @ whitening)
        estimates = np.column_stack([-regression, best + regression @ self.near.values])
        duals = basis * np.sqrt(cells.reciprocal(data_share))
        stage = Stage(
            None,
            places[None],
            Basis(basis),
            np.ones((1, 1, len(places))),
            data_share[None],
            sparse.csr_array(estimates),
            self._noise(_scatter(places, len(self.is_left)) @ duals),
        )
        self._integrated(stage, sparse.csr_array(regression))

    def _take_dense(self, bundle: Bundle) -> None:
        places, shape = bundle.places.ravel(), bundle.places.shape
        own, coupling = self._split(places)
        matrix = full_rotation(
            own.reshape(*shape, *shape), self.near.roots[bundle], bundle.relation
        )
        whole = np.kron(np.eye(bundle.width), matrix)
        turned = np.einsum("mjkj->mkj", (whole.T @ own @ whole).reshape(*shape, *shape))
        stage, duals = self._stage(
            bundle, Basis(matrix), turned, sparse.csr_array(whole.T @ coupling)
        )
        stage.noise = self._noise(_scatter(places, len(self.is_left)) @ (whole @ duals))
        self._integrated(stage, self._regression(places, own, coupling))

    def _take_large(self, bundles: list[Bundle]) -> None:
        """They are integrated out together, but drawn as if independent of each other."""
        places = np.concatenate([bundle.places.ravel() for bundle in bundles])
        self.is_left[places] = False
        earlier, count = np.flatnonzero(self.is_left), len(self.is_left)
        coupling = self._dense_rows(earlier)[:, places].T
        precision = self._operator(places, self.near.prior_precision)
        guides = [
            cells.inverse(self._cells(bundle) + self._prior_cells(bundle)) for bundle in bundles
        ]
        guide = sparse.block_diag([cells.as_sparse(own) for own in guides], format="csr")
        regression = np.zeros_like(coupling)
        for k, column in enumerate(coupling.T):
            regression[:, k] = cg(precision, column, M=guide, rtol=1e-7, maxiter=MOST_STEPS)[0]
        spread = sparse.csr_array(regression) @ _scatter(earlier, count).T
        ends = np.cumsum([bundle.places.size for bundle in bundles])
        parts = [spread[end - b.places.size : end] for b, end in zip(bundles, ends, strict=True)]
        stages = [self._large_stage(*both) for both in zip(bundles, parts, strict=True)]
        for stage, part in zip(stages, parts, strict=True):
            self._integrated(stage, part)
        # In this form, the solver's errors count only to the second order.
        taken = (
            regression.T @ (2 * coupling - precision @ regression) if len(earlier) else np.eye(0)
        )
        values, vectors = np.linalg.eigh((taken + taken.T) / 2)
        removed = (vectors * np.sqrt(values.clip(0))).T @ _scatter(earlier, count).T
        self.removed = np.vstack([self.removed, removed])

    def _large_stage(self, bundle: Bundle, regression: sparse.csr_array) -> Stage:
        places, count = bundle.places.ravel(), len(self.is_left)
        own = self._cells(bundle)
        basis, soft_levels, directions, soft_info = soft_rotation(
            self._operator(places).dot, own, self.near.roots[bundle]
        )
        own[:, :, soft_levels] = soft_info
        # The coupling that gives the right regression, though some information is left out.
        earlier = np.flatnonzero(self.is_left)
        followed = regression[:, earlier].toarray().reshape(*bundle.places.shape, len(earlier))
        turned = basis.transposed(followed.transpose(2, 0, 1))
        coupling = np.einsum("mkj,ekj->mje", own + self._prior_cells(bundle), turned)
        coupling = sparse.csr_array(coupling.reshape(len(places), len(earlier)))
        stage, duals = self._stage(bundle, basis, own, coupling @ _scatter(earlier, count).T)
        # The coefficients follow only the soft directions by much.
        stage.noise = noise = self._noise(_scatter(places, count) @ duals, nested_only=True)
        soft = (bundle.size * np.arange(bundle.width)[:, None] + soft_levels).ravel()
        lifted = np.kron(np.eye(bundle.width), directions) @ duals[soft][:, soft]
        found = self._noise(_scatter(places, count) @ lifted)
        noise.residual[soft], noise.constant[soft] = found.residual, found.constant
        for later, shares in found.shares.items():
            noise.shares[later][soft] = shares
        return stage

    def _operator(
        self, places: np.ndarray, added: sparse.csr_array | None = None
    ) -> LinearOperator:
        """The information among some unknowns, which is too dense to be written out."""
        matrix = (self.info if added is None else self.info + added)[places][:, places]
        removed = aslinearoperator(self.removed[:, places])
        return aslinearoperator(matrix) - removed.T @ removed

    def _cells(self, bundle: Bundle) -> np.ndarray:
        removed = self.removed[:, bundle.places]
        return cells.on_diagonal(self.info, bundle.places) - np.einsum(
            "emj,ekj->mkj", removed, removed
        )

    def _prior_cells(self, bundle: Bundle) -> np.ndarray:
        return cells.on_diagonal(self.near.prior_precision, bundle.places)

    def _plain(self, bundle: Bundle) -> Stage:
        size = bundle.places.size
        nothing = np.zeros((bundle.width, *bundle.places.shape))
        coupling = sparse.csr_array((size, len(self.is_left)))
        return self._stage(bundle, Basis(bundle.relation), nothing, coupling)[0]

    def _integrate_plainly(self, bundle: Bundle) -> None:
        if bundle.is_basis:
            places = bundle.places.ravel()
            regression = self._regression(places, *self._split(places))
            self.gradient -= (self.gradient + self.near.prior_gradient)[places] @ regression

    def _split(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The information among some unknowns, and that between them and the earlier ones."""
        rows = self._dense_rows(places)
        self.is_left[places] = False
        return rows[:, places], rows * self.is_left

    def _regression(
        self, places: np.ndarray, own: np.ndarray, coupling: np.ndarray
    ) -> sparse.csr_array:
        prior = self.near.prior_precision[places][:, places].toarray()
        return sparse.csr_array(self._remove(_inverse_root(own + prior), coupling))

    def _remove(self, inverse_root: np.ndarray, coupling: np.ndarray) -> np.ndarray:
        removed = inverse_root.T @ coupling
        self.removed = np.vstack([self.removed, removed])
        return inverse_root @ removed

    def _integrated(self, stage: Stage, regression: sparse.csr_array) -> None:
        places = stage.places.ravel()
        self.gradient -= (self.gradient + self.near.prior_gradient)[places] @ regression
        self.responses.insert(0, (stage.bundle, places, regression))
        self.stages.insert(0, stage)

    def _stage(
        self, bundle: Bundle, basis: Basis, info: np.ndarray, coupling: sparse.csr_array
    ) -> tuple[Stage, sparse.csr_array]:
        """Also the moves of its coordinates that change one estimate each by a standard error."""
        mixing, pivots = cells.factor(info)
        duals, variances = cells.inverse_unit(mixing), cells.reciprocal(pivots)
        to_estimates = cells.as_sparse(duals * variances).T
        coordinates = basis.solve(self.near.values[bundle.places])
        score = basis.transposed(self.gradient[bundle.places]).ravel() + coupling @ self.near.values
        constant = (mixing * coordinates).sum(axis=1).ravel() + to_estimates @ score
        estimates = sparse.hstack([-to_estimates @ coupling, constant[:, None]], format="csr")
        noise = Noise(np.ones(pivots.size), np.zeros(pivots.size))
        stage = Stage(bundle, bundle.places, basis, mixing, pivots, estimates, noise)
        return stage, cells.as_sparse(duals * np.sqrt(variances))

    def _later_moves(
        self, moves: np.ndarray, nested_only: bool = False
    ) -> dict[Bundle | None, np.ndarray]:
        """How the later stages follow some moves, each in units of its prior."""
        found: dict[Bundle | None, np.ndarray] = {}
        for bundle, places, regression in self.responses:
            if nested_only and bundle is None:
                continue
            followed = -(regression @ moves)
            moves = moves + _scatter(places, len(self.is_left)) @ followed
            if bundle is None:
                prior = self.near.prior_precision[places][:, places].toarray()
                values, vectors = np.linalg.eigh(prior)
                found[bundle] = (vectors * np.sqrt(values.clip(0))).T @ followed
                continue
            if bundle.relation is not None:
                shaped = followed.reshape(*bundle.places.shape, -1)
                followed = bundle.unrelated(shaped).reshape(followed.shape)
            inverse = np.linalg.inv(self.near.roots[bundle])
            each = np.broadcast_to(inverse[:, :, None], (*inverse.shape, bundle.size))
            found[bundle] = cells.as_sparse(each) @ followed
        return found

    def _noise(self, moves: np.ndarray, nested_only: bool = False) -> Noise:
        """What resists each move is the data, or the prior of a later stage that follows it."""
        count = moves.shape[1]
        constant, shares = np.zeros(count), {}
        for bundle, followed in self._later_moves(moves, nested_only).items():
            if bundle is None:
                constant = (followed**2).sum(axis=0)
                continue
            columns = [
                followed[m * bundle.size : (m + 1) * bundle.size] for m in range(bundle.width)
            ]
            products = [[(one * other).sum(axis=0) for one in columns] for other in columns]
            shares[bundle] = np.moveaxis(np.array(products), -1, 0)
        taken = constant + sum(np.trace(own, axis1=1, axis2=2) for own in shares.values())
        residual = (1 - taken).clip(1e-6)
        total = residual + taken
        shares = {bundle: own / total[:, None, None] for bundle, own in shares.items()}
        return Noise(residual / total, constant / total, shares)


def _is_large(bundle: Bundle) -> bool:
    return bundle.size > MANY_LEVELS and bundle.relation is None and not bundle.is_basis


def _scatter(places: np.ndarray, count: int) -> sparse.csc_array:
    """The matrix that puts rows at `places` among `count`."""
    size = len(places)
    return sparse.csc_array((np.ones(size), places, np.arange(size + 1)), (count, size))


def _inverse_root(precision: np.ndarray) -> np.ndarray:
    """N, for which N Nᵀ is its inverse, though rounding may have spoilt its least directions."""
    try:
        upper = linalg.cholesky(precision, check_finite=False)
    except linalg.LinAlgError:
        scale = np.abs(np.diag(precision)) ** -0.5
        values, vectors = np.linalg.eigh(scale[:, None] * precision * scale)
        return scale[:, None] * vectors / np.sqrt(np.abs(values).clip(1e-14))
    return linalg.solve_triangular(upper, np.eye(len(upper)), check_finite=False)

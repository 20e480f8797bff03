"""A rough fit of the whole model. It only tunes the sampler, so an error here costs time alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from stanmake.models.formula.families.base import Family
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.stan_rows import StanRows, shift_matrix, shift_starts
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.terms.base import Term
from stanmake.models.formula.tuning import cells
from stanmake.models.formula.tuning.marginal import Marginal
from stanmake.models.formula.tuning.penalised_fit import PenalisedFit
from stanmake.models.formula.tuning.pilot_rows import PilotRows
from stanmake.models.formula.tuning.scale_map import Pair, ScaleMap
from stanmake.models.formula.tuning.stages import Elimination
from stanmake.models.formula.tuning.starts import start_curves
from stanmake.models.formula.tuning.tunable import Penalised, Seen, Tunable, Tuned
from stanmake.models.formula.tuning.unknowns import Unknowns

WIDEST_START = 0.7
ROUNDS_WITH_BUNDLES = 2
ROUNDS_WITH_TUNABLES = 4
# Importance sampling learns little of more scalars than this.
MOST_MAPPED = 30
# A round of it works out about this many values of the unknowns.
VALUES_A_ROUND = 400_000
# A map with more roughness than this may have missed part of the posterior.
ROUGH = 0.55
# Two sds may be paired if their correlation is below this.
RIVALRY = -0.35
# A slope's sd is paired with the intercept's if its column's mean is this many sds from zero.
FAR_FROM_ZERO = 0.7


class Pilot:
    """Rounds of a penalised fit, the stages that it suggests, and the scales that those imply."""

    def __init__(
        self,
        joint: Joint,
        responses: Sequence[tuple[Structure, Family, StanRows]],
        non_centred: bool = False,
        stays_at_start: bool = False,
    ) -> None:
        self.joint, self.non_centred = joint, non_centred
        self.unknowns = Unknowns(joint, [(structure, rows) for structure, _, rows in responses])
        self.responses = [PilotRows(*response, self.unknowns) for response in responses]
        self.fit = PenalisedFit(joint, self.unknowns, self.responses)
        self.residual = _residual(joint, self.responses)
        self.cor_shapes = np.array([shape for term in joint.groups for shape in term.cor_shapes()])
        # What each Tunable last answered, by its key; and the scalars that are no longer refitted.
        self.tuned: dict[str, Tuned] = {}
        self.held: set[int] = set()
        self.mapped: ScaleMap | None = None
        self.moved: list[int] = []
        self._tunables = [
            (response, number, term)
            for response in self.responses
            for number, predictor in enumerate(response.structure.predictors)
            for term in predictor.terms
            if isinstance(term, Tunable)
        ]
        # The weights that their own terms make.
        self._own_weights = {
            term.key: self.unknowns.spans[term.key]
            for _, _, term in self._tunables
            if term.has_basis and not isinstance(term, Penalised)
        }
        with np.errstate(all="ignore"):
            self._run(stays_at_start)

    def _run(self, stays_at_start: bool) -> None:
        self._start_own_weights()
        rounds = 1
        if not stays_at_start:
            start_curves(self.fit)
            rounds = ROUNDS_WITH_BUNDLES if self.unknowns.bundles else 1
            rounds = ROUNDS_WITH_TUNABLES if self._tunables else rounds
        maps_scales = self.unknowns.bundles and not (self.non_centred or stays_at_start)
        for left in reversed(range(rounds)):
            if not stays_at_start:
                self.fit.converge(self.held)
            self.near = self.fit.expand()
            # Stan's `info_ratio` is 1 at this, and the stages hold for it.
            self.residual_sd = 1.0
            if (index := self.residual) is not None:
                self.residual_sd = self.fit.scalars[index].bounded(self.fit.free[index])
            elimination = Elimination(self.unknowns, self.near, self.non_centred)
            self.stages = elimination.stages
            answers = [self._ask(elimination, *tunable) for tunable in self._tunables]
            if maps_scales and left < ROUNDS_WITH_BUNDLES:
                self._map_scales(is_last=not left)
            for tunable, tuned in zip(self._tunables, answers, strict=True):
                self._heed(*tunable, tuned)

    @property
    def scale_map(self) -> ScaleMap:
        plain = ScaleMap.around(self.fit.free, self._spreads(), ())
        if self.mapped is None:
            return plain
        for name in ("centre", "spread", "bends"):
            getattr(plain, name)[self.moved] = getattr(self.mapped, name)[self.moved]
        return replace(self.mapped, centre=plain.centre, spread=plain.spread, bends=plain.bends)

    def residuals(self, number: int) -> np.ndarray:
        """Of a response whose link is the identity."""
        response = self.responses[number]
        return response.rows["y"] - response.mean_eta(response.etas(self.fit.values))[:, 0]

    def _spreads(self) -> np.ndarray:
        spread = self.fit.spread.copy()
        for index in self.fit.constants:
            if np.isfinite(self.fit.scalars[index].bounds[0]):
                spread[index] = min(spread[index], WIDEST_START)
        return spread

    def _map_scales(self, is_last: bool) -> None:
        marginal = Marginal(self.fit, self.near, self.stages, self.residual, self.cor_shapes)
        if not 0 < len(moved := marginal.moved) <= MOST_MAPPED:
            return
        starts = [self.scale_map]
        if self.mapped is None and (pairs := self._pairs()):
            starts.append(ScaleMap.around(self.fit.free, self._spreads(), pairs))
        elif self.mapped and (pair := self._rival_sds()):
            pairs = (*self.mapped.pairs, pair)
            starts.append(ScaleMap.around(self.fit.free, self._spreads(), pairs))
        count = min(max(VALUES_A_ROUND // self.unknowns.count, 40 * len(moved)), 400 * len(moved))
        rivals = [start.fitted(marginal.log_density, moved, count) for start in starts]
        self.mapped, self.moved = min(rivals, key=lambda rival: rival.roughness), moved
        if is_last and self.mapped.roughness > ROUGH:
            self.mapped = self.mapped.explored(marginal.log_density, moved, count // 6 + 50)
        self.fit.free[moved] = self.mapped.middle[moved]
        self.held |= set(moved)

    def _pairs(self) -> tuple[Pair, ...]:
        """In each bundle, the first column and the one that it most resembles."""
        pairs, scalars = [], self.fit.scalars
        for bundle in self.unknowns.bundles:
            info = cells.on_diagonal(self.near.info, bundle.places).sum(axis=2)
            explained = info[0, 1:] ** 2 * cells.reciprocal(info[0, 0] * np.diag(info)[1:])
            if not (explained > FAR_FROM_ZERO**2 / (1 + FAR_FROM_ZERO**2)).any():
                continue
            column = 1 + int(explained.argmax())
            sds = bundle.sds[0], bundle.sds[column]
            if all(scalars[sd].bounds == (0, np.inf) for sd in sds):
                # A column's first partial correlation is its plain one with the first column.
                own = column * (column - 1) // 2
                cor = len(scalars) + bundle.cors[own] if bundle.cors else None
                pairs.append(Pair(*sds, cor, info[0, column] / info[0, 0]))
        return tuple(pairs)

    def _rival_sds(self) -> Pair | None:
        """The two sds that most nearly explain the same variance, so that either may be zero."""
        scales, scalars = self.scale_map, self.fit.scalars
        taken = {sd for pair in scales.pairs for sd in (pair.intercept, pair.slope)}
        sds = [sd for sd in self.moved if sd < len(scalars) and sd not in taken]
        correlation = scales.mixing @ scales.mixing.T
        choices = combinations([sd for sd in sds if scalars[sd].bounds == (0, np.inf)], 2)
        best = min(choices, key=lambda both: correlation[both], default=None)
        if best is None or correlation[best] > RIVALRY:
            return None
        alone = replace(scales, mixing=np.eye(len(correlation)))
        high = alone.warped(np.ones((len(correlation), 1)))[0][:, 0]
        return Pair(*best, None, np.exp(high[best[0]] - high[best[1]]))

    def _start_own_weights(self) -> None:
        for response, number, term in self._tunables:
            if span := self._own_weights.get(term.key):
                linear = response.linears[number]
                basis = linear.x[:, (linear.places >= span.start) & (linear.places < span.stop)]
                unit = response.structure.predictors[number].coefficients.unit
                self.fit.other_precision[span] = ((basis**2).sum() + 1) / (len(basis) + 1) / unit**2

    def _estimates(self) -> Parts:
        layout, values = self.joint.layout, self.fit.values
        latent = np.zeros(layout.sizes["latent"])
        latent[self.unknowns.in_latent] = values[self.unknowns.coefficients.stop :]
        scalars, partial_cor = self.fit.bounded(self.fit.free[:, None])
        draws = {"scalars": scalars, "partial_cor": partial_cor, "latent": latent[:, None]}
        draws["coefficients"] = self.fit.coefficients[:, None]
        return layout.split(draws | {"effects": values[self.unknowns.effects, None]})

    def _ask(self, elimination: Elimination, response: PilotRows, number: int, term: Term) -> Tuned:
        assert isinstance(term, Tunable)
        parts, etas = self._estimates(), response.etas(self.fit.values)
        here = response.curvature(etas, parts)
        true = PilotRows(response.structure, response.family, response.stan_rows, self.unknowns)
        true_etas = true.etas(self.fit.values)

        def derivatives(eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = true.curvature(
                [*true_etas[:number], eta[:, None], *true_etas[number + 1 :]], parts
            )
            return found.gradients[number], found.weights[number, number]

        info, score = np.zeros((0, 0)), np.zeros(0)
        if span := self._own_weights.get(term.key):
            others = [other for other in self._own_weights.values() if other != span]
            info, score = elimination.marginal(span, others)
        rows, target = response.stan_rows.arrays, response.targets[number]
        first_shift = shift_starts(response.structure)[0].get(term.key, 0)
        seen = Seen(
            layout=self.joint.layout,
            parts=parts,
            rows=rows,
            target=target,
            shifts=shift_matrix(rows, target, first_shift, term.shift_count),
            eta=etas[number][:, 0],
            gradient=here.gradients[number],
            weights=here.weights[number, number],
            derivatives=derivatives,
            info=info,
            score=score,
            before=self.tuned.get(term.key),
            non_centred=self.non_centred,
        )
        return term.tune(seen)

    def _heed(self, response: PilotRows, number: int, term: Term, tuned: Tuned) -> None:
        fit, layout = self.fit, self.joint.layout
        self.tuned[term.key], scalars = tuned, layout.spans[term.key]["scalars"]
        if tuned.centre is not None:
            fit.free[scalars] = tuned.centre
            self.held |= set(range(scalars.start, scalars.stop))
        if tuned.spread is not None:
            fit.spread[scalars] = tuned.spread
        if tuned.weight_sds is not None:
            fit.other_precision[self._own_weights[term.key]] = tuned.weight_sds.clip(1e-100) ** -2.0
        if tuned.rows:
            response.take(response.rows | tuned.rows)
        if tuned.working:
            response.working, self.residual = (number, *tuned.working), None
            for constant in response.structure.terms:
                own = layout.spans[constant.key]["scalars"]
                self.held |= fit.constants & set(range(own.start, own.stop))


def _residual(joint: Joint, responses: list[PilotRows]) -> int | None:
    """The scalar that alone sets how much every row says, if there is one."""
    first = responses[0]
    is_alone = len(responses) == 1 and first.structure.means == list(first.structure.predictors)
    if is_alone and "sigma" in joint.layout.spans and "se" not in first.rows:
        return joint.layout.start("sigma", "scalars")
    return None

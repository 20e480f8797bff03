"""A response's mean, with the responses that predict it averaged over their own models.

Each mediator is set to a few fixed values in turn, and `predict` gives what follows from each.
The mean is their sum, under weights that change with the row and the draw:

- a category has its levels, and their probabilities;
- a number in which all that follows is a straight line needs two values, and its own mean;
- any other number has a spline through its values, averaged over its distribution.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from stanmake import late
from stanmake.analysis.effect_plans import levels_of, predictor_named
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.models.base import CELLS_AT_ONCE, Draws, Groups, Model, draw_count, thinned

# The combinations of all mediators' values that one mean may cost.
MOST_COMBINATIONS = 256
# They are kept to about this, where that leaves each mediator enough values.
USUAL_COMBINATIONS = 125
FEWEST_VALUES, MOST_VALUES = 3, 16
FEWEST_POINTS, MOST_POINTS = 48, 768
# Points are doubled until that moves a mediator's mean by less than this share of its sd.
SETTLED = 1e-3
TRIAL_ROWS, TRIAL_DRAWS = 16, 8


@dataclass(frozen=True)
class Mediator:
    name: str
    values: Sequence[Any]
    # From rows, draws and members as in `predict`, to values by rows by draws.
    weights: Callable[[Table, Draws, Table | None], np.ndarray]
    # On how many points its distribution is worked out.
    points: int = 0


class Chain:
    """For the effect of one column. The mediators read it under the name `carried`.

    So it can change for the response and not for them, or the other way round.
    """

    def __init__(
        self, outcome: Model, through: dict[str, Model], column: str, table: Table, draws: Draws
    ) -> None:
        """`through` has each mediator after those that predict it."""
        self.outcome, self.column, self.carried = outcome, column, f"{column} for the mediators"
        self.models = [outcome, *through.values()]
        self.reads = {name: set(model.covariates) for name, model in through.items()}
        self.table = table.holding(table.frame.assign(**{self.carried: table.frame[column]}))
        columns = {c.name: c for model in self.models[::-1] for c in model.outline.columns}
        columns[self.carried] = replace(columns[column], name=self.carried)
        groupings = {g.name: g for model in self.models for g in model.outline.groupings}
        self.outline = replace(
            outcome.outline,
            columns=tuple(own for name, own in columns.items() if name not in through),
            groupings=tuple(groupings.values()),
        )
        places = np.linspace(0, len(table) - 1, min(TRIAL_ROWS, len(table))).astype(int)
        self._trial = self.table.take(places), thinned(draws, TRIAL_DRAWS)
        self.mediators: list[Mediator] = []
        # From the last, since whether one acts in a line depends on all that follows it.
        curved = dict[str, Model]()
        for name, model in reversed(through.items()):
            mediator = self._plain(name, model)
            if mediator is None:
                curved[name], mediator = model, self._curved(name, model, FEWEST_VALUES)
            self.mediators.insert(0, mediator)
            if self._combinations() > MOST_COMBINATIONS:
                raise UserError(f"there are too many ways through {listing(through)} to average")
        if curved:
            room = max(USUAL_COMBINATIONS / self._combinations(), 1) ** (1 / len(curved))
            count = min(MOST_VALUES, round(FEWEST_VALUES * room))
            self.mediators = [
                self._curved(own.name, curved[own.name], count) if own.name in curved else own
                for own in self.mediators
            ]

    def _combinations(self) -> int:
        return prod(len(mediator.values) for mediator in self.mediators)

    @property
    def effort(self) -> int:
        """About how many plain predictions one of its own costs."""
        total = self._combinations()
        for mediator in self.mediators:
            needed = [
                k
                for k, own in enumerate(self.mediators, 1)
                if own.name in self.reads[mediator.name]
            ]
            before = self.mediators[: max(needed, default=0)]
            total += mediator.points * prod(len(own.values) for own in before)
        return total

    def predict(
        self,
        table: Table,
        draws: Draws,
        of: str = "expected",
        groups: Groups = "observed",
        own: Collection[str] = (),
        members: Table | None = None,
    ) -> np.ndarray:
        """As Model.predict, but always `expected`, and with each row's own group effects."""
        points = max(FEWEST_POINTS // 3, *(mediator.points for mediator in self.mediators))
        size = max(1, 32 * CELLS_AT_ONCE // (points * draw_count(draws)))
        blocks = np.split(np.arange(len(table)), range(size, len(table), size))
        means = [
            self._mean(self.mediators, table.take(rows), draws, (members or table).take(rows))
            for rows in blocks
        ]
        return np.concatenate(means, axis=-2)

    def _mean(
        self,
        mediators: list[Mediator],
        table: Table,
        draws: Draws,
        members: Table,
        known: dict[str, np.ndarray] | None = None,
    ) -> np.ndarray:
        """A mediator's weights become `known` as soon as all that predict it are set."""
        if not mediators:
            return self.outcome.predict(table, draws, members=members)
        known, unset = dict(known or {}), {mediator.name for mediator in mediators}
        for mediator in mediators:
            if mediator.name not in known and not self.reads[mediator.name] & unset:
                known[mediator.name] = mediator.weights(self._for_mediators(table), draws, members)
        first, *later = mediators
        total = np.zeros(1)
        for value, weight in zip(first.values, known[first.name], strict=True):
            rows = _set(table, first.name, value)
            total = total + weight * self._mean(later, rows, draws, members, known)
        return total

    def _for_mediators(self, table: Table) -> Table:
        return _set(table, self.column, table.frame[self.carried])

    def _plain(self, name: str, model: Model) -> Mediator | None:
        """A category, or a number that acts in a line. Any other is None."""
        outline = model.outline
        if outline.outcomes or outline.expected.event:
            return self._category(name, model)
        if outline.expected.statistic != "mean" or outline.expected.per_trial:
            return None
        if any((own := predictor_named(m.outline, name)) and own.has_steps for m in self.models):
            return None
        seen, (rows, draws) = self.table.values(name), self._trial
        low, high = float(seen.min()), float(seen.max())
        means = [
            self._mean(self.mediators, _set(rows, name, value), draws, rows)
            for value in np.linspace(low, high, 4)
        ]
        bend, size = abs(np.diff(means, 2, axis=0)).max(), abs(np.array(means)).max()
        if low == high or not bend <= 1e-12 * size:
            return None

        def weights(table: Table, draws: Draws, members: Table | None) -> np.ndarray:
            share = (model.predict(table, draws, members=members) - low) / (high - low)
            return np.array([1 - share, share])

        return Mediator(name, (low, high), weights)

    def _category(self, name: str, model: Model) -> Mediator:
        labels, values = levels_of(self.table, name)
        value_of, event = dict(zip(labels, values, strict=True)), model.outline.expected.event
        if event and len(labels) == 2:
            is_first = labels[0].casefold() == event.casefold()
            ordered = values[::-1] if is_first else values
        elif not event and value_of.keys() >= set(model.outline.outcomes):
            ordered = tuple(value_of[level] for level in model.outline.outcomes)
        else:
            raise UserError(f"the levels that {name}'s model predicts are not those of its column")

        def weights(table: Table, draws: Draws, members: Table | None) -> np.ndarray:
            chances = model.predict(table, draws, members=members)
            return np.array([1 - chances, chances]) if event else chances

        return Mediator(name, ordered, weights)

    def _curved(self, name: str, model: Model, count: int) -> Mediator:
        uses = [own for m in self.models if (own := predictor_named(m.outline, name))]
        seen = self.table.values(name).astype(float)
        is_logged = any(own.is_logged for own in uses) and seen.min() > 0
        points, grid, chances = self._distribution(model)
        # Far outside the data, a curve such as exp(m) would outweigh all that was seen.
        is_kept = grid > 0 if is_logged else abs(grid - seen.mean()) <= 2 * np.ptp(seen)
        if any(own.is_category for own in uses):
            is_kept = np.isin(grid, seen)
        if not chances[is_kept].sum() > 0.95:
            raise UserError(f"{name}'s model predicts values at which later formulas have none")
        kept = grid[is_kept]
        if len(kept) <= count or any(own.has_steps or own.is_category for own in uses):
            values, shares = kept, np.eye(len(kept))
        else:
            places = _spread_out(chances[is_kept], count)
            along = np.log(kept) if is_logged else kept
            interpolate = late.module("scipy.interpolate")
            spline = interpolate.CubicSpline(along[places], np.eye(len(places)))
            values, shares = kept[places], spline(along).T
        weights = partial(_spline_weights, model, points, is_kept, shares)
        return Mediator(name, values.tolist(), weights, len(grid))

    def _distribution(self, model: Model) -> tuple[int, np.ndarray, np.ndarray]:
        """The points that it needs, its values, and their chances over all rows and draws."""
        rows, draws = self._trial
        points, (grid, chances) = FEWEST_POINTS, model.distribution(rows, draws, FEWEST_POINTS)
        while points < MOST_POINTS:
            finer, closer = model.distribution(rows, draws, 2 * points)
            mean = np.tensordot(finer, closer, 1)
            sd = np.sqrt((np.subtract.outer(finer, mean) ** 2 * closer).sum(axis=0))
            if (abs(np.tensordot(grid, chances, 1) - mean) <= SETTLED * sd).mean() > 0.9:
                break
            points, grid, chances = 2 * points, finer, closer
        return points, grid, np.nanmean(chances, axis=(1, 2))


def _set(table: Table, name: str, value: Any) -> Table:
    return table.holding(table.frame.assign(**{name: value}))


def _spread_out(chances: np.ndarray, count: int) -> np.ndarray:
    """Places on a grid, where Gauss's rule would put them if these chances were normal."""
    places = np.arange(len(chances))
    mean = np.average(places, weights=chances)
    sd = max(np.sqrt(np.average((places - mean) ** 2, weights=chances)), 1.5)
    nodes = np.polynomial.hermite_e.hermegauss(count)[0]
    return np.unique((mean + sd * nodes).round().clip(0, places[-1])).astype(int)


def _spline_weights(
    model: Model,
    points: int,
    is_kept: np.ndarray,
    shares: np.ndarray,
    table: Table,
    draws: Draws,
    members: Table | None,
) -> np.ndarray:
    """`shares` holds each value's part in the spline, at each kept point of the grid."""
    chances = model.distribution(table, draws, points, members)[1][is_kept]
    with np.errstate(invalid="ignore"):
        return np.tensordot(shares, chances, 1) / chances.sum(axis=0)

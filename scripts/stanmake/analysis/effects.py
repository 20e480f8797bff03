"""Means, contrasts and slopes on the response's own scale, draw by draw."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from stanmake.analysis import angles
from stanmake.analysis.averages import Average, Averager, Setting, pilot_places
from stanmake.analysis.effect_plans import Effect, predictor_named
from stanmake.analysis.intervals import Interval
from stanmake.analysis.study import FitPlan
from stanmake.analysis.summaries import summarise
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, Model, thinned

MOST_LEVELS_PAIRED = 12
PATHS = ("total", "direct", "indirect")
RATIOS = ("ratio", "odds_ratio")
# Of a column's standard deviation: far below any bend in a curve, and far above rounding.
STEP = 1e-5
# Two means that differ by less than this share of their size differ by rounding alone.
ROUNDING = 1e-13
UNIT_LINKS = ("logit", "probit", "cloglog", "cauchit")
POSITIVE_LINKS = ("log", "logm1", "softplus")
VALUES = ["median", "mean", "sd", "lower", "upper"]


@dataclass(frozen=True)
class Estimate:
    """One row of `means` or `effects`."""

    measure: str
    # One for a mean; otherwise the later or higher one, then that which it is set against.
    averages: tuple[Average, ...]
    level: str = ""
    against: str = ""
    by: tuple[tuple[str, str], ...] = ()
    outcome: str = ""
    outcome_number: int = 0
    # For a slope: how far apart the two averages lie.
    run: float = 1.0
    # total, direct or indirect, where one response predicts another.
    path: str = ""

    @property
    def by_text(self) -> str:
        return ", ".join(f"{column}: {level}" for column, level in self.by)

    @property
    def null(self) -> float:
        """The value of no effect."""
        return 1.0 if self.measure in RATIOS else 0.0

    @property
    def fault(self) -> str:
        return next((average.fault for average in self.averages if average.fault), "")

    @property
    def is_estimable(self) -> bool:
        return not self.fault

    @property
    def is_sampled(self) -> bool:
        return any(average.pilot is not None for average in self.averages)

    @property
    def note(self) -> str:
        if self.fault:
            return f"not estimable: {self.fault}"
        return "from a seeded sample of rows" if self.is_sampled else ""

    @property
    def draws(self) -> np.ndarray:
        return self._from([average.draws for average in self.averages])

    @property
    def error(self) -> float:
        """The root mean square error of a draw, from averaging over a sample of the rows."""
        if not self.is_sampled:
            return 0.0 if self.is_estimable else np.nan
        places = pilot_places(self.averages[0].draws.shape[-1])
        pilots = [a.draws[None, :, places] if a.pilot is None else a.pilot for a in self.averages]
        misses = self._from(pilots) - self.draws[places]
        between = misses.mean(axis=1).var(ddof=1) / len(misses) if len(misses) > 1 else 0
        return float(np.sqrt(np.mean(misses.mean(axis=0) ** 2) + between))

    def _from(self, averages: list[np.ndarray]) -> np.ndarray:
        first, second = (
            values[..., self.outcome_number, :] for values in (averages[0], averages[-1])
        )
        if self.measure == "mean":
            return first
        with np.errstate(all="ignore"):
            if (abs(first - second) <= ROUNDING * abs(first)).all():
                first = second
            if self.measure == "ratio":
                return first / second
            if self.measure == "odds_ratio":
                return first * (1 - second) / (second * (1 - first))
            if self.averages[0].is_angle:
                return angles.together(first - second) / self.run
            return (first - second) / self.run


def contrast(measure: str, mean: Estimate, against: Estimate) -> Estimate:
    averages = (*mean.averages, *against.averages)
    return replace(mean, measure=measure, averages=averages, against=against.level)


def outcome_name(response: str, level: str) -> str:
    """What the column `outcome` holds: a response, a level, or both, as in `rating: high`."""
    return ": ".join(filter(None, [response, level]))


def of_response(response: str, estimates: list[Estimate]) -> list[Estimate]:
    """Told apart from those of a fit's other responses."""
    if not response:
        return estimates
    return [replace(e, outcome=outcome_name(response, e.outcome)) for e in estimates]


def kind_of(model: Model, parameter: str) -> str:
    """Whether a parameter's values are a `probability`, `positive`, or neither."""
    if parameter == "expected":
        expected = model.outline.expected
        is_probability = expected.is_probability or bool(model.outline.outcomes)
        is_positive = expected.is_positive
    else:
        link = model.outline.modelled.get(parameter, "identity")
        is_probability, is_positive = link in UNIT_LINKS, link in POSITIVE_LINKS
    return "probability" if is_probability else "positive" if is_positive else ""


def estimate_effects(
    fit: FitPlan, table: Table, draws: Draws, effects: Iterable[Effect]
) -> dict[str, list[Estimate]]:
    """Each effect's means, contrasts and slopes."""
    effects, found = list(effects), {}
    for parameter, groups in dict.fromkeys((e.parameter, e.groups) for e in effects):
        alike = [e for e in effects if (e.parameter, e.groups) == (parameter, groups)]
        kind = kind_of(fit.model, parameter)
        weights = fit.model.observations().weights
        averager = Averager(fit.model, table, weights, fit.support, draws, parameter, groups, kind)
        cells = {effect.name: list(_cells(effect, fit.model, table, draws)) for effect in alike}
        wanted = [[s for cell in own for s in cell.settings] for own in cells.values()]
        for effect, averages in zip(alike, averager.averages(wanted), strict=True):
            found[effect.name] = [
                estimate
                for cell in cells[effect.name]
                for estimate in _estimates(effect, fit.model, cell, averages)
            ]
    return {effect.name: found[effect.name] for effect in effects}


@dataclass
class _Cell:
    """What is averaged for one combination of `by`: each level; and a step up and down."""

    by: tuple[tuple[str, str], ...]
    levels: dict[str, Setting]
    steps: list[Setting]
    # Why a number has no slope, if it has none.
    no_slope: str

    @property
    def settings(self) -> list[Setting]:
        return [*self.levels.values(), *self.steps]


def _cells(effect: Effect, model: Model, table: Table, draws: Draws) -> Iterator[_Cell]:
    of, step = effect.of, slope_step(effect, model, table)
    no_slope = "" if step else f"{of.column} acts by steps, which have no slope"
    for by, fixed in effect.cells():
        levels = {
            level: Setting(_sorted(fixed | {of.column: value}))
            for level, value in zip(of.labels, of.values, strict=True)
            if fixed.get(of.column, value) == value
        }
        steps = [Setting(_sorted(fixed), (of.column,), signed) for signed in (step, -step) if step]
        steep = step and _is_steep_at_zero(effect, model, table, draws, fixed, step)
        yield _Cell(
            by,
            levels,
            steps,
            f"the slope is infinite where {of.column} is 0" if steep else no_slope,
        )


def _is_steep_at_zero(
    effect: Effect, model: Model, table: Table, draws: Draws, fixed: dict[str, Any], step: float
) -> bool:
    """As a root is: its rise from 0 does not shrink in proportion to the step."""
    name = effect.of.column
    values = table.values(name)
    if values.min() != 0 or fixed.get(name, 0) != 0 or len(effect.of.values) < 3:
        return False
    rows = table.frame.iloc[[int(values.argmin())] * 3].assign(**fixed)
    rows[name] = [0, step, 100 * step]
    try:
        zero, near, far = np.moveaxis(
            model.predict(table.holding(rows), thinned(draws, 8), effect.parameter, "typical"),
            -2,
            0,
        )
    except UserError:
        return False
    return bool(0 < abs(far - zero).sum() < 70 * abs(near - zero).sum())


def _sorted(values: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    """So that two effects which need the same average share it."""
    return tuple((name, values[name]) for name in sorted(values))


def slope_step(effect: Effect, model: Model, table: Table) -> float:
    """The half-width of a slope's central difference; 0 where there is no derivative to take."""
    column = predictor_named(model.outline, effect.of.column)
    if not effect.has_slope or column is None or column.has_steps:
        return 0.0
    values = table.values(column.name).astype(float)
    scale = float(values.std()) or 1.0
    if column.is_logged and values.min() > 0:
        scale = min(scale, 10 * float(values.min()))
    return STEP * scale


def _estimates(
    effect: Effect, model: Model, cell: _Cell, averages: dict[Setting, Average]
) -> Iterator[Estimate]:
    outcomes = model.outline.outcomes if effect.parameter == "expected" else ()
    kind = kind_of(model, effect.parameter)
    shape = averages[cell.settings[0]].draws.shape
    for number, outcome in enumerate(outcomes or [""]):
        blank = Estimate("mean", (), by=cell.by, outcome=outcome, outcome_number=number)
        means = [
            replace(blank, averages=(averages[setting],), level=level)
            for level, setting in cell.levels.items()
        ]
        yield from means
        if cell.steps and not cell.no_slope:
            ends = tuple(averages[setting] for setting in cell.steps)
            yield replace(blank, measure="slope", averages=ends, run=2 * cell.steps[0].step)
        elif effect.has_slope:
            nothing = Average(np.full(shape, np.nan), fault=cell.no_slope)
            yield replace(blank, measure="slope", averages=(nothing,))
        if effect.has_contrasts:
            yield from _contrasts(means, kind)


def _contrasts(means: list[Estimate], kind: str) -> Iterator[Estimate]:
    measures = ["difference"]
    known = [mean for mean in means if mean.is_estimable]
    if kind or all((mean.draws > 0).all() and not mean.averages[0].is_angle for mean in known):
        measures.append("ratio")
    if kind == "probability":
        measures.append("odds_ratio")
    for place, earlier in enumerate(means if len(means) <= MOST_LEVELS_PAIRED else means[:1]):
        for later in means[place + 1 :]:
            yield from (contrast(measure, later, earlier) for measure in measures)


def effect_table(
    fit: FitPlan, estimates: dict[str, list[Estimate]], interval: Interval, of_means: bool
) -> pd.DataFrame:
    """The table `means`, or else `effects`."""
    rows = [
        (fit.effects[name], estimate)
        for name, found in estimates.items()
        for estimate in found
        if (estimate.measure == "mean") == of_means
    ]
    table = pd.DataFrame(
        [(f.name, e.level, e.against, e.by_text, e.measure, e.outcome) for f, e in rows],
        columns=["effect", "level", "against", "by", "measure", "outcome"],
    )
    parts = [summaries(some, interval) for some in batched((e for _, e in rows), 64)]
    values = [*VALUES, "p_positive"]
    table[values] = pd.concat(parts, ignore_index=True)[values] if parts else np.nan
    table = table.assign(
        of=[effect.of.column for effect, _ in rows],
        parameter=[effect.parameter for effect, _ in rows],
        error=[estimate.error for _, estimate in rows],
        note=["; ".join(filter(None, [e.note, _held(fit, effect)])) for effect, e in rows],
    )
    unused = ["against", "measure", "p_positive"] if of_means else []
    return table.drop(columns=unused if fit.model.outline.outcomes else [*unused, "outcome"])


def _held(fit: FitPlan, effect: Effect) -> str:
    through = fit.mediators.get(effect.of.column)
    return f"direct only: {', '.join(through)} held as observed; see paths" if through else ""


def summaries(estimates: Sequence[Estimate], interval: Interval) -> pd.DataFrame:
    draws = np.array([estimate.draws for estimate in estimates])
    nulls = np.array([estimate.null for estimate in estimates])[:, None]
    # No count of draws can show a probability of exactly 0 or 1.
    rare = 1 / (draws.shape[-1] + 2)
    above = (draws > nulls).mean(axis=-1).clip(rare, 1 - rare)
    has_none = np.isnan(draws).any(axis=-1) | (draws == nulls).all(axis=-1)
    return summarise(draws, interval).assign(p_positive=np.where(has_none, np.nan, above))


def varying_by_group(
    fit: FitPlan, table: Table, draws: Draws, effects: list[Effect]
) -> list[Effect]:
    """Those whose column has a slope in each group: it moves what a row's groups add."""
    if not fit.model.outline.groupings or not effects:
        return []
    # Two copies of one row for each effect. Each column has its own pair, at its two ends.
    members = table.take(np.repeat(fit.support.covers(table).argmax(), 2 * len(effects)))
    columns = {name: members.frame[name].to_numpy(copy=True) for name in members.frame}
    for number, effect in enumerate(effects):
        name, ends = effect.of.column, effect.of.values
        if not effect.of.is_category:
            columns[name] = columns[name].astype(float)
            ends = table.values(name).min(), table.values(name).max()
        columns[name][2 * number : 2 * number + 2] = ends[0], ends[-1]
    rows, few = members.holding(pd.DataFrame(columns)), thinned(draws, 2)
    try:
        own = fit.model.predict(rows, few, "linear", "observed", members=members)
        added = own - fit.model.predict(rows, few, "linear", "typical")
    except UserError:
        return []
    moved = abs(added[..., ::2, :] - added[..., 1::2, :]) > 1e-9 * abs(own).max()
    moved = moved.reshape(-1, *moved.shape[-2:]).any(axis=(0, 2))
    return [effect for effect, is_moved in zip(effects, moved, strict=True) if is_moved]

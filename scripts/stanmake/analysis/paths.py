"""Direct, indirect and total effects, where one response predicts another (Pearl 2001).

From a column's base level to another, the direct effect changes the column while the mediators
keep the distribution that they have at the base. The indirect effect then lets them follow. So
the two add up to the total, draw by draw. A number's slope is split in the same way.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from stanmake.analysis.averages import Average, Averager, Setting
from stanmake.analysis.chain import Chain
from stanmake.analysis.effect_plans import Effect, plain_effect, predictor_named
from stanmake.analysis.effects import (
    PATHS,
    VALUES,
    Estimate,
    kind_of,
    outcome_name,
    slope_step,
    summaries,
)
from stanmake.analysis.intervals import Interval
from stanmake.analysis.study import FitPlan
from stanmake.analysis.support import Support
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, draw_count

KEYS = ["outcome", "effect", "level", "against", "measure", "path", "through"]
TOO_FAR = "some draws put a mediator far outside its observed range"


def estimate_paths(
    fit: FitPlan, response: str, column: str, table: Table, draws: Draws
) -> list[Estimate]:
    """Over the rows that the response and all its mediators have."""
    outcome, parts = fit.parts[response], _parts(fit, response, column)
    positions = [fit.model.responses[part.response].rows for part in parts]
    rows = reduce(np.intersect1d, positions)
    through = {part.response: part.model for part in parts[1:]}
    try:
        if not len(rows):
            raise UserError("no row has all of these responses")
        chain = Chain(outcome.model, through, column, table.take(rows), draws)
    except UserError as error:
        return stand_in_paths(fit, response, column, draws, str(error).rstrip("."))
    thin = (term for part in parts for term in part.support.thin_terms)
    support = Support([term for term in thin if through.keys().isdisjoint(term.columns)])
    weights = outcome.model.observations().weights[np.searchsorted(positions[0], rows)]
    kind = kind_of(outcome.model, "expected")
    averager = Averager(
        chain, chain.table, weights, support, draws, "expected", "observed", kind, chain.effort
    )
    effect, step = _effect(parts, column)
    found = _slopes(chain, averager, step) if step else _contrasts(chain, averager, effect)
    estimates = _by_outcome(outcome, list(found))
    if any(e.is_estimable and not np.isfinite(e.draws).all() for e in estimates):
        return stand_in_paths(fit, response, column, draws, TOO_FAR)
    return estimates


def stand_in_paths(
    fit: FitPlan, response: str, column: str, draws: Draws, fault: str = ""
) -> list[Estimate]:
    """Estimates with the right keys: empty for a `fault`, and otherwise to try names on."""
    parts = _parts(fit, response, column)
    shape = len(parts[0].model.outline.outcomes) or 1, draw_count(draws)
    ends = tuple(Average(np.full(shape, np.nan if fault else k), fault=fault) for k in (2.0, 1.0))
    effect, step = _effect(parts, column)
    against, *levels = ("", "") if step else effect.of.labels
    measure = "slope" if step else "difference"
    found = [Estimate(measure, ends, k, against, path=path) for k in levels for path in PATHS]
    return _by_outcome(parts[0], found)


def _parts(fit: FitPlan, response: str, column: str) -> list[FitPlan]:
    return [fit.parts[name] for name in (response, *fit.parts[response].mediators[column])]


def _by_outcome(part: FitPlan, estimates: list[Estimate]) -> list[Estimate]:
    return [
        replace(estimate, outcome=outcome_name(part.response, level), outcome_number=number)
        for number, level in enumerate(part.model.outline.outcomes or [""])
        for estimate in estimates
    ]


def _effect(parts: list[FitPlan], column: str) -> tuple[Effect, float]:
    """The column's values; and a slope's step, unless some formula calls for contrasts."""
    own = []
    for part in parts:
        if (predictor := predictor_named(part.model.outline, column)) and not predictor.is_held:
            assert part.table is not None
            effect = plain_effect(part.model, part.table, predictor)
            if effect.has_contrasts:
                return effect, 0.0
            own.append((effect, slope_step(effect, part.model, part.table)))
    return min(own, key=lambda pair: pair[1])


def _slopes(chain: Chain, averager: Averager, step: float) -> Iterator[Estimate]:
    nudged = (chain.column, chain.carried), (chain.column,), (chain.carried,)
    ends = [(Setting((), names, step), Setting((), names, -step)) for names in nudged]
    (found,) = averager.averages([[setting for pair in ends for setting in pair]])
    for path, (up, down) in zip(PATHS, ends, strict=True):
        yield Estimate("slope", (found[up], found[down]), run=2 * step, path=path)


def _contrasts(chain: Chain, averager: Averager, effect: Effect) -> Iterator[Estimate]:
    def setting(own: object, carried: object) -> Setting:
        return Setting(((chain.column, own), (chain.carried, carried)))

    (base, *values), (against, *levels) = effect.of.values, effect.of.labels
    wanted = [setting(value, carried) for value in values for carried in (base, value)]
    (found,) = averager.averages([[setting(base, base), *wanted]])
    for level, value in zip(levels, values, strict=True):
        start, half, end = (
            found[setting(*at)] for at in ((base, base), (value, base), (value, value))
        )
        for path, pair in zip(PATHS, ((end, start), (half, start), (end, half)), strict=True):
            yield Estimate("difference", pair, level, against, path=path)


def path_table(
    fit: FitPlan, paths: dict[tuple[str, str], list[Estimate]], interval: Interval
) -> pd.DataFrame:
    """`paths` are by response and column."""
    keys, estimates = [], list[Estimate]()
    for (response, column), own in paths.items():
        through = ", ".join(fit.parts[response].mediators[column])
        keys += [(e.outcome, column, e.level, e.against, e.measure, e.path, through) for e in own]
        estimates += own
    if not estimates:
        return pd.DataFrame(columns=[*KEYS, *VALUES, "p_positive", "error", "note"])
    table = pd.DataFrame(keys, columns=KEYS)
    table = table.join(summaries(estimates, interval)[[*VALUES, "p_positive"]])
    return table.assign(error=[e.error for e in estimates], note=[e.note for e in estimates])

"""Where a predictor's curve peaks or dips inside its observed range."""

from dataclasses import dataclass
from math import prod

import numpy as np

from stanmake.analysis.curves import crossed_grid, range_axis
from stanmake.analysis.effect_plans import Effect, axis_for, partners, predictor_named
from stanmake.analysis.evidence import doubt
from stanmake.analysis.grid import own_groupings
from stanmake.analysis.study import FitPlan, Study
from stanmake.models.base import Draws

MOST_CURVES = 12
# The place of a turn is itself chosen from the draws: among both kinds, and along the range.
PLACES_SEARCHED = 4
# A turn that is not settled is still worth a word, if it is this likely.
LIKELY = 0.9


@dataclass(frozen=True)
class Turn:
    is_peak: bool
    # The values of the columns that interact with the predictor.
    by: tuple[tuple[str, str], ...]
    # Draws of the predictor's value at the turn.
    places: np.ndarray
    # Of the less sure of the curve's two sides.
    doubt: float
    # The median distance to the farther end of the curve.
    height: float
    # That both ends lie beyond it.
    probability: float


def turning_points(
    study: Study, fit: FitPlan, draws: Draws, effect: Effect, outcome: int = 0
) -> list[Turn]:
    """The likely ones. Predictors that do not interact shift a curve, but not its turn."""
    model, table, name = fit.model, study.table, effect.of.column
    column = predictor_named(model.outline, name)
    if column is None or column.is_category or column.has_steps or name in effect.at:
        return []
    along = range_axis(model, table, name)
    given = {axis.column: axis for split in effect.splits for axis in split if axis.column != name}
    others = [n for n in partners(model.outline, name, effect.parameter) if n not in effect.at]
    by = [given.get(other) or axis_for(model, table, other) for other in others]
    if len(along.values) < 3 or prod(len(axis.values) for axis in by) > MOST_CURVES:
        return []
    turns = []
    for labels, fixed in Effect(name, along, (tuple(by),), effect.at).cells():
        grid = crossed_grid(model, table, [along], fixed)
        if fit.support.covers(grid).all():
            own = own_groupings(model.outline, grid.frame.columns)
            curve = model.predict(grid, draws, effect.parameter, "typical", own)
            curve = curve[outcome] if curve.ndim == 3 else curve
            found = (_turn(np.array(along.values), curve, sign, labels) for sign in (1, -1))
            turns += [turn for turn in found if turn.probability >= LIKELY]
    return turns


def _turn(x: np.ndarray, curve: np.ndarray, sign: int, by: tuple[tuple[str, str], ...]) -> Turn:
    heights = sign * curve
    top = int(np.median(heights, axis=1).argmax())
    with np.errstate(all="ignore"):
        drops = heights[top] - heights[[0, -1]]
        # A flat curve's ends differ from its middle by rounding alone.
        drops = np.where(abs(drops) > 1e-12 * abs(heights[top]), drops, 0)
        sureness = max(doubt(drop) if np.median(drop) > 0 else 1.0 for drop in drops)
        # Each draw's own top, placed between the points by the parabola through three of them.
        middle = heights.argmax(axis=0).clip(1, len(x) - 2)
        before, at, after = (heights[middle + k, np.arange(len(middle))] for k in (-1, 0, 1))
        bend = 2 * at - before - after
        shift = np.where(bend > 0, (after - before) / (2 * bend), np.sign(after - before))
    places = np.interp(middle + shift.clip(-1, 1), np.arange(len(x)), x)
    height = float(np.median(drops, axis=1).max())
    probability = float((drops > 0).all(axis=0).mean())
    return Turn(sign > 0, by, places, PLACES_SEARCHED * sureness, height, probability)

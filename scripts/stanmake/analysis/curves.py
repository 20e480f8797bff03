"""Predictions along one predictor, for each value of some others: what a figure draws."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stanmake.analysis.effect_plans import Axis, axis_for, predictor_named
from stanmake.analysis.grid import POINTS_IN_RANGE, Sweep, held_values, own_groupings
from stanmake.analysis.predictions import prediction_rows
from stanmake.analysis.study import FitPlan, Study
from stanmake.analysis.summaries import VALUES, summarise
from stanmake.data.table import Table
from stanmake.models.base import Draws, Groups, Model, row_blocks


def range_axis(model: Model, table: Table, column: str) -> Axis:
    """A category's levels; or a number's range in even steps, of its log if the model logs it."""
    axis = axis_for(model, table, column)
    if axis.is_category:
        return axis
    values, predictor = table.values(axis.column), predictor_named(model.outline, axis.column)
    low, high = float(values.min()), float(values.max())
    if ((values == low) | (values == high)).all():
        return axis
    if predictor and predictor.is_logged and low > 0:
        return axis_for(model, table, column, np.geomspace(low, high, POINTS_IN_RANGE).tolist())
    return axis_for(model, table, column, np.linspace(low, high, POINTS_IN_RANGE).tolist())


def crossed_grid(model: Model, table: Table, axes: Sequence[Axis], at: dict[str, Any]) -> Table:
    """Every combination of the axes. Predictors not in `at` stand at their mean or base level."""
    crossed = {axis.column: pd.Series(axis.values).to_numpy() for axis in axes}
    held = {n: value for n, value in (held_values(model, table) | at).items() if n not in crossed}
    return Sweep(crossed, set(), held, np.zeros(0, dtype=bool)).table()


def curve_table(
    study: Study,
    fit: FitPlan,
    draws: Draws,
    along: str | Axis,
    by: Sequence[str | Axis] = (),
    at: Mapping[str, Any] | None = None,
    groups: str = "typical",
    parameter: str = "expected",
) -> pd.DataFrame:
    """A row for each outcome, each combination of `by` and each point `along`, in that order.

    Other predictors stand at their mean or base level. What the data cannot estimate is NaN.
    """
    model, table = fit.model, study.table
    axes = [axis_for(model, table, axis) if isinstance(axis, str) else axis for axis in by]
    axes.append(range_axis(model, table, along) if isinstance(along, str) else along)
    fixed = (axis_for(model, table, column, [value]) for column, value in (at or {}).items())
    grid = crossed_grid(model, table, axes, {axis.column: axis.values[0] for axis in fixed})
    outcomes = model.outline.outcomes if parameter == "expected" else ()
    if parameter == "expected":
        values = prediction_rows(fit, draws, grid, study.interval, groups, {})
    else:
        values = _parameter_rows(study, fit, draws, grid, parameter, groups)
    if model.outline.expected.event or parameter != "expected":
        values = values.assign(new_lower=np.nan, new_upper=np.nan)
    keys = grid.frame[[axis.column for axis in axes]].iloc[np.arange(len(values)) % len(grid)]
    values = values.assign(outcome=np.repeat(outcomes or [""], len(grid)))
    shown = values[["outcome", *VALUES, "new_lower", "new_upper"]]
    return pd.concat([keys.reset_index(drop=True), shown], axis=1)


def _parameter_rows(
    study: Study, fit: FitPlan, draws: Draws, grid: Table, parameter: str, groups: str
) -> pd.DataFrame:
    own = own_groupings(fit.model.outline, grid.frame.columns)
    others: Groups = "averaged" if groups == "new" else "typical"
    blocks = (
        fit.model.predict(grid.take(rows), draws, parameter, others, own)
        for rows in row_blocks(np.arange(len(grid)), draws)
    )
    table = pd.concat([summarise(block, study.interval) for block in blocks], ignore_index=True)
    table.loc[~fit.support.covers(grid)] = np.nan
    return table

"""From a figure's keys to a plot of predictions or means."""

from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd

from stanmake.analysis.effect_plans import Effect, asked_effect, axis_for, other_parameters
from stanmake.analysis.grid import Sweep
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError, suggest
from stanmake.figures.plots.curve_axes import Chooser, own_sweep, thinned
from stanmake.figures.plots.curve_marks import with_marks
from stanmake.figures.plots.kinds import Curves
from stanmake.figures.plots.naming import Naming
from stanmake.study.effect_keys import EffectSettings
from stanmake.study.figure_keys import NONE, FigureSettings

MOST_CELLS = 5000
# Each point of such a curve is an average over many rows.
AVERAGED_POINTS = 25


def plan_curves(study: Study, fit: FitPlan, keys: FigureSettings) -> Curves:
    if keys.effect:
        keys = _from_effect(study, fit, keys)
    y = _quantity(fit, keys.y, keys.type == "means")
    chooser = Chooser(study, fit, keys, y)
    x = chooser.x()
    colour, facet = chooser.splits(x)
    coloured = colour.labels if colour else ()
    roles = {axis.column: role for role, axis in (("x", x), ("facet", facet)) if axis}
    if twin := roles.get(colour.column, "") if colour else "":
        colour = None
    if (facet and facet.column == x.column) or (twin == "x" and not x.is_category):
        raise UserError(f"'{x.column}' is along x, so it cannot split the plot too. Take one out.")
    axes = [axis for axis in (x, colour, facet) if axis]
    if (cells := prod(len(axis.values) for axis in axes)) > MOST_CELLS:
        raise UserError(f"it has {cells:,} points, and may have {MOST_CELLS:,}. List fewer in at.")
    drawn = {axis.column for axis in axes}
    at, are_means = chooser.fixed(drawn), keys.type == "means" or bool(chooser.averaged(drawn))
    if are_means and not chooser.has_listed_x and not x.is_category:
        x = axis_for(fit.model, study.table, x.column, thinned(list(x.values), AVERAGED_POINTS))
    outcomes = fit.model.outline.outcomes if y == "expected" else ()
    order = Naming(study, keys).order(fit.model.response_name, outcomes)
    series = tuple(outcomes[k] for k in order) or coloured
    plot = Curves(
        (fit.name,), keys, series, y, x, colour, facet, at, are_means, chooser.has_listed_x
    )
    plot = with_marks(study, fit, replace(plot, twin=twin))
    if plot.are_means:
        return replace(plot, effect=_effect(study, fit, plot))
    if own_sweep(fit, y, x.column):
        # So that points which its grid lacks are refused now.
        grid_of(study, plot)
    return plot


def _from_effect(study: Study, fit: FitPlan, keys: FigureSettings) -> FigureSettings:
    """An effect's means: its own column along x, and what splits it as colour and facet."""
    effect = fit.effects[str(keys.effect)]
    if effect.of.values == ():
        effect = replace(effect, of=axis_for(fit.model, study.table, effect.of.column))
    axes = {axis.column: axis for axis in (effect.of, *max(effect.splits, key=len))}
    roles = {role: getattr(keys, role) for role in ("x", "colour", "facet")}
    placed = [study.table.find(name) for name in roles.values() if name and name != NONE]
    free = [column for column in axes if column not in placed]
    if keys.colour == NONE:
        roles["facet"] = roles["facet"] or NONE
    roles = {role: name or (free.pop(0) if free else NONE) for role, name in roles.items()}
    at = {column: [value] for column, value in effect.at.items()}
    at |= {column: list(axis.values) for column, axis in axes.items() if column not in free}
    own = {"y": keys.y or effect.parameter, "groups": keys.groups or effect.groups}
    return keys.model_copy(update=roles | own | {"at": at | keys.at})


def _quantity(fit: FitPlan, wanted: str | None, are_means: bool) -> str:
    quantities = [] if are_means else list(fit.quantities)
    known = [*quantities, "expected", *other_parameters(fit.model.outline)]
    if wanted is None:
        return known[0]
    if found := same_name(wanted, known):
        return found
    if same_name(wanted, [fit.model.response_name]):
        return "expected"
    raise UserError(f"y cannot be '{wanted}'. {suggest(wanted, known)}")


def _effect(study: Study, fit: FitPlan, plot: Curves) -> Effect:
    """One of the fit's own where that holds these means, so that they are worked out only once."""
    at = {axis.column: list(axis.values) for axis in plot.axes}
    at |= {column: [value] for column, value in plot.at.items()}
    by = [axis.column for axis in plot.axes[1:]]
    settings = EffectSettings.model_construct(
        of=plot.x.column, by=by, at=at, groups=plot.keys.groups, parameter=plot.y
    )
    wanted = asked_effect("", settings, fit.model, study.table)

    def cells(effect: Effect) -> set[object]:
        fixed = (at | {effect.of.column: x} for _, at in effect.cells() for x in effect.of.values)
        return {
            (effect.of.column, effect.groups, effect.parameter, frozenset(at.items()))
            for at in fixed
        }

    wanted = replace(wanted, has_slope=False, has_contrasts=False)
    wanted = wanted if by else replace(wanted, splits=((),))
    needed = cells(wanted)
    return next((own for own in fit.effects.values() if needed <= cells(own)), wanted)


def grid_of(study: Study, plot: Curves) -> Table:
    """The points of a plot of predictions: its axes crossed, the last changing fastest."""
    fit = study.fits[plot.fits[0]]
    crossed = {axis.column: pd.Series(axis.values).to_numpy() for axis in plot.axes}
    grid = Sweep(crossed, set(), plot.at, np.zeros(0, dtype=bool)).table()
    if not (sweep := own_sweep(fit, plot.y, plot.x.column)):
        return grid
    whole = sweep.table()
    known = whole.frame.rename(columns=study.table.find).assign(**{"": range(len(whole))})
    found = grid.frame.merge(
        known.drop_duplicates(list(known.columns.intersection(grid.frame.columns))), how="left"
    )[""]
    if found.isna().any():
        raise UserError(f"{plot.y} compares the points of predict's grid, so it has no others.")
    return whole.take(found.to_numpy())

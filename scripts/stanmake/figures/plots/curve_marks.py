"""Which marks and scales a plot of predictions has, where its keys leave that open."""

from dataclasses import replace

import numpy as np

from stanmake.analysis.angles import is_angle
from stanmake.analysis.effect_plans import other_parameters
from stanmake.analysis.effects import kind_of
from stanmake.analysis.grid import own_groupings
from stanmake.analysis.predictions import observed_quantities
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.table import same_name
from stanmake.errors import UserError
from stanmake.figures.plots.curve_axes import MOST_LEVELS, is_log_column
from stanmake.figures.plots.kinds import Curves
from stanmake.figures.plots.naming import Naming
from stanmake.figures.skew import is_very_skewed
from stanmake.study.figure_keys import NONE

THIN_LINES = 200
MOST_BANDS = 3
LOG_KEYS = {(True, True): "xy", (True, False): "x", (False, True): "y", (False, False): "none"}


def observed_values(fit: FitPlan, y: str) -> np.ndarray | None:
    """Each row's own value of a quantity, if it has one; with outcomes, outcomes by rows."""
    if y in fit.quantities:
        return observed_quantities(fit.model, fit.quantities).get(y)
    return fit.model.observations().values if y == "expected" else None


def is_shares(fit: FitPlan, y: str) -> bool:
    """Whether the data are 0 or 1, which show little until they are pooled."""
    outline = fit.model.outline
    is_expected = fit.quantities.get(y, y).strip() == "expected"
    return is_expected and bool(outline.outcomes or outline.expected.event)


def other_groupings(fit: FitPlan, plot: Curves) -> list[str]:
    """Those whose levels the plot does not name."""
    outline = fit.model.outline
    own = own_groupings(outline, [*plot.at, *(axis.column for axis in plot.axes)])
    return [grouping.name for grouping in outline.groupings if grouping.name not in own]


def with_marks(study: Study, fit: FitPlan, plot: Curves) -> Curves:
    keys, limits = plot.keys, study.settings.predict.limits
    if keys.groups == "observed" and keys.type != "means":
        raise UserError("predictions are for typical or new groups. For observed, add type: means.")
    if keys.xlim and plot.x.is_category:
        raise UserError(f"'{plot.x.column}' has levels, so choose them under at, and not by xlim.")
    # The study's own quantities are often far from symmetric, which single draws show best.
    is_quantity = plot.y in fit.quantities
    draws = THIN_LINES if is_quantity and not plot.series else 0
    draws = draws if keys.draws is None else keys.draws
    can_have_draws = (
        plot.is_line and not plot.are_means and plot.y not in other_parameters(fit.model.outline)
    )
    groups = "observed" if keys.type == "means" else study.settings.predict.groups
    chosen = {
        "groups": keys.groups or groups,
        "data": keys.data is not False and observed_values(fit, plot.y) is not None,
        "band": _has_band(fit, plot),
        "draws": draws if can_have_draws else 0,
        "estimate": keys.estimate or ("mean" if is_quantity else "median"),
        "ylim": keys.ylim or limits.get(same_name(plot.y, limits) or ""),
    }
    # The data come from all groups, so by default the band that should hold them is a new group's.
    band_groups = (keys.groups or "new") if other_groupings(fit, plot) else str(chosen["groups"])
    plot = replace(plot, keys=keys.model_copy(update=chosen), band_groups=band_groups)
    plot = replace(plot, keys=plot.keys.model_copy(update={"log": _log_axes(study, fit, plot)}))
    return _with_grouping(study, fit, plot)


def _has_band(fit: FitPlan, plot: Curves) -> bool:
    if plot.y != "expected" or plot.are_means or is_shares(fit, plot.y):
        return False
    if plot.keys.band is not None:
        return plot.keys.band
    # With trials or known errors, every row would have a band of its own.
    rows = fit.model.observations()
    is_tangled = plot.is_line and not plot.twin and len(plot.series) > MOST_BANDS
    # And one round a direction would run off the axis, to come back at its other end.
    is_tangled = is_tangled or is_angle(fit.model.outline)
    return rows.trials is None and rows.errors is None and not is_tangled


def _log_axes(study: Study, fit: FitPlan, plot: Curves) -> str:
    keys, x, observed = plot.keys, plot.x, observed_values(fit, plot.y)
    can_x = not x.is_category and min([*x.values, *(keys.xlim or ())]) >= 0
    can_y = not (np.append(() if observed is None else observed, keys.ylim or ()) < 0).any()
    if keys.log:
        if plot.is_log("x") and x.is_category:
            raise UserError(f"'{x.column}' has levels, which no logarithmic axis can show.")
        if (plot.is_log("x") and not can_x) or (plot.is_log("y") and not can_y):
            raise UserError("a logarithmic axis cannot show values below zero. Take out log.")
        return keys.log
    is_y = False
    if plot.y == "expected" and observed is not None and can_y and not keys.ylim:
        is_skewed = kind_of(fit.model, "expected") == "positive" and is_very_skewed(observed)
        is_y = fit.model.outline.expected.is_logged or is_skewed
    return LOG_KEYS[can_x and is_log_column(study, fit, x.column), is_y]


def _with_grouping(study: Study, fit: FitPlan, plot: Curves) -> Curves:
    """Where colour is free, it tells the data of a few groups apart."""
    keys, grouping = plot.keys, next(iter(fit.model.outline.groupings), None)
    is_one_colour = isinstance(keys.colours, list) and len(keys.colours) == 1
    is_free = not (plot.series or plot.facet) and keys.colour != NONE and not is_one_colour
    if not (grouping and is_free and keys.data and plot.is_line) or is_shares(fit, plot.y):
        return plot
    (column, *nested), levels = grouping.columns, grouping.levels
    is_named = column in plot.at or column in [axis.column for axis in plot.axes]
    if nested or is_named or len(levels) > MOST_LEVELS["colour"]:
        return plot
    order = Naming(study, keys).order(column, levels)
    return replace(plot, series=tuple(levels[k] for k in order), grouping=column)

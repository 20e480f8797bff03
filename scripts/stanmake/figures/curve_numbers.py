"""All that a plot of predictions or means draws, as one table."""

from itertools import product

import numpy as np
import pandas as pd

from stanmake.analysis.curves import curve_table
from stanmake.analysis.effects import estimate_effects, kind_of
from stanmake.analysis.predictions import expected_names, prediction_rows, quantity_draws
from stanmake.analysis.results import Results
from stanmake.analysis.summaries import summarise
from stanmake.data.levels import label
from stanmake.figures.plots.curve_plans import grid_of
from stanmake.figures.plots.data_points import data_points, placed_rows
from stanmake.figures.plots.kinds import Curves
from stanmake.models.base import Groups, thinned

ROLES = ["x", "colour", "facet"]
BAND = ["new_lower", "new_upper"]


def numbers(results: Results, plot: Curves) -> pd.DataFrame:
    """`mark` tells estimates, single draws and the kinds of data apart."""
    study, keys, points = results.study, plot.keys, _points(results, plot)
    found = (
        _means(results, plot) if plot.are_means else _predictions(results, plot, str(keys.groups))
    )
    estimates = points.assign(value=found[str(keys.estimate)].to_numpy())
    estimates[["lower", "upper"]] = found[["lower", "upper"]].to_numpy()
    if keys.band:
        if plot.band_groups != keys.groups:
            found = _predictions(results, plot, plot.band_groups)
        estimates[BAND] = found[BAND].to_numpy()
        if plot.is_line:
            _smooth_bands(estimates, kind_of(study.fits[plot.fits[0]].model, plot.y) != "")
    at = "; ".join(f"{column}: {label(value)}" for column, value in plot.at.items())
    parts = [estimates.assign(mark="estimate", at=at)]
    if keys.draws:
        parts.append(_single_draws(results, plot, estimates).assign(mark="draw"))
    if plot.is_line and not plot.has_listed_x and len(plot.axes) > 1:
        parts = [_within_data(part, plot, placed_rows(study, plot)) for part in parts]
    if keys.data:
        parts.insert(1, data_points(study, plot))
    table = pd.concat(parts, ignore_index=True)
    if plot.twin:
        table["colour"] = table[plot.twin]
    table.insert(0, "mark", table.pop("mark"))
    table.insert(0, "along", plot.x.column)
    table.insert(0, "quantity", plot.y)
    return table


def _smooth_bands(estimates: pd.DataFrame, is_positive: bool) -> None:
    """A new observation is simulated afresh at each point, which makes its bounds ragged."""
    for _, curve in estimates.groupby(["colour", "facet"]):
        for name in BAND:
            bound, centre = curve[name], curve["value"]
            if bound.nunique() <= len(bound) / 2 or (bound == 0).any():
                # Small counts go in steps, and a median keeps those.
                smooth = bound.rolling(5, center=True).median().fillna(bound)
            elif is_positive and (bound > 0).all():
                smooth = centre * np.exp(_local_line(np.log(bound / centre)))
            else:
                smooth = centre + _local_line(bound - centre)
            estimates.loc[curve.index, name] = smooth


def _local_line(values: pd.Series) -> pd.Series:
    """At each point, a straight line through those nearby."""
    place = pd.Series(np.arange(len(values), dtype=float), values.index)
    window = 2 * max(1, len(values) // 10) + 1
    near, places = (part.rolling(window, min_periods=2, center=True) for part in (values, place))
    return near.mean() + near.cov(place) / places.var() * (place - places.mean())


def _within_data(points: pd.DataFrame, plot: Curves, rows: pd.DataFrame) -> pd.DataFrame:
    """Each level's curve ends at the first point beyond that level's own data."""
    roles = {"colour": plot.colour, "facet": plot.facet}
    by = [role for role, axis in roles.items() if axis and axis.is_category]
    if not by or rows.empty:
        return points
    ranges = points.join(rows.groupby(by)["x"].agg(["min", "max"]), on=by)
    x = np.array(plot.x.values)
    first = x[(np.searchsorted(x, ranges["min"], "right") - 1).clip(0, len(x) - 2)]
    last = x[np.searchsorted(x, ranges["max"]).clip(1, len(x) - 1)]
    return points[points["x"].between(first, last) | ranges["min"].isna()]


def _outcomes(results: Results, plot: Curves) -> tuple[str, ...]:
    return results.study.fits[plot.fits[0]].model.outline.outcomes if plot.y == "expected" else ()


def _points(results: Results, plot: Curves) -> pd.DataFrame:
    """In the order of `grid_of`, once for each outcome."""
    x = plot.x.labels if plot.x.is_category else plot.x.values
    splits = (axis.labels if axis else [""] for axis in (plot.colour, plot.facet))
    points = pd.DataFrame(product(x, *splits), columns=ROLES)
    parts = [points.assign(colour=outcome) for outcome in _outcomes(results, plot)]
    return pd.concat(parts, ignore_index=True) if parts else points


def _predictions(results: Results, plot: Curves, groups: str) -> pd.DataFrame:
    study = results.study
    fit, draws = study.fits[plot.fits[0]], results.fit(plot.fits[0]).draws
    if plot.y in fit.quantities:
        own = {plot.y: fit.quantities[plot.y]}
        return prediction_rows(fit, draws, grid_of(study, plot), study.interval, groups, own)
    *by, last = plot.axes
    return curve_table(study, fit, draws, last, by, plot.at, groups, plot.y)


def _single_draws(results: Results, plot: Curves, estimates: pd.DataFrame) -> pd.DataFrame:
    study, fit = results.study, results.study.fits[plot.fits[0]]
    draws = thinned(results.fit(fit.name).draws, plot.keys.draws or 0)
    own = {plot.y: fit.quantities[plot.y]} if plot.y in fit.quantities else {}
    groups: Groups = "averaged" if plot.keys.groups == "new" else "typical"
    found = quantity_draws(fit.model, draws, grid_of(study, plot), own, groups)
    values = np.concatenate([found[name] for name in own or expected_names(fit.model)])
    values[estimates["value"].isna()] = np.nan
    count = values.shape[-1]
    table = estimates[ROLES].iloc[np.tile(np.arange(len(values)), count)]
    return table.assign(value=values.T.ravel(), draw=np.repeat(np.arange(count) + 1, len(values)))


def _means(results: Results, plot: Curves) -> pd.DataFrame:
    study, fit, effect = results.study, results.study.fits[plot.fits[0]], plot.effect
    assert effect
    if effect.name in fit.effects:
        found = results.estimates(fit.name, effect.name)
    else:
        found = estimate_effects(fit, study.table, results.fit(fit.name).draws, [effect])[
            effect.name
        ]
    means = {(e.outcome, e.level, frozenset(e.by)): e for e in found if e.measure == "mean"}
    columns = [axis.column for axis in plot.axes[1:]]
    draws = [
        means[outcome, level, frozenset(zip(columns, by, strict=True))].draws
        for outcome in _outcomes(results, plot) or [""]
        for level, *by in product(*(axis.labels for axis in plot.axes))
    ]
    return summarise(np.array(draws), study.interval)

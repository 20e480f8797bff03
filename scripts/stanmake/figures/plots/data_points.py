"""The rows that a plot of predictions shows, and the colour and panel that each belongs to."""

import numpy as np
import pandas as pd

from stanmake.analysis.effect_plans import Axis, axis_for, predictor_named
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.levels import encode, label
from stanmake.data.table import Table
from stanmake.figures.plots.curve_axes import has_levels
from stanmake.figures.plots.curve_marks import is_shares, observed_values
from stanmake.figures.plots.kinds import Curves
from stanmake.models.base import Outline

MOST_POINTS = 2000
MOST_BINS, FEWEST_IN_BIN = 8, 20


def _places(table: Table, axis: Axis) -> np.ndarray:
    """Each row's place along an axis: -1 for a level that it lacks; for a number, the nearest."""
    if axis.is_category:
        codes, levels = encode(table.values(axis.column, as_labels=True))
        return pd.Index(axis.labels).get_indexer(pd.Index(levels))[codes]
    return np.abs(table.values(axis.column)[:, None] - np.array(axis.values)).argmin(axis=1)


def _is_whole(outline: Outline, axis: Axis) -> bool:
    """Whether it has all of a predictor's levels, so that no row need be looked at."""
    column = predictor_named(outline, axis.column)
    return column is not None and set(axis.labels) == set(column.levels)


def matching_rows(study: Study, plot: Curves) -> np.ndarray:
    """So that no level's prediction is drawn over another level's data."""
    model, table = study.fits[plot.fits[0]].model, study.table
    axes = [axis for axis in plot.axes if axis.is_category and not _is_whole(model.outline, axis)]
    for column, value in plot.at.items():
        is_seen = (table.values(column, as_labels=True) == value).any()
        if is_seen and has_levels(table, axis_for(model, table, column)):
            axes.append(Axis(column, (label(value),), (value,), True))
    rows = np.logical_and.reduce([model.fitted, *(_places(table, axis) >= 0 for axis in axes)])
    if plot.keys.xlim:
        x = table.values(plot.x.column)
        rows &= (x >= plot.keys.xlim[0]) & (x <= plot.keys.xlim[1])
    return rows


def placed_rows(study: Study, plot: Curves) -> pd.DataFrame:
    """The matching rows' x (a number, or a level), colour, facet and weight."""
    fit, table = study.fits[plot.fits[0]], study.table
    seen = fit.model.observations()
    rows = pd.DataFrame({"weight": seen.weights, "censored": seen.censored})
    colour = axis_for(fit.model, table, plot.grouping) if plot.grouping else plot.colour
    for role, axis in (("x", plot.x), ("colour", colour), ("facet", plot.facet)):
        if role == "x" and not plot.x.is_category:
            rows[role] = table.values(plot.x.column).astype(float)
        else:
            rows[role] = np.array(axis.labels)[_places(table, axis)] if axis else ""
    return rows[matching_rows(study, plot)]


def data_points(study: Study, plot: Curves) -> pd.DataFrame:
    """`mark` is data for a row, share for pooled rows, and rug for a yes or a no beside those."""
    fit, rows = study.fits[plot.fits[0]], placed_rows(study, plot)
    values, outcomes = observed_values(fit, plot.y), fit.model.outline.outcomes
    assert values is not None
    if not is_shares(fit, plot.y):
        return _single(fit, rows, values).assign(mark="data")
    binned = rows
    if not plot.x.is_category:
        binned = rows.assign(bin=rows.groupby(["colour", "facet"])["x"].transform(_bins))
    parts = [
        _pooled(binned.assign(value=own[rows.index]), name).assign(mark="share")
        for name, own in zip(outcomes or [""], np.atleast_2d(values), strict=True)
    ]
    if not outcomes and not plot.x.is_category:
        parts.append(_single(fit, rows, values).assign(mark="rug"))
    return pd.concat(parts, ignore_index=True)


def _single(fit: FitPlan, rows: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    places = rows.index.to_numpy()
    rows = rows.assign(value=values[places], data_row=fit.data_rows(places)).dropna(subset="value")
    return rows.sample(min(len(rows), MOST_POINTS), random_state=0).sort_index()


def _bins(x: pd.Series) -> pd.Series:
    """Of like size, and never parting rows with the same x."""
    count = np.clip(len(x) // FEWEST_IN_BIN, 3, MOST_BINS)
    return (x.rank(method="min") - 1) * count // len(x)


def _pooled(rows: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """Weighted means within each bin, or at each level."""
    averaged = ["value", "x"] if "bin" in rows else ["value"]
    by = ["colour", "facet", "bin" if "bin" in rows else "x"]
    rows = rows[rows["weight"] > 0]
    rows = rows.assign(**{name: rows[name] * rows["weight"] for name in averaged})
    sums = rows.groupby(by, as_index=False)[[*averaged, "weight"]].sum()
    sums[averaged] = sums[averaged].div(sums["weight"], axis=0)
    sums = sums.drop(columns="bin", errors="ignore").assign(censored=False)
    return sums.assign(colour=outcome) if outcome else sums

"""Predictions or means over the data. All that is drawn is read from the plot's table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from stanmake.analysis.effect_plans import COLUMN_OUTCOMES
from stanmake.analysis.study import Study
from stanmake.figures import theme
from stanmake.figures.palette import colours_of
from stanmake.figures.plots.kinds import Curves
from stanmake.figures.plots.naming import DIRECT, Naming
from stanmake.figures.sheet import Key
from stanmake.figures.ticks import Scale, within_reach

# Of the distance between two levels, for all the colours at one.
SLOT = 0.76
MANY_POINTS, MANY_CELLS = 300, 40
SMALL, USUAL, LARGEST = 5.0, 11.0, 110.0
# A second cue beside colour. Dots are kept for the prediction interval.
DASHES = ["-", (0, (4, 1.2)), (0, (5, 1, 1.2, 1)), (0, (2, 1))]


def draw(
    study: Study, plot: Curves, axes: list[Axes], table: pd.DataFrame, alike: pd.DataFrame
) -> Key:
    """`alike` holds the numbers of all plots that share this one's y axis."""
    naming, model = Naming(study, plot.keys), study.fits[plot.fits[0]].model
    y_scale, y_limits = _y_axis(plot, alike)
    x_label = study.label(plot.x.column) if plot.keys.xlab is None else plot.keys.xlab
    y_label = naming.quantity(model, plot.y) if plot.keys.ylab is None else plot.keys.ylab
    facets, sized = plot.facet.labels if plot.facet else [""], table.assign(size=_sizes(table))
    for number, (ax, facet) in enumerate(zip(axes, facets, strict=True)):
        y_scale.apply(ax, "y", y_limits)
        _x_axis(ax, plot, naming, table)
        for mark, rows in sized[sized["facet"] == facet].groupby("mark"):
            PAINTERS[str(mark)](ax, plot, rows)
        if number + facet_columns(plot) >= len(axes):
            ax.set_xlabel(x_label)
        if number % facet_columns(plot):
            ax.yaxis.set_major_formatter(NullFormatter())
        else:
            ax.set_ylabel(y_label)
        titles = [naming.setting(plot.facet.column, facet)] if plot.facet else []
        if plot.keys.response and plot.y != "expected":
            titles.insert(0, study.label(plot.keys.response))
        if plot.x.column in plot.part(study).mediators:
            titles.append(DIRECT)
        ax.set_title("; ".join(titles))
    column = plot.grouping or (plot.colour.column if plot.colour else model.response_name)
    colours = colours_of(plot)
    entries = {
        naming.level(column, level): _key_mark(plot, number, colours[level])
        for number, level in enumerate(plot.series)
    }
    if column == model.response_name and model.outline.expected.outcome_kind in COLUMN_OUTCOMES:
        return Key({study.label(name): mark for name, mark in entries.items()}, "", axes)
    return Key({} if plot.twin else entries, study.label(column), axes)


def facet_columns(plot: Curves) -> int:
    count = len(plot.facet.labels) if plot.facet else 1
    return min(count, plot.keys.ncol or (2 if count == 4 else 3 if count <= 9 else 4))


def _key_mark(plot: Curves, number: int, colour: str) -> Artist:
    if plot.grouping:
        return Line2D([], [], ls="", marker="o", mfc="none", mec=colour, mew=0.8, ms=5)
    if plot.is_line:
        return Line2D([], [], color=colour, lw=1.5, ls=_dashes(number))
    return Line2D([], [], ls="", marker=_marker(number), color=colour, mec=theme.INK, mew=0.6)


def _dashes(number: int) -> Any:
    return DASHES[number % len(DASHES)]


def _marker(number: int) -> str:
    return theme.MARKERS[number % len(theme.MARKERS)]


def _y_axis(plot: Curves, table: pd.DataFrame) -> tuple[Scale, tuple[float, float]]:
    shown = table[~table["mark"].isin(["draw", "rug"])]
    values, data = shown["value"].to_numpy(), shown.query("mark != 'estimate'")["value"].to_numpy()
    ends = shown.filter(["lower", "upper", "new_lower", "new_upper"]).to_numpy().ravel()
    limits = np.array(plot.keys.ylim or [])
    scale = Scale()
    if plot.is_log("y"):
        scale = Scale.logarithmic(
            data, limits if len(limits) else np.append(values, ends[ends == 0])
        )
    if len(limits):
        return scale, scale.range(limits)
    if (shown["mark"] == "data").any():
        # One very wide interval must not flatten the data.
        low, high = scale.forward(np.array(scale.range(values)))
        ends = ends.clip(*scale.back(np.array([2 * low - high, 2 * high - low])))
    return scale, scale.range(values, ends)


def _x_axis(ax: Axes, plot: Curves, naming: Naming, table: pd.DataFrame) -> None:
    if plot.x.is_category:
        theme.name_columns(ax, [naming.level(plot.x.column, level) for level in plot.x.labels])
        return
    x = np.array(plot.keys.xlim or table.loc[table["mark"] != "draw", "x"], float)
    scale = Scale.logarithmic(x, x) if plot.is_log("x") else Scale()
    scale.apply(ax, "x", scale.range(x if plot.is_line else scale.range(scale.range(x))))


def _side_by_side(plot: Curves) -> int:
    return 1 if plot.twin else max(len(plot.series), 1)


def _places(ax: Axes, plot: Curves, rows: pd.DataFrame) -> np.ndarray:
    """Along the x axis. At a level, the colours stand side by side."""
    if plot.is_line:
        return rows["x"].to_numpy(float)
    count = _side_by_side(plot)
    numbers = pd.Index(plot.series).get_indexer(pd.Index(rows["colour"])) if count > 1 else 0
    offsets = (numbers - (count - 1) / 2) * SLOT / count
    if plot.x.is_category:
        return pd.Index(plot.x.labels).get_indexer(pd.Index(rows["x"])) + offsets
    is_moved = (rows["mark"] == "estimate").all() and not plot.is_log("x")
    return rows["x"].to_numpy(float) + (offsets * 0.06 * np.ptp(ax.get_xlim()) if is_moved else 0)


def _estimates(ax: Axes, plot: Curves, estimates: pd.DataFrame) -> None:
    colours = colours_of(plot, theme.INK if plot.is_line else theme.BLUE)
    for level, rows in estimates.groupby("colour", sort=False):
        number, colour = plot.series.index(str(level)) if level else 0, colours[str(level)]
        x = _places(ax, plot, rows)
        value, *ends = (within_reach(ax, rows[name]) for name in ("value", "lower", "upper"))
        new = [within_reach(ax, rows[n]) for n in ("new_lower", "new_upper") if plot.keys.band]
        if plot.is_line:
            if not plot.keys.draws:
                ax.fill_between(x, ends[0], ends[1], color=colour, alpha=0.2, lw=0, zorder=2)
            for end in new:
                ax.plot(x, end, color=colour, lw=0.8, ls=(0, (1, 1.5)), zorder=2)
            ax.plot(
                x, value, color=colour, lw=1.5, ls=_dashes(0 if plot.twin else number), zorder=4
            )
            continue
        cells = len(plot.x.labels) * _side_by_side(plot)
        if new:
            ax.vlines(x, new[0], new[1], color=colour, alpha=0.16, lw=min(9, 90 / cells), zorder=1)
        # In ink, to stand out from data of the same colour; with caps, to show when it is short.
        size = 4.5 if cells < MANY_CELLS else 2.5
        ax.vlines(x, ends[0], ends[1], color=theme.INK, lw=size / 4, zorder=4)
        ax.plot(np.tile(x, 2), np.concatenate(ends), "_", color=theme.INK, ms=1.5 * size, zorder=4)
        ax.plot(x, value, _marker(number), mfc=colour, mec=theme.INK, ms=size, mew=0.6, zorder=5)
        for place in x[np.isnan(value)]:
            along = ax.get_xaxis_transform()
            ax.text(place, 0.03, "no data", transform=along, rotation=90, ha="center", color=colour)


def _draws(ax: Axes, plot: Curves, draws: pd.DataFrame) -> None:
    colours = colours_of(plot, theme.GREY)
    for level, rows in draws.groupby("colour", sort=False):
        points = np.column_stack([rows["x"].to_numpy(float), within_reach(ax, rows["value"])])
        lines = list(points.reshape(rows["draw"].nunique(), -1, 2))
        opacity = min(0.5, 2 / len(lines) ** 0.5)
        thin = LineCollection(lines, colors=colours[str(level)], alpha=opacity, linewidths=0.5)
        ax.add_collection(thin, autolim=False)


def _sizes(table: pd.DataFrame) -> np.ndarray:
    """Areas that grow with the weights, and the less so where those hardly differ."""
    is_circle = table["mark"].isin(["data", "share"])
    weights = table["weight"].where(is_circle) if "weight" in table else pd.Series(1, table.index)
    usual = SMALL if is_circle.sum() > MANY_POINTS else USUAL
    if not weights.min() < weights.max():
        return np.full(len(table), usual)
    largest = min(LARGEST, usual * weights.max() / weights[weights > 0].min() / 2)
    return (usual / 2 + largest * weights / weights.max()).to_numpy()


def _data(ax: Axes, plot: Curves, rows: pd.DataFrame) -> None:
    x, y = _places(ax, plot, rows), rows["value"].to_numpy()
    if plot.x.is_category:
        # Single rows are scattered round their estimate, and a share stands beside it.
        room = min(0.2, 0.36 * SLOT / _side_by_side(plot))
        is_share = (rows["mark"] == "share").all()
        x = x + (room if is_share else np.random.default_rng(0).uniform(-room, room, len(x)))
    place = ax.yaxis.get_transform()
    low, high = place.transform(ax.get_ylim())
    edges = place.inverted().transform([low + 0.02 * (high - low), high - 0.02 * (high - low)])
    kinds = [y > edges[1], y < edges[0], rows["censored"].to_numpy(bool)]
    points = rows.assign(x=x, y=y.clip(*edges), marker=np.select(kinds, ["^", "v", "x"], "o"))
    colours = colours_of(plot, theme.BLUE)
    opacity = 0.35 if len(rows) > MANY_POINTS else 1 if plot.grouping else 0.7
    for marker, own in points.groupby("marker"):
        colour = own["colour"].map(colours).to_numpy()
        paint = {"c": colour} if marker == "x" else {"facecolors": "none", "edgecolors": colour}
        ax.scatter(
            own["x"],
            own["y"],
            own["size"],
            marker=str(marker),
            linewidths=0.8 if plot.grouping else 0.6,
            alpha=opacity,
            zorder=3,
            clip_on=False,
            **paint,
        )


def _rug(ax: Axes, plot: Curves, rows: pd.DataFrame) -> None:
    colours = rows["colour"].map(colours_of(plot, theme.BLUE)).to_numpy()
    edge = rows["value"].to_numpy(float)
    inner = edge + 0.025 * (1 - 2 * edge)
    along, x = ax.get_xaxis_transform(), rows["x"].to_numpy(float)
    ax.vlines(x, edge, inner, colors=colours, lw=0.5, alpha=0.5, transform=along)


PAINTERS = {"estimate": _estimates, "draw": _draws, "data": _data, "share": _data, "rug": _rug}

"""Posterior predictions over the data."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stanmake.analysis.predictions import observed_quantities, quantity_draws
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan, Study
from stanmake.analysis.summaries import summarise
from stanmake.data.levels import combine, encode, label
from stanmake.figures import curves, theme
from stanmake.models.base import Model

CURVES = 200
MOST_DATA_POINTS = 2000


def draw(results: Results, panels: tuple[tuple[str, int, str], ...]) -> Figure:
    """Each panel is a fit, one of its sweeps and a quantity."""
    study, fits = results.study, list(dict.fromkeys(panel[0] for panel in panels))
    columns = len(fits) if len(fits) > 1 else min(2, len(panels))
    figure, axes = theme.panels(
        len(panels), columns, 2.7 if len(panels) > 1 else 3.2, theme.WIDTH if len(panels) > 1 else 5
    )
    entries: dict[str, Artist] = {}
    for number, (ax, (name, sweep, quantity)) in enumerate(zip(axes, panels, strict=True)):
        fit = study.fits[name]
        layout = curves.lay_out(fit.sweeps[sweep])
        entries |= _panel(ax, results, fit, layout, quantity)
        y_label = curves.quantity_label(study, fit, quantity)
        curves.frame(ax, layout, study.label(layout.name), y_label, max(columns, 2))
        if len(fits) > 1:
            ax.set_title(theme.wrapped(name, 80 // columns))
            ax.set_ylim(axes[number - number % columns].get_ylim())
    groupings = study.fits[fits[0]].model.outline.groupings
    title = study.label(groupings[0].name) if groupings and len(layout.series) == 1 else None
    theme.legend(figure, entries, title)
    return figure


def _panel(
    ax: Axes, results: Results, fit: FitPlan, layout: curves.Layout, quantity: str
) -> dict[str, Artist]:
    settings, draws = results.study.settings, results.fit(fit.name).draws
    series = {
        n: quantity_draws(fit.model, draws, grid, fit.quantities)[quantity]
        for n, grid in layout.series.items()
    }
    summaries = {name: summarise(values, results.study.interval) for name, values in series.items()}
    observed = observed_quantities(fit.model, fit.quantities).get(quantity)
    ends = [summary[["lower", "upper"]].to_numpy() for summary in summaries.values()]
    curves.set_range(
        ax, settings.predict.limits, quantity, *ends, *([] if observed is None else [observed])
    )
    entries: dict[str, Artist] = {}
    alone = len(series) == 1
    for number, (name, summary) in enumerate(summaries.items()):
        colour = theme.INK if alone else theme.COLOURS[number]
        if layout.is_line:
            if alone:
                chosen = np.linspace(0, series[name].shape[1] - 1, CURVES).astype(int)
                curves.thin_lines(ax, layout.x, series[name][:, chosen], 0.13)
            else:
                ax.fill_between(
                    layout.x, summary["lower"], summary["upper"], color=colour, alpha=0.18, lw=0
                )
            (mark,) = ax.plot(
                layout.x,
                summary["mean"],
                color=colour,
                lw=1.6,
                ls=theme.DASHES[number % 4],
                zorder=4,
            )
        else:
            gap = 1 if layout.is_category else np.ptp(layout.x) or 1
            x = layout.x + 0.08 * gap * (number - (len(series) - 1) / 2)
            ax.vlines(x, summary["lower"], summary["upper"], color=colour, lw=1.6, zorder=4)
            (mark,) = ax.plot(
                x, summary["mean"], theme.MARKERS[number], color=colour, ms=5, zorder=4
            )
        entries |= {} if alone else {name: mark}
    if observed is not None:
        entries |= _data(ax, results.study, fit.model, layout, observed, by_group=alone)
    return entries


def _data(
    ax: Axes,
    study: Study,
    model: Model,
    layout: curves.Layout,
    y: np.ndarray,
    by_group: bool,
) -> dict[str, Artist]:
    rng, x = np.random.default_rng(0), study.table.values(layout.name, as_labels=True)
    if layout.is_category:
        codes, levels = encode(x)
        position = {label(value): index for index, value in enumerate(layout.values)}
        x = np.array([position.get(level, np.nan) for level in levels])[codes] + rng.uniform(
            -0.25, 0.25, len(x)
        )
    rows = np.flatnonzero(model.fitted & ~np.isnan(y) & np.isfinite(x))
    rows = (
        rows if len(rows) <= MOST_DATA_POINTS else rng.choice(rows, MOST_DATA_POINTS, replace=False)
    )
    trials = model.observations().trials
    sizes = (
        np.full(len(y), 14.0 if len(rows) < 300 else 5.0)
        if trials is None
        else 8 + 110 * trials / trials.max()
    )
    colours, entries = np.full(len(y), theme.BLUE if by_group else theme.GREY), dict[str, Artist]()
    groups = model.outline.groupings
    if by_group and groups and len(groups[0].levels) <= len(theme.COLOURS):
        index = combine(study.table.values(name, as_labels=True) for name in groups[0].columns)[0]
        colours = np.array(theme.COLOURS)[index]
        for level, colour in zip(groups[0].levels, theme.COLOURS, strict=False):
            entries[level] = Line2D([], [], ls="", marker="o", mfc="none", mec=colour, ms=5)
    low, high = ax.get_ylim()
    edge = 0.02 * (high - low)
    for marker, chosen in (("o", (y >= low) & (y <= high)), ("^", y > high), ("v", y < low)):
        part = rows[chosen[rows]]
        heights = y[part] if marker == "o" else y[part].clip(low + edge, high - edge)
        if len(part):
            opacity = 1 if len(rows) < 300 else 0.35
            ax.scatter(
                x[part],
                heights,
                sizes[part],
                marker=marker,
                facecolors="none",
                edgecolors=colours[part],
                linewidths=0.8,
                alpha=opacity,
                zorder=3,
                clip_on=False,
            )
    return entries

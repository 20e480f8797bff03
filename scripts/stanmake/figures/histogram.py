"""A column's values, overlaid by group."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from stanmake.analysis.results import Results
from stanmake.data.functions import is_text
from stanmake.figures import theme
from stanmake.figures.plots.naming import Naming
from stanmake.figures.sheet import Sheet
from stanmake.figures.ticks import Scale

MOST_OVERLAID = 4


def draw(results: Results, column: str, by: str | None) -> Sheet:
    study, values = results.study, results.study.table.values(column)
    figure, (ax,) = theme.panels(1, 1, 2.5, 4.5)
    naming = Naming(study, study.shared_figure_keys)
    if is_text(values):
        codes, names = naming.levels(column, values)
        values, edges = codes.astype(float), np.arange(len(names) + 1) - 0.5
        theme.name_columns(ax, names)
    else:
        values = values.astype(float)
        edges = _edges(ax, values[np.isfinite(values)])
    codes, groups = (
        naming.levels(by, study.table.values(by, as_labels=True)) if by else (np.zeros(1), [])
    )
    overlaid = 1 < len(groups) <= MOST_OVERLAID
    parts = (
        {name: values[codes == code] for code, name in enumerate(groups)}
        if overlaid
        else {"": values}
    )
    entries: dict[str, Artist] = {}
    for number, (name, part) in enumerate(parts.items()):
        counts, colour = np.histogram(part[np.isfinite(part)], edges)[0], theme.COLOURS[number]
        entries[name] = ax.stairs(
            counts, edges, fill=True, fc=(colour, 0.35), ec=colour, lw=1, ls=theme.DASHES[number]
        )
    ax.locator_params(axis="y", integer=True)
    ax.set(xlabel=study.label(column), ylabel="Rows")
    if by and overlaid:
        theme.legend(figure, entries, study.label(by))
    return figure


def _edges(ax: Axes, values: np.ndarray) -> np.ndarray:
    """Evenly spaced along the axis, and never parting a whole number."""
    scale, count = Scale.suiting(values), int(np.clip(2 * len(values) ** 0.45, 8, 50))
    edges = scale.back(np.histogram_bin_edges(scale.forward(values), count))
    edges[[0, -1]] = min(edges[0], values.min()), max(edges[-1], values.max())
    if (values % 1 == 0).all() and scale.is_log:
        edges = np.union1d([values.min() - 0.5], np.floor(edges) + 0.5)
    elif (values % 1 == 0).all():
        step = np.ceil(edges[1] - edges[0])
        edges = np.arange(values.min(), values.max() + step + 1, step) - 0.5
        ax.locator_params(axis="x", integer=True)
    scale.apply(ax, "x", scale.range(edges))
    return edges

"""Each level's effect, in order of size."""

import numpy as np
from matplotlib.figure import Figure

from stanmake.analysis.results import Results
from stanmake.analysis.summaries import summarise
from stanmake.figures import theme

MOST_NAMED = 40


def draw(results: Results, fit: str, names: tuple[str, ...]) -> Figure:
    study = results.study
    variables = [
        v for v in study.fits[fit].model.variables(results.fit(fit).draws) if v.name in names
    ]
    sizes = [variable.values[..., 0].size for variable in variables]
    height = max((0.9 + 0.14 * size if size <= MOST_NAMED else 3.5 for size in sizes), default=1)
    figure, axes = theme.panels(
        len(variables), 2, height, theme.WIDTH if len(variables) > 1 else 4.5
    )
    for ax, variable in zip(axes, variables, strict=True):
        flat = dict(variable.flat())
        table = summarise(np.array(list(flat.values())), study.interval)
        table["level"] = [name.removeprefix(variable.name)[1:-1] for name in flat]
        table = table.sort_values("median", ascending=False)
        y, group = np.arange(len(table)), study.label(next(iter(variable.axes)))
        named = len(table) <= MOST_NAMED
        ax.axvline(0, color=theme.GREY, lw=0.6, ls=":")
        ax.hlines(
            y,
            table["lower"],
            table["upper"],
            color=theme.BLUE,
            lw=1 if named else 0.5,
            alpha=1 if named else 0.5,
        )
        ax.plot(table["median"], y, "o", color=theme.INK, ms=3 if named else 1)
        if named:
            theme.name_rows(ax, list(table["level"]), 24)
        else:
            ax.invert_yaxis()
        ax.set(
            xlabel=theme.wrapped(variable.name),
            ylabel=theme.wrapped(group if named else f"{group}, by rank", 24),
        )
    return figure

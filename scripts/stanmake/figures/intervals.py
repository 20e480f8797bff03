"""Panels of intervals, one for each parameter, with a row for each fit or subset."""

import numpy as np
import pandas as pd
from matplotlib.ticker import NullFormatter

from stanmake.figures import theme
from stanmake.figures.sheet import Sheet


def interval_panels(table: pd.DataFrame, by: str, parameters: list[str]) -> Sheet:
    names = list(dict.fromkeys(table[by]))
    columns = 3 if len(parameters) != 4 else 2
    height = 0.7 + 0.17 * len(names)
    figure, axes = theme.panels(
        max(len(parameters), 1), columns, height, theme.WIDTH if len(parameters) > 1 else 4.5
    )
    for number, (ax, parameter) in enumerate(zip(axes, parameters, strict=False)):
        rows = table[table["parameter"] == parameter]
        y = np.array([names.index(name) for name in rows[by]])
        ax.hlines(y, rows["lower"], rows["upper"], color=theme.BLUE, lw=1)
        ax.hlines(y, rows["q25"], rows["q75"], color=theme.BLUE, lw=3)
        ax.plot(rows["median"], y, "o", mfc="white", mec=theme.INK)
        low, high = rows["lower"].min(), rows["upper"].max()
        if max(low, -high) < high - low:
            ax.axvline(0, color=theme.GREY, lw=0.6, ls=":", zorder=0)
        theme.name_rows(ax, names)
        if number % columns:
            ax.yaxis.set_major_formatter(NullFormatter())
        ax.set_xlabel(parameter)
        ax.locator_params(axis="x", nbins=4)
    return figure

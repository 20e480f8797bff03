"""Differences in elpd, with their standard errors."""

import numpy as np

from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet
from stanmake.report.wording import METHODS


def draw(results: Results) -> Sheet:
    table = results.table("comparison")
    parts = [part for _, part in table.groupby(["method", "set"], sort=False) if len(part) > 1]
    height = 0.9 + 0.22 * max(map(len, parts))
    figure, axes = theme.panels(len(parts), 1, height, 5.5)
    for ax, part in zip(axes, parts, strict=True):
        y, gap, error = np.arange(len(part)), part["elpd_diff"], part["se_diff"]
        ax.axvline(0, color=theme.GREY, lw=0.6, ls=":")
        ax.hlines(y, gap - 2 * error, gap + 2 * error, color=theme.BLUE, lw=1)
        ax.hlines(y, gap - error, gap + error, color=theme.BLUE, lw=3)
        ax.plot(gap, y, "o", mfc="white", mec=theme.INK, ms=5)
        marks = np.where(part["unreliable"] > 0, " (unreliable)", "")
        theme.name_rows(ax, list(part["model"] + marks))
        ax.set_title(METHODS[part["method"].iloc[0]].capitalize())
        ax.set_xlabel("Difference in elpd from the best model")
    return figure

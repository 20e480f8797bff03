"""The main model's estimates in each subset of a `for_each`."""

import numpy as np
from matplotlib.ticker import NullFormatter

from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.plots.naming import Naming
from stanmake.figures.sheet import Sheet
from stanmake.report.overview import main_estimates

MOST_PARAMETERS = 12
MOST_ROWS = 250


def draw(members: list[Results]) -> Sheet:
    table = main_estimates(members[:MOST_ROWS])
    room = max(3, min(MOST_PARAMETERS, 3 * (MOST_ROWS // len(members))))
    parameters = list(dict.fromkeys(table["parameter"]))[:room]
    study = members[0].study
    naming = Naming(study, study.shared_figure_keys)
    names = list(dict.fromkeys(table["subset"]))
    columns = 3 if len(parameters) != 4 else 2
    height = 0.7 + 0.17 * len(names)
    figure, axes = theme.panels(
        max(len(parameters), 1), columns, height, theme.WIDTH if len(parameters) > 1 else 4.5
    )
    for number, (ax, parameter) in enumerate(zip(axes, parameters, strict=False)):
        rows = table[table["parameter"] == parameter]
        y = np.array([names.index(name) for name in rows["subset"]])
        ax.hlines(y, rows["lower"], rows["upper"], color=theme.BLUE, lw=1)
        ax.hlines(y, rows["q25"], rows["q75"], color=theme.BLUE, lw=3)
        ax.plot(rows["median"], y, "o", mfc="white", mec=theme.INK)
        low, high = rows["lower"].min(), rows["upper"].max()
        if max(low, -high) < high - low:
            ax.axvline(0, color=theme.GREY, lw=0.6, ls=":", zorder=0)
        theme.name_rows(ax, names)
        if number % columns:
            ax.yaxis.set_major_formatter(NullFormatter())
        ax.set_xlabel(naming.parameter(study.main.model, parameter))
        ax.locator_params(axis="x", nbins=4)
    columns_drawn = ["parameter", "subset", "median", "lower", "upper", "q25", "q75"]
    figure.numbers.append(table.loc[table["parameter"].isin(parameters), columns_drawn])
    return figure

"""Each parameter's sensitivity to the prior and to the likelihood."""

import numpy as np

from stanmake.analysis.power_scaling import SENSITIVE
from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.plots.naming import Naming
from stanmake.figures.sheet import Sheet

MOST_ROWS = 30


def draw(results: Results) -> Sheet:
    table = results.checks(results.study.main.name).power_scaling
    table = table[table["prior"].rank(ascending=False, method="first") <= MOST_ROWS]
    figure, (ax,) = theme.panels(1, 1, 0.6 + 0.18 * max(len(table), 3), 5)
    y = np.arange(len(table))
    (prior,) = ax.plot(table["prior"], y, "D", color=theme.RED, clip_on=False)
    (likelihood,) = ax.plot(table["likelihood"], y, "o", color=theme.BLUE, clip_on=False)
    ax.axvline(SENSITIVE, color=theme.GREY, lw=0.7, ls="--")
    ax.hlines(y, 0, 1, color=theme.PALE, lw=0.5, zorder=0, transform=ax.get_yaxis_transform())
    naming, model = (
        Naming(results.study, results.study.shared_figure_keys),
        results.study.main.model,
    )
    theme.name_rows(ax, [naming.parameter(model, name) for name in table["parameter"]])
    ax.set_xlim(left=0)
    ax.set_xlabel("Sensitivity")
    theme.legend(figure, {"To the prior": prior, "To the likelihood": likelihood})
    return figure

"""ESS ratios and R-hat, for the main model's parameters and predictions."""

import numpy as np
import pandas as pd

from stanmake.analysis.predictions import shown_draws
from stanmake.analysis.results import Results
from stanmake.engine.diagnosis import ESS_A_CHAIN, LARGEST_R_HAT, convergence
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet

MOST_OF_EACH = 16


def draw(results: Results) -> Sheet:
    main = results.study.main
    fit = results.fit(main.name)
    shown = [pair for part in main.by_response for pair in shown_draws(part, fit.draws).items()]
    predicted = dict(shown[: 2 * MOST_OF_EACH])
    parts = [fit.convergence.dropna(), convergence(predicted, fit.chains).dropna()]
    parts = [part[part["ess_bulk"].rank(method="first") <= MOST_OF_EACH] for part in parts]
    table, total = pd.concat(parts), fit.chains * fit.tuning.draws
    figure, (left, right) = theme.panels(2, 2, 0.6 + 0.15 * max(len(table), 3))
    y = np.arange(len(table))
    (bulk,) = left.plot(table["ess_bulk"] / total, y, "o", color=theme.BLUE)
    (tail,) = left.plot(table["ess_tail"] / total, y, "D", color=theme.RED, mfc="none")
    left.axvline(ESS_A_CHAIN * fit.chains / total, color=theme.GREY, lw=0.7, ls="--")
    left.set_xlim(left=0)
    left.set_xlabel("Effective draws / all draws")
    right.plot(table["r_hat"].clip(upper=10), y, "o", color=theme.INK)
    right.axvline(LARGEST_R_HAT, color=theme.GREY, lw=0.7, ls="--")
    right.set_xlabel("R-hat")
    theme.name_rows(left, list(table.index))
    right.set(yticks=[], ylim=left.get_ylim())
    for ax in (left, right):
        ax.hlines(y, 0, 1, color=theme.PALE, lw=0.5, zorder=0, transform=ax.get_yaxis_transform())
    theme.legend(figure, {"Bulk": bulk, "Tail": tail})
    return figure

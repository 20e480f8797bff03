"""Total, direct and indirect effects: a panel for each column and response."""

import numpy as np
import pandas as pd

from stanmake.analysis.effects import PATHS, Estimate
from stanmake.analysis.results import Results
from stanmake.analysis.summaries import summarise
from stanmake.figures import theme
from stanmake.figures.plots.naming import Naming
from stanmake.figures.sheet import Sheet

MOST_ROWS = 8 * len(PATHS)
COLOURS = {"total": theme.INK, "direct": theme.BLUE, "indirect": theme.RED}


def draw(results: Results, name: str, pairs: tuple[tuple[str, str], ...]) -> Sheet:
    study, fit = results.study, results.study.fits[name]
    naming = Naming(study, study.shared_figure_keys)
    found = [results.paths(name)[pair][:MOST_ROWS] for pair in pairs]
    height = 0.4 + 0.22 * max(map(len, found))
    sheet, axes = theme.panels(len(pairs), 2, height, theme.WIDTH if len(pairs) > 1 else 4.5)
    for ax, (response, column), estimates in zip(axes, pairs, found, strict=True):
        part, of = fit.parts[response], study.label(column)
        through = ", ".join(map(study.label, part.mediators[column]))
        ax.set_title(f"{of} on {study.label(response)}, through {through}")
        if all(estimate.fault for estimate in estimates):
            theme.note(ax, f"Not estimable: {estimates[0].fault}")
            continue
        table = summarise(np.array([estimate.draws for estimate in estimates]), study.interval)
        y, colours = np.arange(len(table)), [COLOURS[estimate.path] for estimate in estimates]
        rows = [_row(naming, column, response, estimate) for estimate in estimates]
        ax.axvline(0, color=theme.GREY, lw=0.6, ls=":", zorder=0)
        ax.hlines(y, table["lower"], table["upper"], colors=colours, lw=1)
        ax.hlines(y, table["q25"], table["q75"], colors=colours, lw=2.6)
        ax.scatter(table["median"], y, 16, "white", edgecolors=colours, linewidths=0.8, zorder=3)
        theme.name_rows(ax, rows)
        each = f" for one unit of {of}" if estimates[0].measure == "slope" else ""
        ax.set_xlabel(f"Change in {naming.quantity(part.model, 'expected')}{each}")
        keys = pd.DataFrame({"fit": name, "outcome": response, "effect": column, "row": rows})
        sheet.numbers.append(keys.join(table[["median", "lower", "upper", "q25", "q75"]]))
    return sheet


def _row(naming: Naming, column: str, response: str, estimate: Estimate) -> str:
    pair = " − ".join(naming.level(column, k) for k in (estimate.level, estimate.against) if k)
    outcome = "" if estimate.outcome == response else estimate.outcome
    about = ", ".join(filter(None, [outcome, pair]))
    return f"{about}: {estimate.path}" if about else estimate.path.capitalize()

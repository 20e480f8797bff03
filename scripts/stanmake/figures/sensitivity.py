"""How far each variant moves each estimate."""

import numpy as np
from matplotlib.artist import Artist

from stanmake.analysis.results import Results
from stanmake.analysis.sensitivity import REDEFINED, SMALL_SHIFT
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet

MOST_ROWS = 30


def draw(results: Results) -> Sheet:
    table = results.table("sensitivity").dropna(subset="shift")
    # A parameter whose meaning a variant changes has no shift to speak of.
    table = table[table["verdict"] != REDEFINED]
    variants = [fit.name for fit in results.study.variants]
    largest = table["shift"].abs().groupby(table["quantity"], sort=False).max()
    names = list(largest[largest.rank(ascending=False, method="first") <= MOST_ROWS].index)
    table = table[table["quantity"].isin(names)]
    figure, (ax,) = theme.panels(
        1, 1, 0.7 + min(0.6, 0.12 + 0.08 * len(variants)) * max(len(names), 2), 6
    )
    if not names:
        theme.note(ax, "The variants share no estimate with their base model")
        return figure
    ax.axvspan(-SMALL_SHIFT, SMALL_SHIFT, color=theme.PALE, lw=0)
    entries: dict[str, Artist] = {}
    spacing = 0.7 / (len(variants) + 1)
    bases = table.drop_duplicates("quantity")
    series = [
        ("Base model", bases, "base_"),
        *((name, table[table["fit"] == name], "") for name in variants),
    ]
    for number, (name, rows, prefix) in enumerate(series):
        y = np.array([names.index(q) for q in rows["quantity"]]) + spacing * (
            number - len(variants) / 2
        )
        mean, low, high = (
            (rows[prefix + c] - rows["base_mean"]) / rows["base_sd"]
            for c in ("mean", "lower", "upper")
        )
        colour = theme.COLOURS[(number - 1) % 10] if number else theme.GREY
        ax.hlines(y, low, high, color=colour, lw=0.9)
        (entries[name],) = ax.plot(mean, y, theme.MARKERS[number % 10], color=colour, ms=3.5)
    theme.name_rows(ax, names)
    ax.set_xlabel("Distance from the base model's mean (posterior sds)")
    theme.legend(figure, entries)
    return figure

"""Pareto k by row."""

import numpy as np
from matplotlib.artist import Artist

from stanmake.analysis.results import Results
from stanmake.figures import theme
from stanmake.figures.plots.naming import fit_title
from stanmake.figures.sheet import Sheet

MOST_NAMED = 8
MOST_VECTOR_POINTS = 5000
HIGHEST_DRAWN = 3


def draw(results: Results, names: tuple[str, ...]) -> Sheet:
    figure, axes = theme.panels(len(names), 2, 1.9, theme.WIDTH if len(names) > 1 else 5)
    entries: dict[str, Artist] = {}
    for ax, name in zip(axes, names, strict=True):
        scores, limit = results.read("loo", name), results.read("pointwise", name).k_limit
        k, rows = scores.pareto_k.clip(-1, HIGHEST_DRAWN), np.arange(1, len(scores.pareto_k) + 1)
        bad = scores.unreliable > 0
        kinds = {
            "Quick estimate": (
                ~scores.refitted & ~bad,
                "o",
                theme.BLUE,
                2.5 if len(k) < 1000 else 1,
            ),
            "Refitted exactly": (scores.refitted & ~bad, "D", theme.COLOURS[2], 4),
            "Unreliable": (bad, "X", theme.RED, 5),
        }
        for words, (chosen, marker, colour, size) in kinds.items():
            if chosen.any():
                many = chosen.sum() > MOST_VECTOR_POINTS
                (entries[words],) = ax.plot(
                    rows[chosen], k[chosen], marker, color=colour, ms=size, mew=0, rasterized=many
                )
        ax.axhline(limit, color=theme.GREY, lw=0.7, ls="--")
        low, high = min(k.min(), 0) - 0.05, max(k.max(), 0.9) * 1.2
        named: list[int] = []
        for row in np.argsort(-k)[:MOST_NAMED]:
            near = (
                abs(row - other) < 0.09 * len(k) and abs(k[row] - k[other]) < 0.13 * (high - low)
                for other in named
            )
            if k[row] > limit and not any(near):
                ax.annotate(
                    str(row + 1),
                    (row + 1, k[row]),
                    (0, 4),
                    textcoords="offset points",
                    ha="center",
                    size=7,
                )
                named.append(row)
        ax.set(
            title=fit_title(results.study, name), xlabel="Row", ylabel="Pareto k", ylim=(low, high)
        )
    theme.legend(figure, entries)
    return figure

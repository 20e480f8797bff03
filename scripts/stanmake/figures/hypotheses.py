"""The posterior histogram of each hypothesis."""

import numpy as np

from stanmake.analysis.results import Results
from stanmake.analysis.summaries import summarise
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet
from stanmake.report.wording import chance


def draw(results: Results, pairs: tuple[tuple[str, str], ...]) -> Sheet:
    study = results.study
    figure, axes = theme.panels(len(pairs), 2, 2.4, theme.WIDTH if len(pairs) > 1 else 4.5)
    for ax, (fit, name) in zip(axes, pairs, strict=True):
        found = results.hypotheses(fit)[name]
        title = f"{name} ({fit})"
        if found.holds is not None:
            title += f": probability {chance(found.holds.mean(), len(found.holds))}"
        ax.set_title(title)
        if found.values is None or not np.isfinite(found.values).any():
            theme.note(ax, "No single value to draw")
            continue
        finite = found.values[np.isfinite(found.values)]
        edges = np.histogram_bin_edges(finite, 50, tuple(np.quantile(finite, [0.0005, 0.9995])))
        if edges[0] < 0 < edges[-1]:
            edges = edges - edges[np.abs(edges).argmin()]
        held = found.values if found.holds is None else found.values[found.holds]
        counts = np.histogram(finite, edges)[0]
        ax.stairs(counts, edges, fill=True, color="#BBBBBB")
        ax.stairs(np.histogram(held, edges)[0], edges, fill=True, color=theme.BLUE)
        summary = summarise(found.values[None], study.interval).iloc[0]
        ax.hlines(-0.04 * counts.max(), summary["lower"], summary["upper"], color=theme.INK, lw=2.5)
        ax.set_ylim(bottom=-0.09 * counts.max())
        ax.set(xlabel=study.label(found.what), ylabel="Posterior draws")
    return figure

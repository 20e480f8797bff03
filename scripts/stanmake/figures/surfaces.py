"""A map of each smooth of two inputs, beside one of its uncertainty."""

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from stanmake.analysis.results import Results
from stanmake.analysis.smooths import MAP_POINTS, own_places, surface
from stanmake.figures import theme
from stanmake.figures.sheet import Key, Sheet
from stanmake.figures.smooth_labels import effect_label, smooth_title

MOST_POINTS = 2000
# A region that is longer than this for its width is stretched, so that it stays readable.
MOST_ASPECT = 3
# About the width of a panel, in inches.
SIDE = 2.7


def draw(results: Results, fit: str, response: str, chosen: tuple[int, ...]) -> Sheet:
    part = results.study.part(fit, response)
    study, draws, smooths = results.study.about(part), results.fit(fit).draws, part.model.smooths()
    sheet = Sheet(theme.WIDTH)
    for smooth in (smooths[place] for place in chosen):
        places = own_places(smooth, study.table, part.model.fitted)
        table = surface(smooth, places, draws)
        x, y, median, sd = (table[name].to_numpy().reshape(MAP_POINTS, -1) for name in table)
        places, sides = np.unique(places, axis=0), np.ptp(places, axis=0)
        places = places[:: 1 + len(places) // MOST_POINTS]
        aspect = sides[1] / sides[0]
        is_to_scale = smooth.is_isotropic and 1 / MOST_ASPECT < aspect < MOST_ASPECT
        left, right = sheet.add_panels(2, 2, SIDE * (min(aspect, 1.5) if is_to_scale else 1))
        panels = (
            (left, median, effect_label(study, part, smooth)),
            (right, sd, "Posterior standard deviation"),
        )
        for ax, values, title in panels:
            edges, colours = _bands(values, is_signed=ax is left)
            ax.contourf(x, y, values, edges, colors=colours)
            ax.plot(*places.T, "o", color=theme.INK, ms=1.2, mew=0, clip_on=False)
            ax.set(xlabel=study.label(smooth.inputs[0]), ylabel=study.label(smooth.inputs[1]))
            if is_to_scale:
                ax.set_aspect("equal", adjustable="datalim")
            entries: dict[str, Artist] = {
                f"{low:z.6g} to {high:z.6g}".replace("-", "−"): Patch(color=colour)
                for low, high, colour in zip(edges, edges[1:], colours, strict=False)
            }
            sheet.keys.append(Key(entries, title, [ax]))
        left.set_title(smooth_title(study, smooth))
        sheet.numbers.append(table.dropna().assign(term=smooth.name, parameter=smooth.parameter))
    return sheet


def _bands(values: np.ndarray, is_signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Round edges, and a colour between each two: blue below zero and red above, or greens."""
    locator = MaxNLocator(12 if is_signed else 5, steps=[1, 2, 2.5, 5, 10])
    edges = np.asarray(locator.tick_values(np.nanmin(values), np.nanmax(values)))
    middles = (edges[1:] + edges[:-1]) / 2
    if is_signed:
        return edges, colormaps["RdBu_r"](0.5 + 0.45 * middles / np.abs(edges).max())
    return edges, colormaps["Greens"](np.linspace(0.1, 0.75, len(middles)))

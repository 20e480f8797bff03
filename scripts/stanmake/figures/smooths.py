"""Each smooth of one input beside its slope, marked where it clearly rises or falls."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist

from stanmake.analysis.results import Results
from stanmake.analysis.smooths import Profile, own_places
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet
from stanmake.figures.smooth_labels import effect_label, smooth_title

MOST_TICKS = 300
MARKS = {1: ("Clearly rises", theme.RED), -1: ("Clearly falls", theme.BLUE)}
SIGN_WORDS = {1: "rises", -1: "falls", 0: ""}


def draw(results: Results, fit: str, response: str, chosen: tuple[int, ...]) -> Sheet:
    part = results.study.part(fit, response)
    study, draws, smooths = results.study.about(part), results.fit(fit).draws, part.model.smooths()
    sheet, axes = theme.panels(2 * len(chosen), 2, 2.3)
    entries: dict[str, Artist] = {}
    for number, smooth in enumerate(smooths[place] for place in chosen):
        places = own_places(smooth, study.table, part.model.fitted)
        profile = Profile.of(smooth, places, draws)
        signs, x_label = profile.signs(study.interval.mass), study.label(smooth.inputs[0])
        left, right = axes[2 * number : 2 * number + 2]
        panels = (
            (left, "curve", profile.values, study.interval.bounds(profile.values)),
            (right, "slope", profile.slopes, profile.band(study.interval.mass)),
        )
        for ax, name, values, (lower, upper) in panels:
            median = np.median(values, axis=1)
            ax.fill_between(profile.x, lower, upper, color=theme.PALE, lw=0)
            ax.axhline(0, color=theme.GREY, lw=0.5, ls="--")
            ax.plot(profile.x, median, color=theme.INK, lw=0.8)
            for sign, (words, colour) in MARKS.items():
                if (signs == sign).any():
                    marked = np.where(signs == sign, median, np.nan)
                    (entries[words],) = ax.plot(profile.x, marked, color=colour, lw=2.2)
            ax.set_xlabel(x_label)
            numbers = {"x": profile.x, "median": median, "lower": lower, "upper": upper}
            keys = {"term": smooth.name, "parameter": smooth.parameter, "quantity": name}
            clearly = [SIGN_WORDS[sign] for sign in signs]
            sheet.numbers.append(pd.DataFrame(keys | numbers | {"clearly": clearly}))
        ticks = np.unique(places)
        ticks = ticks[:: 1 + len(ticks) // MOST_TICKS]
        left.vlines(ticks, 0, 0.03, color=theme.GREY, lw=0.4, transform=left.get_xaxis_transform())
        left.set_title(smooth_title(study, smooth))
        left.set_ylabel(effect_label(study, part, smooth))
        right.set_ylabel(f"Slope, per unit of {x_label}")
    theme.legend(sheet, entries)
    return sheet

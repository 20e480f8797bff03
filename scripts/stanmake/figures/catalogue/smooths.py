"""Figures of the main model's smooths, and of those that other models add."""

from collections.abc import Iterator

from stanmake.analysis.study import FigureEntry, FitPlan, Study
from stanmake.figures.catalogue.entries import pages

CURVES_A_PAGE = 4
MAPS_A_PAGE = 2
SUMS = "A smooth that shares its inputs with a wider one is drawn as part of that one."


def entries(study: Study) -> Iterator[FigureEntry]:
    drawn = set[tuple[str, str, tuple[str, ...]]]()
    for part in (part for fit in study.models for part in fit.by_response):
        smooths = dict(enumerate(part.model.smooths()))
        shown = {
            place: (part.model.response_name, smooth.parameter, tuple(sorted(smooth.summed)))
            for place, smooth in smooths.items()
            if not smooth.is_within_another
        }
        fresh = [place for place in shown if shown[place] not in drawn]
        drawn |= set(shown.values())
        sums = f" {SUMS}" if len(shown) < len(smooths) else ""
        caption = (
            "Left: what each smooth adds on its link's scale, less its average over the rows, with"
            f" its pointwise {study.interval.words}. Ticks mark the data. Right: its slope, with a"
            f" simultaneous {study.interval.percent} band. Colour marks where that band lies clear"
            f" of zero.{sums}"
        )
        for page in pages((p for p in fresh if len(smooths[p].inputs) == 1), CURVES_A_PAGE):
            yield _entry(study, part, "smooths", "Smooths", caption, page)
        caption = (
            "Left: the median of what each surface adds on its link's scale, less its average over"
            " the rows. Right: its posterior standard deviation. Points mark the data, and the map"
            f" is blank far from them.{sums}"
        )
        for page in pages((p for p in fresh if len(smooths[p].inputs) == 2), MAPS_A_PAGE):
            yield _entry(study, part, "surfaces", "Surfaces", caption, page)


def _entry(
    study: Study, part: FitPlan, module: str, title: str, caption: str, places: tuple[int, ...]
) -> FigureEntry:
    names = [module, "" if part.name == study.main.name else part.name, part.response]
    return FigureEntry(
        "-".join(filter(None, names)),
        module,
        (part.name, part.response, places),
        "estimates",
        f"{title} of {part.title}",
        caption,
        ("fit",),
        (part.name,),
    )

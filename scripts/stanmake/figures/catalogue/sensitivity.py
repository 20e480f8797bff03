"""Figures of what the variants change."""

from collections.abc import Iterator

from stanmake.analysis.study import FigureEntry, Study
from stanmake.errors import listing
from stanmake.figures.catalogue.entries import can_draw, names_of, pages, plotted
from stanmake.figures.catalogue.estimates import prediction_views
from stanmake.study.figure_keys import FigureSettings

MOST_VARIANT_PANELS = 2
MOST_QUANTITIES = 3


def entries(study: Study) -> Iterator[FigureEntry]:
    if not study.variants:
        return
    caption = (
        f"Each estimate's mean and {study.interval.words} under each variant,"
        " measured from the base model's mean in its posterior standard deviations. Within the"
        " shaded band a shift is small."
    )
    involved = names_of(
        [
            fit
            for fit in study.fits.values()
            if fit.base or any(v.base == fit.name for v in study.variants)
        ]
    )
    yield FigureEntry(
        "sensitivity",
        "sensitivity",
        (),
        "sensitivity",
        "Shifts under the variants",
        caption,
        ("fit",),
        involved,
    )
    for base in (
        part for fit in study.models for part in fit.by_response if part.model.can_predict
    ):
        views = prediction_views(study, base)
        views = [keys for keys in views if keys.x == views[0].x][:MOST_QUANTITIES]
        alike = [
            fit.name
            for fit in study.variants
            if fit.base == base.name
            and views
            and all(can_draw(study, _of(fit.name, k)) for k in views)
        ]
        for variants in pages(alike, MOST_VARIANT_PANELS):
            names = (base.name, *variants)
            recipes = [_of(name, keys) for keys in views for name in names]
            title = f"Predictions of {listing(names)}"
            yield plotted("sensitivity_predictions", title, recipes, "sensitivity", len(names))


def _of(fit: str, keys: FigureSettings) -> FigureSettings:
    return keys.model_copy(update={"model": [fit], "title": fit})

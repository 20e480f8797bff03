"""Figures of what the models say. The first is the study's main figure."""

from collections.abc import Iterator

from stanmake.analysis.effect_plans import Effect, other_parameters, partners
from stanmake.analysis.study import FigureEntry, FitPlan, Study
from stanmake.errors import UserError
from stanmake.figures.catalogue.entries import (
    can_draw,
    names_of,
    pages,
    plotted,
    recipe,
    recipe_for,
)
from stanmake.figures.plots.curve_axes import drawn_grid, has_levels
from stanmake.figures.plots.curve_plans import plan_curves
from stanmake.figures.plots.plans import effect_variables, headline, measures
from stanmake.study.figure_keys import FigureSettings

MOST_VIEWS = 30
MOST_PANELS = 6
MOST_GROUPS_ALONG = 40
MOST_CONTRAST_PANELS = 4
MOST_FOREST_LINES, MOST_FOREST_MODELS, MOST_FOREST_PAGES = 36, 6, 10


def entries(study: Study) -> Iterator[FigureEntry]:
    main = study.main.by_response[0].model
    if not main.can_predict:
        # Predictions would be a rival's.
        parts = [_hypotheses, _coefficients, _group_effects, _predictions, _contrasts]
    elif main.observations().errors is None:
        parts = [_predictions, _paths, _contrasts, _coefficients, _group_effects, _hypotheses]
    else:
        first = [_predictions, _studies] if main.outline.columns else [_studies, _predictions]
        parts = [*first, _contrasts, _coefficients, _group_effects, _hypotheses]
    return (entry for part in parts for entry in part(study))


def _studies(study: Study) -> Iterator[FigureEntry]:
    yield plotted("studies", f"Studies of {study.main.name}", [recipe(type="studies")])


def _paths(study: Study) -> Iterator[FigureEntry]:
    fit = next((fit for fit in study.models if fit.paths), None)
    if fit is None:
        return
    caption = (
        "The total effect, and its direct and indirect parts, on each response's own scale. Points"
        f" are posterior medians, and bars the central 50% (thick) and the {study.interval.words}"
        " (thin). The dotted line marks no effect."
    )
    for page in pages(fit.paths[:MOST_VIEWS], MOST_PANELS):
        arguments, title = (fit.name, page), f"Paths of {fit.name}"
        yield FigureEntry(
            "paths", "paths", arguments, "estimates", title, caption, ("fit",), (fit.name,)
        )


def _named(study: Study, name: str, fit: FitPlan) -> str:
    return name if fit is study.main else f"{name}-{fit.name}"


def _predictions(study: Study) -> Iterator[FigureEntry]:
    """Of the main model, and of what each other model adds."""
    drawn = set[tuple[object, ...]]()
    for fit in (fit for fit in study.models if fit.by_response[0].model.can_predict):
        has_columns = any(part.model.outline.columns for part in fit.by_response)
        if drawn and (study.settings.predict.grid or not has_columns):
            continue
        views = {}
        for part in fit.by_response:
            for keys in prediction_views(study, part):
                together = frozenset(partners(part.model.outline, str(keys.x)))
                views[part.model.response_name, keys.x, keys.y, together] = keys
        fresh = [keys for shown, keys in views.items() if shown not in drawn]
        drawn |= views.keys()
        for page in pages(fresh, MOST_PANELS):
            yield plotted(_named(study, "predictions", fit), f"Predictions of {fit.name}", page)


def prediction_views(study: Study, fit: FitPlan) -> list[FigureSettings]:
    """A plot along each predictor that no earlier plot shows in an interaction."""
    study, outline, views = study.about(fit), fit.model.outline, list[FigureSettings]()
    grid_column = next((axis.column for axis in drawn_grid(study, fit)), "")
    for y in [*(fit.quantities or ["expected"]), *other_parameters(outline)]:
        shown = set[str]()
        is_on_grid = bool(grid_column) and y not in outline.nonlinear
        for x in [grid_column] if is_on_grid else _columns(study, fit, y):
            if x in shown or len(views) == MOST_VIEWS:
                continue
            keys = recipe_for(fit, x=x, y=y, type="predictions")
            try:
                plot = plan_curves(study, fit, keys)
            except UserError:
                continue
            interacting = set(partners(outline, x))
            shown |= {axis.column for axis in plot.axes} & interacting
            is_averaged = bool(plot.at or plot.are_means or outline.groupings) and x in fit.effects
            if plot.x.is_category and is_averaged and not grid_column and y not in fit.quantities:
                # As in the table of means, and in the report's sentences.
                means = keys.model_copy(update={"type": "means"})
                keys = means if can_draw(study, means) else keys
            views.append(keys)
    return views


def _columns(study: Study, fit: FitPlan, y: str) -> list[str]:
    """Those that interact first, numbers before categories, and many levels before few."""
    outline = fit.model.outline
    columns = [c for c in outline.columns if not c.is_held]
    if y in other_parameters(outline):
        columns = [column for column in columns if y in column.parameters]
    elif not columns:
        return [g.name for g in outline.groupings[:1] if len(g.levels) <= MOST_GROUPS_ALONG]

    def rank(name: str) -> tuple[bool, bool, int]:
        axis, is_alone = fit.effects[name].of, not partners(outline, name)
        is_category = has_levels(study.table, axis)
        return is_alone, is_category, 0 if is_alone or not is_category else -len(axis.values)

    return sorted((column.name for column in columns), key=rank)


def _contrasts(study: Study) -> Iterator[FigureEntry]:
    """The user's effects; then the categories, and the slopes that another column changes."""
    fit = next((fit for fit in study.models if fit.effect_names), None)
    if fit is None:
        return
    views = (keys for part in fit.by_response for keys in _contrast_views(study.about(part), part))
    for page in pages((keys for keys in views if can_draw(study, keys)), MOST_CONTRAST_PANELS):
        yield plotted("contrasts", f"Contrasts of {fit.name}", page)


def _contrast_views(study: Study, fit: FitPlan) -> list[FigureSettings]:
    outline, asked = fit.model.outline, [e for e in fit.effects.values() if e.is_asked]
    chosen: list[Effect] = []
    for name in _columns(study, fit, "expected")[::-1]:
        effect, together = fit.effects.get(name), set(partners(outline, name))
        if effect is None or effect.is_asked or not (effect.has_contrasts or together):
            continue
        is_told = any(e.of.column in together for e in [*asked, *chosen])
        is_repeated = any((e.of.column, e.groups, e.at) == (name, effect.groups, {}) for e in asked)
        if not is_told and not is_repeated:
            chosen.append(effect)
    on_curve = [
        e for e in fit.effects.values() if e.parameter in outline.nonlinear and not e.is_asked
    ]
    return [
        recipe_for(fit, effect=effect.name, measure=measures(fit.model, effect)[0])
        for effect in [*on_curve, *chosen[::-1], *asked][:MOST_VIEWS]
        if measures(fit.model, effect)
    ]


def _coefficients(study: Study) -> Iterator[FigureEntry]:
    for models in pages(study.models, MOST_FOREST_MODELS):
        roles = [headline(fit.model) for fit in models]
        names = dict.fromkeys(name for own in roles for name in own)
        ordered = list(names)
        if not any(fit.model.outline.nonlinear for fit in models):
            ordered.sort(key=lambda name: all(own.get(name) != "slope" for own in roles))
        lines = sum(map(len, roles))
        size = max(1, MOST_FOREST_LINES * len(names) // max(lines, 1))
        for page in list(pages(ordered, size))[:MOST_FOREST_PAGES]:
            own = [fit for fit, has in zip(models, roles, strict=True) if has.keys() & set(page)]
            keys = recipe(type="coefficients", model=list(names_of(own)))
            if len(page) < len(names):
                keys = keys.model_copy(update={"parameters": list(page)})
            yield plotted("coefficients", "Parameters", [keys])


def _group_effects(study: Study) -> Iterator[FigureEntry]:
    seen = set[str]()
    for fit in study.models:
        fresh = [name for name in effect_variables(fit.model) if name not in seen]
        seen |= set(fresh)
        for names in pages(fresh, 4):
            keys = recipe(type="group_effects", model=[fit.name], parameters=list(names))
            yield plotted(
                _named(study, "group_effects", fit), f"Group effects of {fit.name}", [keys]
            )


def _hypotheses(study: Study) -> Iterator[FigureEntry]:
    owners = [
        (next(f.name for f in study.fits.values() if n in f.hypotheses), n)
        for n in study.settings.hypotheses
        if any(n in fit.hypotheses for fit in study.fits.values())
    ]
    caption = (
        "The posterior of each hypothesis's expression; for an inequality, of its left side minus"
        f" its right. Draws for which it holds are dark, and the bar is the {study.interval.words}."
    )
    for pairs in pages(owners, 6):
        fits = tuple(fit for fit, _ in pairs)
        yield FigureEntry(
            "hypotheses", "hypotheses", (pairs,), "estimates", "Hypotheses", caption, ("fit",), fits
        )

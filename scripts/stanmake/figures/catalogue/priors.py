"""Figures of what the priors imply."""

from collections.abc import Iterator

from stanmake.analysis.study import FigureEntry, FitPlan, Study
from stanmake.figures.catalogue.entries import pages, parts_of
from stanmake.figures.catalogue.estimates import prediction_views
from stanmake.models.base import Model
from stanmake.report.wording import typical

MOST_PRIOR_SETS = 3


def prior_sets(study: Study) -> dict[str, Model]:
    """The main model under its own priors, under further sets, and as each variant has it."""
    variants = {f.name: f.model for f in study.variants if f.base == study.main.name}
    sets = {study.main.name: study.main.model, **study.prior_sets, **variants}
    return {
        name: model
        for name, model in sets.items()
        if (model.can_predict or model.responses) and not model.why_no_prior_draws()
    }


def part_with(study: Study, parameter: str) -> FitPlan:
    """Of the main model's responses, the one that has this parameter, or else the first."""
    parts, draws = study.main.by_response, study.main.model.placeholder_draws()
    return next((part for part in parts if parameter in part.model.named_values(draws)), parts[0])


def entries(study: Study) -> Iterator[FigureEntry]:
    main = study.main
    for parameter, candidates in study.candidates.items():
        if any(not model.why_no_prior_draws() for model in candidates.values()):
            caption = (
                f"What each candidate prior for {parameter} implies before any data are seen."
                f" {typical(study, part_with(study, parameter))}"
            )
            yield FigureEntry(
                f"implied_priors-{parameter}",
                "implied_priors",
                (parameter,),
                "priors",
                f"Priors implied by {parameter}",
                caption,
            )
    for part in (part for part in main.by_response if part.model.outline.columns):
        if not (views := prediction_views(study, part)):
            continue
        caption = (
            "100 draws from the priors alone. They should cover all that is plausible, and not much"
            " more. Group effects are zero, and other predictors stand at their mean or base level."
        )
        for names in pages(list(prior_sets(study)), MOST_PRIOR_SETS):
            yield FigureEntry(
                "prior_curves",
                "prior_curves",
                (names, views[0].x, part.response),
                "priors",
                "Prior curves",
                caption,
            )
    own = [f for f in study.fits.values() if main.name in (f.name, f.base)]
    able = parts_of(f for f in own if f.model.can.y_rep and not f.model.why_no_prior_draws())
    caption = (
        "Data simulated from the priors alone, with the real data for scale. The simulations should"
        " spread wider than the data."
    )
    for parts in pages(able, 4):
        yield FigureEntry(
            "prior_predictive",
            "prior_predictive",
            (parts,),
            "priors",
            "Prior predictive check",
            caption,
            ("prior",),
            tuple(dict(parts)),
        )
    if main.model.can.lprior:
        caption = (
            "How far each parameter's posterior moves when the prior, or the likelihood, is raised"
            " to a power near one. The dashed line is at 0.05, the usual mark of sensitivity; to"
            " the likelihood, a parameter should be sensitive."
        )
        yield FigureEntry(
            "power_scaling",
            "power_scaling",
            (),
            "priors",
            f"Power-scaling of {main.name}",
            caption,
            ("checks",),
            (main.name,),
        )

"""Which figures a study gets, and their captions. Planning reads this, so it draws nothing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stanmake.analysis.comparison import comparable_sets, scored_models
from stanmake.analysis.predictions import quantity_names
from stanmake.analysis.study import FigureEntry, FitPlan, Study
from stanmake.data.functions import is_text
from stanmake.errors import listing
from stanmake.models.base import Model
from stanmake.report.wording import percent, typical

SCORES = ("loo", "kfold", "group")
MOST_EFFECT_PANELS = 6
MOST_BOXES = 30
MOST_PRIOR_SETS = 3
MOST_VARIANT_PANELS = 2


def catalogue(study: Study) -> list[FigureEntry]:
    entries, taken = [], set[str]()
    for part in (_estimates, _comparison, _checks, _priors, _sensitivity, _data, _graphs):
        for entry in part(study):
            name = stem = re.sub(r"[^\w.-]+", "_", entry.name)[:100]
            number = 1
            while name.casefold() in taken:
                name = f"{stem}-{(number := number + 1)}"
            taken.add(name.casefold())
            entries.append(replace(entry, name=name))
    return entries


def _pages[T](items: Sequence[T], size: int) -> Iterator[tuple[T, ...]]:
    return (tuple(items[start : start + size]) for start in range(0, len(items), size))


def _names(fits: Sequence[FitPlan]) -> tuple[str, ...]:
    return tuple(fit.name for fit in fits)


def _data(study: Study) -> Iterator[FigureEntry]:
    table = study.table
    pairs: list[tuple[str, str | None]] = [
        (test.value, test.by) for test in study.settings.tests.values()
    ]
    for fit in study.models:
        response = fit.model.response_name
        if table.has(response) and not any(
            table.find(value) == table.find(response) for value, _ in pairs
        ):
            others = [name for name in study.columns if name != table.find(response)]
            by = [name for sweep in fit.sweeps for name in sweep.categories]
            by += [grouping.columns[0] for grouping in fit.model.outline.groupings]
            by += [name for name in others if is_text(table.values(name, as_labels=True))]
            few = (name for name in by if table.frame[table.find(name)].nunique() <= MOST_BOXES)
            pairs.append((response, next(few, None)))
    for value, by_column in dict.fromkeys(pairs):
        split = f" by {study.label(by_column)}" if by_column else ""
        title = study.label(value)
        caption = "How many rows have each value, as they stand in the prepared table."
        yield FigureEntry(
            f"histogram-{value}",
            "histogram",
            (value, by_column),
            "data",
            f"Histogram of {title}",
            caption,
        )
        if by_column and not is_text(table.values(value)):
            caption = (
                "Boxes span the quartiles, with the median inside; whiskers reach at most 1.5 times"
                " as far again."
            )
            yield FigureEntry(
                f"boxplot-{value}",
                "boxplot",
                (value, by_column),
                "data",
                f"Box plots of {title}{split}",
                caption,
            )


def _graphs(study: Study) -> Iterator[FigureEntry]:
    caption = (
        "Arrows lead to what depends on each quantity. Rounded nodes are stochastic and square ones"
        " deterministic; shaded ones are known from the data, and white ones unknown."
    )
    for fit in study.models:
        yield FigureEntry(
            f"graph-{fit.name}", "graph", (fit.name,), "model", f"Graph of {fit.name}", caption
        )


def _curve_caption(study: Study, fit: FitPlan) -> str:
    sized = ", larger for more trials" if fit.model.outline.expected.per_trial else ""
    limited = study.settings.predict.limits or fit.quantities
    return (
        f"{typical(study, fit)} Thick lines and solid points are posterior means. Thin lines are "
        f"single draws, and bands or bars {percent(study.settings.interval)} intervals. Open "
        f"circles are the data as observed{sized}."
    ) + " A triangle at the edge marks a value that is infinite or off the axis." * bool(limited)


def _estimates(study: Study) -> Iterator[FigureEntry]:
    interval, drawn = percent(study.settings.interval), set[tuple[str, ...]]()
    for fit in study.models:
        if not fit.model.can_predict:
            continue
        fresh = [
            n for n, sweep in enumerate(fit.sweeps) if sweep.axes and tuple(sweep.axes) not in drawn
        ]
        drawn |= {tuple(sweep.axes) for sweep in fit.sweeps}
        panels = [
            (n, quantity) for n in fresh for quantity in quantity_names(fit.model, fit.quantities)
        ]
        name = "predictions" if fit is study.main else f"predictions-{fit.name}"
        for page in _pages(panels, MOST_EFFECT_PANELS):
            arguments = (tuple((fit.name, *panel) for panel in page),)
            yield FigureEntry(
                name,
                "predictions",
                arguments,
                "estimates",
                f"Predictions of {fit.name}",
                _curve_caption(study, fit),
                ("fit",),
                (fit.name,),
            )
    models = _names(study.models)
    caption = (
        f"Posterior medians, with 50% (thick) and {interval} (thin) intervals. Each parameter has"
        " its own axis."
    )
    count = len(
        {
            name
            for fit in study.models
            for name in fit.model.parameters(fit.model.placeholder_draws(), False)
        }
    )
    size = 12 if len(models) <= 8 else 6
    for start in range(0, min(count, 10 * size), size):
        yield FigureEntry(
            "coefficients",
            "coefficients",
            (start, start + size),
            "estimates",
            "Parameters",
            caption,
            ("fit",),
            models,
        )
    seen = set[str]()
    for fit in study.models:
        effects = [
            v.name
            for v in fit.model.variables(fit.model.placeholder_draws())
            if v.role == "effect" and v.name not in seen
        ]
        seen |= set(effects)
        caption = f"Each level's posterior median and {interval} interval, in order of size."
        for names in _pages(effects, 4):
            name = "group_effects" if fit is study.main else f"group_effects-{fit.name}"
            yield FigureEntry(
                name,
                "group_effects",
                (fit.name, names),
                "estimates",
                f"Group effects of {fit.name}",
                caption,
                ("fit",),
                (fit.name,),
            )
    owners = [
        (next(f.name for f in study.fits.values() if n in f.hypotheses), n)
        for n in study.settings.hypotheses
    ]
    caption = (
        "The posterior of each hypothesis's expression; for an inequality, of its left side minus"
        f" its right. Draws for which it holds are dark, and the bar is the {interval} interval."
    )
    for pairs in _pages(owners, 6):
        yield FigureEntry(
            "hypotheses",
            "hypotheses",
            (pairs,),
            "estimates",
            "Hypotheses",
            caption,
            ("fit",),
            tuple(fit for fit, _ in pairs),
        )


def _comparison(study: Study) -> Iterator[FigureEntry]:
    scored = _names(scored_models(study))
    if any(len(members) > 1 for members in comparable_sets(study)):
        caption = (
            "Each model's expected log predictive density (elpd) less the best model's; higher is"
            " better. Bars reach one (thick) and two (thin) standard errors of that difference."
        )
        yield FigureEntry(
            "comparison", "comparison", (), "comparison", "Models compared", caption, SCORES, scored
        )
    caption = (
        "Pareto k for each row of data.csv. Above the dashed line a row has so much influence that"
        " the quick leave-one-out estimate fails. The most influential rows are numbered."
    )
    for names in _pages(scored, 6):
        yield FigureEntry(
            "pareto_k",
            "pareto_k",
            (names,),
            "comparison",
            "Influential rows",
            caption,
            ("loo",),
            names,
        )


def _checks(study: Study) -> Iterator[FigureEntry]:
    caption = (
        "Left: the data against data simulated from the fitted model, which should look alike."
        " Right: where each row falls in its own leave-one-out prediction (LOO-PIT), as a departure"
        " from an even spread; a sound model mostly stays in the pointwise 99% band."
    )
    for names in _pages(_names([fit for fit in study.models if fit.model.can.y_rep]), 4):
        yield FigureEntry(
            "posterior_predictive",
            "posterior_predictive",
            (names,),
            "checks",
            "Posterior predictive check",
            caption,
            ("checks",),
            names,
        )
    main = (study.main.name,)
    caption = (
        "Effective draws as a share of all draws, and R-hat, for the main model's parameters and"
        " printed predictions (the worst, if there are many). Dashed lines are the limits for a"
        " sound fit."
    )
    yield FigureEntry(
        "convergence",
        "convergence",
        (),
        "sampler",
        f"Convergence of {main[0]}",
        caption,
        ("fit",),
        main,
    )
    caption = (
        "Each chain's draws in order, in its own colour. Sound chains overlap in a level band."
        " Ticks along the bottom mark divergences."
    )
    for fit in study.models:
        yield FigureEntry(
            f"traces-{fit.name}",
            "traces",
            (fit.name,),
            "sampler",
            f"Traces of {fit.name}",
            caption,
            ("fit",),
            (fit.name,),
        )
    if study.settings.calibrate and not study.main.model.why_no_calibration():
        caption = (
            "The ECDF of the true values' ranks among their posterior draws, less that of an even"
            " spread, with a pointwise 99% band. A right model and sampler mostly stay inside it."
        )
        yield FigureEntry(
            "calibration",
            "calibration",
            (),
            "checks",
            "Simulation-based calibration",
            caption,
            ("calibration",),
            main,
        )


def prior_sets(study: Study) -> dict[str, Model]:
    """The main model under its own priors, under further sets, and as each variant has it."""
    variants = {f.name: f.model for f in study.variants if f.base == study.main.name}
    sets = {study.main.name: study.main.model, **study.prior_sets, **variants}
    return {
        name: model
        for name, model in sets.items()
        if model.can_predict and not model.why_no_prior_draws()
    }


def _priors(study: Study) -> Iterator[FigureEntry]:
    main = study.main
    for parameter, candidates in study.candidates.items():
        if any(not model.why_no_prior_draws() for model in candidates.values()):
            caption = (
                f"What each candidate prior for {parameter} implies before any data are seen."
                f" {typical(study, main)}"
            )
            yield FigureEntry(
                f"implied_priors-{parameter}",
                "implied_priors",
                (parameter,),
                "priors",
                f"Priors implied by {parameter}",
                caption,
            )
    if main.sweeps and main.sweeps[0].axes:
        caption = (
            "100 draws from the priors alone. They should cover all that is plausible, and not much"
            " more."
        )
        for names in _pages(list(prior_sets(study)), MOST_PRIOR_SETS):
            yield FigureEntry(
                "prior_curves", "prior_curves", (names,), "priors", "Prior curves", caption
            )
    own = [f for f in study.fits.values() if main.name in (f.name, f.base)]
    able = _names([f for f in own if f.model.can.y_rep and not f.model.why_no_prior_draws()])
    caption = (
        "Data simulated from the priors alone, with the real data for scale. The simulations should"
        " spread wider than the data."
    )
    for names in _pages(able, 4):
        yield FigureEntry(
            "prior_predictive",
            "prior_predictive",
            (names,),
            "priors",
            "Prior predictive check",
            caption,
            ("prior",),
            names,
        )
    if main.model.can.lprior:
        caption = (
            "How far each parameter's posterior moves when the prior, or the likelihood, is raised"
            " to a power near one. Past the dashed line it counts as sensitive; to the likelihood,"
            " it should be."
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


def _sensitivity(study: Study) -> Iterator[FigureEntry]:
    if not study.variants:
        return
    caption = (
        f"Each estimate's mean and {percent(study.settings.interval)} interval under each variant,"
        " measured from the base model's mean in its posterior standard deviations. Within the"
        " shaded band a shift is small."
    )
    involved = _names(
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
    for base in (fit for fit in study.models if fit.sweeps and fit.sweeps[0].axes):
        quantities = quantity_names(base.model, base.quantities)[:3]
        alike = [
            fit.name
            for fit in study.variants
            if fit.base == base.name
            and fit.model.can_predict
            and list(fit.sweeps[0].axes) == list(base.sweeps[0].axes)
            and set(quantities) <= set(quantity_names(fit.model, fit.quantities))
        ]
        for variants in _pages(alike, MOST_VARIANT_PANELS):
            names = (base.name, *variants)
            panels = tuple((name, 0, quantity) for quantity in quantities for name in names)
            yield FigureEntry(
                "sensitivity_predictions",
                "predictions",
                (panels,),
                "sensitivity",
                f"Predictions of {listing(names)}",
                _curve_caption(study, base),
                ("fit",),
                names,
            )

"""What the estimates say: which of them are told, and in what order."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stanmake.analysis.effect_plans import Effect
from stanmake.analysis.effects import Estimate, estimate_effects, kind_of, varying_by_group
from stanmake.analysis.evidence import is_settled, rivals
from stanmake.analysis.predictions import quantity_draws
from stanmake.analysis.readings import Reading, read_effect
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.analysis.turning_points import turning_points
from stanmake.errors import counted, listing
from stanmake.report.effect_sentences import Teller
from stanmake.report.estimate_finding import estimate_finding, in_the_model
from stanmake.report.finding import MOST_TOLD, Finding
from stanmake.report.wording import (
    chance,
    direct_only,
    estimated,
    joined,
    number,
    response_words,
    sentence,
    typical_groups,
)

# Looking for a turn costs a prediction for each predictor.
MOST_CURVES_READ = 30
# A change below this share of the response's standard deviation, and of its mean, is slight.
SLIGHT = 0.05


def _asked(finding: Finding) -> Finding:
    return replace(finding, is_asked=True)


def effects(results: Results) -> Iterator[Finding]:
    main = results.study.main
    parts = [part for part in main.by_response if part.model.can_predict]
    if not parts:
        yield from _parameters(results, main)
    for part in parts:
        own = results.about(part)
        yield from _curve_parameters(own, part)
        if not any(column.parameters for column in part.model.outline.columns):
            yield from _overall_mean(own, part)
        yield from _default_effects(own, part)
    for name in results.study.settings.effects:
        yield from _asked_effect(results, name)
    for part in parts:
        yield from _predictions(results.about(part), part)


def _asked_effect(results: Results, name: str) -> Iterator[Finding]:
    """In the first fit that has it, for each response that does."""
    study = results.study
    fit = next((fit for fit in study.fits.values() if name in fit.effect_names), None)
    if fit is None:
        text = f"The effect {name} cannot be estimated from this subset's rows."
        yield Finding("Effect", text, kind="effect", subject=name, is_asked=True)
        return
    opening = in_the_model(results, fit) if fit is study.main else [f"in the model {fit.name}"]
    for part in (part for part in fit.by_response if name in part.effects):
        own = results.about(part)
        reading = _reading(part, part.effects[name], own.estimates(fit.name, name))
        text = Teller(own.study, part, _with_turns(own, part, reading)).text(opening)
        yield _asked(estimate_finding(own, part, "effect", name, text))


def _curve_parameters(results: Results, fit: FitPlan) -> Iterator[Finding]:
    """Those of a non-linear formula, which are what it was written to estimate."""
    study, draws = results.study, results.fit(fit.name).draws
    for name in fit.model.outline.nonlinear:
        own = [e for e in fit.effects.values() if e.parameter == name and not e.is_asked]
        for effect in own[:MOST_TOLD]:
            reading = _reading(fit, effect, results.estimates(fit.name, effect.name))
            text = Teller(study, fit, reading, len(own)).text(in_the_model(results, fit))
            yield _asked(estimate_finding(results, fit, "parameter", effect.name, text))
        if own:
            continue
        row = study.table.take(np.flatnonzero(fit.model.fitted)[:1])
        (typical,) = fit.model.predict(row, draws, name, "typical")
        groups = [
            study.label(group.name)
            for group in fit.model.outline.groupings
            if (fit.model.predict(row, draws, name, "typical", [group.name])[0] != typical).any()
        ]
        opening = in_the_model(results, fit) + (
            [f"for a typical {joined(groups)}"] if groups else []
        )
        text = f"{response_words(study, fit, name)} is {estimated(typical, study.interval)}"
        text = " ".join([sentence(*opening, text), *_spreads(results, fit, name)])
        yield _asked(estimate_finding(results, fit, "parameter", name, text))


def _spreads(results: Results, fit: FitPlan, parameter: str) -> Iterator[str]:
    study, known = results.study, fit.model.parameters(results.fit(fit.name).draws, effects=False)
    for group in fit.model.outline.groupings:
        name = "_".join(filter(None, ["sd", group.name, fit.response, parameter, "Intercept"]))
        if name in known:
            value = estimated(known[name], study.interval, short=True)
            yield f"Its standard deviation between levels of {study.label(group.name)} is {value}."


def _reading(fit: FitPlan, effect: Effect, estimates: list[Estimate]) -> Reading:
    """Of the outcome that changes most, where there are several."""
    outline = fit.model.outline
    if effect.parameter == "expected":
        multiplies = outline.expected.is_logged or next(iter(outline.modelled.values())) == "log"
    else:
        multiplies = outline.modelled.get(effect.parameter) == "log"
    means = (e.draws for e in estimates if e.measure == "mean" and e.is_estimable)
    measure = "ratio" if multiplies and all((m > 0).all() for m in means) else "difference"
    readings = read_effect(effect, estimates, measure)
    largest = max(reversed(readings), key=lambda reading: reading.size)
    if outline.expected.outcome_kind == "ordered":
        return largest
    return replace(largest, others=[reading for reading in readings if reading is not largest])


def _with_turns(results: Results, fit: FitPlan, reading: Reading) -> Reading:
    draws = results.fit(fit.name).draws
    turns = turning_points(results.study, fit, draws, reading.effect, reading.outcome_number)
    return replace(reading, turns=turns)


def _for_a_typical_group(
    results: Results, fit: FitPlan, defaults: list[Effect]
) -> dict[str, Reading]:
    """The observed groups' average slope is known far better than that of groups in general."""
    draws, table = results.fit(fit.name).draws, results.study.table
    on_mean = [effect for effect in defaults if effect.parameter == "expected"]
    varying = [replace(e, groups="typical") for e in varying_by_group(fit, table, draws, on_mean)]
    estimates = estimate_effects(fit, table, draws, varying)
    return {effect.name: _reading(fit, effect, estimates[effect.name]) for effect in varying}


def _default_effects(results: Results, fit: FitPlan) -> Iterator[Finding]:
    """The settled ones, the largest first; then a few others, the clearest first."""
    told_already = fit.model.outline.nonlinear
    defaults = [e for e in fit.effects.values() if not (e.is_asked or e.parameter in told_already)]
    observed = {e.name: _reading(fit, e, results.estimates(fit.name, e.name)) for e in defaults}
    typical = _for_a_typical_group(results, fit, defaults)
    readings = list((observed | typical).values())
    readings = sorted((r for r in readings if not r.is_nothing), key=lambda r: r.doubt)
    readings[:MOST_CURVES_READ] = [
        _with_turns(results, fit, r) for r in readings[:MOST_CURVES_READ]
    ]
    mass = results.study.interval.mass
    counts = rivals([reading.doubt for reading in readings], mass)
    settled, unsettled = list[tuple[Reading, int]](), list[tuple[Reading, int]]()
    for reading, count in zip(readings, counts, strict=True):
        (settled if is_settled(reading.doubt, mass, count) else unsettled).append((reading, count))
    settled.sort(key=lambda pair: (pair[0].effect.parameter != "expected", -pair[0].size))
    told = [*settled, *unsettled][:MOST_TOLD]
    on = f" on {results.study.label(fit.response)}" if fit.response else ""
    if not settled and len(readings) > MOST_TOLD:
        text = (
            f"none of the {len(readings):,} effects{on} is settled, given how many were looked at"
        )
        yield estimate_finding(
            results, fit, "effect", "", sentence(*in_the_model(results, fit), text)
        )
        told = unsettled[:1]
    for place, (reading, count) in enumerate(told):
        teller = Teller(results.study, fit, reading, count)
        text = teller.text(in_the_model(results, fit))
        own = observed[reading.effect.name]
        if reading.effect.name in typical and own.outcome == reading.outcome:
            text += teller.among_observed_groups(own)
        if place < len(settled) and _is_slight(fit, reading):
            text += " The change is slight, though: under a twentieth of the response's spread."
        yield estimate_finding(results, fit, "effect", reading.effect.name, text)
    if settled and len(readings) > len(told):
        rest = {"also settled": settled[len(told) :]}
        rest["not settled"] = unsettled[max(len(told) - len(settled), 0) :]
        lists = (
            sentence(f"{words}: {listing(results.study.label(r.effect.name) for r, _ in pairs)}")
            for words, pairs in rest.items()
            if pairs
        )
        more = counted(len(readings) - len(told), "more effect")
        text = f"tables/effects.csv has {more}{on}. {' '.join(lists)}"
        yield estimate_finding(results, fit, "effect", "", text)


def _is_slight(fit: FitPlan, reading: Reading) -> bool:
    if reading.effect.parameter != "expected" or not reading.size:
        return False
    values = np.atleast_2d(fit.model.observations().values)[reading.outcome_number]
    scales = [np.nanstd(values)]
    if kind := kind_of(fit.model, "expected"):
        # Doubling a rare event is not slight, however small the step.
        means = [np.median(m.draws) for cell in reading.cells for m in cell.means.values()]
        scales.append(min(means))
        if kind == "probability":
            scales.append(1 - max(means))
    return bool(reading.size < SLIGHT * min(scales))


def _parameters(results: Results, fit: FitPlan) -> Iterator[Finding]:
    """A Stan program has no effects, so its first parameters stand in."""
    parameters = fit.model.parameters(results.fit(fit.name).draws, effects=False)
    study, first = results.study, list(parameters.items())[:MOST_TOLD]
    phrases = [
        f"{study.label(name)} is {estimated(values, study.interval, short=place > 0)}"
        for place, (name, values) in enumerate(first)
    ]
    if phrases:
        text = sentence(f"in the model {fit.name}", joined(phrases))
        yield estimate_finding(results, fit, "effect", "", text)


def _overall_mean(results: Results, fit: FitPlan) -> Iterator[Finding]:
    study, outline = results.study, fit.model.outline
    if study.settings.predict.grid or outline.outcomes:
        return
    draws, point = results.fit(fit.name).draws, fit.sweeps[0].table()
    values = quantity_draws(fit.model, draws, point, {})["expected"][0]
    held = [f"at the mean {study.label(column.name)}" for column in outline.columns]
    opening = [*in_the_model(results, fit), *typical_groups(study, fit, []), *held]
    text = f"{response_words(study, fit)} is {estimated(values, study.interval)}"
    yield estimate_finding(results, fit, "effect", "", sentence(*opening, text))


def _predictions(results: Results, fit: FitPlan) -> Iterator[Finding]:
    """Each quantity that `predict` asks for, at the first and last points that are shown."""
    study, predict = results.study, results.study.settings.predict
    if not fit.sweeps or not (predict.grid or fit.quantities or predict.data):
        return
    sweep = fit.sweeps[0]
    grid = sweep.table() if study.new_rows is None else study.new_rows
    shown = sweep.shown if study.new_rows is None else np.ones(len(grid), dtype=bool)
    if not len(points := np.flatnonzero(shown & fit.support.covers(grid))):
        return
    points = np.unique(points[[0, -1]])
    if study.new_rows is None:
        places = [sweep.point_in_words(point, study.label) for point in points.tolist()]
    else:
        places = [f" on {grid.unit} {line} of {grid.name}" for line in grid.frame.index[points]]
    draws, are_new = results.fit(fit.name).draws, predict.groups == "new"
    found = quantity_draws(
        fit.model, draws, grid.take(points), fit.quantities, "averaged" if are_new else "typical"
    )
    opening = [
        *in_the_model(results, fit),
        *typical_groups(study, fit, grid.frame.columns, are_new),
    ]
    if study.new_rows is None and sweep.held:
        opening.append("with other predictors at their mean or base level")
    if study.new_rows is None:
        held = (
            column for column in sweep.axes if set(fit.mediators.get(column, ())) & {*sweep.held}
        )
        opening += next((direct_only(study, fit, column) for column in held), [])
    outcomes = fit.model.outline.outcomes or ("",)
    for position, (name, values) in enumerate(found.items()):
        if fit.quantities:
            what = study.label(name) + (f" of {study.label(fit.response)}" if fit.response else "")
        else:
            what = response_words(study, fit, outcome=outcomes[position])
        ends = [
            estimated(row, study.interval, short=count > 0) + place
            for count, (row, place) in enumerate(zip(values, places, strict=True))
        ]
        text = sentence(*(opening or ["as predicted"]), f"{what} is {joined(ends)}")
        yield _asked(estimate_finding(results, fit, "prediction", name, text))


def remarks(results: Results) -> Iterator[Finding]:
    """What the models' less usual terms say of their own posteriors."""
    for fit in (fit for fit in results.study.models if fit.name not in results.failed):
        for remark in fit.model.remarks(results.fit(fit.name).draws):
            text = f"For {fit.name}: {remark.text}" if in_the_model(results, fit) else remark.text
            yield Finding("Effect", text, "info", remark.kind, fit.name, remark.subject)


def methods_sentence(results: Results) -> str:
    """How the main model's effects were worked out; empty if it has none."""
    main = results.study.main
    if not main.effect_names:
        return ""
    text = (
        "Marginal means are predictions averaged over all rows, with the predictor set to each "
        "value in turn and all else as observed; contrasts and slopes were taken draw by draw."
    )
    if any(e.is_sampled for name in main.effect_names for e in results.estimates(main.name, name)):
        text += " They were averaged over a sample of rows, and corrected against more of them."
    if any(part.model.outline.expected.statistic == "direction" for part in main.by_response):
        text += " Directions were averaged on the circle."
    return text


def hypotheses(results: Results) -> Iterator[Finding]:
    study = results.study
    if not study.settings.hypotheses:
        return
    first = results.table("hypotheses").drop_duplicates("hypothesis").set_index("hypothesis")
    for name in study.settings.hypotheses:
        if name not in first.index:
            text = f"The hypothesis {name} cannot be tested on this subset's rows."
            yield Finding("Hypothesis", text, kind="hypothesis", subject=name, is_asked=True)
            continue
        row = first.loc[name].to_dict()
        fit, found = results.fit(row["fit"]), results.hypotheses(row["fit"])[name]
        text = f"In the model {row['fit']}, {study.label(name)} ({row['expression']})"
        value = "" if found.values is None else estimated(found.values, study.interval)
        if found.holds is None:
            text += f" is {value}."
        else:
            text += f" has probability {chance(row['probability'], fit.chains * fit.tuning.draws)}"
            if isinstance(row["bound"], str):
                text += f": it holds in {row['bound']}."
            else:
                text += f" (Monte Carlo error {number(row['mcse'], row['mcse'])})."
            text += f" The value of {study.label(found.what)} is {value}." if value else ""
        yield _asked(estimate_finding(results, study.fits[row["fit"]], "hypothesis", name, text))


def tests(results: Results) -> Iterator[Finding]:
    study = results.study
    if not study.settings.tests:
        return
    for name, rows in results.table("tests").groupby("name", sort=False):
        welch, wilcoxon = rows.iloc[0], rows.iloc[1]
        value = study.label(study.settings.tests[str(name)].value)
        text = (
            f"{name}: the mean {value} for {welch['first']} less that for {welch['second']} is"
            f" {number(welch['estimate'])} (Welch p = {welch['p_value']:.2g}; Wilcoxon p ="
            f" {wilcoxon['p_value']:.2g}; {welch['alternative']})."
        )
        yield Finding("Test", text, kind="test", subject=str(name), is_asked=True)

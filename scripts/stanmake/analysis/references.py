"""Checks that all a study names exists, by trying it on stand-in draws before any job starts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from stanmake.analysis.comparison import scored_models
from stanmake.analysis.effect_names import named_effects
from stanmake.analysis.effect_plans import asked_effect, default_effects, used_columns
from stanmake.analysis.effects import PATHS, Estimate, estimate_effects, of_response
from stanmake.analysis.folds import splits
from stanmake.analysis.grid import Sweep, sweeps
from stanmake.analysis.hypotheses import evaluate_hypothesis
from stanmake.analysis.new_rows import read_new_rows
from stanmake.analysis.paths import stand_in_paths
from stanmake.analysis.predictions import check_rows, quantity_draws, quantity_names
from stanmake.analysis.residuals.covariates import check_columns
from stanmake.analysis.study import FitPlan, Study
from stanmake.analysis.support import Support
from stanmake.analysis.two_samples import samples
from stanmake.data.table import Table, same_name
from stanmake.errors import Mistakes, UserError, suggest
from stanmake.models.base import Model, plain_key
from stanmake.models.factory import read_model
from stanmake.study.fits import FitSettings, PriorLayer
from stanmake.study.load import StudyText


def check_references(
    study: Study, text: StudyText, fits: list[FitSettings], whole: Table, mistakes: Mistakes
) -> None:
    faults = _check_names(study, text, fits)
    if faults and study.subset:
        # What a subset cannot estimate is left out of it, if the whole table knows the name.
        faults = _check_names(_on_whole_table(study, fits, whole), text, fits)
    mistakes.messages += faults
    _check_predictions(study, text, mistakes)
    check_columns(study, text, mistakes)
    for name, test in study.settings.tests.items():
        with mistakes.at(text.written.locate("tests", name)):
            samples(study.table, test)
    for method in ("kfold", "group", "future"):
        if getattr(study.settings.compare, method):
            with mistakes.at(text.written.locate("compare", method)):
                for fit in scored_models(study):
                    if method != "kfold" and (obstacle := fit.model.scoring.obstacle):
                        raise UserError(f"{fit.name} cannot be scored by {method}: {obstacle}.")
                    splits(study, fit.model, method)
    for variant in study.variants:
        name = variant.name.removeprefix(f"{variant.base}.")
        base = study.fits[str(variant.base)]
        variant.changes = _in_words(text.written["sensitivity"][name])
        if (variant.model.key, variant.settings.sampler) == (base.model.key, base.settings.sampler):
            place = text.written.locate("sensitivity", name)
            mistakes.add(place, f"the variant '{name}' changes nothing in {base.name}. Remove it.")


def _check_names(study: Study, text: StudyText, fits: list[FitSettings]) -> list[str]:
    """The mistakes in priors, effects and hypotheses. Each fit is given those that it can have."""
    mistakes = Mistakes()
    for fit in study.fits.values():
        fit.split(study.table)
    _check_priors(study, fits, mistakes)
    _plan_effects(study, text, mistakes)
    _check_hypotheses(study, text, mistakes)
    return mistakes.messages


def _on_whole_table(study: Study, fits: list[FitSettings], whole: Table) -> Study:
    plans, every_row = {}, np.ones(len(whole), dtype=bool)
    for fit in fits:
        model = read_model(fit, whole, study.settings.matrices).build(whole, every_row, whole)
        plans[fit.name] = FitPlan(fit.name, model, fit.settings, fit.base)
    return replace(study, table=whole, fits=plans)


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(
            f"{key}: {_in_words(item)}" for key, item in value.items() if key != "model"
        )
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _check_layer(layer: PriorLayer, valid: Sequence[str], owner: str, mistakes: Mistakes) -> None:
    known = set(map(plain_key, valid))
    for key in (key for key in layer.priors if plain_key(key) not in known):
        hint = suggest(key, valid) if valid else "A Stan program sets its own priors."
        mistakes.add(layer.places[key], f"the prior '{key}' matches nothing in {owner}. {hint}")


def _check_priors(study: Study, fits: list[FitSettings], mistakes: Mistakes) -> None:
    everywhere = [key for fit in study.fits.values() for key in fit.model.prior_keys]
    _check_layer(fits[0].prior_layers[0], everywhere, "any model", mistakes)
    for fit in fits:
        _check_layer(
            fit.prior_layers[-1], study.fits[fit.name].model.prior_keys, fit.name, mistakes
        )


def _plan_effects(study: Study, text: StudyText, mistakes: Mistakes) -> None:
    """An entry of `effects` goes to every fit that has its columns, and one fit must."""
    formulas = [fit for fit in study.by_response if fit.model.can_predict]
    for fit in formulas:
        table = study.about(fit).table
        fit.support = Support.of(fit.model, table)
        fit.effects = default_effects(fit.model, table)
    for name, settings in study.settings.effects.items():
        with mistakes.at(text.written.locate("effects", name)):
            if not formulas:
                raise UserError("effects need a formula model. Use hypotheses instead.")
            errors, used = [], set[str]()
            for fit in _with_response(formulas, settings.response):
                try:
                    table = study.about(fit).table
                    fit.effects[name] = asked_effect(name, settings, fit.model, table)
                    used.update(used_columns(fit.model.outline))
                except UserError as error:
                    errors.append(error)
                    fit.effects.pop(name, None)
            if not used:
                raise errors[0]
            for column in (
                column for column in settings.at if study.table.find(column) not in used
            ):
                raise UserError(f"no model uses '{column}'. {suggest(column, sorted(used))}")
            _refuse_if_never_estimable(study, name)


def _with_response(fits: list[FitPlan], wanted: str | None) -> list[FitPlan]:
    if wanted is None:
        return fits
    known = [fit.response or fit.model.response_name for fit in fits]
    if (name := same_name(wanted, set(known))) is None:
        raise UserError(
            f"no model has the response '{wanted}'. {suggest(wanted, dict.fromkeys(known))}"
        )
    return [fit for fit, own in zip(fits, known, strict=True) if own == name]


def _trial_estimates(study: Study, fit: FitPlan, measure: str, effect: str) -> list[Estimate]:
    draws, found = fit.model.placeholder_draws(), []
    if measure in PATHS:
        responses = (response for response, column in fit.paths if column == effect)
        return [e for own in responses for e in stand_in_paths(fit, own, effect, draws)]
    for part in (part for part in fit.by_response if effect in part.effects):
        own = estimate_effects(part, study.about(part).table, draws, [part.effects[effect]])
        found += of_response(part.response, own[effect])
    return found


def _refuse_if_never_estimable(study: Study, effect: str) -> None:
    fault = ""
    for fit in (fit for fit in study.by_response if effect in fit.effects):
        estimates = _trial_estimates(study, fit, "mean", effect)
        if any(estimate.is_estimable for estimate in estimates):
            return
        fault = fault or estimates[0].fault
    raise UserError(f"the data cannot estimate this effect: {fault}.")


def _possible_sweeps(fit: FitPlan, groups: str) -> list[Sweep]:
    """With the others held still, one predictor can leave the formula's domain: log(a - b)."""
    grids = [sweep.table() for sweep in fit.sweeps]
    with suppress(UserError):
        check_rows(fit, grids[0].holding(pd.concat([grid.frame for grid in grids])), groups)
        return fit.sweeps
    possible = []
    for sweep, grid in zip(fit.sweeps, grids, strict=True):
        with suppress(UserError):
            check_rows(fit, grid, groups)
            possible.append(sweep)
    if not possible:
        check_rows(fit, grids[0], groups)
    return possible


def _check_predictions(study: Study, text: StudyText, mistakes: Mistakes) -> None:
    predict, locate = study.settings.predict, text.written.locate
    formulas = [(f, f.model) for f in study.by_response if f.model.can_predict]
    if not formulas and predict.model_fields_set:
        mistakes.add(locate("predict"), "predict needs a formula model. Use hypotheses instead.")
    before = len(mistakes.messages)
    if predict.data and formulas:
        with mistakes.at(locate("predict", "data")):
            study.new_rows, study.new_row_sources = read_new_rows(
                predict.data, text.written["predict"]
            )
            for fit, _ in formulas:
                check_rows(fit, study.new_rows, predict.groups)
    failures: dict[str, list[UserError]] = {name: [] for name in predict.quantities}
    for fit, model in formulas:
        with mistakes.at(locate("predict", "grid") if predict.grid else locate("predict", "show")):
            fit.sweeps = sweeps(model, text, study.about(fit).table)
            draws = model.placeholder_draws()
            if predict.grid:
                check_rows(fit, fit.sweeps[0].table(), predict.groups)
            else:
                fit.sweeps = _possible_sweeps(fit, predict.groups)
            grids = [sweep.table() for sweep in fit.sweeps] if predict.quantities else []
            rows = grids if study.new_rows is None else [study.new_rows, *grids]
            for name, expression in predict.quantities.items():
                try:
                    for grid in (rows[0], min(rows, key=len)):
                        quantity_draws(model, draws, grid, {name: expression})
                    fit.quantities[name] = expression
                except UserError as error:
                    failures[name].append(error)
    if len(mistakes.messages) > before or not formulas:
        return
    for name, errors in failures.items():
        if len(errors) == len(formulas):
            mistakes.add(locate("predict", "quantities", name), str(errors[0]))
    swept = [name for fit, _ in formulas for sweep in fit.sweeps for name in sweep.axes]
    known = [
        *predict.quantities,
        *(n for f, m in formulas for n in quantity_names(m, f.quantities)),
    ]
    limits = study.settings.prior_checks.limits
    for keys, given, valid in (
        (("predict", "show"), predict.show, swept),
        (("predict", "limits"), predict.limits, known),
        (("prior_checks", "limits", "implied"), limits.implied, known),
        (("prior_checks", "limits", "curves"), limits.curves, known),
    ):
        for name in given:
            if name.casefold() not in map(str.casefold, valid):
                mistakes.add(
                    locate(*keys, name), f"'{name}' is not predicted. {suggest(name, valid)}"
                )


def _check_hypotheses(study: Study, text: StudyText, mistakes: Mistakes) -> None:
    """A hypothesis goes to every fit that has its parameters, and one fit must."""
    hypotheses = study.settings.hypotheses
    failures: dict[str, list[UserError]] = {name: [] for name in hypotheses}
    for fit in study.fits.values() if hypotheses else []:
        draws = fit.model.placeholder_draws()
        values = fit.model.named_values(draws)
        for name, expression in hypotheses.items():
            try:
                estimates = partial(_trial_estimates, study, fit)
                effects = named_effects(expression, values, fit.nameable_effects, estimates)
                evaluate_hypothesis(expression, values | effects)
                fit.hypotheses[name] = expression
            except UserError as error:
                failures[name].append(error)
    for name, errors in failures.items():
        if len(errors) == len(study.fits):
            mistakes.add(text.written.locate("hypotheses", name), str(errors[0]))


def prior_alternatives(
    study: Study, text: StudyText, main: FitSettings, whole: Table, mistakes: Mistakes
) -> None:
    """The main model under each set of priors that `prior_checks` names."""
    checks, locate = study.settings.prior_checks, text.written.locate
    if not study.main.model.draws_own_priors:
        if checks.implied or checks.curves:
            remedy = "For a Stan program, add a sensitivity variant with other inputs."
            mistakes.add(locate("prior_checks"), f"implied and curves need a formula. {remedy}")
        return

    def under(priors: dict[str, str], place: str) -> Model:
        layer = PriorLayer(priors, dict.fromkeys(priors, place), sweeps=True)
        _check_layer(layer, study.main.model.prior_keys, main.name, mistakes)
        changed = replace(main, prior_layers=[*main.prior_layers, layer])
        recipe = read_model(changed, study.table, study.settings.matrices)
        return recipe.build(study.table, study.main.model.fitted, whole)

    for name, priors in checks.curves.items():
        with mistakes.at(place := locate("prior_checks", "curves", name)):
            study.prior_sets[name] = under(priors, place)
    for name, candidates in checks.implied.items():
        with mistakes.at(place := locate("prior_checks", "implied", name)):
            study.candidates[name] = {prior: under({name: prior}, place) for prior in candidates}

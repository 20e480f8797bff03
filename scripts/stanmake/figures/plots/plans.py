"""From a figure's keys to its plots. Every mistake in them is refused here."""

from collections.abc import Iterator
from dataclasses import replace
from math import comb, prod

from stanmake.analysis.effect_plans import Axis, Effect
from stanmake.analysis.effects import kind_of
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.table import same_name
from stanmake.errors import UserError, listing, suggest
from stanmake.figures.plots.curve_plans import plan_curves
from stanmake.figures.plots.kinds import Coefficients, Contrasts, GroupEffects, Plot, Studies
from stanmake.figures.plots.naming import Naming
from stanmake.models.base import Model
from stanmake.study.figure_keys import NONE, FigureSettings

# Keys of the whole figure, of any plot, and of each type of plot.
PAGE_KEYS = {"width", "height", "font", "font_size", "dpi", "title", "caption", "show"}
PLOT_KEYS = {"type", "model", "xlim", "xlab", "ylab", "levels", "colours", "estimate", "ncol"}
CURVE_KEYS = {"response", "x", "y", "colour", "facet", "at", "groups", "data", "log", "ylim"}
OWN_KEYS = {
    "predictions": CURVE_KEYS | {"band", "draws"},
    "means": CURVE_KEYS | {"effect"},
    "contrasts": {"response", "effect", "measure", "by", "log"},
    "coefficients": {"parameters"},
    "group_effects": {"parameters"},
    "studies": {"response", "log"},
}
MOST_ROWS = 100
# Past these, only the overall contrasts are drawn, and only those against the first level.
MOST_SPLIT_ROWS, MOST_PAIRS = 30, 15
MOST_FITS = 10


def type_of(keys: FigureSettings) -> str:
    if keys.type:
        return keys.type
    if keys.measure:
        return "contrasts"
    if keys.parameters:
        return "coefficients"
    return "means" if keys.effect else "predictions"


def plan_plots(study: Study, keys: FigureSettings) -> list[Plot]:
    kind = type_of(keys)
    keys = keys.model_copy(update={"type": kind})
    fits = [study.fits[_known(name, list(study.fits), "model")] for name in keys.model]
    if kind == "coefficients":
        return [_coefficients(fits or [study.main], keys)]
    if len(fits) > 1:
        raise UserError(f"{kind} are drawn for one model. Make a figure for each, and join them.")
    able = [fit for fit in fits or study.models if fit.by_response[0].model.can_predict]
    if kind == "group_effects":
        return list(_group_effects(fits[0] if fits else study.main, keys))
    if not able:
        raise UserError(f"{kind} need a formula model. A Stan program has type: coefficients.")
    fit = able[0]
    if fit.parts:
        return _by_response(study, fit, keys)
    if keys.response:
        _known(keys.response, [fit.response or fit.model.response_name], "response")
    if keys.effect:
        keys = keys.model_copy(update={"effect": _known(keys.effect, list(fit.effects), "effect")})
    if kind == "contrasts":
        return [_contrasts(study, fit, keys)]
    return [_studies(fit, keys) if kind == "studies" else plan_curves(study, fit, keys)]


def _by_response(study: Study, fit: FitPlan, keys: FigureSettings) -> list[Plot]:
    """For the response that the keys name, or else for each one that they suit."""
    wanted = keys.response or same_name(keys.y or "", fit.parts)
    names = [_known(wanted, list(fit.parts), "response")] if wanted else list(fit.parts)
    plots, errors = list[Plot](), []
    for name in names:
        own = keys.model_copy(update={"model": [fit.name], "response": name})
        try:
            plots += plan_plots(study.about(fit.parts[name]), own)
        except UserError as error:
            errors.append(error)
    if not plots:
        raise errors[0]
    return plots


def _known(wanted: str, names: list[str], noun: str) -> str:
    if found := same_name(wanted, names):
        return found
    raise UserError(f"there is no {noun} '{wanted}'. {suggest(wanted, names)}")


def headline(model: Model) -> dict[str, str]:
    """The parameters that are not those of single groups, with their roles.

    Slopes come first; but a curve's parameters each stay beside their own slopes.
    """
    variables = model.variables(model.placeholder_draws())
    shown = [v for v in variables if v.role not in ("latent", "effect", "minor")]
    if not model.outline.nonlinear:
        shown.sort(key=lambda variable: variable.role != "slope")
    return {name: variable.role for variable in shown for name, _ in variable.flat()}


def effect_variables(model: Model) -> dict[str, str]:
    """Each block of group effects, with what its levels are of."""
    variables = model.variables(model.placeholder_draws())
    return {v.name: next(iter(v.axes)) for v in variables if v.role == "effect"}


def _coefficients(fits: list[FitPlan], keys: FigureSettings) -> Coefficients:
    known = [name for fit in fits for name in fit.model.parameters(fit.model.placeholder_draws())]
    names = []
    for wanted in keys.parameters:
        # A category's name stands for all its levels.
        levels = [n for n in known if n.startswith(f"{wanted}[") and "]:" not in n]
        names += levels if levels and wanted not in known else [_known(wanted, known, "parameter")]
    names = list(dict.fromkeys(names or (name for fit in fits for name in headline(fit.model))))
    if len(names) > MOST_ROWS or len(fits) > MOST_FITS:
        raise UserError(
            f"a forest plot may have {MOST_ROWS} parameters of {MOST_FITS} models. List fewer."
        )
    models = tuple(dict.fromkeys(fit.name for fit in fits))
    return Coefficients(models, _with_median(keys), models if len(models) > 1 else (), tuple(names))


def _with_median(keys: FigureSettings, **chosen: object) -> FigureSettings:
    return keys.model_copy(update={"estimate": keys.estimate or "median", **chosen})


def _group_effects(fit: FitPlan, keys: FigureSettings) -> Iterator[GroupEffects]:
    known = effect_variables(fit.model)
    if not known:
        raise UserError(f"{fit.name} has no group effects.")
    for name in keys.parameters or known:
        variable = _known(name, list(known), "block of group effects")
        yield GroupEffects((fit.name,), _with_median(keys), (), variable, known[variable])


def _log_x(keys: FigureSettings, by_default: bool, can_be: bool) -> str:
    if keys.log in ("y", "xy"):
        raise UserError("the y axis holds names, so log can only be x or none.")
    log = keys.log or ("x" if by_default else "none")
    if log == "x" and (not can_be or (keys.xlim and keys.xlim[0] <= 0)):
        raise UserError("this axis can reach zero or below, so it needs log: none.")
    return log


def _studies(fit: FitPlan, keys: FigureSettings) -> Studies:
    if fit.model.observations().errors is None:
        raise UserError(f"studies need known standard errors, and {fit.name} has no se().")
    is_logged = fit.model.outline.expected.is_logged
    return Studies((fit.name,), _with_median(keys, log=_log_x(keys, is_logged, is_logged)), ())


def measures(model: Model, effect: Effect) -> list[str]:
    """Those that an effect has, the most natural first."""
    kind, found = kind_of(model, effect.parameter), []
    if effect.has_contrasts:
        found = {"positive": ["ratio", "difference"], "": ["difference"]}.get(
            kind, ["difference", "ratio", "odds_ratio"]
        )
    return [*found, "slope"] if effect.has_slope else found


def contrast_rows(model: Model, effect: Effect, measure: str, against_first: bool) -> int:
    levels = len(effect.of.values)
    pairs = 1 if measure == "slope" else levels - 1 if against_first else comb(levels, 2)
    cells = sum(prod(len(axis.values) for axis in split) for split in effect.splits)
    return (
        pairs
        * cells
        * (
            len(model.outline.outcomes)
            if effect.parameter == "expected" and model.outline.outcomes
            else 1
        )
    )


def _split(study: Study, effect: Effect, by: list[str]) -> tuple[Axis, ...]:
    wanted = {study.table.find(name) for name in by if name != NONE}
    for split in effect.splits:
        if {axis.column for axis in split} == wanted:
            return split
    raise UserError(
        f"'{effect.name}' has no contrasts by {listing(by)}. Under effects, add one that has."
    )


def _contrasts(study: Study, fit: FitPlan, keys: FigureSettings) -> Contrasts:
    if keys.effect is None:
        raise UserError(f"say whose contrasts, as in effect: NAME. {suggest('', fit.effects)}")
    effect, model = fit.effects[keys.effect], fit.model
    if keys.by:
        effect = replace(effect, splits=(_split(study, effect, keys.by),))
    known = measures(model, effect)
    measure = keys.measure or known[0]
    if measure not in known:
        raise UserError(f"'{effect.name}' has no {measure}. It has: {listing(known)}.")
    if contrast_rows(model, effect, measure, True) > MOST_SPLIT_ROWS:
        effect = replace(effect, splits=effect.splits[:1])
    against_first = contrast_rows(model, effect, measure, False) > MOST_PAIRS * len(effect.splits)
    if (rows := contrast_rows(model, effect, measure, against_first)) > MOST_ROWS:
        raise UserError(
            f"it has {rows:,} contrasts, and a figure may have {MOST_ROWS}. Under effects, add one"
            " that lists fewer levels under at."
        )
    is_ratio = measure in ("ratio", "odds_ratio")
    keys = _with_median(keys, measure=measure, log=_log_x(keys, is_ratio, is_ratio))
    outcomes = model.outline.outcomes if effect.parameter == "expected" else ()
    order = Naming(study, keys).order(model.response_name, outcomes)
    return Contrasts((fit.name,), keys, tuple(outcomes[k] for k in order), effect, against_first)

"""What each declared variant does to each estimate, to its interval and to its conclusion."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from stanmake.analysis.effect_names import REFERENCE, name_of
from stanmake.analysis.effects import RATIOS, Estimate
from stanmake.analysis.hypotheses import Hypothesis
from stanmake.analysis.intervals import Interval
from stanmake.analysis.predictions import shown_draws
from stanmake.analysis.study import FitPlan
from stanmake.analysis.summaries import summarise
from stanmake.data.expressions import names_in, parse
from stanmake.late import special
from stanmake.models.base import Draws

COLUMNS = ["quantity", "base_mean", "mean", "lower", "upper", "shift", "base_lower", "base_upper"]
COLUMNS += ["base_sd", "base_median", "median", "median_shift", "width_ratio"]
COLUMNS += ["base_probability", "probability", "verdict", "role"]
# In posterior standard deviations: less than this changes no reading of an interval.
SMALL_SHIFT = 0.5
WIDER = 1.5
# A probability must move by this many normal scores, or crossing a limit may be Monte Carlo error.
FIRM_CHANGE = 0.25
# The gravest first.
MATTERS = ("conclusion", "moved", "wider", "narrower")
REDEFINED = "redefined"


class Fitted(NamedTuple):
    plan: FitPlan
    draws: Draws
    hypotheses: dict[str, Hypothesis]
    effects: dict[str, list[Estimate]]
    paths: dict[tuple[str, str], list[Estimate]]


@dataclass(frozen=True)
class Quantity:
    # hypothesis, effect, prediction, or a parameter's role
    role: str
    draws: np.ndarray
    # Of a hypothesis being true, or of an effect being positive.
    probability: float = np.nan
    # What it means depends on these. Where they differ, a change in it says nothing.
    meaning: object = None
    # Where this differs, only its probability can be compared.
    units: object = None


def _coding(plan: FitPlan) -> object:
    return plan.settings.center, plan.settings.reference, plan.settings.levels


def _units(plan: FitPlan) -> object:
    """Those of the linear predictor."""
    outlines, formula = [p.model.outline for p in plan.by_response], plan.settings.formula or [""]
    response = formula[0].partition("~")[0].partition("|")[0].split()
    return [(own.modelled.get("mu"), own.expected.is_logged) for own in outlines], response


def _parameters(fit: Fitted) -> Iterator[tuple[str, Quantity]]:
    model, settings = fit.plan.model, fit.plan.settings
    shared = settings.formula, _coding(fit.plan), _units(fit.plan)
    constants = {
        f"{name}_{part.response}" if part.response else name: part.model.family
        for part in fit.plan.by_response
        for name in part.model.outline.constants
    }
    for variable in model.variables(fit.draws):
        meaning = shared, constants.get(variable.name)
        is_shown = variable.role not in ("effect", "latent", "minor")
        for name, draws in variable.flat() if is_shown else ():
            if not {name, variable.name} & set(fit.plan.unestimable):
                has_sign = variable.role in ("slope", "other")
                probability = np.mean(draws > 0) if has_sign else np.nan
                yield name, Quantity(variable.role, draws, probability, meaning)


def _predictions(fit: Fitted) -> Iterator[tuple[str, Quantity]]:
    """They hold the other predictors at their base levels, and the groups at zero."""
    for part in fit.plan.by_response:
        outline = part.model.outline
        bases = {column.name: column.levels[:1] for column in outline.columns}
        meaning = bases, {group.name for group in outline.groupings}, outline.expected.statistic
        for name, draws in shown_draws(part, fit.draws).items():
            yield name, Quantity("prediction", draws, meaning=meaning)


def _effects(fit: Fitted) -> Iterator[tuple[str, Quantity]]:
    for name, estimates in fit.effects.items():
        is_asked = any(p.effects[name].is_asked for p in fit.plan.by_response if name in p.effects)
        for estimate in estimates:
            is_wanted = is_asked or not estimate.by
            if is_wanted and estimate.is_estimable and estimate.measure not in ("mean", *RATIOS):
                draws = estimate.draws
                yield name_of(name, estimate), Quantity("effect", draws, np.mean(draws > 0))


def _paths(fit: Fitted) -> Iterator[tuple[str, Quantity]]:
    for (_, column), estimates in fit.paths.items():
        for estimate in (estimate for estimate in estimates if estimate.is_estimable):
            draws = estimate.draws
            yield name_of(column, estimate), Quantity("effect", draws, np.mean(draws > 0))


def _hypotheses(fit: Fitted) -> Iterator[tuple[str, Quantity]]:
    known = fit.plan.model.named_values(fit.draws) if fit.hypotheses else {}
    for name, found in fit.hypotheses.items():
        text = REFERENCE.sub("1", fit.plan.hypotheses[name])
        parameters = set(names_in(parse(text, known)))
        if parameters & set(fit.plan.unestimable):
            continue
        scale = (_coding(fit.plan), _units(fit.plan)) if parameters else (None, None)
        if found.holds is not None:
            values = np.full(len(found.holds), np.nan) if found.values is None else found.values
            yield name, Quantity("hypothesis", values, found.holds.mean(), *scale)
        elif found.values is not None:
            yield name, Quantity("value", found.values, np.mean(found.values > 0), *scale)


def _quantities(fit: Fitted) -> dict[str, Quantity]:
    found: dict[str, Quantity] = {}
    for kind in (_parameters, _predictions, _effects, _paths, _hypotheses):
        for name, quantity in kind(fit):
            found.setdefault(name, quantity)
    return found


def sensitivity_table(base: Fitted, variant: Fitted, interval: Interval) -> pd.DataFrame:
    """Leaves out what either fit has no rows to estimate."""
    before, after = _quantities(base), _quantities(variant)
    shared = [name for name in before if name in after]
    if not shared:
        return pd.DataFrame(columns=COLUMNS)
    old, new = (
        summarise(np.array([own[name].draws for name in shared]), interval).assign(
            probability=[own[name].probability for name in shared]
        )
        for own in (before, after)
    )
    are_alike = np.array([before[name].units == after[name].units for name in shared])
    width = (old["upper"] - old["lower"]).where(are_alike & (old["upper"] > old["lower"]))
    table = pd.concat([new, old.add_prefix("base_")], axis=1).assign(
        quantity=shared,
        role=[before[name].role for name in shared],
        shift=(new["mean"] - old["mean"]) / old["sd"].where(old["sd"] > 0),
        # The sd that the interval implies, since a long tail can make the real one huge.
        median_shift=(new["median"] - old["median"]) / width * 2 * _score((1 + interval.mass) / 2),
        width_ratio=(new["upper"] - new["lower"]) / width,
    )
    is_redefined = np.array([before[name].meaning != after[name].meaning for name in shared])
    table["verdict"] = np.where(is_redefined, REDEFINED, _verdicts(table, interval))
    return table[COLUMNS]


def _score(probability: np.ndarray | float) -> np.ndarray:
    return special.ndtri(np.clip(probability, 1e-4, 1 - 1e-4))


def conclusion(probability: np.ndarray | float, interval: Interval) -> np.ndarray:
    """1 where a statement is settled as true, -1 where as false, and 0 where it is open."""
    score = _score(probability)
    return np.where(np.abs(score) > _score((1 + interval.mass) / 2), np.sign(score), 0)


def _verdicts(table: pd.DataFrame, interval: Interval) -> np.ndarray:
    old, new = table["base_probability"].to_numpy(), table["probability"].to_numpy()
    is_crossed = conclusion(old, interval) != conclusion(new, interval)
    reasons = [
        is_crossed & (np.abs(_score(new) - _score(old)) >= FIRM_CHANGE),
        table["median_shift"].abs() >= SMALL_SHIFT,
        table["width_ratio"] >= WIDER,
        table["width_ratio"] <= 1 / WIDER,
    ]
    return np.select(reasons, MATTERS, "same")

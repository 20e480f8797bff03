"""Probabilities and summaries of expressions of parameters and effects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stanmake.analysis.effect_names import named_effects
from stanmake.analysis.effects import Estimate
from stanmake.analysis.intervals import Interval
from stanmake.analysis.study import FitPlan
from stanmake.analysis.summaries import summarise
from stanmake.data.expressions import evaluate, is_condition, is_true, parse
from stanmake.data.functions import DrawScope, as_numbers
from stanmake.data.nodes import COMPARISONS, Call, Node, function_name, parts_of
from stanmake.engine.diagnosis import monte_carlo_error
from stanmake.engine.sampling import Fit
from stanmake.errors import UserError
from stanmake.models.base import Draws

COLUMNS = [
    "hypothesis",
    "probability",
    "mcse",
    "median",
    "mean",
    "lower",
    "upper",
    "expression",
    "bound",
]


@dataclass
class Hypothesis:
    # Where it holds, if it is a statement; and the value summarised, if it has one.
    holds: np.ndarray | None
    values: np.ndarray | None
    what: str = ""


def evaluate_hypothesis(text: str, parameters: dict[str, np.ndarray]) -> Hypothesis:
    tree, scope = parse(text, parameters), DrawScope(parameters)

    def one_a_draw(node: Node) -> np.ndarray:
        values = as_numbers(evaluate(node, scope), text)
        if values.ndim != 1:
            raise UserError(f"{text} must give one number for each draw. Name a single parameter.")
        return values

    if function_name(tree) == "==":
        raise UserError(f"{text}: an exact value has no probability. Use < or >, or a range.")
    if summarised := _compared(tree):
        what = str(summarised).removesuffix(" - 0")
        return Hypothesis(is_true(one_a_draw(tree), tree), one_a_draw(summarised), what)
    if is_condition(tree):
        return Hypothesis(is_true(one_a_draw(tree), tree), None)
    return Hypothesis(None, one_a_draw(tree), text)


def _compared(tree: Node) -> Node | None:
    """Left minus right; or the middle of a range, such as -1 < x < 1."""
    parts = parts_of(tree)
    if function_name(tree) in COMPARISONS:
        return Call("-", parts)
    if function_name(tree) == "&" and all(function_name(part) in COMPARISONS for part in parts):
        (_, middle), (again, _) = map(parts_of, parts)
        return middle if middle == again else None
    return None


def fit_hypotheses(
    plan: FitPlan, draws: Draws, estimates: Callable[[str, str], list[Estimate]]
) -> dict[str, Hypothesis]:
    """`estimates` gives those of a measure or path, and of an effect."""
    parameters = plan.model.named_values(draws) if plan.hypotheses else {}
    return {
        name: evaluate_hypothesis(
            text, parameters | named_effects(text, parameters, plan.nameable_effects, estimates)
        )
        for name, text in plan.hypotheses.items()
    }


def hypothesis_table(
    plan: FitPlan, fit: Fit, tested: dict[str, Hypothesis], interval: Interval
) -> pd.DataFrame:
    rows = []
    for name, found in tested.items():
        row: dict[str, object] = {"hypothesis": name, "expression": plan.hypotheses[name]}
        if found.values is not None:
            row |= summarise(found.values[None], interval).iloc[0].to_dict()
            row["mcse"] = monte_carlo_error(found.values, fit.chains)
        if found.holds is not None:
            row |= _probability(found.holds, fit)
        rows.append(row)
    return pd.DataFrame(rows, columns=COLUMNS)


def _probability(holds: np.ndarray, fit: Fit) -> dict[str, object]:
    """Draws that all agree show only that the rest is too rare to have turned up."""
    if holds.any() and not holds.all():
        return {"probability": holds.mean(), "mcse": monte_carlo_error(1.0 * holds, fit.chains)}
    rare = 1 / (len(holds) + 2)
    effective = min(len(holds), max(fit.diagnosis.min_ess_tail, 1))
    if holds.all():
        return {"probability": 1 - rare, "mcse": 1 / (effective + 2), "bound": "every draw"}
    return {"probability": rare, "mcse": 1 / (effective + 2), "bound": "no draw"}

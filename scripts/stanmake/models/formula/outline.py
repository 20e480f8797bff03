"""What a formula model predicts, and from which columns, as plain data."""

import numpy as np

from stanmake.data.expressions import is_condition
from stanmake.data.functions import is_text
from stanmake.data.levels import encode
from stanmake.data.nodes import Name, Node, function_name, walk
from stanmake.data.table import Table
from stanmake.models.base import Expected, Grouping, Outline, PredictorColumn
from stanmake.models.formula.expected import is_median
from stanmake.models.formula.links import UNIT_LINKS
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.variables import Variable, ordered_levels
from stanmake.study.schema import Settings

LOGARITHMS = ("log", "log2", "log10", "log1p")
ROUNDINGS = ("round", "floor", "ceiling", "ceil", "sign", "cut")


def outline(structure: Structure, table: Table, settings: Settings) -> Outline:
    uses: dict[str, list[tuple[str, Variable]]] = {}
    for predictor in structure.predictors:
        for variable in predictor.variables:
            for name in variable.columns:
                uses.setdefault(table.find(name), []).append((predictor.target, variable))
    held = [offset for predictor in structure.predictors for offset in predictor.offsets]
    held += [added for name, added in structure.response.additions.items() if name in ("lb", "ub")]
    for name in (name for expression in held for name in expression.columns):
        uses.setdefault(table.find(name), [])
    together = [
        tuple(dict.fromkeys(table.find(name) for v in column.variables for name in v.columns))
        for predictor in structure.predictors
        for column in predictor.columns
    ]
    groupings = {
        term.name: Grouping(
            term.name,
            tuple(map(table.find, term.columns)),
            tuple(term.levels),
            is_row_effect=len(term.levels) == len(table) and not term.matrix,
        )
        for term in structure.groups
    }
    links = {parameter.name: parameter.link for parameter in structure.family.parameters}
    modelled = {predictor.target: predictor.link for predictor in structure.predictors}
    return Outline(
        columns=tuple(_column(name, used, table, settings) for name, used in uses.items()),
        interactions=tuple(dict.fromkeys(names for names in together if len(names) > 1)),
        groupings=tuple(groupings.values()),
        expected=_expected(structure),
        outcomes=tuple(structure.response.levels) if structure.is_ordinal else (),
        modelled=modelled,
        constants=tuple(name for name in links if name in structure.constants),
    )


def _column(
    name: str, uses: list[tuple[str, Variable]], table: Table, settings: Settings
) -> PredictorColumn:
    variables = [variable for _, variable in uses]
    values = table.values(name, as_labels=True)
    parameters = tuple(dict.fromkeys(target for target, _ in uses))
    is_factor = any(v.is_factor for v in variables)
    if is_factor or is_text(values) or values.dtype == bool:
        codes, labels = encode(values)
        firsts = values[np.unique(codes, return_index=True)[1]].tolist()
        value_of = dict(zip(labels, firsts, strict=True))
        levels = tuple(ordered_levels(values, name, settings))
        return PredictorColumn(name, parameters, levels, tuple(map(value_of.get, levels)))
    nodes = [node for v in variables for part in v.inputs for node in walk(part.tree)]
    return PredictorColumn(
        name,
        parameters,
        is_logged=any(
            function_name(node) in LOGARITHMS and _reads(node, name, table) for node in nodes
        ),
        has_steps=any(variable.levels for variable in variables)
        or any(
            (is_condition(node) or function_name(node) in ROUNDINGS) and _reads(node, name, table)
            for node in nodes
        ),
    )


def _reads(node: Node, column: str, table: Table) -> bool:
    names = (part.name for part in walk(node) if isinstance(part, Name))
    return any(table.has(name) and table.find(name) == column for name in names)


def _expected(structure: Structure) -> Expected:
    response, family, link = structure.response, structure.family, structure.link
    is_probability = link in UNIT_LINKS
    is_positive = family.support.low >= 0 or link in ("log", "softplus")
    is_logged = family.name in ("lognormal", "hurdle_lognormal")
    if response.scale and response.scale.steps:
        # The image of the means' whole range, back on the table's scale.
        low, high = (0 if is_positive else -np.inf), (1 if is_probability else np.inf)
        with np.errstate(all="ignore"):
            ends = response.scale.original(np.array([low, 0.5, high], dtype=float))
        is_positive = bool(ends.min() >= 0)
        is_probability = is_positive and bool(ends.max() <= 1)
        is_logged |= any(step in LOGARITHMS for step, _ in response.scale.steps)
    event = ""
    if family.name == "bernoulli":
        event = response.levels[1] if response.levels else "TRUE" if response.is_truth else "1"
    return Expected(
        statistic="median" if is_median(structure) else "mean",
        per_trial=family.has_trials,
        is_probability=is_probability,
        is_positive=is_positive,
        is_logged=is_logged,
        event=event,
    )

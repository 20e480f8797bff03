"""What a formula model predicts, and from which columns, as plain data."""

import numpy as np

from stanmake.data.expressions import is_condition
from stanmake.data.functions import is_text
from stanmake.data.levels import encode
from stanmake.data.nodes import Name, Node, function_name, walk
from stanmake.data.table import Table
from stanmake.models.base import Expected, Grouping, Outline, PredictorColumn
from stanmake.models.formula.expected import is_median
from stanmake.models.formula.links import LOGARITHMS, UNIT_LINKS
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.variables import Variable, ordered_levels
from stanmake.study.schema import Settings

# The targets and variables that a column stands in, in order.
Uses = dict[tuple[str, Variable], None]
ROUNDINGS = ("round", "floor", "ceiling", "ceil", "sign", "cut")


def outline(
    structure: Structure, table: Table, whole: Table, settings: Settings, raw: np.ndarray
) -> Outline:
    """`raw` is the response as the table holds it."""
    response, uses = structure.response, dict[str, Uses]()
    together = []
    for term in structure.terms:
        for product in dict.fromkeys(term.products()):
            pairs = [(table.find(name), v) for v in product for name in v.columns]
            together.append(tuple(dict.fromkeys(name for name, _ in pairs)))
            for name, variable in pairs:
                uses.setdefault(name, {})[term.target, variable] = None
    held = [name for term in structure.terms for name in term.held_columns()]
    for name in [*held, *response.held_columns()]:
        uses.setdefault(table.find(name), {})
    groupings = {
        term.name: Grouping(
            term.name,
            tuple(map(table.find, term.columns)),
            tuple(term.levels),
            is_row_effect=len(term.levels) == len(table) and not term.matrix,
        )
        for term in structure.groups
    }
    return Outline(
        columns=tuple(_column(name, used, table, whole, settings) for name, used in uses.items()),
        interactions=tuple(dict.fromkeys(names for names in together if len(names) > 1)),
        groupings=tuple(groupings.values()),
        expected=_expected(structure, raw),
        outcomes=response.levels if response.is_ordinal else (),
        modelled={predictor.target: predictor.link for predictor in structure.predictors},
        constants=tuple(term.key for term in structure.constants),
    )


def _column(
    name: str, uses: Uses, table: Table, whole: Table, settings: Settings
) -> PredictorColumn:
    variables = [variable for _, variable in uses]
    values = table.values(name, as_labels=True)
    parameters = tuple(dict.fromkeys(target for target, _ in uses))
    if any(v.is_factor for v in variables) or is_text(values) or values.dtype == bool:
        codes, labels = encode(values)
        firsts = values[np.unique(codes, return_index=True)[1]].tolist()
        value_of = dict(zip(labels, firsts, strict=True))
        # A formula's own order, as in relevel(), comes before that of the settings.
        own = [v.levels for v in variables if v.is_plain and value_of.keys() <= set(v.levels or [])]
        order = next(iter(own), None) or ordered_levels(
            whole.values(name, as_labels=True), name, settings
        )
        levels = tuple(level for level in order if level in value_of)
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


def _expected(structure: Structure, raw: np.ndarray) -> Expected:
    response, family, link = structure.response, structure.family, structure.mean.link
    is_probability = link in UNIT_LINKS
    is_positive = family.support.low >= 0 or link in ("log", "softplus")
    if response.scale and response.scale.steps:
        # The image of the means' whole range, back on the table's scale.
        low, high = (0 if is_positive else -np.inf), (1 if is_probability else np.inf)
        with np.errstate(all="ignore"):
            ends = response.scale.original(np.array([low, 0.5, high], dtype=float))
        is_positive = bool(ends.min() >= 0)
        is_probability = is_positive and bool(ends.max() <= 1)
    event = ""
    if family.name == "bernoulli":
        event = response.levels[1] if response.levels else "TRUE" if raw.dtype == bool else "1"
    return Expected(
        statistic="median" if is_median(response) else "mean",
        per_trial=family.has_trials,
        is_probability=is_probability,
        is_positive=is_positive,
        is_logged=response.is_logged,
        event=event,
    )

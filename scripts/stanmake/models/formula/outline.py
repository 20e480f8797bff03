"""What a formula model predicts, and from which columns, as plain data."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stanmake.data.expressions import is_condition
from stanmake.data.functions import is_text
from stanmake.data.levels import encode
from stanmake.data.nodes import Name, Node, function_name, walk
from stanmake.data.table import Table
from stanmake.models.base import Expected, Grouping, OutcomeKind, Outline, PredictorColumn
from stanmake.models.formula.expected import is_median
from stanmake.models.formula.links import LOGARITHMS, UNIT_LINKS
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.terms.base import Term
from stanmake.models.formula.terms.constant import Constant
from stanmake.models.formula.terms.group import Group
from stanmake.models.formula.variables import Variable, ordered_levels
from stanmake.study.schema import Settings

# The targets and variables that a column stands in, in order.
Uses = dict[tuple[str, Variable], None]
OUTCOME_KINDS: dict[str, OutcomeKind] = {
    "categorical": "unordered",
    "multinomial": "counts",
    "dirichlet": "shares",
}
ROUNDINGS = ("round", "floor", "ceiling", "ceil", "sign", "cut")


def outline(
    structure: Structure, table: Table, whole: Table, settings: Settings, raw: np.ndarray
) -> Outline:
    """`raw` is the response as the table holds it."""
    response, uses = structure.response, dict[str, Uses]()
    nonlinear, together, of_mean = structure.nonlinear, [], list[str]()
    if nonlinear:
        for variable in (Variable(given.text, (given,)) for given in nonlinear.given):
            for name in map(table.find, variable.columns):
                uses.setdefault(name, {})["mu", variable] = None
        together.append(tuple(uses))
    for predictor in structure.predictors:
        parameters = ["mu" if predictor.is_of_mean else predictor.target]
        if nonlinear and predictor.is_of_mean:
            parameters.append(nonlinear.parameters[structure.means.index(predictor)])
        for product in dict.fromkeys(own for term in predictor.terms for own in term.products()):
            pairs = [(table.find(name), v) for v in product for name in v.columns]
            together.append(tuple(dict.fromkeys(name for name, _ in pairs)))
            of_mean += together[-1] if predictor.is_of_mean else ()
            for name, variable in pairs:
                uses.setdefault(name, {}).update(dict.fromkeys((p, variable) for p in parameters))
    if nonlinear:
        # What changes a curve's parameter changes the effect of the curve's own columns.
        together += [(along, name) for along in together[0] for name in of_mean if name != along]
    held = [name for term in structure.terms for name in term.held_columns()]
    for name in [*held, *response.held_columns()]:
        uses.setdefault(table.find(name), {})
    labels = {table.find(name) for term in structure.terms for name in term.held_labels()}
    groupings = {own.name: own for term in structure.terms if (own := _grouping(term, table))}
    further = {p.target: p.link for p in structure.predictors if not p.is_of_mean}
    return Outline(
        columns=tuple(
            _column(name, used, name in labels, table, whole, settings)
            for name, used in uses.items()
        ),
        interactions=tuple(dict.fromkeys(names for names in together if len(names) > 1)),
        groupings=tuple(groupings.values()),
        expected=_expected(structure, raw),
        outcomes=response.outcomes,
        modelled={"mu": structure.link} | further,
        constants=tuple(t.parameter for t in structure.constants if isinstance(t, Constant)),
        nonlinear=nonlinear.parameters if nonlinear else (),
    )


def outline_of_several(outlines: Iterable[Outline]) -> Outline:
    """Only the groupings are the whole model's. The rest is asked of each response."""
    groupings = {grouping.name: grouping for own in outlines for grouping in own.groupings}
    return Outline(groupings=tuple(groupings.values()))


def _grouping(term: Term, table: Table) -> Grouping | None:
    own = term.grouping()
    if own is None and isinstance(term, Group):
        is_row_effect = len(term.levels) == len(table) and not term.matrix
        own = Grouping(term.name, term.columns, tuple(term.levels), is_row_effect)
    return own and replace(own, columns=tuple(map(table.find, own.columns)))


def _column(
    name: str, uses: Uses, is_label: bool, table: Table, whole: Table, settings: Settings
) -> PredictorColumn:
    variables = [variable for _, variable in uses]
    values = table.values(name, as_labels=True)
    parameters = tuple(dict.fromkeys(target for target, _ in uses))
    if is_label or any(v.is_factor for v in variables) or is_text(values) or values.dtype == bool:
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
    response, family, link = structure.response, structure.family, structure.link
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
        statistic="direction"
        if family.is_circular
        else "median"
        if is_median(response)
        else "mean",
        outcome_kind="ordered" if family.is_ordinal else OUTCOME_KINDS.get(family.name, ""),
        per_trial=family.has_trials,
        is_probability=is_probability,
        is_positive=is_positive and not family.is_circular,
        is_logged=response.is_logged,
        event=event,
    )

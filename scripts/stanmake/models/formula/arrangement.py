"""Which of a model's formulas is of a response, and which of one of its parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from stanmake.data.expressions import names_in
from stanmake.data.nodes import Name, Node, function_name, parts_of, walk
from stanmake.data.table import same_name
from stanmake.errors import UserError, at, listing, suggest
from stanmake.models.formula.families import find_family
from stanmake.models.formula.families.base import Family
from stanmake.models.formula.syntax import FormulaSyntax, bare, read_formulas, summands
from stanmake.study.fits import FitSettings

MOST_RESPONSES = 30

FILLING_FAMILIES = ("gaussian", "student", "lognormal")


@dataclass
class ResponseSyntax:
    """A response's own formula, and those that belong to it."""

    formula: FormulaSyntax
    family: Family
    link: str
    # Whether its gaps are parameters, as `x | mi() ~ z` asks.
    fills_gaps: bool = False
    # By the name of one of the family's parameters, or of a non-linear formula's.
    further: dict[str, FormulaSyntax] = field(default_factory=dict)
    nonlinear: dict[str, FormulaSyntax] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return _response_name(self.formula)

    @property
    def parameters(self) -> list[str]:
        return [parameter.name for parameter in (*self.family.parameters, *self.family.optional)]

    @property
    def texts(self) -> tuple[str, ...]:
        formulas = [self.formula, *self.nonlinear.values(), *self.further.values()]
        return tuple(f"{own.left_as_typed} ~ {own.right.typed}" for own in formulas)

    @property
    def linear_formulas(self) -> list[FormulaSyntax]:
        return [*(self.nonlinear.values() or [self.formula]), *self.further.values()]


def arrange(fit: FitSettings) -> list[ResponseSyntax]:
    """A parameter's formula follows that of its response, or names it, as in sigma_a."""
    responses: list[ResponseSyntax] = []
    latest: list[ResponseSyntax] = []
    for formula in read_formulas(fit.settings.formula or []):
        if not _take_as_parameters(formula, latest, responses, fit):
            is_several = function_name(formula.left) == "mvbind"
            lefts = parts_of(formula.left) if is_several else (formula.left,)
            latest = [_response(_of(left, formula), fit) for left in lefts]
            responses += latest
    _check(responses, fit)
    _refuse_circle(responses)
    return [_filled_if_read(response, responses) for response in responses]


def _refuse_circle(responses: list[ResponseSyntax]) -> None:
    """Formulas that predict one another make no joint distribution."""
    names = {response.name.casefold(): response.name for response in responses}
    causes = {}
    for response in responses:
        rights = (formula.right for formula in [response.formula, *response.linear_formulas])
        read = (name for right in rights for name in names_in(right))
        known = (names.get(name.casefold()) for name in read if name not in response.nonlinear)
        causes[response.name] = [name for name in known if name and name != response.name]
    try:
        TopologicalSorter(causes).prepare()
    except CycleError as error:
        raise UserError(
            f"the formulas go round in a circle: {' predicts '.join(error.args[1])}. Take one of "
            "these out. A gap in mi() learns from the responses that it predicts in any case."
        ) from None


def _filled_if_read(response: ResponseSyntax, responses: list[ResponseSyntax]) -> ResponseSyntax:
    """A gap that no other formula reads tells nothing, and so needs no value."""
    if not response.fills_gaps:
        return response
    rights = (
        f.right for other in responses if other is not response for f in other.linear_formulas
    )
    calls = (node for right in rights for node in walk(right) if function_name(node) == "mi")
    read = {str(part).casefold() for call in calls for part in parts_of(call)}
    return replace(response, fills_gaps=str(response.formula.left).casefold() in read)


def _of(left: Node, formula: FormulaSyntax) -> FormulaSyntax:
    if left is formula.left:
        return formula
    added = " + ".join(call.typed for call in formula.additions.values())
    return replace(formula, left=left, left_as_typed=left.typed + (added and f" | {added}"))


def _response_name(formula: FormulaSyntax) -> str:
    """What its parameters are named after: its column, where it has just one."""
    columns = names_in(formula.left)
    return columns[0] if len(columns) == 1 else re.sub(r"\W+", "_", bare(formula.left)).strip("_")


def _response(formula: FormulaSyntax, fit: FitSettings) -> ResponseSyntax:
    name = _response_name(formula)
    with at(fit.locate("family")):
        family = find_family(_setting_for(name, fit.settings.family) or "gaussian")
    link = _setting_for(name, fit.settings.link) or family.links[0]
    if link not in family.links:
        with at(fit.locate("link")):
            raise UserError(f"{family.name} has no link '{link}'. Choose: {listing(family.links)}.")
    additions = dict(formula.additions)
    if (mi := additions.pop("mi", None)) and parts_of(mi):
        raise UserError(f"mi() takes no argument after |. For a known error, use me({name}, ...).")
    if mi and (family.name not in FILLING_FAMILIES or link != "identity" or additions):
        raise UserError(
            f"{name} | mi() needs the identity link, nothing else after |, and one of these "
            f"families: {listing(FILLING_FAMILIES)}. Name it, as in family: {{{name}: gaussian}}."
        )
    return ResponseSyntax(replace(formula, additions=additions), family, link, mi is not None)


def _setting_for(name: str, setting: str | Mapping[str, str] | None) -> str | None:
    if not isinstance(setting, Mapping):
        return setting
    key = same_name(name, setting)
    return None if key is None else setting[key]


def _take_as_parameters(
    formula: FormulaSyntax,
    latest: list[ResponseSyntax],
    responses: list[ResponseSyntax],
    fit: FitSettings,
) -> bool:
    """Files the formula under each parameter on its left, if all of those are parameters."""
    lefts = summands(formula.left)
    if formula.additions or not all(isinstance(left, Name) for left in lefts):
        return False
    found = [(left, _places(str(left), latest, responses, fit)) for left in lefts]
    unknown = [str(left) for left, places in found if not places]
    if len(unknown) == len(found):
        return False
    if unknown:
        raise UserError(f"'{unknown[0]}', in {formula.left_as_typed} ~, is not a parameter.")
    for left, places in found:
        for formulas, name in places:
            if name in formulas:
                raise UserError(f"{left} has two formulas. Keep one.")
            formulas[name] = _of(left, formula)
    return True


def _places(
    name: str, latest: list[ResponseSyntax], responses: list[ResponseSyntax], fit: FitSettings
) -> list[tuple[dict[str, FormulaSyntax], str]]:
    """Where a formula for this name belongs, and under which key."""
    family = fit.settings.family
    if isinstance(family, Mapping) and name in family:
        return []
    if fit.settings.nonlinear and (
        curves := [r for r in latest if name in names_in(r.formula.right, [name])]
    ):
        if owner := next((r for r in curves if name in r.parameters), None):
            raise UserError(
                f"{name} is a parameter of {owner.family.name} itself. Rename the curve's."
            )
        return [(response.nonlinear, name) for response in curves]
    if owners := [response for response in latest if name in response.parameters]:
        return [(response.further, name) for response in owners]
    return [
        (r.further, own) for r in responses for own in r.parameters if name == f"{own}_{r.name}"
    ]


def _check(responses: list[ResponseSyntax], fit: FitSettings) -> None:
    names = [response.name for response in responses]
    if not 1 <= len(names) <= MOST_RESPONSES:
        raise UserError(f"a model has 1 to {MOST_RESPONSES} responses, not {len(names)}.")
    folded = [name.casefold() for name in names]
    if twice := [name for name in names if folded.count(name.casefold()) > 1]:
        raise UserError(
            f"{twice[0]} is the response of two formulas. To compare them, make each a model."
        )
    if fit.settings.nonlinear and not any(response.nonlinear for response in responses):
        with at(fit.locate("nonlinear")):
            raise UserError(
                "a non-linear formula is followed by one for each of its parameters, as in "
                "[y ~ top * x / (half + x), top + half ~ 1]."
            )
    if isinstance(families := fit.settings.family, Mapping):
        for name in (name for name in names if same_name(name, families) is None):
            with at(fit.locate("family")):
                raise UserError(f"family has none for '{name}'. It names {listing(families)}.")
    if isinstance(links := fit.settings.link, Mapping):
        # A study's families may serve other models' responses too, and so may their links.
        known = [*names, *(families if isinstance(families, Mapping) else ())]
        for name in (name for name in links if same_name(name, known) is None):
            with at(fit.locate("link")):
                raise UserError(f"'{name}' is not a response. {suggest(name, names)}")

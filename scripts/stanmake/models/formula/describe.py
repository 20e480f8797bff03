"""A formula model in words: its equations, its priors and its graph."""

import re
from collections.abc import Sequence

from stanmake.errors import listing
from stanmake.models.base import Node, PriorRow
from stanmake.models.formula.links import linked
from stanmake.models.formula.structure import Predictor, Structure, Terms
from stanmake.models.formula.terms.base import Description, Term
from stanmake.models.formula.terms.constant import Constant
from stanmake.models.formula.terms.cuts import Cuts
from stanmake.models.formula.terms.rescor import Rescor

# The left side, the relation and the right side.
Line = tuple[str, str, str]
MOST_PRIORS_SPELLED = 24
LIMIT_WORDS = {
    "lb": "at least",
    "ub": "at most",
    "cens": "censored as given by",
    "weights": "log-likelihood weighted by",
}


def prior_rows(own: Terms) -> list[PriorRow]:
    """Those of the coefficients come first, as the parameters do."""
    terms = sorted(own.terms, key=lambda term: not term.coefficients)
    return [row for term in terms for row in term.prior_rows()]


def _descriptions(terms: tuple[Term, ...]) -> list[Description]:
    replaced = {name: node for term in terms for name, node in term.stands_in().items()}
    return [term.describe(replaced) for term in terms]


def likelihood_lines(structure: Structure) -> list[Line]:
    lines = [(structure.response.text, "~", _distribution(structure))]
    if nonlinear := structure.nonlinear:
        lines.append((linked(nonlinear.link, _own("μ", structure)), "=", nonlinear.text))
    for predictor in structure.predictors:
        descriptions = _descriptions(predictor.terms)
        total = " + ".join(summand for part in descriptions for summand in part.summands)
        is_latent = predictor.is_of_mean and (
            structure.response.is_ordinal or not structure.is_linear
        )
        link = "identity" if is_latent else predictor.link
        lines.append((linked(link, _symbol(structure, predictor)), "=", total or "0"))
        lines += [line for part in descriptions for line in part.equations]
    return lines


def rescor_lines(rescor: Rescor | None) -> list[Line]:
    if rescor is None:
        return []
    family = "student(nu)" if rescor.nu else "normal"
    right = f"multivariate {family}, correlated by {listing(rescor.names, 6)}"
    return [(f"a row's residuals of {', '.join(rescor.responses)}", "~", right)]


def prior_lines(own: Terms) -> list[Line]:
    priors = prior_rows(own)
    return [
        (row.parameter, "~", f"{row.prior}, on {row.applies_to}" if row.applies_to else row.prior)
        for row in (priors if len(priors) <= MOST_PRIORS_SPELLED else [])
    ]


def _distribution(structure: Structure) -> str:
    response = structure.response
    added = {name: addition.text for name, addition in response.additions.items()}
    arguments = response.arguments([predictor.target for predictor in structure.predictors])
    named = [_with_own_names(own, structure) for own in arguments]
    if response.family.is_stacked:
        levels = ", ".join(_symbol(structure, predictor) for predictor in structure.means)
        named[arguments.index("μ")] = f"softmax(0, {levels})"
    parts = [f"{response.family.name}({', '.join(named)})"]
    parts += [f"{words} {added[name]}" for name, words in LIMIT_WORDS.items() if name in added]
    if response.is_ordinal:
        parts.append(f"with {' < '.join(response.levels)}")
    elif response.family.is_stacked:
        parts.append(f"with {response.levels[0]} as the base")
    elif response.levels:
        parts.append(f"with {response.levels[0]} as 0 and {response.levels[1]} as 1")
    return ", ".join(parts)


def _own(name: str, structure: Structure) -> str:
    return f"{name}_{structure.name}" if structure.name else name


def _with_own_names(text: str, structure: Structure) -> str:
    """The family's arguments as one of several responses has them: sigma_a for sigma."""
    names = {p.target: p.name for p in structure.predictors if not p.is_of_mean}
    names |= {t.parameter: t.key for t in structure.constants if isinstance(t, Constant)}
    if cuts := [term.key for term in structure.constants if isinstance(term, Cuts)]:
        names["cut"] = cuts[0]
    text = text.replace("μ", _own("μ", structure))
    return re.sub(r"(?<!\w)[a-z]+(?![a-z_\d])", lambda word: names.get(word[0], word[0]), text)


def _symbol(structure: Structure, predictor: Predictor) -> str:
    if predictor.target == "mu":
        return _own("μ", structure)
    if not predictor.is_of_mean:
        return predictor.name
    if structure.nonlinear:
        return structure.nonlinear.parameters[structure.means.index(predictor)]
    return f"μ_{predictor.name}"


def graph(structures: Sequence[Structure], rescor: Rescor | None = None) -> list[Node]:
    """A response that predicts another stands once, as a response."""
    by_response = [_nodes(structure, rescor) for structure in structures]
    first: dict[str, Node] = {}
    for node in (node for own in by_response for node in own):
        first.setdefault(node.name, node)
    return list((first | {own[-1].name: own[-1] for own in by_response}).values())


def _nodes(structure: Structure, rescor: Rescor | None) -> list[Node]:
    """The response's comes last."""
    nodes, response = list[Node](), structure.response
    of_response, of_mean = Description(), Description()
    for predictor in structure.predictors:
        descriptions, symbol = _descriptions(predictor.terms), _symbol(structure, predictor)
        nodes += [node for part in descriptions for node in part.nodes]
        parents = dict.fromkeys(name for part in descriptions for name in part.parents)
        nodes.append(Node(symbol, False, False, tuple(parents)))
        is_inside = structure.nonlinear and predictor.is_of_mean
        (of_mean if is_inside else of_response).parents.append(symbol)
    if structure.nonlinear:
        of_mean.add_columns(structure.nonlinear.columns)
        nodes += [*of_mean.nodes, Node(_own("μ", structure), False, False, tuple(of_mean.parents))]
        of_response.parents.append(nodes[-1].name)
    for part in _descriptions(structure.constants):
        nodes += part.nodes
        of_response.parents += part.parents
    if rescor and structure.name in rescor.responses:
        of_response.add_parent("rescor")
    if structure.tie:
        of_response.add_parent(structure.tie.scalars[0].name)
    of_response.add_columns([n for added in response.additions.values() for n in added.columns])
    return [*nodes, *of_response.nodes, Node(response.text, True, True, tuple(of_response.parents))]

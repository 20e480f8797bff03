"""A formula model in words: its equations, its priors and its graph."""

from stanmake.models.base import Node, PriorRow
from stanmake.models.formula.structure import Predictor, Structure
from stanmake.models.formula.terms.base import Description, Term

MOST_PRIORS_SPELLED = 24
LIMIT_WORDS = {
    "lb": "at least",
    "ub": "at most",
    "cens": "censored as given by",
    "weights": "log-likelihood weighted by",
}


def prior_rows(structure: Structure) -> list[PriorRow]:
    """Those of the coefficients come first, as the parameters do."""
    terms = sorted(structure.terms, key=lambda term: not term.coefficients)
    return [row for term in terms for row in term.prior_rows()]


def _descriptions(terms: tuple[Term, ...]) -> list[Description]:
    replaced = {name: node for term in terms for name, node in term.stands_in().items()}
    return [term.describe(replaced) for term in terms]


def equations(structure: Structure) -> list[tuple[str, str, str]]:
    """Lines of left side, relation and right side, ending with the priors."""
    lines = [(structure.response.text, "~", _distribution(structure))]
    for predictor in structure.predictors:
        descriptions = _descriptions(predictor.terms)
        total = " + ".join(summand for part in descriptions for summand in part.summands)
        lines.append((_linked(structure, predictor), "=", total or "0"))
        lines += [line for part in descriptions for line in part.equations]
    priors = prior_rows(structure)
    for row in priors if len(priors) <= MOST_PRIORS_SPELLED else []:
        right = f"{row.prior}, on {row.applies_to}" if row.applies_to else row.prior
        lines.append((row.parameter, "~", right))
    return lines


def _distribution(structure: Structure) -> str:
    response = structure.response
    added = {name: addition.text for name, addition in response.additions.items()}
    spelled = {"μ": "thresholds − μ"} if response.is_ordinal else {}
    if "se" in added:
        spelled["sigma"] = f"√(sigma² + {added['se']}²)" if response.has_sigma else added["se"]
    if "rate" in added:
        spelled |= {name: f"{name} × {added['rate']}" for name in ("μ", "shape")}
    names = ["μ", *(parameter.name for parameter in response.family.parameters)]
    arguments = [added["trials"]] if "trials" in added else []
    arguments += [spelled.get(name, name) for name in names]
    parts = [f"{response.family.name}({', '.join(arguments)})"]
    parts += [f"{words} {added[name]}" for name, words in LIMIT_WORDS.items() if name in added]
    if response.is_ordinal:
        parts.append(f"with {' < '.join(response.levels)}")
    elif response.levels:
        parts.append(f"with {response.levels[0]} as 0 and {response.levels[1]} as 1")
    return ", ".join(parts)


def _symbol(predictor: Predictor) -> str:
    return "μ" if predictor.target == "mu" else predictor.target


def _linked(structure: Structure, predictor: Predictor) -> str:
    name = _symbol(predictor)
    if predictor.link == "identity" or structure.response.is_ordinal:
        return name
    return f"log({name} − 1)" if predictor.link == "logm1" else f"{predictor.link}({name})"


def graph(structure: Structure) -> list[Node]:
    nodes, response = list[Node](), structure.response
    of_response = Description()
    for predictor in structure.predictors:
        descriptions = _descriptions(predictor.terms)
        nodes += [node for part in descriptions for node in part.nodes]
        parents = dict.fromkeys(name for part in descriptions for name in part.parents)
        nodes.append(Node(_symbol(predictor), False, False, tuple(parents)))
        of_response.parents.append(_symbol(predictor))
    for part in _descriptions(structure.constants):
        nodes += part.nodes
        of_response.parents += part.parents
    of_response.add_columns([n for added in response.additions.values() for n in added.columns])
    nodes += [*of_response.nodes, Node(response.text, True, True, tuple(of_response.parents))]
    first: dict[str, Node] = {}
    for node in nodes:
        first.setdefault(node.name, node)
    return list(first.values())

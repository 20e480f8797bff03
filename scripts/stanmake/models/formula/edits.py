"""A model's formulas or family, changed to take in what its residuals show."""

import re
from collections.abc import Iterator, Sequence

from stanmake.data.expressions import names_in
from stanmake.data.nodes import Call, Node, function_name
from stanmake.data.table import same_name
from stanmake.models.base import Change, Edit
from stanmake.models.formula.structure import Structure
from stanmake.models.formula.syntax import BARS, FormulaSyntax, read_formulas
from stanmake.models.formula.terms.basis_term import BasisTerm, with_options
from stanmake.models.formula.terms.smooth import Smooth

# For each change, the families to try in place of each.
FAMILIES: dict[Change, dict[str, list[str]]] = {
    "heavier_tails": {"gaussian": ["student"], "skew_normal": ["student"]},
    "more_spread": {
        "poisson": ["negbinomial"],
        "binomial": ["beta_binomial"],
        "hurdle_poisson": ["hurdle_negbinomial"],
        "zero_inflated_poisson": ["zero_inflated_negbinomial"],
        "zero_inflated_binomial": ["beta_binomial"],
        "exponential": ["weibull", "gamma"],
    },
    "less_spread": {
        "poisson": ["gaussian"],
        "negbinomial": ["gaussian"],
        "exponential": ["weibull", "gamma"],
    },
    "more_zeros": {
        "poisson": ["zero_inflated_poisson"],
        "negbinomial": ["zero_inflated_negbinomial"],
        "binomial": ["zero_inflated_binomial"],
        "gaussian": ["hurdle_lognormal", "tweedie"],
        "student": ["hurdle_lognormal", "tweedie"],
        "tweedie": ["hurdle_gamma"],
        "ordered_beta": ["zero_one_inflated_beta"],
    },
    "fewer_zeros": {
        "poisson": ["hurdle_poisson"],
        "negbinomial": ["hurdle_negbinomial"],
        "zero_inflated_poisson": ["hurdle_poisson"],
        "zero_inflated_negbinomial": ["hurdle_negbinomial"],
        "tweedie": ["hurdle_gamma"],
    },
    "right_skew": {
        "gaussian": ["lognormal", "negbinomial", "hurdle_lognormal", "skew_normal", "tweedie"],
        "student": ["lognormal"],
        "gamma": ["lognormal"],
        "hurdle_gamma": ["hurdle_lognormal"],
        "weibull": ["gamma", "lognormal"],
        "tweedie": ["hurdle_lognormal"],
        "exponential": ["weibull", "gamma"],
    },
    "left_skew": {
        "lognormal": ["gamma", "weibull"],
        "hurdle_lognormal": ["hurdle_gamma"],
        "gaussian": ["beta", "skew_normal"],
        "gamma": ["weibull"],
        "exponential": ["weibull", "gamma"],
    },
}
SPREADS = ("sigma", "shape", "phi", "kappa", "disc")
KEPT_CALLS = (*BARS, "offset", "me", "mi", "ar", "car")
# A column with too few distinct values for one of these takes the next.
SMOOTH_SIZES = ("", ", k = 7", ", k = 5", ", k = 4")


def edits(
    structure: Structure, texts: Sequence[str], change: Change, columns: Sequence[str]
) -> Iterator[Edit]:
    formulas = read_formulas(list(texts))
    first, *others = [(_left(formula), _summands(formula.right)) for formula in formulas]
    family, names = structure.family, [_quoted(column) for column in columns]

    def written(*parts: tuple[str, list[Node | str]]) -> Edit:
        return {"formula": [f"{left} ~ {_sum(summands)}" for left, summands in parts]}

    # A family for the column as it stands would be of the wrong thing after a transformation.
    is_plain = not (structure.response.scale and structure.response.scale.steps)
    if is_plain or change == "heavier_tails":
        yield from ({"family": name} for name in FAMILIES.get(change, {}).get(family.name, []))
    if change == "heavier_tails" and family.name in ("lognormal", "gamma", "weibull") and is_plain:
        yield written((f"log({first[0]})", first[1])) | {"family": "student"}
    elif change == "more_spread" and (known := formulas[0].additions.get("se")):
        errors = known.bind("x", "sigma")["x"].typed
        left = first[0].replace(known.typed, f"se({errors}, sigma = TRUE)")
        if not structure.response.has_sigma:
            yield written((left, first[1]), *others)
    elif change == "other_link":
        yield from ({"link": link} for link in family.links[:2] if link != structure.mean.link)
    elif change in ("spread", "curved_spread", "group_spread") and names:
        choices = {
            "spread": [" + ".join(names)],
            "curved_spread": [f"s({names[0]})", f"poly({names[0]}, 2)"],
            "group_spread": [f"(1 | {names[0]})"],
        }[change]
        for target in (p.name for p in (*family.parameters, *family.optional) if p.name in SPREADS):
            own = dict(others).get(target, [])
            rest = [other for other in others if other[0] != target]
            # A smooth is there already, and all of these would be plainer.
            if not any(names[0] in map(_text, call.arguments) for call in _calls(own, "s")):
                for added in choices:
                    yield written(first, *rest, (target, [*_without(own, columns), added]))
    elif change in ("bend", "wiggle") and (own_terms := _curves_along(structure, columns[0])):
        for term in (term for term in own_terms if isinstance(term, Smooth)):
            if term.call and (larger := term.enlarged()):
                yield with_call_replaced(texts, term.call, larger)
    else:
        for summands in _means(first[1], change, columns):
            yield written((first[0], summands), *others)


def with_call_replaced(texts: Sequence[str], call: Call, text: str) -> Edit:
    whole = re.compile(rf"(?<![\w.]){re.escape(call.typed)}")
    return {"formula": [whole.sub(lambda _: text, " ".join(own.split())) for own in texts]}


def _curves_along(structure: Structure, column: str) -> list[BasisTerm]:
    terms = (term for p in structure.means for term in p.terms if isinstance(term, BasisTerm))
    return [
        term
        for term in terms
        if any(same_name(column, variable.columns) for variable in term.inputs.numbers)
    ]


def _means(
    summands: list[Node | str], change: Change, columns: Sequence[str]
) -> Iterator[list[Node | str]]:
    names, alone = [_quoted(column) for column in columns], _without(summands, columns)
    x, is_new = "".join(names[:1]), len(alone) == len(summands)
    if change == "term" and is_new:
        yield [*summands, x]
    elif change == "category":
        yield [*alone, f"factor({x})"]
    elif change in ("bend", "wiggle"):
        yield from _smoothed(alone, x)
        # These keep the slope of x, which a prior or a hypothesis may name.
        is_within = any(x in _crossed(summand) for summand in summands)
        if change == "wiggle":
            yield [*summands, f"I({x}^2) + I({x}^3)"]
        elif is_within or is_new:
            yield [*summands, f"I({x}^2)" if is_within else f"{x} + I({x}^2)"]
    elif change == "series":
        if not _calls(summands, "ar"):
            yield [*summands, f"ar({', '.join(names)})"]
    elif change == "drift":
        yield from _with_process(summands, names)
    elif change == "group":
        yield [*summands, f"(1 | {x})"]
    elif change == "interaction":
        yield [*summands, ":".join(names)]
    elif change == "group_slope":
        plain = f"(1|{names[1]})".replace(" ", "")
        kept = [s for s in summands if _text(s).replace(" ", "") != plain]
        yield [*kept, f"({'1' if len(kept) < len(summands) else '0'} + {x} | {names[1]})"]


def _smoothed(summands: list[Node | str], x: str) -> Iterator[list[Node | str]]:
    """A smooth holds the straight line, so x * z gives that up: for a category, in each level."""
    crossed = [s for s in summands if len(_crossed(s)) == 2 and x in _crossed(s)]
    rest = [summand for summand in summands if summand not in crossed]
    others = [name for summand in crossed for name in _crossed(summand) if name != x]
    for size in SMOOTH_SIZES:
        if len(others) == 1:
            yield [*rest, others[0], f"s({x}, by = {others[0]}{size})"]
        yield [*rest, *(f"{other} + {x}:{other}" for other in others), f"s({x}{size})"]


def _with_process(summands: list[Node | str], names: list[str]) -> Iterator[list[Node | str]]:
    """A process of these inputs; or, where the formula has one, a rougher one."""
    for call in _calls(summands, "gp"):
        if {_text(part).casefold() for part in call.arguments} == set(map(str.casefold, names)):
            if "cov" not in dict(call.named):
                rougher = with_options(call, cov='"matern32"')
                yield [rougher if summand is call else summand for summand in summands]
            return
    yield [*summands, f"gp({', '.join(names)})"]


def _calls(summands: list[Node | str], function: str) -> list[Call]:
    return [s for s in summands if isinstance(s, Call) and s.function == function]


def _crossed(summand: Node | str) -> list[str]:
    """The sides of x * z; or the summand alone."""
    if isinstance(summand, Call) and summand.function == "*":
        return [side for part in summand.arguments for side in _crossed(part)]
    return [_text(summand)]


def _left(formula: FormulaSyntax) -> str:
    return formula.left_as_typed


def _summands(node: Node) -> list[Node | str]:
    found: list[Node | str] = []
    while isinstance(node, Call) and node.function == "+" and len(node.arguments) == 2:
        node, last = node.arguments
        found.append(last)
    return [node, *reversed(found)]


def _text(summand: Node | str) -> str:
    if isinstance(summand, str):
        return summand
    text = summand.typed or str(summand)
    return f"({text})" if summand.bracketed and not text.startswith("(") else text


def _sum(summands: list[Node | str]) -> str:
    texts = [_text(summand) for summand in summands]
    return " + ".join(texts[1:] if texts[0] == "1" and len(texts) > 1 else texts)


def _without(summands: list[Node | str], columns: Sequence[str]) -> list[Node | str]:
    """Less the terms of these columns alone."""
    replaced = {column.casefold() for column in columns}

    def is_replaced(summand: Node | str) -> bool:
        if isinstance(summand, str) or function_name(summand) in KEPT_CALLS:
            return False
        names = {name.casefold() for name in names_in(summand)}
        return len(names) == 1 and names <= replaced

    return [summand for summand in summands if not is_replaced(summand)]


def _quoted(name: str) -> str:
    """A column, or a grouping such as site:plot."""
    parts = name.split(":")
    return ":".join(p if re.fullmatch(r"[^\W\d][\w.]*", p) else f"`{p}`" for p in parts)

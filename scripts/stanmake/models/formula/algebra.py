"""R's term algebra: from the tree of a formula's right side to its list of terms."""

from collections.abc import Iterable

from stanmake.data.nodes import BINDING, Call, Constant, Name, Node, function_name
from stanmake.errors import UserError, shorten

# The factors that are multiplied together. The intercept has none.
Term = tuple[Node, ...]
INTERCEPT: Term = ()
BARS = ("|", "||")
MOST_TERMS = 2000
# Keyed by the set of factors, since a:b is b:a.
_Terms = dict[frozenset[Node], Term]


def expand(right: Node) -> list[Term]:
    """The intercept if there is one, then the terms by their number of factors."""
    algebra = _Algebra()
    terms = sorted(algebra.terms(right).values(), key=len)
    # R would ignore it, but it is a misspelling, or was meant as arithmetic.
    if idle := [factor for factor in algebra.removed if factor not in algebra.added]:
        raise UserError(
            f"{idle[0]} is taken out of the formula, but was never in it. Check its spelling. "
            "For a difference, write I(x - z)."
        )
    # brms's name for an intercept that is an ordinary coefficient.
    if not algebra.has_intercept and (Name("Intercept"),) in terms:
        terms.remove((Name("Intercept"),))
        return [INTERCEPT, *terms]
    return [INTERCEPT, *terms] if algebra.has_intercept else terms


def claim(terms: Iterable[Term], *functions: str) -> tuple[list[Call], list[Term]]:
    """The terms that are a call of one of these functions, and the other terms."""
    calls, rest = [], []
    for term in terms:
        own = [node for node in term if isinstance(node, Call) and node.function in functions]
        if own and len(term) > 1:
            shown = f"({own[0]})" if own[0].function in BARS else own[0]
            raise UserError(f"{shown} must be added as a term of its own, in no interaction.")
        if own:
            calls += own
        else:
            rest.append(term)
    return calls, rest


class _Algebra:
    def __init__(self) -> None:
        self.has_intercept = True
        self.added: set[Node] = set()
        self.removed: list[Node] = []

    def terms(self, node: Node, adding: bool = True) -> _Terms:
        """`adding` is false under a minus, where 1 removes the intercept and 0 restores it."""
        if isinstance(node, Constant):
            if isinstance(node.value, str):
                raise UserError(f"{node} is text. Put backticks round a name: `{node.value}`.")
            if node.value not in (0, 1):
                raise UserError(f"arithmetic in a formula goes inside I(), as in I(x / {node}).")
            self.has_intercept = (node.value == 1) == adding
            return {}
        if node == Name("."):
            raise UserError("'.' is not supported in a formula. Name each predictor.")
        if isinstance(node, Call):
            if node.function in ("+", "-"):
                return self.sum(node, adding)
            if node.function == "^":
                return self.power(node, adding)
            if node.function in (":", "*", "/", "%in%") and not _is_membership(node):
                return self.product(node, adding)
            _refuse_loose(node)
        if adding:
            self.added.add(node)
        elif function_name(node) == "offset":
            raise UserError("an offset cannot be subtracted. Write + offset(-x).")
        else:
            self.removed.append(node)
        return _keyed([(node,)])

    def sum(self, node: Call, adding: bool) -> _Terms:
        # A long sum is a deep tree, so this is a loop.
        steps: list[tuple[str, Node]] = []
        first: Node | None = node
        while isinstance(first, Call) and first.function in ("+", "-"):
            steps.append((first.function, first.arguments[-1]))
            first = first.arguments[0] if len(first.arguments) == 2 else None
        found = self.terms(first, adding) if first else {}
        for sign, part in reversed(steps):
            if sign == "+":
                found = _keyed(self.terms(part, adding).values(), found)
                continue
            for key in self.terms(part, not adding):
                found.pop(key, None)
        return found

    def product(self, node: Call, adding: bool) -> _Terms:
        left, right = (list(self.terms(part, adding).values()) for part in node.arguments)
        if not left or not right:
            raise UserError(f"arithmetic in a formula goes inside I(): I({shorten(str(node))}).")
        if node.function == "%in%":
            return _keyed(_joined(right) + term for term in left)
        if node.function == "/":
            return _keyed([*left, *(_joined(left) + term for term in right)])
        crossed = (one + other for one in left for other in right)
        return _keyed(crossed, _keyed([*left, *right]) if node.function == "*" else None)

    def power(self, node: Call, adding: bool) -> _Terms:
        base, exponent = node.arguments
        found = self.terms(base, adding)
        terms = list(found.values())
        power = exponent.value if isinstance(exponent, Constant) else None
        # R reads x^2 as x, which nobody who writes it means.
        if len(terms) < 2 or not isinstance(power, int) or power < 1:
            raise UserError(f"in a formula, ^ crosses terms. For a power, write I({node}).")
        for _ in range(min(power, len(terms)) - 1):
            found = _keyed(one + other for one in terms for other in found.values())
        return found


def _keyed(terms: Iterable[Term], found: _Terms | None = None) -> _Terms:
    """Add terms to those found, without repeats."""
    found = {} if found is None else found
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MOST_TERMS:
            raise UserError(f"so many predictors give over {MOST_TERMS:,} coefficients.")
    return found


def _joined(terms: list[Term]) -> Term:
    return tuple(factor for term in terms for factor in term)


def _is_membership(node: Call) -> bool:
    return node.function == "%in%" and function_name(node.arguments[1]) == "c"


def _refuse_loose(node: Call) -> None:
    """An operator that binds more loosely than + would swallow the terms beside it."""
    if node.function in BARS and not node.bracketed:
        raise UserError("a group term is added on its own, in brackets: + (1 | group).")
    is_loose = BINDING.get(node.function, BINDING["+"]) < BINDING["+"]
    swallows = node.function == "!" and function_name(node.arguments[0]) in ("+", "-")
    if ((is_loose or swallows) and not node.bracketed) or _is_membership(node):
        raise UserError(f"in a formula, a condition goes inside I(), as in I(x > 5): {node}.")

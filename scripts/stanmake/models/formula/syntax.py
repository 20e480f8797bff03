"""A formula in brms's syntax: a left side with its additions, and a right side of terms."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stanmake.data.nodes import BINDING, Call, Node, function_name, parts_of
from stanmake.data.parser import read_tree
from stanmake.errors import UserError, shorten
from stanmake.models.formula.algebra import BARS as BARS
from stanmake.models.formula.algebra import INTERCEPT as INTERCEPT
from stanmake.models.formula.algebra import Term as Term
from stanmake.models.formula.algebra import claim as claim
from stanmake.models.formula.algebra import expand

# What brms and mgcv have. One of these that no kind of term has claimed is refused by name.
UNSUPPORTED = {
    *("s", "t2", "te", "ti", "gp", "mo", "mi", "cs", "mm", "mmc", "ma", "arma", "car", "sar"),
    *("cosy", "unstr", "fcor", "mvbind", "nlf", "thres", "subset", "dec", "me", "Surv"),
}
OWN_PROGRAM = "Write this model as your own Stan program (stan: FILE)."
KEYS_FOR_OPTIONS = {"nl": "nonlinear: true", "family": "a family", "rescor": "rescor: true"}
LONGEST = 20_000
DEEPEST = 120


@dataclass(frozen=True)
class FormulaSyntax:
    left: Node
    # By the function's name, such as trials(n) in `y | trials(n) ~ x`.
    additions: dict[str, Call]
    right: Node
    # All that stands before the ~.
    left_as_typed: str

    @cached_property
    def terms(self) -> list[Term]:
        """The right side expanded. Groups, offsets and the like are there for `claim` to take."""
        return expand(self.right)


def read_formulas(texts: Iterable[str]) -> list[FormulaSyntax]:
    """One for each text, or several where it is bf(y ~ x, sigma ~ z)."""
    formulas: list[FormulaSyntax] = []
    for text in texts:
        if len(text) > LONGEST:
            raise UserError(f"a formula may have {LONGEST:,} characters at most.")
        if "~" not in text:
            raise _not_a_formula(text)
        formulas += map(_formula, _unwrapped(read_tree(" ".join(text.split()))))
    return formulas


def read_formula(text: str) -> FormulaSyntax:
    """The first formula of a text, which is that of the response."""
    return read_formulas([text])[0]


def _not_a_formula(text: str) -> UserError:
    return UserError(f"'{shorten(text)}' is not a formula. Write one like y ~ x + (1 | group).")


def _unwrapped(node: Node) -> list[Node]:
    if not isinstance(node, Call) or not node.arguments:
        return [node]
    is_wrapper = node.function in ("bf", "brmsformula", "mvbf", "lf", "formula", "as.formula")
    if node.function == "set_rescor":
        raise UserError("in place of set_rescor(), give the model rescor: true, or false.")
    if is_wrapper and node.named:
        key = KEYS_FOR_OPTIONS.get(option := node.named[0][0])
        remedy = f" Give the model {key}." if key else ""
        raise UserError(f"{node.function}() takes formulas alone, not '{option} ='.{remedy}")
    is_added = function_name(node.arguments[-1]) in ("bf", "lf", "set_rescor")
    if is_wrapper or (node.function == "+" and is_added):
        return [formula for part in node.arguments for formula in _unwrapped(part)]
    return [node]


def _formula(node: Node) -> FormulaSyntax:
    refuse_unsupported(node)
    if (
        not isinstance(node, Call)
        or node.function != "~"
        or function_name(node.arguments[0]) == "~"
    ):
        raise _not_a_formula(node.typed)
    left, right = node.arguments
    if max(_depth(left, is_terms=False), _depth(right, is_terms=True)) > DEEPEST:
        raise UserError(f"a term may chain {DEEPEST} operations at most. Derive it under prepare.")
    added: list[Node] = []
    while isinstance(left, Call) and left.function == "|" and not left.bracketed:
        left, more = left.arguments
        added = summands(more) + added
    is_pair = len(parts_of(left)) == 2 and "trials" not in map(function_name, added)
    if isinstance(left, Call) and left.function == "cbind" and is_pair:
        left, trials = _successes_and_trials(left)
        added.append(Call("trials", (trials,), typed=f"trials({trials})"))
    additions: dict[str, Call] = {}
    for call in added:
        if not isinstance(call, Call) or call.function in additions:
            raise UserError(
                f"cannot use '{call}' after |. Write calls such as trials(n), once each."
            )
        additions[call.function] = call
    return FormulaSyntax(left, additions, right, node.arguments[0].typed)


def _depth(tree: Node, is_terms: bool) -> int:
    """How far a recursion through it must go. A sum of terms is read in a loop."""
    deepest, waiting = 0, [(tree, 0, is_terms)]
    while waiting:
        node, depth, is_terms = waiting.pop()
        is_terms = is_terms and function_name(node) in BINDING
        depth += 0 if is_terms and function_name(node) in ("+", "-") else 1
        deepest = max(deepest, depth)
        waiting += [(part, depth, is_terms) for part in parts_of(node)]
    return deepest


def summands(node: Node) -> list[Node]:
    if isinstance(node, Call) and node.function == "+":
        return [summand for part in node.arguments for summand in summands(part)]
    return [node]


def _successes_and_trials(call: Call) -> tuple[Node, Node]:
    given = call.bind("successes", "failures", required=2)
    successes, failures = given["successes"], given["failures"]
    if function_name(failures) == "-" and parts_of(failures)[1:] == (successes,):
        return successes, parts_of(failures)[0]
    return successes, Call("+", (successes, failures))


def refuse_unsupported(node: Node) -> None:
    if (function := function_name(node)) in UNSUPPORTED:
        instead = "For a surface, use t2(x, z). Or: " if function in ("te", "ti") else ""
        raise UserError(f"{function}() is not supported here. {instead}{OWN_PROGRAM}")


def bare(node: Node) -> str:
    """A node as the user typed it, without backticks: what its parameters are named after."""
    return (node.typed or str(node)).replace("`", "")

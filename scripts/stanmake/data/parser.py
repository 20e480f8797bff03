"""The one parser of formulas and expressions, with R's precedence."""

import re
from collections.abc import Iterable
from dataclasses import replace

from stanmake.data.nodes import (
    BINDING,
    COMPARISONS,
    PREFIX_BINDING,
    TRUTHS,
    Call,
    Constant,
    Name,
    Node,
)
from stanmake.errors import UserError, shorten

WORD = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
TOKEN = re.compile(
    r"""\s*(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'|[“‘](?P<curly>[^”’]*)[”’]|`(?P<odd>[^`]+)`"""
    r"|(?P<number>(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?"
    r"|(?P<symbol>not\s+in\b|(?:and|or|not|in|if|else)(?![\w.])|%in%|%/%|%%|[=!<>]=|\*\*|//|&&|\|\|)"
    rf"|(?:(?:base|stats|splines|brms|lme4|mgcv|dplyr|lubridate)::)?(?P<word>{WORD}(?:::{WORD})?)"
    r"|(?P<sign>\S)|(?P<end>$))"
)
SPELLINGS = {"**": "^", "&&": "&", "and": "&", "or": "|", "not": "!"}
SPELLINGS |= {"−": "-", "–": "-", "≥": ">=", "≤": "<="}
CONSTANTS: dict[str, bool | float | None] = {**TRUTHS, "NA": None, "Inf": float("inf")}
# After these options, T and F are truth values, whatever columns the table has.
FLAGS = {"raw", "simple", "na.rm", "center", "scale", "sigma", "intercept", "cor", "nl", "drop"}
FLAGS |= {"ordered", "right", "include.lowest", "fixed", "perl", "ignore.case"}
CLOSERS = {"(": ")", "[": "]"}
DEEPEST = 100


def read_tree(text: str, exact_names: Iterable[str] = ()) -> Node:
    """`exact_names`, such as `care[mown]`, win over any other reading."""
    parser = _Parser(text, exact_names)
    tree = parser.expression()
    if parser.kind != "end":
        raise parser.mistake()
    return tree


class _Parser:
    """Precedence climbing. `kind` and `token` describe what comes after `position`."""

    def __init__(self, text: str, exact_names: Iterable[str]) -> None:
        self.text = text
        odd = (name for name in exact_names if not name.isidentifier() and name in text)
        self.exact_names = sorted(odd, key=len, reverse=True)
        self.depth = 0
        self.move_to(0)

    def move_to(self, position: int) -> None:
        match = TOKEN.match(self.text, position)
        assert match and match.lastgroup
        self.position, self.token_end = position, match.end()
        self.start = match.end() - len(match[0].lstrip())
        self.kind, self.token = match.lastgroup, match[match.lastgroup]
        is_symbol = self.kind in ("symbol", "sign")
        self.symbol = SPELLINGS.get(self.token, " ".join(self.token.split())) if is_symbol else ""

    def advance(self) -> None:
        self.move_to(self.token_end)

    def accept(self, symbol: str) -> bool:
        if found := self.symbol == symbol:
            self.advance()
        return found

    def written(self, node: Node, start: int) -> Node:
        return replace(node, typed=self.text[start : self.position])

    def expression(self, tighter_than: int = 0) -> Node:
        self.depth += 1
        if self.depth > DEEPEST:
            raise UserError(f"cannot read '{shorten(self.text)}': it is nested too deeply.")
        start, left = self.start, self.operand()
        compared: Node | None = None
        while BINDING.get(operator := self.symbol, 0) > tighter_than:
            self.advance()
            if operator == "if":
                left = self.written(self.choice(left), start)
                continue
            # Only a power groups from the right.
            right = self.expression(BINDING[operator] - 1 if operator == "^" else BINDING[operator])
            if operator in COMPARISONS and compared:
                left = Call("&", (left, Call(operator, (compared, right))))
            else:
                left = Call(operator, (left, right))
            left = self.written(left, start)
            compared = right if operator in COMPARISONS else None
        self.depth -= 1
        return left

    def choice(self, yes: Node) -> Node:
        test = self.expression(BINDING["if"])
        if not self.accept("else"):
            raise self.mistake()
        return Call("ifelse", (test, yes, self.expression(BINDING["~"])))

    def operand(self) -> Node:
        start = self.start
        node = self.exact_name() or self.atom()
        while self.accept("["):
            node = self.written(Call("[", (node, *self.items("]"))), start)
        return node

    def exact_name(self) -> Node | None:
        for name in self.exact_names:
            end = self.start + len(name)
            if self.text.startswith(name, self.start) and not re.match(r"\w", self.text[end:]):
                self.move_to(end)
                return Name(name, typed=name)
        return None

    def atom(self) -> Node:
        start, kind, token = self.start, self.kind, self.token
        # Users of pandas write ~ for "not".
        symbol = "!" if self.symbol == "~" else self.symbol
        if kind == "end" or (symbol and symbol not in (*PREFIX_BINDING, *CLOSERS)):
            raise self.mistake()
        self.advance()
        node: Node
        if symbol in PREFIX_BINDING:
            node = Call(symbol, (self.expression(PREFIX_BINDING[symbol]),))
        elif symbol:
            items = self.items(CLOSERS[symbol])
            if symbol == "(" and len(items) == 1:
                return replace(items[0], bracketed=True)
            node = Call("c", items)
        elif kind == "number":
            is_whole = token.replace("_", "").isdigit() and len(token) < 19
            node = Constant(int(token) if is_whole else float(token))
        elif kind == "word" and self.accept("("):
            node = self.call(token)
        elif kind == "word" and token in CONSTANTS:
            node = Constant(CONSTANTS[token])
        else:
            node = Name(token) if kind in ("word", "odd") else Constant(token)
        return self.written(node, start)

    def items(self, closer: str) -> tuple[Node, ...]:
        found = []
        while not self.accept(closer):
            found.append(self.expression())
            self.end_item(closer)
        return tuple(found)

    def call(self, function: str) -> Call:
        arguments, named = [], dict[str, Node]()
        while not self.accept(")"):
            value = self.expression()
            if isinstance(value, Name) and value.name not in named and self.accept("="):
                name, value = value.name, self.expression()
                if name in FLAGS and value in (Name("T"), Name("F")):
                    value = Constant(value == Name("T"), typed=value.typed)
                named[name] = value
            else:
                arguments.append(value)
            self.end_item(")")
        return Call(function, tuple(arguments), tuple(named.items()))

    def end_item(self, closer: str) -> None:
        if self.symbol != closer and not self.accept(","):
            raise self.mistake()

    def mistake(self) -> UserError:
        signs = [match["sign"] for match in TOKEN.finditer(self.text)]
        unpaired = any(signs.count(one) != signs.count(other) for one, other in CLOSERS.items())
        if unpaired or {*signs} & {*"`'\""}:
            reason = "a bracket, quote or backtick has no partner."
        elif self.kind == "end":
            reason = "it ends too soon."
        elif self.symbol == "=":
            reason = "write == for equality."
        elif self.symbol == "$":
            reason = "name the column alone, with no $."
        else:
            reason = (
                f"'{shorten(self.text[self.start :], 20)}' is out of place. Join parts with an "
                "operator, quote text, and put backticks round a name with spaces or signs."
            )
        return UserError(f"cannot read '{shorten(self.text)}': {reason}")

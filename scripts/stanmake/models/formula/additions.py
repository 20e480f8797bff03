"""What follows the bar on a formula's left: trials, errors, rates, weights and limits."""

from collections.abc import Mapping

import numpy as np

from stanmake.data.functions import as_numbers
from stanmake.data.levels import encode
from stanmake.data.nodes import Node, flag
from stanmake.data.table import Table
from stanmake.errors import UserError, suggest
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.families.base import Family, LimitableFamily, Support
from stanmake.models.formula.syntax import OWN_PROGRAM, FormulaSyntax, bare, refuse_unsupported

# Arrays with one entry, or one row of entries, for each row of a table.
Rows = dict[str, np.ndarray]
Additions = Mapping[str, Expression]
# Each function's arguments, as brms names them; the first is kept under the function's name.
ARGUMENTS = {
    "trials": ("x",),
    "se": ("x", "sigma"),
    "rate": ("denom",),
    "weights": ("x",),
    "cens": ("x", "y2"),
    "trunc": ("lb", "ub"),
}
ONLY_FOR = {
    "trials": ("binomial", "beta_binomial", "zero_inflated_binomial", "multinomial"),
    "se": ("gaussian", "student"),
    "rate": ("poisson", "negbinomial"),
}
KNOWN = {
    "trials": ("a whole number, 0 or more", lambda n: (n >= 0) & (n % 1 == 0)),
    "se": ("above 0", lambda error: error > 0),
    "rate": ("above 0", lambda rate: rate > 0),
    "weights": ("0 or more", lambda weight: weight >= 0),
}
SIDES = ("none", "left", "right", "interval")
SIDE_CODES = {"0": "none", "-1": "left", "1": "right", "2": "interval"}


def read_additions(syntax: FormulaSyntax) -> dict[str, Node]:
    """Trees by name: trials, se, rate, weights, cens, y2, lb and ub."""
    found: dict[str, Node] = {}
    for function, call in syntax.additions.items():
        refuse_unsupported(call)
        if function not in ARGUMENTS:
            raise UserError(f"cannot use '{call}' after |. {suggest(function, ARGUMENTS)}")
        names = ARGUMENTS[function]
        given = call.bind(*names, required=0 if function == "trunc" else 1)
        if not given:
            raise UserError("write trunc(lb = LOW, ub = HIGH).")
        if function != "trunc":
            found[function] = given.pop(names[0])
        found |= {name: tree for name, tree in given.items() if name != "sigma"}
    return found


def has_sigma(syntax: FormulaSyntax) -> bool:
    """Known errors take sigma's place, unless se(s, sigma = TRUE) asks for both."""
    if "se" not in syntax.additions:
        return True
    given = syntax.additions["se"].bind(*ARGUMENTS["se"])
    return "sigma" in given and flag(given["sigma"])


def refuse_mismatches(syntax: FormulaSyntax, family: Family) -> None:
    name, added = family.name, syntax.additions
    if family.has_trials and not family.has_parts and "trials" not in added:
        raise UserError(
            f"{name} needs the number of trials: {bare(syntax.left)} | trials(COLUMN) ~ ... "
            "For yes or no, use the family bernoulli."
        )
    for function, names in ONLY_FOR.items():
        if function in added and name not in names:
            raise UserError(f"{function}() goes with the family {' or '.join(names)}, not {name}.")
    if added.keys() & {"cens", "trunc"} and not isinstance(family, LimitableFamily):
        raise UserError(
            f"cens() and trunc() need numbers on a line, which the responses of {name} are not. "
            f"{OWN_PROGRAM}"
        )


def known_values(name: str, expression: Expression, table: Table) -> np.ndarray:
    values, (words, holds) = expression.numbers(table), KNOWN[name]
    table.refuse(~holds(values), f"{name}({expression.text}) must be {words}. Correct these rows.")
    return values


def truncation(additions: Additions, support: Support, known: Rows, table: Table) -> Rows:
    """The interval (cut_low, cut_high], open where it cuts nothing off."""
    if not additions.keys() & {"lb", "ub"}:
        return {}
    low, high = (
        interval_ends(additions[name], table) if name in additions else np.full(len(table), end)
        for name, end in (("lb", -np.inf), ("ub", np.inf))
    )
    table.refuse(low >= high, "trunc() needs lb below ub.")
    if support.discrete:
        low, high = np.ceil(low) - 1, np.floor(high)
    low, high = _opened(low, high, support, known, has_low_end=True)
    return {"cut_low": low, "cut_high": high}


def censored_sides(marks: Expression, table: Table) -> np.ndarray:
    """One of SIDES for each row."""
    codes, labels = encode(marks.values(table))
    words = [SIDE_CODES.get(text, text.casefold()) for text in labels]
    if {"true", "false"} & set(words):
        raise UserError(
            f"cens({marks.text}) holds TRUE or FALSE, which does not say on which side a row is"
            f' censored. Write cens(ifelse({marks.text}, "left", "none")) if the true value is at'
            ' most the one given, or "right" if it is above.'
        )
    sides = np.array(words)[codes]
    table.refuse(
        ~np.isin(sides, SIDES), f"{marks.text} must be left, none, right or interval (-1, 0, 1, 2)."
    )
    return sides


def censoring(
    additions: Additions, sides: np.ndarray, support: Support, rows: Rows, table: Table
) -> Rows:
    """The interval (censor_low, censor_high] that each censored row lies in, and its `y`.

    Others have no ends. An interval may start at the edge of the family's range, where no value
    lies: its `y` is then one inside it, which only scales the default priors.
    """
    y, censored, ranged = rows["y"], sides != "none", sides == "interval"
    low = np.where(ranged | (sides == "right"), y, -np.inf)
    high = np.where(sides == "left", y, np.inf)
    if ranged.any():
        if "y2" not in additions:
            raise UserError(
                f"intervals need their upper end: cens({additions['cens'].text}, COLUMN)."
            )
        high[ranged] = interval_ends(additions["y2"], table.take(ranged))
    low = np.maximum(low, rows.get("cut_low", -np.inf))
    high = np.minimum(high, rows.get("cut_high", np.inf))
    table.refuse(
        censored & (low >= np.minimum(high, rows.get("trials", support.high))),
        "the censored interval holds no possible value. Correct these rows.",
    )
    at_edge = ranged & (y == (support.low - 1 if support.discrete else support.low))
    top = np.minimum(high, support.high)
    y = np.where(at_edge, top if support.discrete or support.low < 0 else (y + top) / 2, y)
    low, high = np.where(censored, low, -np.inf), np.where(censored, high, np.inf)
    low, high = _opened(low, high, support, rows, has_low_end=False)
    return {"y": y, "censored": censored, "censor_low": low, "censor_high": high}


def interval_ends(expression: Expression, table: Table) -> np.ndarray:
    """Numbers that may be infinite."""
    values = as_numbers(expression.values(table), expression.text)
    table.refuse(np.isnan(values), f"{expression.text} is not a number. Correct these rows.")
    return values


def _opened(
    low: np.ndarray, high: np.ndarray, support: Support, known: Rows, has_low_end: bool
) -> tuple[np.ndarray, np.ndarray]:
    # A start at the edge of the range shuts out any value that has a probability there.
    shuts_out = support.discrete or (support.low in support.closed and not has_low_end)
    is_idle = low < support.low if shuts_out else low <= support.low
    most = known.get("trials", support.high)
    return np.where(is_idle, -np.inf, low), np.where(high >= most, np.inf, high)

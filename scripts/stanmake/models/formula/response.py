"""A formula's left side: the response, its family, and what is known of each of its values."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanmake.data.functions import is_text
from stanmake.data.levels import label, recode
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError, counted, listing
from stanmake.models.formula import additions
from stanmake.models.formula.additions import Rows as Rows
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.families import find_family
from stanmake.models.formula.families.base import Family, Parameter
from stanmake.models.formula.response_scale import ResponseScale, find_scale
from stanmake.models.formula.syntax import FormulaSyntax, bare
from stanmake.models.formula.variables import ordered_levels, scale_levels
from stanmake.study.schema import Settings

LARGEST_COUNT = 2**31 - 1
MOST_CATEGORIES = 100
CENSORED_WORDS = {
    "left": "left-censored (at most the value given)",
    "right": "right-censored (above the value given)",
    "interval": "censored to an interval",
}


@dataclass(frozen=True)
class Response:
    family: Family
    text: str
    additions: additions.Additions
    # The way back to the table's column. A count or a category has none.
    scale: ResponseScale | None
    # The names of its values, where those are categories.
    levels: tuple[str, ...]
    has_sigma: bool
    # The trials and the standard error of a new row that gives none.
    typical: dict[str, float]
    notes: tuple[str, ...] = ()

    @property
    def column(self) -> str:
        return self.scale.column if self.scale else self.text

    @property
    def is_ordinal(self) -> bool:
        return self.family.is_ordinal

    @property
    def is_truncated(self) -> bool:
        return bool(self.additions.keys() & {"lb", "ub"})

    @property
    def is_logged(self) -> bool:
        """Whether mu is on the scale of the column's logarithm."""
        return self.family.is_logged or (self.scale is not None and self.scale.is_logged)

    @property
    def parameters(self) -> list[Parameter]:
        return [p for p in self.family.parameters if self.has_sigma or p.name != "sigma"]

    def original(self, values: np.ndarray) -> np.ndarray:
        return self.scale.original(values) if self.scale else values

    def held_columns(self) -> list[str]:
        held = (self.additions[name] for name in ("rate", "lb", "ub") if name in self.additions)
        return [name for expression in held for name in expression.columns]

    def new_rows(self, table: Table, to_draw: bool) -> Rows:
        """What `expected` needs to know of new rows, or what drawing a response does."""
        rows = {}
        wanted = ["rate", "trials", "se"] if to_draw or self.is_truncated else ["rate"]
        for name in (name for name in wanted if name in self.additions):
            expression = self.additions[name]
            if name in self.typical and not all(map(table.has, expression.columns)):
                rows[name] = np.full(len(table), self.typical[name])
            else:
                rows[name] = additions.known_values(name, expression, table)
        return rows | additions.truncation(self.additions, self.family.support, rows, table)

    def saved(self) -> dict[str, Any]:
        return {
            "family": self.family.name,
            "text": self.text,
            "additions": {name: added.to_json() for name, added in self.additions.items()},
            "scale": self.scale and [self.scale.column, [list(step) for step in self.scale.steps]],
            "levels": list(self.levels),
            "has_sigma": self.has_sigma,
            "typical": self.typical,
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        return cls(
            find_family(saved["family"]),
            saved["text"],
            {name: Expression.from_json(added) for name, added in saved["additions"].items()},
            saved["scale"] and ResponseScale(*saved["scale"]),
            tuple(saved["levels"]),
            saved["has_sigma"],
            saved["typical"],
        )


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    return {name: values[chosen] for name, values in rows.items()}


def read_response(
    syntax: FormulaSyntax, family: Family, table: Table, whole: Table, settings: Settings
) -> tuple[Response, Rows]:
    """Among the rows, `y` is what the family is of, and `raw` what the table holds."""
    trees = additions.read_additions(syntax)
    additions.refuse_mismatches(syntax, family)
    added = {name: Expression.learn(tree, whole) for name, tree in trees.items()}
    text, expression = bare(syntax.left), Expression.learn(syntax.left, whole)
    scale = _scale(expression, text, family, whole)
    levels = _levels(expression.values(whole), text, family, settings)
    rows = {
        name: additions.known_values(name, added[name], table)
        for name in additions.KNOWN
        if name in added
    }
    typical = {"se": float(rows["se"].mean())} if "se" in rows else {}
    if "trials" in rows:
        typical["trials"] = float(np.ceil(np.median(rows["trials"])))
    response = Response(family, text, added, scale, levels, additions.has_sigma(syntax), typical)
    values = expression.values(table)
    rows["raw"] = table.values(response.column) if scale else values
    if levels:
        rows["y"] = recode(values, levels, text) + (1.0 if family.is_ordinal else 0.0)
    else:
        is_censored = "cens" in added
        rows["y"] = (
            additions.interval_ends(expression, table) if is_censored else expression.numbers(table)
        )
    rows |= additions.truncation(added, family.support, rows, table)
    if "cens" in added:
        sides = additions.censored_sides(added["cens"], table)
        rows |= additions.censoring(added, sides, family.support, rows, table)
        response = replace(response, notes=_censoring_notes(text, sides))
    _check_range(response, rows, table)
    return response, rows


def _scale(expression: Expression, text: str, family: Family, table: Table) -> ResponseScale | None:
    if family.support.discrete:
        return None
    scale = find_scale(expression, table)
    if not scale.is_linear and family.name not in ("gaussian", "student"):
        raise UserError(
            f"a response such as {text} goes with gaussian or student. "
            "For other families, derive the column under prepare."
        )
    return scale


def _levels(values: np.ndarray, text: str, family: Family, settings: Settings) -> tuple[str, ...]:
    if family.is_ordinal:
        levels, most = scale_levels(values, text, settings), MOST_CATEGORIES
    elif family.name == "bernoulli" and is_text(values):
        levels, most = ordered_levels(values, text, settings), 2
    else:
        return ()
    if not 2 <= len(levels) <= most:
        raise UserError(
            f"{family.name} needs {2 if most == 2 else f'2 to {most}'} levels, and {text} has "
            f"{len(levels):,}: {listing(levels)}."
        )
    if family.is_ordinal and is_text(values) and not same_name(text, settings.levels):
        raise UserError(
            f"the order of {text}'s levels cannot be told. Give it, lowest first, as "
            f"levels: {{{text}: [{listing(levels)}]}}."
        )
    return tuple(levels)


def _censoring_notes(text: str, sides: np.ndarray) -> tuple[str, ...]:
    counts = Counter(sides.tolist())
    parts = [
        f"{counted(counts[s], 'row')} {words}" for s, words in CENSORED_WORDS.items() if counts[s]
    ]
    return (f"{text} has {' and '.join(parts) or 'no censored row'}, of {len(sides):,}.",)


def _check_range(response: Response, rows: Rows, table: Table) -> None:
    y, family, support = rows["y"], response.family, response.family.support

    def refuse(wrong: np.ndarray, problem: str) -> None:
        found = listing(map(label, y[wrong][:3]))
        table.refuse(wrong, f"{response.text} (found {found}) {problem}")

    remedy = "Correct these rows, or choose another family."
    refuse(np.isinf(y), "is not a finite number. Correct or filter these rows.")
    refuse(~support.holds(y), f"must be {support.words} for {family.name}. {remedy}")
    if support.discrete:
        largest = np.maximum(y, rows.get("trials", 0))
        refuse(largest > LARGEST_COUNT, f"or its trials is too large a count. {remedy}")
    if "trials" in rows:
        trials = response.additions["trials"].text
        refuse(y > rows["trials"], f"has more successes than trials ({trials}). Correct it.")
    if "cut_low" in rows:
        outside = (y < rows["cut_low"] + support.discrete) | (y > rows["cut_high"])
        refuse(outside, "lies outside its truncation. Correct these rows, or trunc().")

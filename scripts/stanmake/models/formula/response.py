"""A formula's left side: the response, its family, and what is known of each of its values."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from stanmake.data.functions import is_text
from stanmake.data.levels import order_of, recode
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError, counted, listing
from stanmake.models.formula import additions
from stanmake.models.formula.additions import Rows as Rows
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.families import find_family
from stanmake.models.formula.families.base import Family, Parameter
from stanmake.models.formula.parts import part_rows, read_parts
from stanmake.models.formula.ranges import check_range, refuse_words
from stanmake.models.formula.response_scale import ResponseScale, find_scale
from stanmake.models.formula.syntax import FormulaSyntax, bare
from stanmake.models.formula.variables import ordered_levels, scale_levels
from stanmake.study.schema import Settings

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
    # The names of its values, where those are categories; or of its parts.
    levels: tuple[str, ...]
    has_sigma: bool
    # The trials and the standard error of a new row that gives none.
    typical: dict[str, float]
    notes: tuple[str, ...] = ()
    # The mean of the table's responses, which some default priors follow.
    size: float = 1.0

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
        own = self.family.parameters_for(self.size)
        return [parameter for parameter in own if self.has_sigma or parameter.name != "sigma"]

    @property
    def outcomes(self) -> tuple[str, ...]:
        """Its levels, where each has an expected value of its own."""
        return self.levels if self.is_ordinal or self.family.is_stacked else ()

    @property
    def has_moments(self) -> bool:
        """Whether the family's mean and variance are those of a row's response."""
        return not (self.outcomes or self.is_truncated or self.family.is_circular)

    def shares(self, rows: Rows) -> np.ndarray:
        """Outcomes by rows."""
        if self.family.has_parts:
            return rows["y"].T / rows.get("trials", np.ones(1)).clip(1)
        return np.equal.outer(np.arange(1, len(self.levels) + 1), rows["y"]).astype(float)

    def arguments(self, modelled: Collection[str]) -> list[str]:
        """The family's arguments as an equation shows them, given those that have a formula."""
        family, added = self.family, {name: own.text for name, own in self.additions.items()}
        spelled = {}
        if self.is_ordinal:
            spelled["μ"] = "disc × (thresholds − μ)" if "disc" in modelled else "thresholds − μ"
        if "se" in added:
            spelled["sigma"] = f"√(sigma² + {added['se']}²)" if self.has_sigma else added["se"]
        if "rate" in added:
            spelled |= {name: f"{name} × {added['rate']}" for name in ("μ", "shape")}
        trials = [added.get("trials", " + ".join(self.levels))] if family.has_trials else []
        names = ["μ", *(parameter.name for parameter in family.parameters)]
        cuts = ["cut"] if family.has_cuts else []
        return [*trials, *(spelled.get(name, name) for name in names), *cuts]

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
        if to_draw and "trials" in self.typical and "trials" not in rows:
            rows["trials"] = np.full(len(table), self.typical["trials"])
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
    trees, parts = additions.read_additions(syntax), read_parts(syntax.left, family)
    additions.refuse_mismatches(syntax, family)
    added = {name: Expression.learn(tree, whole) for name, tree in trees.items()}
    rows = {
        name: additions.known_values(name, added[name], table)
        for name in additions.KNOWN
        if name in added
    }
    text = bare(syntax.left)
    response = Response(family, text, added, None, tuple(parts), additions.has_sigma(syntax), {})
    if parts:
        rows |= part_rows(parts, family, rows, table, whole)
    else:
        expression = Expression.learn(syntax.left, whole)
        levels = _levels(expression.values(whole), text, family, settings)
        response = replace(response, levels=levels, scale=_scale(expression, text, family, whole))
        rows |= _column_rows(response, expression, table)
    rows |= additions.truncation(added, family.support, rows, table)
    if "cens" in added:
        sides = additions.censored_sides(added["cens"], table)
        rows |= additions.censoring(added, sides, family.support, rows, table)
        response = replace(response, notes=_censoring_notes(text, sides))
    check_range(family, text, added, rows, table)
    typical = {"se": float(rows["se"].mean())} if "se" in rows else {}
    if "trials" in rows:
        typical["trials"] = float(np.ceil(np.median(rows["trials"])))
    return replace(response, typical=typical, size=float(rows["y"].mean())), rows


def _column_rows(response: Response, expression: Expression, table: Table) -> Rows:
    values = expression.values(table)
    if response.levels:
        y = recode(values, response.levels, response.text) + (1.0 if response.outcomes else 0.0)
    elif "cens" in response.additions:
        y = additions.interval_ends(expression, table)
    else:
        y = expression.numbers(table)
    return {"raw": table.values(response.column) if response.scale else values, "y": y}


def _scale(expression: Expression, text: str, family: Family, table: Table) -> ResponseScale | None:
    if family.support.discrete:
        return None
    scale = find_scale(expression, table)
    if not scale.is_linear and family.name not in ("gaussian", "student"):
        raise UserError(
            f"a response such as {text} goes with gaussian or student. "
            "For other families, derive the column under prepare."
        )
    if scale.steps and family.is_circular:
        raise UserError(f"{family.name} needs a column of radians. Derive {text} under prepare.")
    return scale


def _levels(values: np.ndarray, text: str, family: Family, settings: Settings) -> tuple[str, ...]:
    if family.is_ordinal:
        levels, most = scale_levels(values, text, settings), MOST_CATEGORIES
    elif family.is_stacked:
        levels, most = ordered_levels(values, text, settings), MOST_CATEGORIES
    elif family.name == "bernoulli" and is_text(values):
        levels, most = ordered_levels(values, text, settings), 2
    else:
        refuse_words(values, text, family)
        return ()
    if not 2 <= len(levels) <= most:
        remedy = " For more, use categorical." if most == 2 and len(levels) > 2 else ""
        raise UserError(
            f"{family.name} needs {2 if most == 2 else f'2 to {most}'} levels, and {text} has "
            f"{len(levels):,}: {listing(levels)}.{remedy}"
        )
    if family.is_ordinal and not (_has_order(values) or same_name(text, settings.levels)):
        raise UserError(
            f"the order of {text}'s levels cannot be told. Give it, lowest first, as "
            f"levels: {{{text}: [{listing(levels)}]}}. If they have none, use categorical."
        )
    return tuple(levels)


def _has_order(values: np.ndarray) -> bool:
    """A factor in alphabetical order may never have been given one."""
    if not is_text(values):
        return True
    order = list(order_of(pd.unique(values)))
    return order not in (sorted(order), sorted(order, key=str.casefold))


def _censoring_notes(text: str, sides: np.ndarray) -> tuple[str, ...]:
    counts = Counter(sides.tolist())
    parts = [
        f"{counted(counts[s], 'row')} {words}" for s, words in CENSORED_WORDS.items() if counts[s]
    ]
    return (f"{text} has {' and '.join(parts) or 'no censored row'}, of {len(sides):,}.",)

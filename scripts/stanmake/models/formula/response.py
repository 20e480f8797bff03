"""A formula's left side: the response, its trials, errors, weights, censoring and truncation."""

import numpy as np

from stanmake.data.functions import is_text
from stanmake.data.levels import label, recode
from stanmake.data.nodes import Name, Node
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError, listing, suggest
from stanmake.models.formula.families.base import Family, LimitableFamily
from stanmake.models.formula.response_scale import find_scale
from stanmake.models.formula.syntax import OWN_PROGRAM, FormulaSyntax, bare, refuse_unsupported
from stanmake.models.formula.variables import Expression, ordered_levels
from stanmake.study.schema import Settings

# Arrays with one entry, or one row of entries, for each row of a table.
Rows = dict[str, np.ndarray]
ARGUMENTS = {
    "trials": ("trials",),
    "se": ("se",),
    "weights": ("weights",),
    "cens": ("cens", "y2"),
    "trunc": ("lb", "ub"),
}
CENSORING = {"none": 0, "0": 0, "false": 0, "left": -1, "-1": -1, "right": 1, "1": 1, "true": 1}
CENSORING |= {"interval": 2, "2": 2}
LARGEST_COUNT = 2**31 - 1
MOST_CATEGORIES = 100


def read_additions(syntax: FormulaSyntax) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for function, call in syntax.additions.items():
        refuse_unsupported(call)
        if function not in ARGUMENTS:
            raise UserError(f"cannot use '{call}' after |. {suggest(function, ARGUMENTS)}")
        given = call.bind(*ARGUMENTS[function], required=int(function != "trunc"))
        if not given:
            raise UserError("write trunc(lb = LOW, ub = HIGH).")
        found |= given
    return found


class Response:
    def __init__(
        self, syntax: FormulaSyntax, family: Family, table: Table, settings: Settings
    ) -> None:
        self.family = family
        self.text = bare(syntax.left)
        added = read_additions(syntax)
        self.additions = {name: Expression.learn(node, table) for name, node in added.items()}
        self.expression = Expression.learn(syntax.left, table)
        self.levels: list[str] = []
        self._refuse_mismatches(syntax)
        y = self._read(table, settings)
        self.rows: Rows = {"y": y} | self._known(table) | self.truncation(table)
        self._check_range(table)
        if "cens" in self.additions:
            self.rows |= self._censoring(table)

    def _refuse_mismatches(self, syntax: FormulaSyntax) -> None:
        name, added = self.family.name, syntax.additions
        if self.family.has_trials and "trials" not in added:
            raise UserError(
                f"{name} needs the number of trials: {syntax.left} | trials(COLUMN) ~ ... "
                "For yes or no, use the family bernoulli."
            )
        if "trials" in added and not self.family.has_trials:
            raise UserError(f"trials() goes with the family binomial or beta_binomial, not {name}.")
        if "se" in added and name not in ("gaussian", "student"):
            raise UserError(f"se() goes with the family gaussian or student, not {name}.")
        if added.keys() & {"cens", "trunc"} and not isinstance(self.family, LimitableFamily):
            raise UserError(f"cens() and trunc() are not supported for {name}. {OWN_PROGRAM}")

    def _read(self, table: Table, settings: Settings) -> np.ndarray:
        values = self.expression.values(table)
        self.is_truth = values.dtype == bool
        is_column = isinstance(self.expression.tree, Name)
        # A count or a category worked out from columns has no scale to go back to.
        self.scale = None
        if not self.family.support.discrete:
            self.scale = find_scale(self.expression, table)
            if not self.scale.is_linear and self.family.name not in ("gaussian", "student"):
                raise UserError(
                    f"a response such as {self.text} goes with gaussian or student. "
                    "For other families, derive the column under prepare."
                )
        self.column = self.scale.column if self.scale else self.text
        self.raw = table.values(self.column) if self.scale or is_column else values
        if self.family.name == "cumulative":
            return self._categories(values, settings, 2, MOST_CATEGORIES) + 1
        if self.family.name == "bernoulli" and is_text(values):
            return self._categories(values, settings, 2, 2)
        return self.expression.numbers(table)

    def _categories(
        self, values: np.ndarray, settings: Settings, few: int, most: int
    ) -> np.ndarray:
        self.levels = ordered_levels(values, self.text, settings)
        if not few <= len(self.levels) <= most:
            allowed = few if few == most else f"{few} to {most}"
            raise UserError(
                f"{self.family.name} needs {allowed} levels, and {self.text} has "
                f"{len(self.levels):,}: {listing(self.levels)}."
            )
        if most > 2 and is_text(values) and not same_name(self.text, settings.levels):
            raise UserError(
                f"the order of {self.text}'s levels cannot be told. Give it, lowest first, as "
                f"levels: {{{self.text}: [{listing(self.levels)}]}}."
            )
        return recode(values, self.levels, self.text).astype(float)

    def _known(self, table: Table) -> Rows:
        checks = {
            "trials": ("a whole number, 0 or more", lambda n: (n >= 0) & (n % 1 == 0)),
            "se": ("above 0", lambda error: error > 0),
            "weights": ("0 or more", lambda weight: weight >= 0),
        }
        known = {}
        for name in (name for name in checks if name in self.additions):
            known[name] = self.additions[name].numbers(table)
            words, holds = checks[name]
            text = self.additions[name].text
            table.refuse(
                ~holds(known[name]), f"{name}({text}) must be {words}. Correct these rows."
            )
        return known

    def known_or_typical(self, table: Table) -> Rows:
        rows = {}
        for name in {"trials", "se"} & self.additions.keys():
            if all(map(table.has, self.additions[name].columns)):
                rows[name] = self.additions[name].numbers(table)
            else:
                own = self.rows[name]
                typical = own.mean() if name == "se" else np.ceil(np.median(own))
                rows[name] = np.full(len(table), typical)
        return rows

    def truncation(self, table: Table) -> Rows:
        """The interval (cut_low, cut_high], open where it cuts nothing off."""
        if not self.additions.keys() & {"lb", "ub"}:
            return {}
        low, high = (
            self.additions[name].numbers(table)
            if name in self.additions
            else np.full(len(table), end)
            for name, end in (("lb", -np.inf), ("ub", np.inf))
        )
        table.refuse(low >= high, "trunc() needs lb below ub.")
        if self.family.support.discrete:
            low, high = np.ceil(low) - 1, np.floor(high)
        return dict(zip(("cut_low", "cut_high"), self._opened(low, high), strict=True))

    def _opened(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        support = self.family.support
        idle = low < support.low if support.discrete else low <= support.low
        return np.where(idle, -np.inf, low), np.where(high >= support.high, np.inf, high)

    def _check_range(self, table: Table) -> None:
        y, support = self.rows["y"], self.family.support

        def refuse(rows: np.ndarray, problem: str) -> None:
            found = listing(map(label, y[rows][:3]))
            table.refuse(rows, f"{self.text} (found {found}) {problem}")

        remedy = "Correct these rows, or choose another family."
        refuse(~support.holds(y), f"must be {support.words} for {self.family.name}. {remedy}")
        if support.discrete:
            largest = np.maximum(y, self.rows.get("trials", 0))
            refuse(largest > LARGEST_COUNT, f"or its trials is too large a count. {remedy}")
        if "trials" in self.rows:
            trials = self.additions["trials"].text
            refuse(
                y > self.rows["trials"], f"has more successes than trials ({trials}). Correct it."
            )
        if "cut_low" in self.rows:
            low = self.rows["cut_low"] + support.discrete
            outside = (y < low) | (y > self.rows["cut_high"])
            refuse(outside, "lies outside its truncation. Correct these rows, or trunc().")

    def _censoring(self, table: Table) -> Rows:
        """The interval that each censored row lies in. Others have no ends."""
        marks, y = self.additions["cens"], self.rows["y"]
        kinds = np.array([CENSORING.get(label(m).lower(), 9) for m in marks.values(table)])
        table.refuse(
            kinds == 9, f"{marks.text} must be left, none, right or interval (-1, 0, 1, 2)."
        )
        low, high = np.where(kinds > 0, y, -np.inf), np.where(kinds < 0, y, np.inf)
        if (ranged := kinds == 2).any():
            if "y2" not in self.additions:
                raise UserError(f"intervals need their upper end: cens({marks.text}, COLUMN).")
            high[ranged] = self.additions["y2"].numbers(table.take(ranged))
        low = np.maximum(low, self.rows.get("cut_low", -np.inf))
        high = np.minimum(high, self.rows.get("cut_high", np.inf))
        table.refuse(
            (kinds != 0) & (low >= np.minimum(high, self.rows.get("trials", np.inf))),
            "the censored interval holds no possible value. Correct these rows.",
        )
        low, high = self._opened(np.where(kinds, low, -np.inf), np.where(kinds, high, np.inf))
        return {"censored": kinds != 0, "censor_low": low, "censor_high": high}

"""Which levels of a group a row belongs to, and with what weights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanmake.data.levels import combine, encode, label, recode
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.group_syntax import GroupSyntax
from stanmake.models.formula.variables import ordered_levels
from stanmake.study.schema import Settings

MOST_LEVELS = 50_000
MOST_STRATA = 30


@dataclass(frozen=True)
class Membership:
    """A row has one level, which its columns name together; or, in mm(), one in each column."""

    columns: tuple[str, ...]
    levels: list[str]
    # For mm(): each column's weight, and whether a row's are scaled to add up to 1.
    weights: tuple[Expression, ...] = ()
    scaled: bool = True
    # For gr(g, by = x): that column, and how many levels each of its own has. They lie in order.
    by: str | None = None
    strata: dict[str, int] | None = None

    @classmethod
    def learn(cls, syntax: GroupSyntax, table: Table, whole: Table, settings: Settings) -> Self:
        weights = tuple(Expression.learn(node, whole) for node in syntax.weights)
        found = cls(syntax.columns, [], weights, syntax.scaled)
        index, levels = found.labelled(table)
        if not 2 <= len(levels) <= MOST_LEVELS:
            raise UserError(
                f"a group needs 2 to {MOST_LEVELS:,} levels, and {found.name} has {len(levels):,}."
            )
        found = replace(found, levels=levels)
        return found._stratified(syntax.by, index[:, 0], table, settings) if syntax.by else found

    def _stratified(self, by: str, index: np.ndarray, table: Table, settings: Settings) -> Self:
        values = table.values(by, as_labels=True)
        labels = ordered_levels(values, by, settings)
        if len(labels) > MOST_STRATA:
            raise UserError(
                f"by takes a category of {MOST_STRATA} levels at most, and {by} has "
                f"{len(labels):,} values."
            )
        of_row = recode(values, labels, by)
        of_level = of_row[np.unique(index, return_index=True)[1]]
        if (strays := of_level[index] != of_row).any():
            level = index[strays.argmax()]
            own = [labels[k] for k in np.unique(of_row[index == level])]
            table.refuse(
                strays & (index == level),
                f"{self.name} '{self.levels[level]}' has more than one {by}: {listing(own)}. "
                f"Correct that or, if they are different groups, write gr({self.name}:{by}, "
                f"by = {by}).",
            )
        levels = [self.levels[k] for k in np.argsort(of_level, kind="stable")]
        strata = dict(zip(labels, np.bincount(of_level).tolist(), strict=True))
        return replace(self, levels=levels, by=by, strata=strata)

    @property
    def is_multiple(self) -> bool:
        return bool(self.weights)

    @property
    def name(self) -> str:
        """As in brms."""
        return "mm" + "".join(self.columns) if self.is_multiple else ":".join(self.columns)

    @property
    def width(self) -> int:
        """How many levels a row belongs to."""
        return len(self.weights) or 1

    @property
    def stratum_sizes(self) -> list[int]:
        return list(self.strata.values()) if self.strata else [len(self.levels)]

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return tuple(f":{self.by}[{level}]" for level in self.strata) if self.strata else ("",)

    def strata_of_levels(self, index: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.cumsum(self.stratum_sizes), index, side="right")

    def strata_of_rows(self, table: Table) -> np.ndarray:
        """For rows of new groups."""
        if not (self.by and self.strata):
            return np.zeros(len(table), dtype=int)
        return recode(table.values(self.by, as_labels=True), list(self.strata), self.by)

    def labelled(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """Positions among the table's own levels, as rows by members; and those levels' labels."""
        values = [table.values(column, as_labels=True) for column in self.columns]
        if not self.is_multiple:
            index, first = combine(values)
            return index[:, None], [":".join(label(own[row]) for own in values) for row in first]
        # One column may hold numbers, and another the same labels as text.
        texts = [np.array([*labels, ""], dtype=object)[k] for k, labels in map(encode, values)]
        index, labels = encode(np.concatenate(texts))
        return index.reshape(self.width, -1).T, labels

    def observed(self, table: Table) -> np.ndarray:
        """Positions among the levels that were learnt."""
        index, labels = self.labelled(table)
        return recode(np.array(labels, dtype=object), self.levels, self.name)[index]

    def unseen(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """As `labelled`. Without the columns, all rows share the same new levels."""
        if all(map(table.has, self.columns)):
            return self.labelled(table)
        labels = [f"member {k}" for k in range(self.width)] if self.is_multiple else [""]
        return np.tile(np.arange(self.width), (len(table), 1)), labels

    def weighed(self, slopes: np.ndarray, index: np.ndarray, table: Table) -> np.ndarray:
        """Slopes as rows by members by columns. A level named twice takes both its weights once."""
        if not self.is_multiple:
            return slopes[:, None]
        weights = self._weights(table)
        merged, rows = np.zeros_like(weights), np.arange(len(table))
        for member, own in enumerate(weights.T):
            merged[rows, (index == index[:, member, None]).argmax(axis=1)] += own
        return merged[:, :, None] * slopes[:, None]

    def _weights(self, table: Table) -> np.ndarray:
        weights = np.column_stack([weight.numbers(table) for weight in self.weights]).astype(float)
        if not self.scaled:
            return weights
        table.refuse(
            (weights < 0).any(axis=1) | ~weights.any(axis=1),
            "the weights of mm() are negative or all zero, so cannot be scaled to add up to 1. "
            "Correct them, or write scale = FALSE.",
        )
        return weights / weights.sum(axis=1, keepdims=True)

    def typical_weight(self, table: Table) -> float:
        """Of a row's members together. Weights that are not scaled may have units."""
        if self.scaled:
            return 1.0
        return float(np.abs(self._weights(table)).sum(axis=1).mean() or 1)

    def spelled(self, effects: str) -> str:
        """A row's share of these effects, in an equation."""
        if not self.is_multiple:
            return f"{effects}[{self.name}]"
        texts = [weight.text for weight in self.weights]
        weights = [text if text.isidentifier() else f"({text})" for text in texts]
        times = [f"{weight} × " for weight in weights]
        total = " + ".join(weights)
        if set(texts) == {"1"}:
            times, total = [""] * self.width, str(self.width)
        members = zip(times, self.columns, strict=True)
        added = " + ".join(f"{weight}{effects}[{column}]" for weight, column in members)
        if not self.scaled:
            return f"({added})"
        return f"({added}) / {total if total.isdigit() else f'({total})'}"

    def saved(self) -> dict[str, Any]:
        return {
            "columns": list(self.columns),
            "levels": self.levels,
            "weights": [weight.to_json() for weight in self.weights],
            "scaled": self.scaled,
            "by": self.by,
            "strata": list(map(list, (self.strata or {}).items())),
        }

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """The first release saved columns and levels alone."""
        return cls(
            tuple(saved["columns"]),
            saved["levels"],
            tuple(map(Expression.from_json, saved.get("weights", []))),
            saved.get("scaled", True),
            saved.get("by"),
            dict(saved.get("strata", [])) or None,
        )

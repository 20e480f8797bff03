"""ar() as typed, and the timeline that its columns give."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stanmake.data.levels import combine, label
from stanmake.data.nodes import Call, Constant, Name, Node, flag
from stanmake.data.table import Table
from stanmake.data.times import as_times
from stanmake.errors import UserError
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.syntax import OWN_PROGRAM, bare
from stanmake.models.formula.time_steps import Clock
from stanmake.models.formula.timeline import Timeline

GAP = Constant(None)


@dataclass(frozen=True)
class SeriesSyntax:
    """With no time, the rows of each series are one step apart, in the table's order."""

    time: Node | None
    columns: tuple[str, ...]

    @classmethod
    def read(cls, call: Call) -> Self:
        named = tuple(("gr" if name == "group" else name, value) for name, value in call.named)
        given = Call("ar", call.arguments, named).bind("time", "gr", "p", "cov", required=0)
        if given.get("p", Constant(1)) != Constant(1):
            raise UserError(f"ar() is of order p = 1 alone. {OWN_PROGRAM}")
        if "cov" in given:
            # Either way the process is stationary.
            flag(given["cov"])
        time, group = given.get("time", GAP), given.get("gr", GAP)
        return cls(None if time == GAP else time, () if group == GAP else _columns(group))

    @property
    def trees(self) -> list[Node]:
        return [*([self.time] if self.time else []), *map(Name, self.columns)]

    @property
    def time_name(self) -> str:
        return bare(self.time) if self.time else ""

    @property
    def group_name(self) -> str:
        return ":".join(self.columns)

    def timeline(self, table: Table, whole: Table) -> tuple[Timeline, np.ndarray, Clock]:
        """With each row's place, and the step, which subsets take from the whole table."""
        series, times, order = self._sorted(table, whole)
        self._refuse_repeats(table, series, times, order)
        if not (series[1:] == series[:-1]).any():
            raise UserError(
                f"each {self.group_name or 'series'} has one row, so ar() has no neighbours to "
                "relate. Its second argument is the series, such as a plot that was revisited."
            )
        clock = Clock.learn(times, series)
        if len(whole) > len(table):
            all_series, all_times, _ = self._sorted(whole, whole)
            clock = Clock.learn(all_times, all_series)
        return Timeline(series, clock.steps(times)), np.argsort(order), clock

    def _sorted(self, table: Table, whole: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        labels = [table.values(column, as_labels=True) for column in self.columns]
        series = combine(labels)[0] if labels else np.zeros(len(table), dtype=int)
        if self.time is None:
            order = np.argsort(series, kind="stable")
            return series[order], np.arange(len(table), dtype=float), order
        times = as_times(Expression.learn(self.time, whole).values(table), self.time_name, table)
        order = np.lexsort((times, series))
        return series[order], times[order], order

    def _refuse_repeats(
        self, table: Table, series: np.ndarray, times: np.ndarray, order: np.ndarray
    ) -> None:
        repeats = np.flatnonzero((series[1:] == series[:-1]) & (times[1:] == times[:-1]))
        if not len(repeats):
            return
        assert self.time is not None
        rows = order[(series == series[repeats[0]]) & (times == times[repeats[0]])]
        time = label(Expression.learn(self.time, table).values(table)[rows[0]])
        group = ":".join(label(table.values(c, as_labels=True)[rows[0]]) for c in self.columns)
        within = f" in {self.group_name} {group}" if self.columns else ""
        table.refuse(
            np.isin(np.arange(len(table)), rows),
            f"{self.time_name} {time} is repeated{within}, and ar() needs one row for each time "
            f"in a series. Name {'all that tells' if self.columns else 'what tells'} the series "
            f"apart, as in ar({self.time_name}, {':'.join([*self.columns, 'COLUMN'])}), or "
            "aggregate under prepare.",
        )


def _columns(group: Node) -> tuple[str, ...]:
    """As in nlme, the series of a/b are those of a:b."""
    if isinstance(group, Name):
        return (group.name,)
    if isinstance(group, Call) and group.function in (":", "/", "factor", "interaction"):
        return tuple(name for part in group.arguments for name in _columns(part))
    raise UserError(f"the series of ar() is a column or g:h, not '{group}'.")

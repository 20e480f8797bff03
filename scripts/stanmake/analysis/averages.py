"""Predictions averaged over all rows, with some columns set in every row.

Rows that give the same prediction count once, with their weights added up. Where few are left,
the average is exact. Otherwise all rows times all draws would cost too much, and two cheap
averages stand in for it:

- a seeded sample of rows, in all draws, gives the change from the unchanged rows' average;
- all rows, in a few pilot draws, show how far off that sample is.

The sample's mean miss is taken off. What it still misses in the pilot draws is its error.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from stanmake.analysis import angles
from stanmake.analysis.effect_plans import used_columns
from stanmake.analysis.grid import own_groupings, rows_at_once
from stanmake.analysis.support import Support
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, Groups, Outline, draw_count

PILOT_DRAWS = 16
# For one fit: rows predicted in all draws; and rows times predictors in the pilot draws.
ROW_BUDGET = 32_000
PILOT_BUDGET = 200_000_000
FEWEST_ROWS, MOST_SAMPLED, MOST_EXACT = 32, 256, 2048
# Past this, a sample may have a quarter of the fewest rows.
GREAT_EFFORT = 200
# The unchanged rows' average is then within about a tenth of a posterior sd.
ROWS_FOR_A_COEFFICIENT = 100
# A pilot that cannot afford all rows takes several samples, whose spread shows its own error.
PILOT_SAMPLES = 4
NO_VALUE = "the fitted rows cannot tell it from other terms"


class Predicting(Protocol):
    """A model, or a chain of them."""

    outline: Outline

    def predict(
        self,
        table: Table,
        draws: Draws,
        of: str,
        groups: Groups,
        own: Collection[str],
        members: Table | None,
    ) -> np.ndarray: ...


@dataclass(frozen=True)
class Setting:
    """The values that columns take in every row; then a small step along some columns."""

    values: tuple[tuple[str, Any], ...] = ()
    nudged: tuple[str, ...] = ()
    step: float = 0.0


@dataclass(frozen=True, eq=False)
class WeightedRows:
    positions: np.ndarray
    # They sum to 1.
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def sample(self, size: int, seed: int) -> "WeightedRows":
        """Even steps through the shuffled rows, so that each is taken as its weight deserves."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self))
        marks = (rng.uniform() + np.arange(size)) / size
        taken = np.searchsorted(np.cumsum(self.weights[order]), marks).clip(max=len(self) - 1)
        chosen, counts = np.unique(order[taken], return_counts=True)
        return WeightedRows(self.positions[chosen], counts / size)


@dataclass(frozen=True)
class Average:
    """Outcomes by draws. All NaN if it has a `fault`, which says why."""

    draws: np.ndarray
    # From a sample of rows: what the pilot found, as pilot samples by outcomes by pilot draws.
    pilot: np.ndarray | None = None
    fault: str = ""
    is_angle: bool = False


def pilot_places(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(PILOT_DRAWS, count)).round().astype(int)


Job = tuple[Setting, WeightedRows]
# With the sample for all draws, and the rows for the pilot draws.
Sampled = tuple[Setting, WeightedRows, list[WeightedRows]]


@dataclass
class Averager:
    """Averages of one parameter, for one choice of groups."""

    model: Predicting
    table: Table
    # How much each row counts.
    row_weights: np.ndarray
    support: Support
    draws: Draws
    parameter: str
    groups: str
    # positive, probability or neither: a sample's correction must keep averages in that range.
    kind: str = ""
    # How many plain predictions each of the model's costs. It can afford that many fewer rows.
    effort: int = 1
    _distinct: dict[frozenset[str] | None, WeightedRows] = field(default_factory=dict)
    _latest_long: frozenset[str] | None = None
    _samples: dict[tuple[int, int], WeightedRows] = field(default_factory=dict)

    def __post_init__(self) -> None:
        outline = self.model.outline
        self.columns = {n: self.table.values(n, as_labels=True) for n in used_columns(outline)}
        self.predictors = {column.name for column in outline.columns}
        self.grouped = {name for grouping in outline.groupings for name in grouping.columns}
        self.outcomes = len(outline.outcomes) if self.parameter == "expected" else 0
        self.fewest = FEWEST_ROWS if self.effort <= GREAT_EFFORT else FEWEST_ROWS // 4
        self.is_angle = self.parameter == "expected" and angles.is_angle(outline)
        # A variant's filter can leave rows behind that it knows nothing of.
        self.weights = self.row_weights * self.support.covers(self.table)
        self.marks = sum(map(self._column_marks, self.predictors), np.zeros(len(self.table), "u8"))

    def averages(self, wanted: Sequence[Sequence[Setting]]) -> list[dict[Setting, Average]]:
        """For each effect. Its settings share their rows, so that errors cancel in contrasts."""
        found: list[dict[Setting, Average]] = [{} for _ in wanted]
        exact: dict[tuple[int, Setting], Job] = {}
        sampled: dict[tuple[int, Setting], Sampled] = {}
        for number, settings in enumerate(wanted):
            cost = max(len(self.predictors), 1) * max(len(settings), 1) * self.effort
            affordable = _power_of_two(np.clip(ROW_BUDGET / cost, self.fewest, MOST_EXACT))
            for setting in settings:
                rows = self._rows_for(setting)
                if fault := self._unsupported(setting, rows):
                    found[number][setting] = self._blank(fault)
                elif len(rows) <= max(affordable, FEWEST_ROWS):
                    exact[number, setting] = setting, rows
                else:
                    sample = self._sample(min(affordable, MOST_SAMPLED), 0)
                    sampled[number, setting] = (
                        setting,
                        sample,
                        self._pilot_rows(cost * min(self.effort, 16)),
                    )
        done = self._run(exact.values(), self.draws)
        results = [done[job] for job in exact.values()]
        results += self._from_samples(list(sampled.values())) if sampled else []
        for (number, setting), average in zip([*exact, *sampled], results, strict=True):
            found[number][setting] = replace(average, is_angle=self.is_angle)
        return found

    def _blank(self, fault: str, draws: Draws | None = None) -> Average:
        shape = (self.outcomes or 1, draw_count(draws or self.draws))
        return Average(np.broadcast_to(np.nan, shape), fault=fault)

    def _column_marks(self, name: str, role: str = "predictor") -> np.ndarray:
        """Random numbers, the same for the same value. Their sum over columns tells rows apart."""
        codes, distinct = pd.factorize(self.columns[name])
        rng = np.random.default_rng(list(f"{role} {name}".encode()))
        return rng.integers(2**64, size=len(distinct), dtype=np.uint64)[codes]

    def _rows_for(self, setting: Setting) -> WeightedRows:
        """One row for each distinct combination of the columns that are left as they are."""
        fixed = frozenset(name for name, _ in setting.values)
        if fixed not in self._distinct:
            marks = self.marks.copy()
            for name in fixed & self.predictors:
                marks -= self._column_marks(name)
            if self.groups == "observed":
                for name in self.grouped - (fixed - self.predictors):
                    marks += self._column_marks(name, "group")
            counted = np.flatnonzero(self.weights > 0)
            _, first, codes = np.unique(marks[counted], return_index=True, return_inverse=True)
            weights = np.bincount(codes, self.weights[counted])
            # Long ones would pile up, so of those only the latest and the unchanged are kept.
            self._distinct.pop(self._latest_long, None)
            self._latest_long = fixed if fixed and len(first) > MOST_EXACT else None
            self._distinct[fixed] = WeightedRows(counted[first], weights / weights.sum())
        return self._distinct[fixed]

    def _sample(self, size: int, seed: int) -> WeightedRows:
        if (size, seed) not in self._samples:
            rows = self._rows_for(Setting())
            self._samples[size, seed] = rows if len(rows) <= size else rows.sample(size, seed)
        return self._samples[size, seed]

    def _pilot_rows(self, cost: int) -> list[WeightedRows]:
        everything = self._rows_for(Setting())
        affordable = max(PILOT_BUDGET / cost / max(len(self.predictors), 1), 8 * FEWEST_ROWS)
        if len(everything) <= affordable:
            return [everything]
        size = _power_of_two(affordable / PILOT_SAMPLES)
        return [self._sample(size, seed + 1) for seed in range(PILOT_SAMPLES)]

    def _unsupported(self, setting: Setting, rows: WeightedRows) -> str:
        changed = {*setting.nudged, *(name for name, _ in setting.values)}
        for term in (term for term in self.support.thin_terms if changed & set(term.columns)):
            table = self._changed([(setting, rows.positions)], term.columns)
            if (lacking := term.lacks(table)).any():
                return term.reason(table, int(lacking.argmax()))
        return ""

    def _from_samples(self, sampled: list[Sampled]) -> list[Average]:
        outline, base = self.model.outline, Setting()
        coefficients = sum(len(column.levels) or 1 for column in outline.columns)
        if self.groups == "observed":
            coefficients += sum(len(grouping.levels) for grouping in outline.groupings)
        wanted = ROWS_FOR_A_COEFFICIENT * max(coefficients, 20)
        many = self._sample(max(wanted // self.effort, self.fewest), 0)
        everything = self._rows_for(base)
        places = pilot_places(draw_count(self.draws))
        jobs = [(s, rows) for setting, rows, _ in sampled for s in (setting, base)]
        full = self._run([(base, many), *jobs], self.draws)
        jobs = [
            (s, rows) for setting, _, parts in sampled for rows in parts for s in (setting, base)
        ]
        few = self._run(
            [(base, everything), *jobs], {name: v[..., places] for name, v in self.draws.items()}
        )

        def carried(done: dict[Job, Average], job: Job, whole: WeightedRows) -> np.ndarray:
            """The unchanged average of many rows, moved as the setting moves that of these few."""
            changed, unchanged, start = (
                self._unbounded(done[key].draws) for key in (job, (base, job[1]), (base, whole))
            )
            return start + (changed - unchanged)

        found = []
        for setting, sample, parts in sampled:
            used = [full[setting, sample], *(few[setting, rows] for rows in parts)]
            if fault := next((average.fault for average in used if average.fault), ""):
                found.append(self._blank(fault))
                continue
            with np.errstate(all="ignore"):
                draws = carried(full, (setting, sample), many)
                pilot = np.array([carried(few, (setting, rows), everything) for rows in parts])
                if self.is_angle:
                    draws = angles.together(draws)
                    pilot = angles.around(pilot, draws[:, places])
                draws += (pilot - draws[:, places]).mean(axis=(0, 2))[:, None]
                found.append(Average(self._bounded(draws), self._bounded(pilot)))
        return found

    def _unbounded(self, values: np.ndarray) -> np.ndarray:
        if not self.kind:
            return values
        logs = np.log(values.clip(1e-300))
        return logs - np.log((1 - values).clip(1e-16)) if self.kind == "probability" else logs

    def _bounded(self, values: np.ndarray) -> np.ndarray:
        if not self.kind:
            return values
        return 1 / (1 + np.exp(-values)) if self.kind == "probability" else np.exp(values)

    def _run(self, jobs: Iterable[Job], draws: Draws) -> dict[Job, Average]:
        """Jobs share calls of `predict`, each of which has a cost for every predictor."""
        done: dict[Job, Average] = {}
        by_own: dict[tuple[str, ...], list[Job]] = {}
        for job in dict.fromkeys(jobs):
            named = [name for name, _ in job[0].values if name in self.grouped]
            own = tuple(own_groupings(self.model.outline, named)) if named else ()
            by_own.setdefault(own, []).append(job)
        for own, alike in by_own.items():
            done |= self._run_apart_if_refused(alike, draws, own)
        return done

    def _run_apart_if_refused(
        self, jobs: list[Job], draws: Draws, own: tuple[str, ...]
    ) -> dict[Job, Average]:
        """A setting can take rows where the formula has no value, as log(a - b) with b above a."""
        try:
            sums = zip(jobs, self._sums(jobs, draws, own), strict=True)
            return {job: Average(v, fault=NO_VALUE if np.isnan(v).all() else "") for job, v in sums}
        except UserError as error:
            if len(jobs) == 1:
                return {jobs[0]: self._blank(str(error).rstrip("."), draws)}
        halves = jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]
        first, second = (self._run_apart_if_refused(half, draws, own) for half in halves)
        return first | second

    def _sums(self, jobs: list[Job], draws: Draws, own: tuple[str, ...]) -> np.ndarray:
        shape = len(jobs), self.outcomes or 1, draw_count(draws)
        sums = np.zeros(shape, complex if self.is_angle else float)
        groups: Any = "averaged" if self.groups == "new" else self.groups
        for block in _blocks(
            [len(rows) for _, rows in jobs], rows_at_once(self.model.outline, draws)
        ):
            pieces = [(jobs[number][0], jobs[number][1].positions[part]) for number, part in block]
            table, members = self._changed(pieces, self.columns), None
            if self.grouped & self.predictors:
                unmoved = [(self._as_group(setting), positions) for setting, positions in pieces]
                members = self._changed(unmoved, self.grouped)
            values = self.model.predict(table, draws, self.parameter, groups, own, members)
            values, start = np.exp(1j * values) if self.is_angle else values, 0
            for number, part in block:
                weights = jobs[number][1].weights[part]
                with np.errstate(all="ignore"):
                    sums[number] += weights @ values[..., start : start + len(weights), :]
                start += len(weights)
        return angles.together(np.angle(sums)) if self.is_angle else sums

    def _as_group(self, setting: Setting) -> Setting:
        """A row keeps its year's own effect, even as the trend's year is set."""
        return Setting(tuple(pair for pair in setting.values if pair[0] not in self.predictors))

    def _changed(self, pieces: list[tuple[Setting, np.ndarray]], names: Iterable[str]) -> Table:
        """These rows, one piece after another, each under its setting."""
        positions = np.concatenate([rows for _, rows in pieces])
        columns, start = {name: self.columns[name][positions] for name in names}, 0
        for setting, rows in pieces:
            part = slice(start, start := start + len(rows))
            for name, value in (pair for pair in setting.values if pair[0] in columns):
                if isinstance(value, float):
                    columns[name] = columns[name].astype(float, copy=False)
                columns[name][part] = value
            for name in columns.keys() & setting.nudged:
                columns[name] = columns[name].astype(float, copy=False)
                columns[name][part] = _nudged(columns[name][part], setting.step, self.columns[name])
        frame = pd.DataFrame(columns, self.table.frame.index[positions], copy=False)
        return replace(self.table, frame=frame, case_matters=True)


def _nudged(values: np.ndarray, step: float, observed: np.ndarray) -> np.ndarray:
    """Steps from the ends of the observed range stay inside it, where a root or spline may end."""
    low, high, size = float(observed.min()), float(observed.max()), abs(step)
    is_inside = (values >= low) & (values <= high) & (high - low > 2 * size)
    return np.where(is_inside, values.clip(low + size, high - size), values) + step


def _power_of_two(limit: float) -> int:
    return 2 ** int(np.log2(limit))


def _blocks(lengths: list[int], size: int) -> Iterator[list[tuple[int, slice]]]:
    """Jobs' numbers and slices of their rows, with at most `size` rows in a block."""
    block: list[tuple[int, slice]] = []
    room = size
    for number, length in enumerate(lengths):
        start = 0
        while start < length:
            taken = min(room, length - start)
            block.append((number, slice(start, start + taken)))
            start, room = start + taken, room - taken
            if not room:
                yield block
                block, room = [], size
    if block:
        yield block

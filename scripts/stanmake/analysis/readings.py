"""What one effect comes to: its leading comparison, how that varies, and how sure it all is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import comb

import numpy as np

from stanmake.analysis.effect_plans import Effect
from stanmake.analysis.effects import Estimate, contrast
from stanmake.analysis.evidence import doubt
from stanmake.analysis.turning_points import Turn

MOST_LEVELS_TOLD = 4
By = tuple[tuple[str, str], ...]


@dataclass
class Cell:
    """The means by level, and any slope, that the data can estimate for one value of `by`."""

    by: By
    means: dict[str, Estimate] = field(default_factory=dict)
    slope: Estimate | None = None

    def compare(self, measure: str, pair: tuple[str, str] | None) -> Estimate | None:
        """A level against another; or, with no pair, the slope."""
        if pair is None:
            return self.slope
        if not self.means.keys() >= set(pair):
            return None
        return contrast(measure, self.means[pair[0]], self.means[pair[1]])

    @property
    def is_straight(self) -> bool:
        """Whether a number's means lie on a line, in every draw."""
        return self.slope is not None and self._steady(lambda means: means) is not None

    def steady_factor(self) -> np.ndarray | None:
        """Draws of what each unit of a number multiplies the mean by, if that never changes."""
        rate = self._steady(np.log)
        return None if rate is None else np.exp(rate.clip(max=700))

    def _steady(self, scale: Callable[[np.ndarray], np.ndarray]) -> np.ndarray | None:
        if len(self.means) < 3:
            return None
        x = np.array([float(level) for level in self.means])
        with np.errstate(all="ignore"):
            heights = scale(np.array([mean.draws for mean in self.means.values()]))
            slopes = np.diff(heights, axis=0) / np.diff(x)[:, None]
            is_steady = np.ptp(slopes, axis=0).mean() <= 1e-4 * abs(slopes).mean()
        return slopes[0] if is_steady else None


@dataclass
class Variation:
    """The leading comparison, for each value of some other columns."""

    columns: tuple[str, ...]
    estimates: list[Estimate]

    @cached_property
    def extremes(self) -> list[Estimate]:
        ordered = sorted(self.estimates, key=lambda estimate: np.median(estimate.draws))
        return [ordered[0], ordered[-1]]

    @property
    def doubt(self) -> float:
        low, high = (estimate.draws for estimate in self.extremes)
        if np.allclose(low, high, rtol=1e-6, atol=0):
            return 1.0
        return doubt(high - low) * comb(len(self.estimates), 2)


@dataclass
class Reading:
    """Of one outcome, where there are several."""

    effect: Effect
    # ratio where the model multiplies, and otherwise difference.
    measure: str
    cells: list[Cell]
    outcome: str = ""
    outcome_number: int = 0
    # Why some of it is missing.
    fault: str = ""
    turns: list[Turn] = field(default_factory=list)
    # Those of the other outcomes, if they have no order. Choosing among them is a search too.
    others: list["Reading"] = field(default_factory=list)

    @property
    def overall(self) -> Cell | None:
        return next((cell for cell in self.cells if not cell.by), None)

    def only(self, cell: Cell) -> "Reading":
        """One cell, read as if it were the whole effect."""
        turns = [turn for turn in self.turns if set(turn.by) <= set(cell.by)]
        turns = [replace(turn, by=()) for turn in turns]
        return replace(self, cells=[replace(cell, by=())], fault="", turns=turns)

    @cached_property
    def _fullest(self) -> Cell:
        return self.overall or max(self.cells, key=lambda c: len(c.means), default=Cell(()))

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """A number's ends; each of a few levels against the first; or the extremes of many."""
        means = self._fullest.means
        levels = list(means)
        if len(levels) < 2:
            return []
        if not self.effect.of.is_category:
            return [(levels[-1], levels[0])]
        if len(levels) <= MOST_LEVELS_TOLD:
            return [(level, levels[0]) for level in levels[1:]]
        return [self._extremes]

    @cached_property
    def _extremes(self) -> tuple[str, str]:
        means = self._fullest.means
        ordered = sorted(means, key=lambda level: np.median(means[level].draws))
        return ordered[-1], ordered[0]

    @cached_property
    def pair(self) -> tuple[str, str] | None:
        """The leading comparison: of more than two levels, the highest against the lowest."""
        if self.searched > 1:
            return self._extremes
        return self.pairs[0] if self.pairs else None

    @property
    def searched(self) -> int:
        """How many comparisons the leading one is the largest of."""
        return max(comb(len(self._fullest.means), 2), 1) if self.effect.of.is_category else 1

    @property
    def outcomes_searched(self) -> int:
        """Of two outcomes, one mirrors the other."""
        return len(self.others) + 1 if len(self.others) > 1 else 1

    @cached_property
    def _is_line(self) -> bool:
        return not self.effect.has_contrasts and all(cell.is_straight for cell in self.cells)

    def _leading(self, cell: Cell) -> Estimate | None:
        return cell.slope if self._is_line else cell.compare(self.measure, self.pair)

    @cached_property
    def lead(self) -> Estimate | None:
        return self._leading(self.overall) if self.overall else None

    @cached_property
    def variations(self) -> list[Variation]:
        found: dict[tuple[str, ...], list[Estimate]] = {}
        for cell in self.cells:
            if cell.by and (estimate := self._leading(cell)):
                found.setdefault(tuple(column for column, _ in cell.by), []).append(estimate)
        variations = [Variation(columns, estimates) for columns, estimates in found.items()]
        return sorted(variations, key=lambda variation: variation.doubt)

    @cached_property
    def lead_doubt(self) -> float:
        return doubt(self.lead.draws, self.lead.null) if self.lead else 1.0

    @cached_property
    def doubt(self) -> float:
        """That the predictor matters at all: on average, in some cells, or by a turn."""
        ways = [self.lead_doubt * self.searched] if self.lead else []
        ways += [variation.doubt for variation in self.variations]
        least = min([1.0, *ways, *(turn.doubt for turn in self.turns)])
        return min(1.0, least * self.outcomes_searched)

    @cached_property
    def size(self) -> float:
        """The largest median change of the response, or 0 where only a slope is known."""
        changes = (cell.compare("difference", self.pair) for cell in self.cells if self.pair)
        sizes = [abs(float(np.median(change.draws))) for change in changes if change]
        return max([0.0, *sizes, *(turn.height for turn in self.turns)])

    @property
    def is_nothing(self) -> bool:
        """As for a column that moves only sigma."""
        found = [e for cell in self.cells if (e := cell.compare("difference", self.pair))]
        return bool(found) and not any(estimate.draws.any() for estimate in found)


def read_effect(effect: Effect, estimates: list[Estimate], measure: str) -> list[Reading]:
    """One reading for each outcome."""
    readings: dict[int, Reading] = {}
    cells: dict[tuple[int, By], Cell] = {}
    for estimate in (e for e in estimates if e.measure in ("mean", "slope")):
        number = estimate.outcome_number
        blank = Reading(effect, measure, [], estimate.outcome, number)
        reading = readings.setdefault(number, blank)
        if not estimate.is_estimable:
            if estimate.measure == "mean" or len(effect.of.values) < 2:
                reading.fault = reading.fault or estimate.fault
            continue
        cell = cells.setdefault((number, estimate.by), Cell(estimate.by))
        if estimate.measure == "mean":
            cell.means[estimate.level] = estimate
        else:
            cell.slope = estimate
    for (number, _), cell in cells.items():
        if cell.slope or len(cell.means) > 1:
            readings[number].cells.append(cell)
    return list(readings.values())

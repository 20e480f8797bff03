"""What one lettered panel shows, with every choice made and every name checked."""

from dataclasses import dataclass
from typing import Any

from stanmake.analysis.effect_plans import Axis, Effect
from stanmake.analysis.study import FitPlan, Study
from stanmake.study.figure_keys import FigureSettings

MOST_SINGLE_POINTS = 3


@dataclass(frozen=True)
class Plot:
    fits: tuple[str, ...]
    # The user's keys, with stanmake's choices where they gave none.
    keys: FigureSettings
    # The levels that get a colour each, in order.
    series: tuple[str, ...]

    def part(self, study: Study) -> FitPlan:
        """Its first fit; of several responses, the part that it shows."""
        return study.part(self.fits[0], self.keys.response)

    def is_log(self, side: str) -> bool:
        return self.keys.log in (side, "xy")


@dataclass(frozen=True)
class Curves(Plot):
    """Predictions or means along a column: lines for a number, and points for levels."""

    y: str
    x: Axis
    colour: Axis | None
    facet: Axis | None
    # The other columns' values. Means fix only some, and average over the rows for the rest.
    at: dict[str, Any]
    are_means: bool
    # Otherwise each level's curve ends with that level's data.
    has_listed_x: bool
    # Whether the interval of a new observation is for a typical group or a new one.
    band_groups: str = "typical"
    # For means: the effect whose means they are.
    effect: Effect | None = None
    # x or facet, where that is the colour too.
    twin: str = ""
    # The column of groups by which the data are coloured, where nothing else is.
    grouping: str = ""

    @property
    def axes(self) -> list[Axis]:
        return [axis for axis in (self.x, self.colour, self.facet) if axis]

    @property
    def is_line(self) -> bool:
        return not self.x.is_category and len(self.x.values) > MOST_SINGLE_POINTS


@dataclass(frozen=True)
class Contrasts(Plot):
    """One measure of an effect, for one of its splits."""

    effect: Effect
    # Whether each level is set against the first alone, to keep the rows few.
    against_first: bool

    @property
    def only_split(self) -> str:
        """The column whose levels tell the rows apart, if just one does."""
        columns = {axis.column for split in self.effect.splits for axis in split}
        return columns.pop() if len(columns) == 1 else ""


@dataclass(frozen=True)
class Coefficients(Plot):
    parameters: tuple[str, ...]


@dataclass(frozen=True)
class GroupEffects(Plot):
    variable: str
    grouping: str


@dataclass(frozen=True)
class Studies(Plot):
    """The rows of a meta-analysis."""

"""How much each smooth bends, whether its basis is large enough, and where it rises or falls."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.analysis.residuals.patterns import gain
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import Curve, Levels
from stanmake.data.levels import combine
from stanmake.data.table import Table
from stanmake.models.base import Draws, Edit, Model, thinned
from stanmake.models.smooths import Smooth

COLUMNS = ["term", "parameter", "functions", "edf", "verdict"]
LEAST_POINTS, MOST_POINTS, POINTS_A_FUNCTION = 101, 400, 4
MAP_POINTS = 60
MAP_DRAWS = 500
# A map is blank further from the data than this, as a share of its sides.
TOO_FAR = 0.15
AVERAGED_PLACES = 1000
# A smooth that uses this share of its functions is held back by their number, not by its penalty.
NEARLY_ALL = 0.95
# The residuals are tested in this many stretches for each function.
FINER = 2
FALSE_ALARMS = 0.001
LEAST_SHARE = 0.03


@dataclass(frozen=True)
class Judged:
    smooth: Smooth
    freedom: float
    # Why its basis is too small, if it is; and the keys that give it a larger one.
    fault: str
    edit: Edit


def judge(model: Model, table: Table, draws: Draws, residuals: Sample | None) -> list[Judged]:
    found = []
    for smooth in model.smooths():
        freedom, fault, edit = (
            smooth.freedom(draws),
            smooth.shortfall(draws),
            smooth.enlarged(draws),
        )
        if smooth.has_fixed_size and edit:
            if residuals and smooth.parameter == "mu" and _misses_detail(smooth, table, residuals):
                fault = f"the residuals follow {' and '.join(smooth.inputs)} in finer detail"
            elif freedom > NEARLY_ALL * smooth.function_count:
                fault = f"it uses {freedom:.1f} of its {smooth.function_count} degrees of freedom"
        found.append(Judged(smooth, freedom, fault, edit if fault else {}))
    return found


def _misses_detail(smooth: Smooth, table: Table, sample: Sample) -> bool:
    """Whether residuals differ between stretches that are too short for the smooth to follow."""
    points, multiplier = (values[sample.rows] for values in smooth.places(table))
    is_own = multiplier != 0
    if not is_own.any():
        return False
    points, multiplier, sample = points[is_own], multiplier[is_own], sample.take(is_own)
    stretches = min(FINER * smooth.function_count + FINER, len(sample) // 3)
    shares = np.linspace(0, 1, round(stretches ** (1 / points.shape[1])) + 1)[1:-1]
    cells = combine(np.searchsorted(np.quantile(x, shares), x) for x in points.T)[0]
    shape = Levels(cells, multiplier if np.ptp(multiplier) else None)
    found = gain(sample.score, sample.information, 1.0, Curve(), shape, 1.0)
    return bool(found and found.p_value < FALSE_ALARMS and found.share > LEAST_SHARE)


def smooth_table(judged: list[Judged]) -> pd.DataFrame:
    rows = [
        [
            found.smooth.name,
            found.smooth.parameter,
            found.smooth.function_count,
            round(found.freedom, 1),
            "too small" if found.fault else "ok",
        ]
        for found in judged
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def own_places(smooth: Smooth, table: Table, fitted: np.ndarray) -> np.ndarray:
    """Those of the fitted rows that it applies to."""
    points, multiplier = smooth.places(table)
    return points[fitted & (multiplier != 0)]


def _centred(smooth: Smooth, points: np.ndarray, places: np.ndarray, draws: Draws) -> np.ndarray:
    """Less its average, which the intercept can mimic. A number's slope is left as it is."""
    values = smooth.values(points, draws)
    if smooth.by and not smooth.level:
        return values
    ordered = places[np.argsort(places[:, 0], kind="stable")]
    some = ordered[:: 1 + len(ordered) // AVERAGED_PLACES]
    return values - smooth.values(some, draws).mean(axis=0)


@dataclass(frozen=True)
class Stretch:
    # 1 where the curve clearly rises, and -1 where it clearly falls.
    sign: int
    start: float
    end: float


@dataclass(frozen=True)
class Profile:
    """A smooth of one input, across its data. Values and slopes are points by draws."""

    x: np.ndarray
    values: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, smooth: Smooth, places: np.ndarray, draws: Draws) -> "Profile":
        count = np.clip(POINTS_A_FUNCTION * smooth.function_count, LEAST_POINTS, MOST_POINTS)
        x, step = np.linspace(places.min(), places.max(), count, retstep=True)
        between = smooth.values(np.append(x - step / 2, x[-1] + step / 2)[:, None], draws)
        return cls(x, _centred(smooth, x[:, None], places, draws), np.diff(between, axis=0) / step)

    def band(self, mass: float) -> tuple[np.ndarray, np.ndarray]:
        """The ends of a band that holds the whole slope with this probability."""
        mean, sd = self.slopes.mean(axis=1), self.slopes.std(axis=1) + 1e-300
        farthest = np.max(np.abs(self.slopes - mean[:, None]) / sd[:, None], axis=0)
        reach = np.quantile(farthest, mass) * sd
        return mean - reach, mean + reach

    def signs(self, mass: float) -> np.ndarray:
        """1 where that band lies above zero, and -1 where it lies below."""
        lower, upper = self.band(mass)
        return np.select([lower > 0, upper < 0], [1, -1])

    def stretches(self, mass: float) -> list[Stretch]:
        runs = groupby(zip(self.signs(mass), self.x, strict=True), lambda pair: pair[0])
        found = [(int(sign), [x for _, x in run]) for sign, run in runs if sign]
        return [Stretch(sign, x[0], x[-1]) for sign, x in found if len(x) > 1]


def surface(smooth: Smooth, places: np.ndarray, draws: Draws) -> pd.DataFrame:
    """A smooth of two inputs on a square grid: x, y, median and sd, with gaps far from the data."""
    low, sides = places.min(axis=0), np.ptp(places, axis=0)
    shares = np.indices((MAP_POINTS, MAP_POINTS)).reshape(2, -1).T / (MAP_POINTS - 1)
    points = low + shares * sides
    values = _centred(smooth, points, places, thinned(draws, MAP_DRAWS))
    tree = late.module("scipy.spatial").KDTree(np.unique((places - low) / sides, axis=0))
    # Places on a coarse lattice are far apart, and still leave no hole.
    reach = max(TOO_FAR, np.median(tree.query(tree.data, 2)[0][:, 1]))
    values[tree.query(shares)[0] > reach] = np.nan
    columns = {"median": np.median(values, axis=1), "sd": values.std(axis=1)}
    return pd.DataFrame({"x": points[:, 0], "y": points[:, 1], **columns})

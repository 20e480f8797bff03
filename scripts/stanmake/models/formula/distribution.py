"""A response's distribution as chances on a fixed grid, by the trapezoid rule.

The grid is even on a scale where the density is smooth and dies away at both ends. There the
rule's error falls exponentially with the number of points, and the chances are smooth in the
predictors, as slopes need them to be.
"""

import numpy as np
from scipy import special

from stanmake.data.table import Table
from stanmake.models.base import Draws, draw_count
from stanmake.models.formula.families.base import Family
from stanmake.models.formula.structure import Structure, added
from stanmake.models.formula.terms.base import GroupChoice

# On each side of the observed responses, as a share of their range.
MARGIN = 1.25
# Counts go on for at least this far past the largest.
FURTHER_COUNTS = 12


def distribution(
    structure: Structure,
    seen: np.ndarray,
    table: Table,
    draws: Draws,
    choice: GroupChoice,
    points: int,
) -> tuple[np.ndarray, np.ndarray]:
    """As Model.distribution describes. `seen` holds the fitted responses."""
    family, response, parts = structure.family, structure.response, structure.layout.split(draws)
    etas = {
        predictor.target: added(term.predict(table, parts, choice) for term in predictor.terms)
        for predictor in structure.predictors
    }
    rows = structure.nonlinear.rows(table) if structure.nonlinear else {}
    rows |= response.new_rows(table, to_draw=True)
    grid, widths = (
        _counts(seen, points) if family.support.discrete else _numbers(family, seen, points)
    )
    most = np.minimum(rows.get("trials", np.inf), rows.get("cut_high", np.inf))
    chances = np.zeros((len(grid), len(table), draw_count(draws)))
    with np.errstate(all="ignore"):
        values = structure.values_from(rows, etas, parts)
        for own, value, width in zip(chances, grid, widths, strict=True):
            y = np.full(len(table), value)
            is_possible = (y > rows.get("cut_low", -np.inf)) & (y <= most)
            density = np.exp(family.log_density(y[:, None], values))
            np.copyto(own, density * width, where=is_possible[:, None] & np.isfinite(density))
        original = response.original(grid)
        # A transformed response may have no way back from the grid's far ends.
        order = np.argsort(original)[: np.isfinite(original).sum()]
        return original[order], chances[order] / chances[order].sum(axis=0)


def _counts(seen: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Every small count; and large ones in steps, each standing for its neighbours."""
    reach = MARGIN * np.ptp(seen) + FURTHER_COUNTS
    low, high = max(0, np.floor(seen.min() - reach)), np.ceil(seen.max() + reach)
    if high - low < points:
        return np.arange(low, high + 1), np.ones(int(high - low) + 1)
    grid = np.unique(np.geomspace(low + 1, high + 1, points).round()) - 1
    return grid, np.gradient(grid)


def _numbers(family: Family, seen: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    inner, support = seen[~np.isin(seen, family.atoms)], family.support

    def even(scaled: np.ndarray) -> np.ndarray:
        reach = MARGIN * (np.ptp(scaled) or 1)
        return np.linspace(scaled.min() - reach, scaled.max() + reach, points)

    if (support.low, support.high) == (0, 1):
        grid = special.expit(even(special.logit(inner)))
        widths = grid * (1 - grid) * np.ptp(even(special.logit(inner)))
    elif support.low == 0:
        grid = np.exp(even(np.log(inner)))
        widths = grid * np.ptp(even(np.log(inner)))
    else:
        grid = even(inner) if np.isinf(support.low) else np.linspace(-np.pi, np.pi, points)
        widths = np.full(points, np.ptp(grid))
    is_inner = ~np.isin(grid, family.atoms)
    widths = np.append(widths[is_inner] / (points - 1), np.ones(len(family.atoms)))
    return np.append(grid[is_inner], family.atoms), widths

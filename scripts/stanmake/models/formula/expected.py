"""The mean response on new rows."""

import numpy as np

from stanmake.models.formula.families.base import LimitableFamily, Values
from stanmake.models.formula.likelihood import ends
from stanmake.models.formula.limits import mean_between
from stanmake.models.formula.response import Rows
from stanmake.models.formula.structure import Structure

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


def is_median(structure: Structure) -> bool:
    """Back on the original scale, a Student response may have no mean at all."""
    scale = structure.response.scale
    if scale is None or scale.is_linear:
        return False
    return structure.family.name != "gaussian" or bool(structure.rows.keys() & {"se", "cut_low"})


def expected(structure: Structure, rows: Rows, values: Values) -> np.ndarray:
    """Rows by draws; for ordered categories, levels by rows by draws."""
    family, scale = structure.family, structure.response.scale
    with np.errstate(all="ignore"):
        if scale and is_median(structure):
            return scale.original(_median(structure, rows, values))
        if scale and not scale.is_linear:
            nodes = zip(NODES, WEIGHTS / WEIGHTS.sum(), strict=True)
            return np.sum([w * scale.original(values.mu + values.sigma * z) for z, w in nodes], 0)
        if isinstance(family, LimitableFamily) and "cut_low" in rows:
            mean = mean_between(family, *ends(rows, "cut"), values)
        else:
            mean = family.mean(values)
        return scale.original(mean) if scale else mean


def _median(structure: Structure, rows: Rows, values: Values) -> np.ndarray:
    family = structure.family
    if not isinstance(family, LimitableFamily) or "cut_low" not in rows:
        return values.mu
    low, high = (family.call("cdf", end, values) for end in ends(rows, "cut"))
    return family.call("ppf", (low + high) / 2, values)

"""The mean response on the table's scale, or the median where no mean exists."""

import numpy as np

from stanmake.models.formula.families.base import Family, LimitableFamily, Values
from stanmake.models.formula.likelihood import ends
from stanmake.models.formula.limits import mean_between
from stanmake.models.formula.response import Response, Rows

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(24)


def is_median(response: Response) -> bool:
    """Back on the original scale, a Student response may have no mean at all."""
    if response.scale is None or response.scale.is_linear:
        return False
    return response.family.name != "gaussian" or "se" in response.additions or response.is_truncated


def expected(response: Response, rows: Rows, values: Values) -> np.ndarray:
    """Rows by draws; with outcomes, levels by rows by draws."""
    family, scale = response.family, response.scale
    if is_median(response):
        return response.original(_median(family, rows, values))
    if scale and not scale.is_linear:
        total = np.zeros(values.eta.shape)
        for node, weight in zip(NODES, WEIGHTS / WEIGHTS.sum(), strict=True):
            total += weight * scale.original(values.mu + values.sigma * node)
        return total
    if isinstance(family, LimitableFamily) and "cut_low" in rows:
        return response.original(mean_between(family, *ends(rows, "cut"), values))
    return response.original(family.mean(values))


def _median(family: Family, rows: Rows, values: Values) -> np.ndarray:
    if not isinstance(family, LimitableFamily) or "cut_low" not in rows:
        return values.mu
    low, high = (family.at_most(end, values) for end in ends(rows, "cut"))
    return family.quantile((low + high) / 2, values)

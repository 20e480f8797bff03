"""The response's typical level and spread, which default priors are scaled to."""

from dataclasses import dataclass

import numpy as np

from stanmake.errors import UserError
from stanmake.models.formula.links import LINKS, UNIT_LINKS
from stanmake.models.formula.response import Response, Rows

# Angles have a mean direction from this value of Rayleigh's statistic on, where p is 0.05.
LEAST_STRENGTH = 3


@dataclass(frozen=True)
class Scale:
    """Where a linear predictor typically lies, and what counts as a sizeable change in it."""

    location: float
    unit: float


def _like_mu(response: Response, rows: Rows) -> np.ndarray:
    y, out_of = rows["y"], rows.get("trials", rows.get("rate"))
    values = response.family.like_mu(y if out_of is None else y[out_of > 0] / out_of[out_of > 0])
    if not len(values):
        raise UserError(
            f"{response.text} has no value that tells about its mean. Check the column."
        )
    return values


def spread(response: Response, rows: Rows) -> float:
    values = _like_mu(response, rows)
    found = max(values.std(), rows["se"].mean() if "se" in rows else 0)
    if np.ptp(values) == 0 and "se" not in rows and not response.family.support.discrete:
        raise UserError(f"{response.text} is constant, so there is nothing to explain.")
    return float(found or 1)


def mean_scale(response: Response, rows: Rows, link: str, level: int = 0) -> Scale:
    """For a stacked family, that of the level with this number, where the base has 0."""
    if response.is_ordinal:
        return Scale(0, 1)
    if response.family.is_stacked:
        # Half a row keeps a level that is never seen off the link's edge.
        totals = response.shares(rows) @ rows.get("weights", np.ones(len(rows["y"]))) + 0.5
        return Scale(float(np.log(totals[level] / totals[0])), 1)
    if response.family.is_circular:
        return _direction(response, rows["y"], link)
    values, width = _like_mu(response, rows), spread(response, rows)
    mean = values.mean()
    if response.family.support.discrete:
        # Half a count keeps a column of zeros, or of ones, off the link's edge.
        margin = 0.5 / (len(values) + 1)
        mean = np.clip(mean, margin if mean == 0 else 0, 1 - margin if mean == 1 else np.inf)
    with np.errstate(all="ignore"):
        location = float(LINKS[link].forward(mean))
    if not np.isfinite(location):
        raise UserError(f"the {link} link does not suit {response.text}, whose mean is {mean:g}.")
    if link == "log" or link in UNIT_LINKS:
        return Scale(location, 1.0)
    return Scale(location, width if link in ("identity", "softplus") else abs(location))


def _direction(response: Response, angles: np.ndarray, link: str) -> Scale:
    """A sizeable change is a radian; on the identity link less, lest its priors circle round."""
    resultant = np.exp(1j * angles).mean()
    direction, strength = float(np.angle(resultant)), len(angles) * abs(resultant) ** 2
    if link == "identity":
        return Scale(direction, 0.4)
    if strength < LEAST_STRENGTH:
        return Scale(0, 0.5)
    error = np.sqrt(np.mean(np.sin(angles - direction) ** 2) / strength)
    if np.pi - abs(direction) < 4 * error:
        raise UserError(
            f"the mean direction of {response.text} is {direction:.2f}, at the seam between -pi "
            "and pi, which the tan_half link cannot cross. Use link: identity, or measure the "
            "angles from another direction."
        )
    location = float(LINKS[link].forward(np.array(direction)))
    return Scale(location, (1 + location**2) / 2)

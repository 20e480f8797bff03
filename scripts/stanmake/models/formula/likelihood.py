"""Any family's log-likelihood and draws, wrapped in censoring, truncation and weights."""

import numpy as np

from stanmake.models.formula.families.base import Family, LimitableFamily, Values
from stanmake.models.formula.families.stacked import Stacked
from stanmake.models.formula.limits import draw_between, log_between
from stanmake.models.formula.response import Rows


def ends(rows: Rows, limit: str) -> tuple[np.ndarray, np.ndarray]:
    return rows[f"{limit}_low"][:, None], rows[f"{limit}_high"][:, None]


def log_likelihood(family: Family, rows: Rows, values: Values) -> np.ndarray:
    with np.errstate(all="ignore"):
        result = family.log_density(rows["y"][:, None], values)
        if isinstance(family, LimitableFamily):
            if "censored" in rows and (censored := rows["censored"]).any():
                low, high = (end[censored] for end in ends(rows, "censor"))
                result[censored] = log_between(family, low, high, values.take(censored))
            if "cut_low" in rows:
                result -= log_between(family, *ends(rows, "cut"), values)
        if "weights" in rows:
            weights = rows["weights"][:, None]
            result = np.where(weights > 0, weights * result, 0)
    return result


def tail_chances(family: Family, rows: Rows, values: Values) -> list[np.ndarray]:
    """The chances of a response below each row's (or its censored range), above it, and of zero.

    For a stacked family they are those of each level against the rest, as levels by rows by draws.
    """
    if isinstance(family, Stacked):
        margins = family.margins(rows["y"], values)
        by_level = [tail_chances(family.margin, {"y": y}, own) for y, own in margins]
        return [np.array(chances) for chances in zip(*by_level, strict=True)]
    y, has_steps = rows["y"][:, None], family.support.discrete
    with np.errstate(all="ignore"):
        below = upto = family.at_most(y, values)
        zero = np.zeros_like(upto)
        if has_steps or family.atoms:
            is_step = has_steps | np.isin(y, family.atoms)
            below = upto - np.where(is_step, np.exp(family.log_density(y, values)), 0)
            if not family.is_ordinal:
                zero = np.exp(family.log_density(np.zeros_like(y), values))
        if "censored" in rows:
            low, high = (family.at_most(end, values) for end in ends(rows, "censor"))
            censored = rows["censored"][:, None]
            below, upto = np.where(censored, low, below), np.where(censored, high, upto)
        if "cut_low" in rows:
            start, end = (family.at_most(limit, values) for limit in ends(rows, "cut"))
            below, upto = ((np.clip(p, start, end) - start) / (end - start) for p in (below, upto))
            zero = np.where(rows["cut_low"][:, None] < 0, zero / (end - start), 0)
    return [below.clip(0, 1), (1 - upto).clip(0, 1), zero]


def simulate(
    family: Family, rows: Rows, values: Values, rng: np.random.Generator, within: str = "cut"
) -> np.ndarray:
    with np.errstate(all="ignore"):
        if isinstance(family, LimitableFamily) and f"{within}_low" in rows:
            return draw_between(family, *ends(rows, within), values, rng)
        return family.draw(values, rng)

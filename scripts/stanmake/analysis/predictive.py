"""Predictive checks: do data simulated from the model look like the data?"""

from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.analysis import angles
from stanmake.analysis.residuals.sample import MOST_OBSERVATIONS, written_out
from stanmake.models.base import Draws, Model, Tails, row_blocks, thinned

REPLICATES = 400
KEPT_REPLICATES = 100
# Larger tables are checked on a seeded sample of their rows.
MOST_ROWS = 10_000
MOST_PIT_ROWS = 1000
# A feature is called off when replicates fall on one side of it this rarely.
RARE = 0.01


@dataclass(frozen=True)
class Statistic:
    observed: float
    lower: float
    median: float
    upper: float
    # The share of replicates above the data, with ties halved.
    p_value: float

    @property
    def is_off(self) -> bool:
        return min(self.p_value, 1 - self.p_value) < RARE


@dataclass
class PredictiveCheck:
    # binary, counts, categories, continuous, angles or shares; shares have outcomes as a first axis
    kind: str
    observed: np.ndarray
    replicates: np.ndarray
    # Each row's mean over other replicates, so that binning by it does not bias those kept.
    expected: np.ndarray | None
    statistics: dict[str, Statistic] = field(default_factory=dict)
    pit: np.ndarray | None = None
    pit_p_value: float = np.nan

    @property
    def is_miscalibrated(self) -> bool:
        return self.pit_p_value < RARE


def _sample(rows: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))


def predictive_check(
    model: Model,
    draws: Draws,
    rng: np.random.Generator,
    posterior: bool = True,
    tails: Tails | None = None,
) -> PredictiveCheck | None:
    """`tails` are those of the rows' leave-one-out predictions."""
    everything = model.observed(draws, rng) if model.can.y_rep else None
    if everything is None:
        return None
    rows = written_out(np.where(model.fitted, model.copies, 0), MOST_OBSERVATIONS)
    rows = _sample(rows, MOST_ROWS, rng)
    few = thinned(draws, REPLICATES if posterior else KEPT_REPLICATES)
    blocks = [rows] if model.has_tied_rows else row_blocks(rows, few)
    replicates = np.concatenate([model.replicate(few, block, rng) for block in blocks], axis=-2)
    observed = everything[..., rows]
    if observed.ndim == 2:
        return _of_shares(observed, replicates, posterior)
    kind = "continuous"
    if angles.is_angle(model.outline):
        kind, observed, replicates = "angles", angles.around(observed), angles.around(replicates)
    if model.is_discrete:
        is_binary = np.isin(observed, (0, 1)).all() and np.isin(replicates, (0, 1)).all()
        kind = "binary" if is_binary else "categories" if model.categories else "counts"
    kept, others = np.split(rng.permutation(replicates, axis=1), [KEPT_REPLICATES], axis=1)
    check = PredictiveCheck(
        kind, observed, kept.copy(), others.mean(axis=1) if others.size else None
    )
    if not posterior:
        return check
    if kind in ("continuous", "counts"):
        with np.errstate(all="ignore"):
            check.statistics["spread"] = _statistic(observed.std(), replicates.std(axis=0))
        if kind == "counts" or (observed.min() == 0 and (observed == 0).sum() > 1):
            check.statistics["zeros"] = _statistic(
                np.mean(observed == 0), np.mean(replicates == 0, 0)
            )
    if tails and tails.below.ndim == 1:
        check.pit = loo_pit(tails, _sample(rows, MOST_PIT_ROWS, rng), rng)
        check.pit_p_value = uniformity_p_value(check.pit)
    return check


def _of_shares(observed: np.ndarray, replicates: np.ndarray, posterior: bool) -> PredictiveCheck:
    """Their spread is the root of the sum of the outcomes' variances."""
    seen, simulated = (v / v.sum(axis=0).clip(1e-300) for v in (observed, replicates))
    step = max(1, simulated.shape[-1] // KEPT_REPLICATES)
    check = PredictiveCheck("shares", seen, simulated[..., ::step].copy(), None)
    if posterior:
        spread, spreads = (np.sqrt(v.var(axis=1).sum(axis=0)) for v in (seen, simulated))
        check.statistics["spread"] = _statistic(spread, spreads)
        if not seen.all():
            zeros = np.mean(simulated == 0, axis=(0, 1))
            check.statistics["zeros"] = _statistic(np.mean(seen == 0), zeros)
    return check


def check_table(check: PredictiveCheck | None) -> pd.DataFrame:
    statistics = check.statistics if check else {}
    rows = [
        {"check": name, **asdict(found), "off": found.is_off} for name, found in statistics.items()
    ]
    if check and check.pit is not None:
        rows.append(
            {"check": "loo_pit", "p_value": check.pit_p_value, "off": check.is_miscalibrated}
        )
    return pd.DataFrame(
        rows, columns=["check", "observed", "lower", "median", "upper", "p_value", "off"]
    )


def _statistic(observed: float, replicated: np.ndarray) -> Statistic:
    replicated = np.nan_to_num(replicated, nan=np.inf)
    p_value = np.mean(replicated > observed) + np.mean(replicated == observed) / 2
    lower, median, upper = np.quantile(replicated, [0.025, 0.5, 0.975], method="nearest")
    return Statistic(float(observed), lower, median, upper, float(p_value))


def loo_pit(tails: Tails, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where each value falls in its leave-one-out prediction. Ties are broken at random.

    ArviZ's function counts replicates, so it cannot integrate out an effect or reach a far tail.
    """
    below, above = (np.nan_to_num(tail[rows]) for tail in (tails.below, tails.above))
    return (below + rng.random(len(rows)) * (1 - below - above)).clip(1e-12, 1 - 1e-12)


def uniformity_p_value(values: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return float(late.arviz().uniformity_test(values, method="pot_c")[0])

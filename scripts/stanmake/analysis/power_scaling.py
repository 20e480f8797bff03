"""How far each parameter moves when the prior or the likelihood is given a little more weight.

Those sensitivities alone cannot tell a conflict from weak data, so each prior is also set against
its own parameter's posterior. For a normal prior and likelihood, the three measures are exact.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.analysis.psis import Pointwise, smoothed_weights
from stanmake.engine.sampling import Fit
from stanmake.late import special
from stanmake.models.base import Draws, Model, draw_count, row_blocks, thinned
from stanmake.models.evidence import PriorPart

COLUMNS = ["parameter", "prior", "likelihood", "pareto_k", "diagnosis"]
COLUMNS += ["prior_share", "distance", "pull"]
STEP = 0.01
# A step is shortened until its log weights spread no further, so that they stay reliable.
LARGEST_SPREAD = 0.1
# The threshold of Kallioinen et al. (2024).
SENSITIVE = 0.05
FAR = 2.5
SOME_PULL = 0.3
STRONG_PULL = 1.0
LARGE_SHARE = 0.45
# Draws cannot show a share nearer than this to 0 or 1.
SHARE_ERROR = 0.03
# Draws' mean distance from a limit, in their sds: 1.32 if the likelihood peaks on it, 1 far past.
PRESSED = 1.2
PINNED = 0.8
MOST_PROBED = 20
PROBING_DRAWS = 32
PROBE_GROWTH = 1.5
FARTHEST_PROBE = 1e9
SKEWED = 0.3
CONFLICT = "prior-data conflict"
WEAK = "weak likelihood"
PULLED = "sensitive to the prior"
BYSTANDER = "moved by another prior"
UNRELIABLE = "unreliable"


@dataclass(frozen=True)
class Influence:
    """What a prior does to its parameter."""

    # The prior's share of the posterior's precision.
    share: float = 0.0
    # How far the data alone lie above the prior, in the sds of that difference.
    distance: float = 0.0
    # How far the prior moves the estimate, in posterior sds.
    pull: float = 0.0
    is_pressed: bool = False

    @property
    def diagnosis(self) -> str:
        if self.is_pressed or (abs(self.distance) >= FAR and abs(self.pull) >= SOME_PULL):
            return CONFLICT
        if self.share >= LARGE_SHARE:
            return WEAK
        return PULLED if abs(self.pull) >= STRONG_PULL else "ok"


class Scaling:
    """The draws' weights with one component raised to powers just below and above 1."""

    def __init__(self, log_density: np.ndarray) -> None:
        with np.errstate(all="ignore"):
            step = float(np.fmin(STEP, LARGEST_SPREAD / log_density.std()))
        self.powers = 1 - step, 1 + step
        (lower, k), (upper, other_k) = (smoothed_weights(s * log_density) for s in (-step, step))
        self.weights, self.pareto_k = (np.exp(lower)[None], np.exp(upper)[None]), max(k, other_k)

    def sensitivity(self, draws: np.ndarray) -> float:
        return float(late.arviz().power_scale_sense(draws[None], *self.weights, *self.powers))


def power_scaling_table(model: Model, fit: Fit, pointwise: Pointwise | None) -> pd.DataFrame:
    if not model.can.lprior:
        return pd.DataFrame(columns=COLUMNS)
    log_prior = np.broadcast_to(model.log_prior(fit.draws), fit.statistics["lp__"].shape)
    prior = Scaling(log_prior)
    of_rows = Scaling(pointwise.total) if pointwise is not None else None
    of_effects = {name: Scaling(d) for name, d in model.effect_densities(fit.draws).items()}
    parts = model.prior_parts(fit.draws)
    own = {part.parameter: own_influence(part) for part in parts or ()}
    for part in [p for p in parts or () if own[p.parameter].share > PINNED][:MOST_PROBED]:
        own[part.parameter] = _probed(model, fit.draws, part, own[part.parameter])
    rows = []
    for name, draws in model.parameters(fit.draws, effects=False).items():
        if not np.isfinite(draws).all() or np.ptp(draws) == 0:
            continue
        data = of_effects.get(name, of_rows)
        found = joint_influence(draws, log_prior) if parts is None else own.get(name, Influence())
        diagnosis = found.diagnosis if np.isfinite(log_prior).all() else UNRELIABLE
        pareto_k = max(prior.pareto_k, data.pareto_k if data else -np.inf)
        sensitivities = prior.sensitivity(draws), data.sensitivity(draws) if data else np.nan
        measures = found.share, found.distance, found.pull
        rows.append([name, *sensitivities, pareto_k, diagnosis, *measures])
    table = pd.DataFrame(rows, columns=COLUMNS)
    if table["diagnosis"].isin([CONFLICT, PULLED]).any():
        is_moved = (table["diagnosis"] == "ok") & (table["prior"] >= SENSITIVE)
        table.loc[is_moved, "diagnosis"] = BYSTANDER
    return table


def own_influence(part: PriorPart) -> Influence:
    """The posterior over the prior is the likelihood, with all else integrated out."""
    share = min(float(part.scores.var()), 1)
    left = max(1 - share, SHARE_ERROR)
    spread = part.values.std() or np.inf
    # Power-scaling's derivative of the mean, carried on to a power of zero.
    pull = np.cov(part.values, part.log_density)[0, 1] / spread / left
    distance = part.scores.mean() / np.sqrt(left)
    is_pressed = abs(part.scores.mean()) > 1 and any(
        (limit - part.values.mean()) * part.scores.mean() > 0
        and abs(limit - part.values.mean()) < PRESSED * spread
        for limit in part.limits
    )
    return Influence(share, float(distance), float(pull), is_pressed)


def _probed(model: Model, draws: Draws, part: PriorPart, found: Influence) -> Influence:
    """Draws that a prior pins show too little of the likelihood, so it is tried farther out.

    All else stays as drawn, so the gain understates that of a refit.
    """
    if part.place is None:
        return found
    vector, row = part.place
    some, rows = thinned(draws, PROBING_DRAWS), np.flatnonzero(model.fitted)

    def log_lik(sds: float) -> float:
        moved = some | {vector: some[vector].copy()}
        moved[vector][row] += sds * part.values.std()
        total = sum(model.log_lik(moved, block).sum() for block in row_blocks(rows, moved))
        return float(np.fmax(total / draw_count(moved), -np.inf))

    here = log_lik(0)
    step = 1.0 if log_lik(1) > here else -1.0
    best = log_lik(step)
    while abs(step) < FARTHEST_PROBE and (further := log_lik(PROBE_GROWTH * step)) > best:
        step, best = PROBE_GROWTH * step, further
    distance = np.sign(step) * np.sqrt(2 * max(best - here, 0))
    is_farther = abs(distance) > abs(found.distance)
    return replace(found, distance=float(distance), pull=-step) if is_farther else found


def joint_influence(draws: np.ndarray, log_prior: np.ndarray) -> Influence:
    """Where only the sum of the log priors is known: from its parabola along the parameter."""
    if not np.isfinite(log_prior).all():
        return Influence(np.nan, np.nan, np.nan)
    _, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
    scores = (draws - draws.mean()) / draws.std()
    if abs(np.mean(scores**3)) > SKEWED:
        scores = special.ndtri((np.cumsum(counts) - counts / 2) / len(draws))[places]
    bend, slope, _ = np.linalg.lstsq(np.vander(scores, 3), log_prior)[0]
    share = float(np.clip(-2 * bend, 0, 1)) if len(counts) > 2 else 0.0
    held = np.clip(share, SHARE_ERROR, 1 - SHARE_ERROR)
    return Influence(share, -slope / np.sqrt(held * (1 - held)), slope / (1 - held))

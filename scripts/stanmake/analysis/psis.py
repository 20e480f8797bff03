"""Pareto-smoothed importance sampling, through ArviZ, of each row or of a group of rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stanmake import late
from stanmake.engine.sampling import Fit, in_parallel
from stanmake.errors import UserError
from stanmake.files import seed_for
from stanmake.models.base import Draws, Model, Tails, draw_count, row_blocks, thinned

# Rows are refitted from a little below the usual limit of 0.7, since k is itself an estimate.
REFIT_MARGIN = 0.1
# No score is sound whose Monte Carlo error is above this.
LARGEST_ERROR = 0.3
# Where effects are integrated out of many rows, the weights are even and fewer draws do.
MANY_INTEGRALS = 500
DRAWS_FOR_INTEGRALS = 1000
MOST_SECOND_TRIES = 2000
# Distribution functions are costly, so their draws times rows are kept to about this.
TAIL_CELLS = 2_000_000
FEWEST_TAIL_DRAWS, MOST_TAIL_DRAWS = 100, 1000


class Estimate(NamedTuple):
    """A left-out log predictive density."""

    elpd: float
    pareto_k: float
    error: float


@dataclass
class Pointwise:
    """Each row's values are for one of its observations."""

    elpd: np.ndarray
    pareto_k: np.ndarray
    error: np.ndarray
    # Each row's log density given all rows, and each draw's log-likelihood of the fitted rows.
    lpd: np.ndarray
    total: np.ndarray
    # Above this, the importance weights cannot be trusted.
    k_limit: float
    copies: np.ndarray
    tails: Tails | None

    @property
    def is_unreliable(self) -> np.ndarray:
        return (self.pareto_k > self.k_limit) | (self.error > LARGEST_ERROR)

    @property
    def is_doubtful(self) -> np.ndarray:
        return self.is_unreliable | (self.pareto_k > self.k_limit - REFIT_MARGIN)


def k_limit(draws: Draws) -> float:
    """Vehtari et al. (2024)."""
    return min(0.7, 1 - 1 / np.log10(draw_count(draws)))


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    top = np.nan_to_num(values.max(axis=-1), neginf=0)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(values - top[..., None]).mean(axis=-1))


def _normalised(log_ratios: np.ndarray) -> np.ndarray:
    return log_ratios - log_mean_exp(log_ratios)[..., None] - np.log(log_ratios.shape[-1])


def smoothed_weights(log_ratios: np.ndarray) -> tuple[np.ndarray, float]:
    """Normalised log weights, and their Pareto k."""
    if not np.isfinite(log_ratios).all():
        return _normalised(log_ratios), np.inf
    try:
        # ArviZ takes a log-likelihood, and negates it.
        weights, k = late.arviz().psislw(-log_ratios)
    except ValueError:
        k = np.nan
    if np.isfinite(k):
        return weights, float(k)
    # No tail can be fitted to ties. That is harmless unless a few draws hold all the weight.
    raw = _normalised(log_ratios)
    return raw, 0.0 if raw.max() < np.log(0.01) or np.ptp(raw) < 1 else np.inf


def _reweighted(log_lik: np.ndarray, smooth_all: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """For rows by draws: their weights, and an Estimate's fields by rows."""
    log_weights, pareto_k = np.empty_like(log_lik), np.zeros(len(log_lik))
    with np.errstate(all="ignore"):
        for row, values in enumerate(log_lik):
            if smooth_all or np.ptp(values) > 2:
                log_weights[row], pareto_k[row] = smoothed_weights(-values)
            else:
                log_weights[row] = _normalised(-values)
        terms = log_weights + log_lik
        terms -= (top := terms.max(axis=1, keepdims=True))
        weights, sums = np.exp(log_weights), np.exp(terms, out=terms).sum(axis=1, keepdims=True)
        # The error of a ratio of two sums over the same draws.
        gaps = terms / sums - weights
        error = np.sqrt(np.einsum("rs,rs->r", gaps, gaps))
        return weights, np.array([(top + np.log(sums))[:, 0], pareto_k, error])


def draws_to_integrate(draws: Draws, rows: int) -> Draws:
    return thinned(draws, DRAWS_FOR_INTEGRALS) if rows > MANY_INTEGRALS else draws


def jointly(log_lik: np.ndarray) -> Estimate:
    """From the log-likelihood, for each draw, of observations that are left out together."""
    return Estimate(*_reweighted(log_lik[None])[1][:, 0])


def pointwise(model: Model, fit: Fit, with_loo: bool, threads: int = 1) -> Pointwise:
    """Without `with_loo`, Pareto k is found only where the weights are uneven."""
    integrals = int(model.has_own_effect.sum())
    draws = draws_to_integrate(fit.draws, integrals)
    copies = np.where(model.fitted, model.copies, 0)
    estimates, lpd = np.zeros((3, model.rows)), np.zeros(model.rows)
    found_tails: list[tuple[np.ndarray, Tails]] = []
    count = np.clip(TAIL_CELLS // model.rows, FEWEST_TAIL_DRAWS, MOST_TAIL_DRAWS)
    step = max(1, draw_count(draws) // count) if model.has_exact_tails and not integrals else 1
    few = {name: values[..., ::step] for name, values in draws.items()}

    def score(rows: np.ndarray) -> np.ndarray:
        log_lik = model.left_out_log_lik(draws, rows)
        if np.isnan(log_lik).any():
            row = rows[np.isnan(log_lik).any(axis=1)][0] + 1
            raise UserError(f"log_lik is not a number for row {row}; set it for every row.")
        lpd[rows] = log_mean_exp(log_lik)
        weights, estimates[:, rows] = _reweighted(log_lik, smooth_all=with_loo)
        rng = np.random.default_rng(seed_for(fit.tuning.seed, "tails", int(rows[0])))
        if (found := model.tails(few, rows, weights[:, ::step], rng)) is not None:
            found_tails.append((rows, found))
        if integrals or model.has_tied_rows:
            return model.log_lik(fit.draws, rows).sum(axis=0)
        return copies[rows] @ log_lik

    blocks = list(row_blocks(np.flatnonzero(copies), draws))
    total = np.zeros(draw_count(fit.draws))
    for start in range(0, len(blocks), 64):
        total += np.sum(in_parallel(score, blocks[start : start + 64], threads), axis=0)
    known = _gathered(found_tails, model.rows)
    elpd, pareto_k, error = estimates
    result = Pointwise(elpd, pareto_k, error, lpd, total, k_limit(draws), copies, known)
    if with_loo and model.outline.groupings:
        _try_again(model, draws, result)
    return result


def _gathered(blocks: list[tuple[np.ndarray, Tails]], count: int) -> Tails | None:
    """Rows are the last axis. A response with outcomes has those before it."""
    if not blocks:
        return None
    tails = np.full((3, *blocks[0][1].below.shape[:-1], count), np.nan)
    for rows, found in blocks:
        tails[..., rows] = found
    return Tails(*tails) if np.isfinite(tails).any() else None


def _try_again(model: Model, draws: Draws, result: Pointwise) -> None:
    """A row that moves its group's effect much is scored with that effect integrated out."""
    doubtful = np.flatnonzero(result.is_doubtful & ~model.has_own_effect)[:MOST_SECOND_TRIES]
    for rows in doubtful[:, None]:
        again = jointly(model.joint_log_lik(draws, rows, np.ones(1, dtype=int)))
        if again.pareto_k < result.pareto_k[rows[0]]:
            result.elpd[rows], result.pareto_k[rows], result.error[rows] = again

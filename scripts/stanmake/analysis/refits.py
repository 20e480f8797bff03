"""Exact cross-validation: the model is fitted again without some rows, and scored on them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from stanmake import late
from stanmake.analysis.psis import Pointwise, log_mean_exp
from stanmake.engine.sampling import Fit, Sampling, first_tuning, in_parallel
from stanmake.engine.store import Arrays, Store
from stanmake.errors import UserError, counted, listing
from stanmake.files import digest, seed_for
from stanmake.models.base import Draws, Model, draw_count, row_blocks
from stanmake.study.schema import Compare

# Rows are refitted from a little below the usual limit of 0.7, since k is itself an estimate.
REFIT_MARGIN = 0.1
# A bridge whose standard error is above this has too few draws in common to stand on.
LARGEST_BRIDGE_ERROR = 0.5


@dataclass
class Scores:
    """One model's cross-validated scores, for each row or for each left-out group."""

    labels: list[str] | np.ndarray
    elpd: np.ndarray
    lpd: np.ndarray
    pareto_k: np.ndarray
    refitted: np.ndarray
    # For each score, how many rows stand behind it that cannot be trusted.
    unreliable: np.ndarray
    refits: int


def bridge(with_rows: np.ndarray, without_rows: np.ndarray) -> tuple[float, float]:
    """The log predictive density of left-out rows and its standard error (Meng and Wong 1996).

    The arguments are those rows' log-likelihood under draws from the full fit and from the refit.
    """
    brentq = late.module("scipy.optimize").brentq
    odds = np.log(len(with_rows) / len(without_rows))
    finite = np.concatenate([with_rows, without_rows[np.isfinite(without_rows)]])

    def shares(estimate: float) -> tuple[np.ndarray, np.ndarray]:
        return (
            special.log_expit(without_rows - estimate + odds),
            special.log_expit(estimate - with_rows - odds),
        )

    def imbalance(estimate: float) -> float:
        left_out, kept = shares(estimate)
        return float(log_mean_exp(left_out) - log_mean_exp(kept) - odds)

    if not np.isfinite(without_rows).any() or not np.isfinite(finite).all():
        return -np.inf, np.inf
    estimate = brentq(imbalance, finite.min() - 50, finite.max() + 50, maxiter=2000)
    relative = [np.exp(share - log_mean_exp(share)) for share in shares(estimate)]
    return estimate, float(np.sqrt(sum(share.var() / len(share) for share in relative)))


def _joint(model: Model, draws: Draws, rows: np.ndarray) -> np.ndarray:
    total = np.zeros(draw_count(draws))
    for block in row_blocks(rows, draws):
        total += model.log_lik(draws, block).sum(axis=0)
    return np.nan_to_num(total, nan=-np.inf, neginf=-np.inf)


@dataclass
class Refitter:
    sampling: Sampling
    fit: Fit
    store: Store
    # Changes whenever a stored score would.
    key: str

    def score_all(self, held_out: list[np.ndarray], joint: bool) -> list[Arrays]:
        threads = self.sampling.threads
        inner = replace(self.sampling, threads=max(1, threads // max(len(held_out), 1)))

        def score(rows: np.ndarray) -> Arrays:
            key = f"refit-{digest(self.key, rows, joint)}"
            return self.store.recall(key, lambda: self._score(inner, rows, joint))

        return in_parallel(score, held_out, threads)

    def _score(self, sampling: Sampling, rows: np.ndarray, joint: bool) -> Arrays:
        model = sampling.model
        keep = np.ones(model.rows, dtype=bool)
        keep[rows] = False
        first = first_tuning(sampling.sampler)
        # Steps that were too large for the full fit would be for its refits too.
        tuning = replace(
            first, seed=seed_for(first.seed, rows), adapt_delta=self.fit.tuning.adapt_delta
        )
        sampling.log(f"refitting without {counted(len(rows), 'row')}: {listing(rows + 1)}")
        try:
            refit = sampling.fit(tuning, keep)
        except UserError as error:
            raise UserError(f"in a refit without row {rows[0] + 1}: {error}") from None
        sound = refit.verdict != "failed"
        if not joint:
            blocks = row_blocks(rows, refit.draws)
            elpd = np.concatenate([log_mean_exp(model.log_lik(refit.draws, b)) for b in blocks])
            return {"elpd": elpd, "sound": np.array(sound and np.isfinite(elpd).all())}
        with_rows, without_rows = (
            _joint(model, self.fit.draws, rows),
            _joint(model, refit.draws, rows),
        )
        if np.ptp(without_rows) == 0 < np.ptp(with_rows):
            raise UserError(
                f"log_lik does not vary for row {rows[0] + 1} when its in_fit is 0; "
                "compute log_lik for every row, and skip rows only in the model block."
            )
        estimate, error_of_estimate = bridge(with_rows, without_rows)
        return {
            "elpd": np.array(estimate),
            "lpd": log_mean_exp(with_rows),
            "sound": np.array(sound and error_of_estimate < LARGEST_BRIDGE_ERROR),
        }


def rows_to_refit(model: Model, approximate: Pointwise, compare: Compare) -> list[np.ndarray]:
    if not (compare.refit and model.can.in_fit):
        return []
    worst = np.argsort(-approximate.pareto_k, kind="stable")[: compare.max_refits]
    doubtful = worst[approximate.pareto_k[worst] > approximate.k_limit - REFIT_MARGIN]
    return list(np.sort(doubtful)[:, None])


def doubtful_rows(approximate: Pointwise) -> int:
    return int((approximate.pareto_k > approximate.k_limit).sum())


def loo_scores(approximate: Pointwise, held_out: list[np.ndarray], exact: list[Arrays]) -> Scores:
    elpd, refitted = approximate.elpd.copy(), np.zeros(len(approximate.elpd), dtype=bool)
    unreliable = approximate.pareto_k > approximate.k_limit
    for rows, result in zip(held_out, exact, strict=True):
        refitted[rows], unreliable[rows] = True, ~result["sound"]
        elpd[rows] = result["elpd"] if np.isfinite(result["elpd"]) else elpd[rows]
    labels = np.arange(1, len(elpd) + 1)
    return Scores(
        labels, elpd, approximate.lpd, approximate.pareto_k, refitted, unreliable * 1, len(exact)
    )


def kfold_scores(
    approximate: Pointwise, folds: dict[str, np.ndarray], exact: list[Arrays]
) -> Scores:
    count = len(approximate.lpd)
    elpd, unreliable = np.empty(count), np.zeros(count, dtype=int)
    for rows, result in zip(folds.values(), exact, strict=True):
        elpd[rows], unreliable[rows] = result["elpd"], ~result["sound"]
    return _all_refitted(np.arange(1, count + 1), elpd, approximate.lpd, unreliable, len(folds))


def group_scores(groups: dict[str, np.ndarray], exact: list[Arrays]) -> Scores:
    elpd, lpd, sound = (
        np.array([result[key] for result in exact]) for key in ("elpd", "lpd", "sound")
    )
    sizes = np.array([len(rows) for rows in groups.values()])
    return _all_refitted(list(groups), elpd, lpd, sizes * ~sound, len(groups))


def _all_refitted(
    labels: list[str] | np.ndarray,
    elpd: np.ndarray,
    lpd: np.ndarray,
    unreliable: np.ndarray,
    refits: int,
) -> Scores:
    return Scores(
        labels, elpd, lpd, np.full(len(elpd), np.nan), np.ones(len(elpd), bool), unreliable, refits
    )

"""Exact cross-validation: the model is fitted again without some rows, and scored on them."""

from dataclasses import dataclass

import numpy as np

from stanmake import late
from stanmake.analysis.folds import HeldOut
from stanmake.analysis.psis import LARGEST_ERROR, log_mean_exp
from stanmake.engine.sampling import Fit, Sampling
from stanmake.engine.store import Arrays, Store
from stanmake.errors import UserError, counted, listing
from stanmake.files import digest, seed_for
from stanmake.late import special
from stanmake.models.base import Draws, Model, row_blocks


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


def averaged(log_lik: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows' log predictive densities under a refit's draws, and their standard errors."""
    elpd = log_mean_exp(log_lik)
    with np.errstate(invalid="ignore"):
        relative = np.exp(log_lik - elpd[:, None])
    return elpd, np.nan_to_num(relative.std(axis=1) / np.sqrt(log_lik.shape[1]), nan=np.inf)


def joint_log_lik(model: Model, draws: Draws, held_out: HeldOut) -> np.ndarray:
    return np.fmax(model.joint_log_lik(draws, held_out.rows, held_out.copies), -np.inf)


@dataclass
class Refitter:
    sampling: Sampling
    fit: Fit
    store: Store
    # Changes whenever a stored score would.
    key: str

    def score_all(self, parts: list[HeldOut], joint: bool) -> list[Arrays]:
        """Each part's `elpd`, its Monte Carlo `error`, and whether it is `sound`."""

        def score(sampling: Sampling, held_out: HeldOut) -> Arrays:
            key = f"refit-{digest(self.key, *held_out, joint)}"
            return self.store.recall(key, lambda: self._score(sampling, held_out, joint))

        return self.sampling.each(score, parts, "refit")

    def _score(self, sampling: Sampling, held_out: HeldOut, joint: bool) -> Arrays:
        model, rows = sampling.model, held_out.rows
        kept = held_out.kept(model)
        sampling.log(f"refitting without {counted(len(rows), 'row')}: {listing(rows + 1)}")
        try:
            refit = sampling.refit(self.fit, seed_for(sampling.sampler.seed, rows), kept)
        except UserError as error:
            raise UserError(f"in a refit without row {rows[0] + 1}: {error}") from None
        if joint:
            elpd, errors = np.array(self._bridged(model, refit, held_out))
        else:
            blocks = row_blocks(rows[: held_out.scored], refit.draws)
            scores = [averaged(model.left_out_log_lik(refit.draws, b, kept)) for b in blocks]
            elpd, errors = np.concatenate(scores, axis=1)
        sound = (errors <= LARGEST_ERROR) & (refit.verdict != "failed")
        return {"elpd": np.array(elpd), "error": np.array(errors), "sound": np.array(sound)}

    def _bridged(self, model: Model, refit: Fit, held_out: HeldOut) -> tuple[float, float]:
        with_rows, without_rows = (
            joint_log_lik(model, f.draws, held_out) for f in (self.fit, refit)
        )
        if np.ptp(without_rows) == 0 < np.ptp(with_rows):
            raise UserError(
                f"log_lik does not vary for row {held_out.rows[0] + 1} when its in_fit is 0; "
                "compute log_lik for every row, and skip rows only in the model block."
            )
        return bridge(with_rows, without_rows)

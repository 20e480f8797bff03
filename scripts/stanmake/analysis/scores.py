"""A model's cross-validated scores: by importance sampling where that holds, else from refits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmake.analysis import psis
from stanmake.analysis.folds import HeldOut, splits
from stanmake.analysis.psis import Pointwise
from stanmake.analysis.refits import Refitter, joint_log_lik
from stanmake.analysis.study import Study
from stanmake.engine.sampling import in_parallel
from stanmake.engine.store import Arrays
from stanmake.models.base import Draws, Model, thinned
from stanmake.study.schema import Compare

MANY_GROUPS = 20
DRAWS_FOR_GROUPS = 500
SMALL_ERROR = 0.05


@dataclass
class Scores:
    """For one observation of each row, or for each left-out group."""

    labels: list[str] | np.ndarray
    elpd: np.ndarray
    lpd: np.ndarray
    pareto_k: np.ndarray
    # The Monte Carlo standard error of elpd.
    error: np.ndarray
    # How often each score counts in the total.
    copies: np.ndarray
    refitted: np.ndarray
    # For each score, how many rows stand behind it that cannot be trusted.
    unreliable: np.ndarray
    refits: int
    # Where scores are made in batches that share their errors: each one's batch.
    batches: np.ndarray | None = None


@dataclass
class CrossValidation:
    """One model's, by each method that applies to it."""

    study: Study
    refitter: Refitter
    rows: Pointwise
    # The approximate scores of the models that may need folds in place of many refits.
    rivals: list[Pointwise]

    @property
    def model(self) -> Model:
        return self.refitter.sampling.model

    @property
    def needs_folds(self) -> bool:
        """Whether any model needs more refits than it may have, so that all are scored by folds."""
        most = self.study.settings.compare.max_refits
        return any(rival.is_unreliable.sum() > most for rival in self.rivals)

    @property
    def methods(self) -> list[str]:
        asked = self.study.settings.compare
        wanted = {"kfold": asked.kfold or self.needs_folds, "group": asked.group}
        wanted["future"] = asked.future
        return ["loo", *(name for name in wanted if wanted[name] and self.model.can.in_fit)]

    def refit(self, method: str, share: slice = slice(None)) -> dict[int, Arrays]:
        """The exact scores of the rows, folds or groups that need them, by their position."""
        parts = dict(list(self._held_out(method).items())[share])
        exact = self.refitter.score_all(list(parts.values()), joint=method in ("loo", "group"))
        return dict(zip(parts, exact, strict=True))

    def scores(self, method: str) -> Scores:
        exact = self.refit(method)
        if method in ("kfold", "future"):
            score = kfold_scores if method == "kfold" else forecast_scores
            return score(self.rows, list(self._held_out(method).values()), list(exact.values()))
        if method == "group":
            return repaired(self._by_group, exact, self._groups)
        return repaired(self.rows, exact)

    def _held_out(self, method: str) -> dict[int, HeldOut]:
        if method in ("kfold", "future"):
            return dict(enumerate(splits(self.study, self.model, method).values()))
        if method == "group":
            groups = enumerate(self._groups.values())
            return {n: group for n, group in groups if self._by_group.is_doubtful[n]}
        return rows_to_refit(self.model, self.rows, self.study.settings.compare)

    @cached_property
    def _groups(self) -> dict[str, HeldOut]:
        return splits(self.study, self.model, "group")

    @cached_property
    def _by_group(self) -> Pointwise:
        groups, threads = list(self._groups.values()), self.refitter.sampling.threads
        return approximate_groups(self.model, self.refitter.fit.draws, groups, threads)


def rows_to_refit(model: Model, approximate: Pointwise, compare: Compare) -> dict[int, HeldOut]:
    if not (compare.refit and model.can.in_fit):
        return {}
    doubtful = np.flatnonzero(approximate.is_doubtful)
    order = np.lexsort((-approximate.pareto_k[doubtful], ~approximate.is_unreliable[doubtful]))
    return {int(row): HeldOut.one(row) for row in np.sort(doubtful[order[: compare.max_refits]])}


def approximate_groups(
    model: Model, draws: Draws, groups: list[HeldOut], threads: int = 1
) -> Pointwise:
    """Each group's joint score by importance sampling, as though it were one row.

    Among many groups most have little influence, and a few draws show that.
    """
    few = thinned(draws, DRAWS_FOR_GROUPS) if len(groups) > MANY_GROUPS else draws

    def score(group: HeldOut) -> list[float]:
        log_lik = joint_log_lik(model, few, group)
        found = psis.jointly(log_lik)
        is_sure = found.pareto_k < psis.k_limit(few) - psis.REFIT_MARGIN
        if few is not draws and not (is_sure and found.error < SMALL_ERROR):
            log_lik = joint_log_lik(model, draws, group)
            found = psis.jointly(log_lik)
        return [*found, float(psis.log_mean_exp(log_lik))]

    elpd, pareto_k, error, lpd = np.array(in_parallel(score, groups, threads)).T
    once = np.ones(len(groups), dtype=int)
    return Pointwise(elpd, pareto_k, error, lpd, np.zeros(0), psis.k_limit(draws), once, None)


def repaired(
    approximate: Pointwise, exact: dict[int, Arrays], groups: dict[str, HeldOut] | None = None
) -> Scores:
    """The approximate scores of rows or of groups, with some replaced by their refits'."""
    elpd, error = approximate.elpd.copy(), approximate.error.copy()
    refitted, unreliable = np.zeros(len(elpd), dtype=bool), approximate.is_unreliable
    for position, result in exact.items():
        refitted[position], unreliable[position] = True, not result["sound"]
        if np.isfinite(result["elpd"]):
            elpd[position], error[position] = result["elpd"], result["error"]
    sizes = [len(group.rows) for group in groups.values()] if groups else 1
    return Scores(
        labels=list(groups) if groups else np.arange(1, len(elpd) + 1),
        elpd=elpd,
        lpd=approximate.lpd,
        pareto_k=approximate.pareto_k,
        error=error,
        copies=approximate.copies,
        refitted=refitted,
        unreliable=np.where(unreliable, sizes, 0),
        refits=len(exact),
    )


def kfold_scores(approximate: Pointwise, folds: list[HeldOut], exact: list[Arrays]) -> Scores:
    """A row of a frequency table has the mean score of its observations, over their folds."""
    count = len(approximate.lpd)
    elpd, variance = np.zeros((2, count))
    unreliable = np.zeros(count, dtype=int)
    for (rows, copies, _), result in zip(folds, exact, strict=True):
        shares = copies / approximate.copies[rows]
        elpd[rows] += shares * result["elpd"]
        variance[rows] += (shares * result["error"]) ** 2
        unreliable[rows] |= ~result["sound"]
    return Scores(
        labels=np.arange(1, count + 1),
        elpd=elpd,
        lpd=approximate.lpd,
        pareto_k=np.full(count, np.nan),
        error=np.sqrt(variance),
        copies=approximate.copies,
        refitted=np.ones(count, dtype=bool),
        unreliable=unreliable,
        refits=len(folds),
    )


def forecast_scores(approximate: Pointwise, parts: list[HeldOut], exact: list[Arrays]) -> Scores:
    """Only the later rows have scores, each from the last refit that ends before it."""
    rows = np.concatenate([part.rows[: part.scored] for part in parts])
    order = np.argsort(rows)
    elpd, error, sound = (
        np.concatenate([result[name] for result in exact])[order]
        for name in ("elpd", "error", "sound")
    )
    batches = np.repeat(np.arange(len(parts)), [len(result["elpd"]) for result in exact])
    unknown = np.full(len(rows), np.nan)
    return Scores(
        labels=rows[order] + 1,
        elpd=elpd,
        lpd=unknown,
        pareto_k=unknown,
        error=error,
        copies=approximate.copies[rows[order]],
        refitted=np.ones(len(rows), dtype=bool),
        unreliable=(~sound).astype(int),
        refits=len(parts),
        batches=batches[order],
    )

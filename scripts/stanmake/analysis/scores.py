"""A model's cross-validated scores: by importance sampling where that holds, else from refits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stanmake.analysis import psis
from stanmake.analysis.folds import HeldOut, splits
from stanmake.analysis.psis import Pointwise
from stanmake.analysis.refits import Refitter, joint_log_lik
from stanmake.analysis.study import Study
from stanmake.engine.store import Arrays
from stanmake.models.base import Draws, Model
from stanmake.study.schema import Compare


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
        return ["loo", *(name for name in wanted if wanted[name] and self.model.can.in_fit)]

    def refit(self, method: str, share: slice = slice(None)) -> dict[int, Arrays]:
        """The exact scores of the rows, folds or groups that need them, by their position."""
        parts = dict(list(self._held_out(method).items())[share])
        exact = self.refitter.score_all(list(parts.values()), joint=method != "kfold")
        return dict(zip(parts, exact, strict=True))

    def scores(self, method: str) -> Scores:
        exact = self.refit(method)
        if method == "kfold":
            return kfold_scores(
                self.rows, list(self._held_out(method).values()), list(exact.values())
            )
        if method == "group":
            return repaired(self._by_group, exact, self._groups)
        return repaired(self.rows, exact)

    def _held_out(self, method: str) -> dict[int, HeldOut]:
        if method == "kfold":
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
        return approximate_groups(self.model, self.refitter.fit.draws, list(self._groups.values()))


def rows_to_refit(model: Model, approximate: Pointwise, compare: Compare) -> dict[int, HeldOut]:
    if not (compare.refit and model.can.in_fit):
        return {}
    doubtful = np.flatnonzero(approximate.is_doubtful)
    order = np.lexsort((-approximate.pareto_k[doubtful], ~approximate.is_unreliable[doubtful]))
    return {int(row): HeldOut.one(row) for row in np.sort(doubtful[order[: compare.max_refits]])}


def approximate_groups(model: Model, draws: Draws, groups: list[HeldOut]) -> Pointwise:
    """Each group's joint score by importance sampling, as though it were one row."""
    if model.outline.groupings:
        draws = psis.draws_to_integrate(draws, model.rows)
    found, total = [], np.zeros(1)
    for group in groups:
        log_lik = joint_log_lik(model, draws, group)
        found.append([*psis.jointly(log_lik), psis.log_mean_exp(log_lik)])
        total = total + log_lik
    elpd, pareto_k, error, lpd = np.array(found).T
    once = np.ones(len(groups), dtype=int)
    return Pointwise(elpd, pareto_k, error, lpd, total, psis.k_limit(draws), once, None)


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
    for (rows, copies), result in zip(folds, exact, strict=True):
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

"""Which observations each fold leaves out. All models of a study get the same folds."""

from typing import NamedTuple, Self

import numpy as np

from stanmake.analysis.study import Study
from stanmake.data.levels import encode, rows_by_code
from stanmake.data.times import as_times
from stanmake.errors import UserError
from stanmake.files import seed_for
from stanmake.models.base import Model

# The ways to score a model. All but the first are keys of `compare`.
METHODS = ("loo", "kfold", "group", "future")
FALLBACK_FOLDS = 10
MOST_GROUPS = 2000
MOST_FORECASTS = 20


class HeldOut(NamedTuple):
    rows: np.ndarray
    # How many observations of each: one, except in a frequency table.
    copies: np.ndarray
    # Where only the first so many rows are scored: how many.
    scored: int | None = None

    @classmethod
    def one(cls, row: int) -> Self:
        return cls(np.array([row]), np.ones(1, dtype=int))

    def kept(self, model: Model) -> np.ndarray:
        kept = model.copies.copy()
        kept[self.rows] -= self.copies
        return kept


def splits(study: Study, model: Model, method: str) -> dict[str, HeldOut]:
    if method == "future":
        return _futures(study, model.copies)
    if method == "group":
        parts = _groups(study, model.copies)
    else:
        parts = {str(n): fold for n, fold in enumerate(_folds(study, model.copies), 1)}
    return {
        label: HeldOut(rows[copies > 0], copies[copies > 0])
        for label, (rows, copies, _) in parts.items()
        if copies.any()
    }


def _groups(study: Study, copies: np.ndarray) -> dict[str, HeldOut]:
    column = str(study.settings.compare.group)
    codes, labels = encode(study.table.values(column, as_labels=True))
    if not 2 <= len(labels) <= MOST_GROUPS:
        raise UserError(
            f"each level of '{column}' may need a refit, so there may be 2 to "
            f"{MOST_GROUPS:,}; it has {len(labels):,}. Use kfold."
        )
    members = zip(labels, rows_by_code(codes), strict=True)
    return {label: HeldOut(rows, copies[rows]) for label, rows in members}


def forecast_times(study: Study, copies: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's time as a rank, and the ranks that each refit forecasts: the later half."""
    column = str(study.settings.compare.future)
    times = as_times(study.table.values(column), column, study.table)
    distinct = np.unique(times[copies > 0])
    if len(distinct) < 2:
        raise UserError(f"all rows have the same {column}, so none is later. Name another column.")
    later = np.arange((len(distinct) + 1) // 2, len(distinct))
    return np.searchsorted(distinct, times), np.array_split(later, min(len(later), MOST_FORECASTS))


def _futures(study: Study, copies: np.ndarray) -> dict[str, HeldOut]:
    ranks, stretches = forecast_times(study, copies)
    order, parts = np.argsort(ranks, kind="stable"), {}
    for number, stretch in enumerate(stretches, 1):
        rows = order[(ranks[order] >= stretch[0]) & (copies[order] > 0)]
        parts[str(number)] = HeldOut(rows, copies[rows], int(np.sum(ranks[rows] <= stretch[-1])))
    return parts


def _folds(study: Study, copies: np.ndarray) -> list[HeldOut]:
    total = int(copies.sum())
    count = study.settings.compare.kfold or min(FALLBACK_FOLDS, total)
    if count > total:
        raise UserError(f"kfold is {count}, but there are only {total} rows. Lower it.")
    rng = np.random.default_rng(seed_for(study.settings.sampler.seed, "folds"))
    if (copies <= 1).all():
        rows = np.flatnonzero(copies)
        folds = rows_by_code(rng.permutation(total) % count)
        return [HeldOut(rows[fold], copies[rows[fold]]) for fold in folds]
    # Each observation of a frequency table goes to a fold of its own.
    left, parts = copies.copy(), []
    for remaining in range(count, 0, -1):
        taken = rng.binomial(left, 1 / remaining)
        left -= taken
        parts.append(HeldOut(np.flatnonzero(taken), taken[taken > 0]))
    return parts

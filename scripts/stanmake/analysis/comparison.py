"""Totals, differences and stacking weights, from pointwise scores after any refits."""

import numpy as np
import pandas as pd

from stanmake import late
from stanmake.analysis.scores import Scores
from stanmake.analysis.study import FitPlan, Study
from stanmake.errors import listing
from stanmake.models.base import Scoring

COLUMNS = ["method", "model", "elpd", "se", "elpd_diff", "se_diff", "p_eff", "weight", "refits"]
COLUMNS += ["unreliable", "set"]
POINTWISE_COLUMNS = ["method", "model", "row", "elpd", "pareto_k", "refitted", "unreliable"]
POINTWISE_COLUMNS += ["mcse", "copies"]


def scored_models(study: Study) -> list[FitPlan]:
    """A program whose scores fit no other model's is scored only if it stands alone."""
    able = [fit for fit in study.models if fit.model.can.log_lik]
    return able if len(able) == 1 else [fit for fit in able if not fit.model.scoring.obstacle]


def comparable_sets(study: Study) -> list[list[FitPlan]]:
    sets: dict[Scoring, list[FitPlan]] = {}
    for fit in scored_models(study):
        sets.setdefault(fit.model.scoring, []).append(fit)
    return list(sets.values())


def refusals(study: Study) -> list[str]:
    """Why some models are not ranked against the others."""
    scored, found = {fit.name for fit in scored_models(study)}, []
    for fit in study.models if len(study.models) > 1 else []:
        if fit.name not in scored:
            reason = fit.model.scoring.obstacle if fit.model.can.log_lik else "it has no log_lik"
            found.append(f"{fit.name} is not compared with the other models: {reason}.")
    first, *others = comparable_sets(study) or [[]]
    for other in others:
        reason = _difference(first[0].model.scoring, other[0].model.scoring)
        names = [listing(fit.name for fit in members) for members in (other, first)]
        found.append(f"{names[0]} cannot be ranked against {names[1]}: {reason}.")
    return found


def _difference(one: Scoring, other: Scoring) -> str:
    if one.response != other.response:
        return "they model different responses"
    if one.scale != other.scale:
        return f"{one.scale or other.scale} has no density on the original scale at zero"
    if one.measure != other.measure:
        return "one gives a probability where the other gives a density, and those do not compare"
    return f"their {'weights differ' if one.weights != other.weights else 'censoring differs'}"


def stacking_weights(elpd: np.ndarray, copies: np.ndarray | None = None) -> np.ndarray:
    """The mixture of models (rows) with the best total score (Yao et al. 2018).

    ArviZ exponentiates scores as they are, which underflows for a whole group's.
    """
    minimize = late.module("scipy.optimize").minimize
    usable = np.isfinite(elpd.max(axis=0))
    shares = (np.ones(len(usable)) if copies is None else copies)[usable]
    elpd, shares = elpd[:, usable], shares / shares.sum()
    density, count = np.exp(elpd - elpd.max(axis=0)), len(elpd)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = weights @ density + 1e-300
        # The sum of the weights stands in for the constraint: at the optimum it is one.
        return weights.sum() - np.log(mixed) @ shares, 1 - (density / mixed) @ shares

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 2000}
    best = minimize(
        loss, np.full(count, 1 / count), jac=True, bounds=[(1e-12, None)] * count, options=options
    )
    weights = np.where(best.x > 1e-10, best.x, 0)
    return weights / weights.sum()


def _error_of_sum(values: np.ndarray, copies: np.ndarray, batches: np.ndarray | None) -> np.ndarray:
    """With batches, the larger of the errors that rows and whole batches give."""
    count = copies.sum()
    apart = values - (values @ copies)[:, None] / count
    variance = apart**2 @ copies * count / (count - 1)
    if batches is not None and batches.max() > 0:
        sums = np.array([np.bincount(batches, row * copies) for row in apart])
        variance = np.maximum(variance, sums.shape[1] * sums.var(axis=1, ddof=1))
    return np.sqrt(variance)


def comparison_table(study: Study, scores: dict[str, dict[str, Scores]]) -> pd.DataFrame:
    """`scores` are by method, then by model."""
    parts = []
    for method, by_model in scores.items():
        for number, members in enumerate(comparable_sets(study), 1):
            own = {fit.name: by_model[fit.name] for fit in members if fit.name in by_model}
            if own:
                part = _ranked(own).assign(method=method, set=number)
                if len(own) == 1 and len(by_model) > 1:
                    part[["elpd_diff", "se_diff", "weight"]] = np.nan
                parts.append(part[COLUMNS])
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)


def _ranked(scores: dict[str, Scores]) -> pd.DataFrame:
    elpd = np.array([score.elpd for score in scores.values()])
    first = next(iter(scores.values()))
    copies, batches = first.copies, first.batches
    with np.errstate(invalid="ignore"):
        differences = elpd - elpd[(elpd @ copies).argmax()]
        table = {
            "model": list(scores),
            "elpd": elpd @ copies,
            "se": _error_of_sum(elpd, copies, batches),
            "elpd_diff": differences @ copies,
            "se_diff": _error_of_sum(differences, copies, batches),
            "p_eff": [(score.lpd - score.elpd) @ copies for score in scores.values()],
            "weight": stacking_weights(elpd, copies) if len(scores) > 1 else 1.0,
            "refits": [score.refits for score in scores.values()],
            "unreliable": [int(score.unreliable.sum()) for score in scores.values()],
        }
    return pd.DataFrame(table).sort_values("elpd", ascending=False, kind="stable")


def pointwise_table(scores: dict[str, dict[str, Scores]]) -> pd.DataFrame:
    parts = []
    for method, by_model in scores.items():
        for model, s in by_model.items():
            values = [method, model, s.labels, s.elpd * s.copies, s.pareto_k, s.refitted]
            values += [s.unreliable > 0, s.error * s.copies, s.copies]
            parts.append(pd.DataFrame(dict(zip(POINTWISE_COLUMNS, values, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=POINTWISE_COLUMNS)

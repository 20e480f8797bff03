"""A fit's residual checks, and their tables."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special

from stanmake.analysis.psis import Pointwise
from stanmake.analysis.residuals.causes import Judged, Questions, judge
from stanmake.analysis.residuals.covariates import against
from stanmake.analysis.residuals.family import Zeros
from stanmake.analysis.residuals.outcome import FITTED, Against, Covariate, Outcome
from stanmake.analysis.residuals.remedies import names_in_use, remedy
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import ranks
from stanmake.analysis.study import FitPlan, Study
from stanmake.models.base import Draws, Edit, Model, row_blocks, thinned

TEST_COLUMNS = ["kind", "test", "subject", "partner", "form", "value", "expected", "size"]
TEST_COLUMNS += ["p_value", "adjusted_p_value", "verdict"]
RESIDUAL_COLUMNS = ["row", "fitted", "residual", "quantile", "below", "above", "outlier"]
DRAWS_FOR_FITTED = 100
SPREAD_PARAMETERS = {"sigma", "shape", "phi"}
# Past this share of unreliable rows, the residuals are drawn towards zero.
MOST_UNRELIABLE = 0.25
# A program's fitted values follow its rows' own values past this many parameters a row.
MOST_LEVERAGE = 0.1


@dataclass
class ResidualCheck:
    sample: Sample
    # For each row of the table.
    fitted: np.ndarray
    below: np.ndarray
    above: np.ndarray
    against: Against
    tests: list[Judged]
    # For each fault: the keys that would mend it, if any would.
    edits: list[Edit] = field(default_factory=list)

    @property
    def faults(self) -> list[Outcome]:
        return [test.outcome for test in self.tests if test.verdict == "fault"]


def residual_inputs(study: Study, fit: FitPlan) -> list[object]:
    """All that the checks and their edits depend on, besides the fit and the table."""
    models = [other.model for other in study.models]
    return [
        study.settings.checks.model_dump(),
        [(model.response_name, model.covariates, model.outline) for model in models],
        fit.settings.model_dump(exclude={"sampler"}),
        names_in_use(study, fit),
    ]


def residual_check(
    study: Study, fit: FitPlan, draws: Draws, pointwise: Pointwise
) -> ResidualCheck | None:
    model, tails = fit.model, pointwise.tails
    if tails is None:
        return None
    copies = np.where(np.isfinite(tails.below + tails.above), pointwise.copies, 0)
    if copies.sum() < 3:
        return None
    # A row's score falls, when it is left out, by about its leverage.
    leverage = np.nan_to_num(pointwise.lpd - pointwise.elpd).clip(0, 2) @ copies / copies.sum()
    sample = replace(
        Sample.of(tails.below, tails.above, copies), independence=max(1 - leverage, 0.4)
    )
    fitted, columns = _fitted(study, model, draws), against(study, fit)
    if (model.can_predict or leverage < MOST_LEVERAGE) and _is_news(fitted, columns, sample.rows):
        own = Covariate(FITTED, fitted, is_in_mean=True)
        columns = replace(columns, covariates=(*columns.covariates, own))
    questions = _questions(model, pointwise, columns, sample.rows)
    check = ResidualCheck(
        sample, fitted, tails.below, tails.above, columns, judge(sample, questions)
    )
    check.edits = [remedy(study, fit, fault, sample, columns) for fault in check.faults]
    return check


def _fitted(study: Study, model: Model, draws: Draws) -> np.ndarray:
    """Without group effects, which hold a part of each row's own error."""
    rows = np.arange(model.rows)
    if not model.can_predict:
        rng = np.random.default_rng(0)
        return np.concatenate(
            [model.replicate(draws, b, rng).mean(1) for b in row_blocks(rows, draws)]
        )
    few = thinned(draws, DRAWS_FOR_FITTED)
    parts = (
        model.predict(study.table.take(b), few, "linear", "typical") for b in row_blocks(rows, few)
    )
    return np.concatenate([part.mean(axis=-1) for part in parts])


def _is_news(fitted: np.ndarray, columns: Against, rows: np.ndarray) -> bool:
    """Whether the fitted values are more than one column over again."""
    own = fitted[rows]
    if not np.isfinite(own).all() or len(np.unique(own.round(9))) < 3:
        return False
    if (
        len(
            [
                covariate
                for covariate in columns.covariates
                if covariate.is_in_mean and not covariate.is_group
            ]
        )
        == 1
    ):
        return False
    order = ranks(own)
    return all(abs(np.mean(order * ranks(n.values[rows]))) < 0.98 for n in columns.numbers)


def _questions(model: Model, pointwise: Pointwise, columns: Against, rows: np.ndarray) -> Questions:
    outline, values = model.outline, model.response_values
    assert values is not None and pointwise.tails
    is_labels = bool(model.categories or outline.expected.event) or values.dtype == object
    is_binary = is_labels or (not model.can_predict and np.isin(values, (0, 1)).all())
    is_rough = pointwise.is_unreliable[rows].mean() > MOST_UNRELIABLE
    has_shape = not is_binary and not model.has_other_weights
    has_spread = bool(SPREAD_PARAMETERS & {*outline.constants, *outline.modelled})
    return Questions(
        columns,
        has_shape=has_shape,
        has_spread=has_shape and (has_spread if model.can_predict else not model.is_discrete),
        is_discrete=model.is_discrete,
        is_positive=has_shape and not outline.expected.is_positive and values[rows].min() >= 0,
        is_rough=bool(is_rough),
        surprise=2 * (np.median(pointwise.elpd[rows]) - pointwise.elpd),
        zeros=_zeros(model, pointwise.tails.zero, rows) if has_shape else None,
    )


def _zeros(model: Model, chance: np.ndarray, rows: np.ndarray) -> Zeros | None:
    values = np.asarray(model.response_values, dtype=float)
    if model.can_predict and model.observations().censored.any():
        return None
    if model.is_discrete or chance[rows].any():
        return Zeros(values == 0, chance) if chance[rows].any() or not values[rows].all() else None
    if values[rows].min() != 0:
        return None
    counts = np.unique(values[rows], return_counts=True)[1]
    return Zeros(values == 0, chance, int(counts[1:].max(initial=0)))


def tests_table(check: ResidualCheck | None) -> pd.DataFrame:
    rows = [
        vars(test.outcome) | {"adjusted_p_value": test.adjusted_p_value, "verdict": test.verdict}
        for test in (check.tests if check else [])
    ]
    return pd.DataFrame(rows, columns=TEST_COLUMNS)


def residuals_table(check: ResidualCheck | None) -> pd.DataFrame:
    """A row of a frequency table has the residual of one of its observations."""
    if check is None:
        return pd.DataFrame(columns=RESIDUAL_COLUMNS)
    rows, first = np.unique(check.sample.rows, return_index=True)
    residual = check.sample.residual[first]
    far = [row for fault in check.faults for row in fault.rows]
    columns = [rows + 1, check.fitted[rows], residual, special.ndtr(residual)]
    columns += [check.below[rows], check.above[rows], np.isin(rows, far)]
    return pd.DataFrame(dict(zip(RESIDUAL_COLUMNS, columns, strict=True)))

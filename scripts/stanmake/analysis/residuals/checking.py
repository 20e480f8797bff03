"""A fit's residual checks, and their tables."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from stanmake.analysis.psis import Pointwise
from stanmake.analysis.residuals.causes import Judged, Questions, judge
from stanmake.analysis.residuals.covariates import against
from stanmake.analysis.residuals.family import Zeros
from stanmake.analysis.residuals.outcome import FITTED, Against, Covariate, Outcome
from stanmake.analysis.residuals.remedies import names_in_use, remedy
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import ranks
from stanmake.analysis.study import FitPlan, Study
from stanmake.late import special
from stanmake.models.base import Draws, Edit, Model, Tails, row_blocks, thinned

TEST_COLUMNS = ["kind", "test", "subject", "partner", "form", "value", "expected", "size"]
TEST_COLUMNS += ["p_value", "adjusted_p_value", "verdict"]
RESIDUAL_COLUMNS = ["row", "fitted", "residual", "quantile", "below", "above", "outlier"]
DRAWS_FOR_FITTED = 100
SPREAD_PARAMETERS = {"sigma", "shape", "phi", "kappa"}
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
    # Where the response has outcomes in no order: the one that is set against the rest.
    outcome: str = ""

    @property
    def least_p_value(self) -> float:
        """Among its faults."""
        return min((fault.p_value for fault in self.faults), default=np.inf)

    @property
    def faults(self) -> list[Outcome]:
        return [test.outcome for test in self.tests if test.verdict == "fault"]


def residual_inputs(study: Study, fit: FitPlan) -> list[object]:
    """All that the checks and their edits depend on, besides the fit and the table."""
    models = [part.model for other in study.models for part in other.by_response]
    return [
        study.settings.checks.model_dump(),
        [(model.response_name, model.covariates, model.outline) for model in models],
        fit.settings.model_dump(exclude={"sampler"}),
        names_in_use(study, fit),
    ]


def residual_checks(
    study: Study, fit: FitPlan, draws: Draws, pointwise: Pointwise
) -> list[ResidualCheck]:
    """For a fit of one response. Outcomes in no order are checked one by one."""
    tails = pointwise.tails
    if tails is None:
        return []
    if tails.below.ndim == 1:
        found = [_check(study, fit, pointwise, _fitted(study, fit.model, draws))]
    else:
        fitted = _log_odds(study, fit.model, draws)
        found = [
            _check(study, fit, replace(pointwise, tails=Tails(*own)), odds, outcome)
            for outcome, odds, *own in zip(fit.model.outline.outcomes, fitted, *tails, strict=True)
        ]
    return [check for check in found if check]


def _check(
    study: Study, fit: FitPlan, pointwise: Pointwise, fitted: np.ndarray, outcome: str = ""
) -> ResidualCheck | None:
    model, tails = fit.model, pointwise.tails
    assert tails
    copies = np.where(np.isfinite(tails.below + tails.above), pointwise.copies, 0)
    if copies.sum() < 3:
        return None
    # A row's score falls, when it is left out, by about its leverage.
    leverage = np.nan_to_num(pointwise.lpd - pointwise.elpd).clip(0, 2) @ copies / copies.sum()
    sample = replace(
        Sample.of(tails.below, tails.above, copies), independence=max(1 - leverage, 0.4)
    )
    columns = against(study, fit)
    if (model.can_predict or leverage < MOST_LEVERAGE) and _is_news(fitted, columns, sample.rows):
        own = Covariate(FITTED, fitted, is_in_mean=True)
        columns = replace(columns, covariates=(*columns.covariates, own))
    questions = _questions(model, pointwise, columns, sample.rows, outcome)
    check = ResidualCheck(
        sample, fitted, tails.below, tails.above, columns, judge(sample, questions)
    )
    check.outcome = outcome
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


def _log_odds(study: Study, model: Model, draws: Draws) -> np.ndarray:
    """Outcomes by rows, each against the rest, without group effects."""
    few = thinned(draws, DRAWS_FOR_FITTED)
    blocks = map(study.table.take, row_blocks(np.arange(model.rows), few))
    shares = [model.predict(rows, few, groups="typical").mean(axis=-1) for rows in blocks]
    return special.logit(np.concatenate(shares, axis=-1).clip(1e-12, 1 - 1e-12))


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


def _questions(
    model: Model, pointwise: Pointwise, columns: Against, rows: np.ndarray, outcome: str
) -> Questions:
    outline, values = model.outline, model.response_values
    if outcome:
        values = model.observations().values[outline.outcomes.index(outcome)]
    assert values is not None and pointwise.tails
    is_labels = bool(model.categories or outline.expected.event) or values.dtype == object
    is_binary = is_labels or (not model.can_predict and np.isin(values, (0, 1)).all())
    is_rough = pointwise.is_unreliable[rows].mean() > MOST_UNRELIABLE
    has_shape = not is_binary and not model.has_other_weights
    has_spread = bool(SPREAD_PARAMETERS & {*outline.constants, *outline.modelled})
    may_be_logged = not (outline.expected.is_positive or outline.expected.statistic == "direction")
    return Questions(
        columns,
        has_shape=has_shape,
        has_spread=has_shape and (has_spread if model.can_predict else not model.is_discrete),
        is_discrete=model.is_discrete,
        is_positive=has_shape and may_be_logged and values[rows].min() >= 0,
        is_rough=bool(is_rough),
        surprise=2 * (np.median(pointwise.elpd[rows]) - pointwise.elpd),
        zeros=_zeros(model, values, pointwise.tails.zero, rows) if has_shape else None,
        outcomes=len(outline.outcomes) if outcome else 1,
    )


def _zeros(model: Model, seen: np.ndarray, chance: np.ndarray, rows: np.ndarray) -> Zeros | None:
    values = np.asarray(seen, dtype=float)
    if model.can_predict and model.observations().censored.any():
        return None
    if model.is_discrete or chance[rows].any():
        return Zeros(values == 0, chance) if chance[rows].any() or not values[rows].all() else None
    if values[rows].min() != 0:
        return None
    counts = np.unique(values[rows], return_counts=True)[1]
    return Zeros(values == 0, chance, int(counts[1:].max(initial=0)))


def tests_table(checks: list[ResidualCheck]) -> pd.DataFrame:
    def of_outcome(check: ResidualCheck) -> pd.DataFrame:
        rows = [
            vars(t.outcome) | {"adjusted_p_value": t.adjusted_p_value, "verdict": t.verdict}
            for t in check.tests
        ]
        return pd.DataFrame(rows, columns=TEST_COLUMNS)

    return _by_outcome(checks, of_outcome, TEST_COLUMNS)


def residuals_table(fit: FitPlan, checks: list[ResidualCheck]) -> pd.DataFrame:
    """A row of a frequency table has the residual of one of its observations."""

    def of_outcome(check: ResidualCheck) -> pd.DataFrame:
        rows, first = np.unique(check.sample.rows, return_index=True)
        residual = check.sample.residual[first]
        far = [row for fault in check.faults for row in fault.rows]
        columns = [fit.data_rows(rows), check.fitted[rows], residual, special.ndtr(residual)]
        columns += [check.below[rows], check.above[rows], np.isin(rows, far)]
        return pd.DataFrame(dict(zip(RESIDUAL_COLUMNS, columns, strict=True)))

    return _by_outcome(checks, of_outcome, RESIDUAL_COLUMNS)


def _by_outcome(
    checks: list[ResidualCheck], make: Callable[[ResidualCheck], pd.DataFrame], columns: list[str]
) -> pd.DataFrame:
    if not checks:
        return pd.DataFrame(columns=columns)
    if not checks[0].outcome:
        return make(checks[0])
    parts = [make(check).assign(outcome=check.outcome) for check in checks]
    return pd.concat(parts, ignore_index=True)[["outcome", *columns]]

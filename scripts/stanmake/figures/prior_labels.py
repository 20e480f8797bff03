"""The axis labels that the figures of priors share."""

from stanmake.analysis.effect_plans import COLUMN_OUTCOMES
from stanmake.analysis.study import FitPlan, Study


def quantity_label(study: Study, fit: FitPlan, quantity: str) -> str:
    if study.label(quantity) != quantity or fit.quantities:
        return study.label(quantity) + (f" of {study.label(fit.response)}" if fit.response else "")
    response = study.label(fit.model.response_name)
    if quantity != "expected":
        outcome = quantity[len("expected[") : -1]
        if fit.model.outline.expected.outcome_kind in COLUMN_OUTCOMES:
            return f"Share of {study.label(outcome)}"
        return f"P({response} = {outcome})"
    return f"{response}, expected" + (" per trial" if fit.model.outline.expected.per_trial else "")

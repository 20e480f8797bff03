"""The axis labels that the figures of priors share."""

from stanmake.analysis.study import FitPlan, Study


def quantity_label(study: Study, fit: FitPlan, quantity: str) -> str:
    if study.label(quantity) != quantity or fit.quantities:
        return study.label(quantity)
    response = study.label(fit.model.response_name)
    if quantity != "expected":
        return f"P({response} = {quantity[len('expected[') : -1]})"
    return f"{response}, expected" + (" per trial" if fit.model.outline.expected.per_trial else "")

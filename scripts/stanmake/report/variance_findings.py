"""How the variance is shared out; or why it cannot be."""

from collections.abc import Iterator

import numpy as np

from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.report.estimate_finding import estimate_finding, in_the_model
from stanmake.report.finding import Finding
from stanmake.report.wording import estimated, joined, sentence


def variance(results: Results) -> Iterator[Finding]:
    for part in results.study.main.by_response:
        if part.model.can_predict:
            yield from shares(results.about(part), part)
            yield from _not_defined(results.about(part), part)


def shares(results: Results, fit: FitPlan) -> Iterator[Finding]:
    study, outline, found = results.study, fit.model.outline, results.variance_shares(fit.name)
    groups = [name for name in found if name not in ("fixed", "residual")]
    if not groups or not all(np.isfinite(found[name]).all() for name in groups):
        return
    names = {name: study.label(name) for name in groups}
    if found["fixed"].any():
        names["fixed"] = "the predictors"
    phrases = [
        f"{estimated(found[name], study.interval, short=place > 0)} for {words}"
        for place, (name, words) in enumerate(names.items())
    ]
    scale = "log" if outline.expected.is_logged else outline.modelled["mu"]
    whose = f" of {study.label(fit.response)}" if fit.response else ""
    where = "" if scale == "identity" else f" on the {scale} scale"
    text = f"the share of the variance{whose}{where} is {joined(phrases)}"
    yield estimate_finding(
        results, fit, "variance", "", sentence(*in_the_model(results, fit), text)
    )


def _not_defined(results: Results, fit: FitPlan) -> Iterator[Finding]:
    outline, response = fit.model.outline, results.study.label(fit.model.response_name)
    is_missing = {
        "Bayesian R²": results.checks(fit.name).r_squared is None,
        "share of the variance": not results.variance_shares(fit.name),
    }
    if not (missing := [name for name in is_missing if is_missing[name]]):
        return
    if outline.expected.statistic == "direction":
        reason = "angles lie on a circle, where a variance cannot be split into parts"
    elif outline.expected.outcome_kind == "ordered":
        reason = "its levels have an order, but no distances to take a variance of"
    elif outline.outcomes:
        reason = "it has several outcomes, and so no one variance to explain"
    elif not is_missing["Bayesian R²"]:
        reason = "the parts of its formula do not add up on one scale"
    else:
        reason = "the model gives it no finite variance, or truncates it"
    text = f"There is no {' and no '.join(missing)} for {response}, since {reason}."
    yield Finding("Variance", text, kind="not_defined", fit=fit.name, outcome=fit.response)

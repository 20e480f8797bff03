"""What the residuals say of each model: the fault, its likely cause, and the edit to try."""

from collections.abc import Iterator

import numpy as np

from stanmake.analysis.checks import Checks
from stanmake.analysis.effects import outcome_name
from stanmake.analysis.predictive import PredictiveCheck
from stanmake.analysis.residuals.causes import FALSE_ALARMS
from stanmake.analysis.residuals.checking import ResidualCheck
from stanmake.analysis.residuals.outcome import FITTED, Outcome
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.errors import counted
from stanmake.models.base import Edit
from stanmake.report.finding import Finding, as_key
from stanmake.report.methods_models import spelled_out
from stanmake.report.wording import number

TOPIC = "Fit to the data"
MOST_ROWS_TOLD = 8
CURVES = {
    "valley": "the data lie above the fit at both ends and below it in the middle",
    "hump": "the data lie below the fit at both ends and above it in the middle",
    "wiggle": "the data lie above the fit in some stretches and below it in others",
}
SPREADS = {
    "rises": ("grows with", "at the high end as at the low"),
    "falls": ("shrinks with", "at the low end as at the high"),
    "bends": ("changes along", "in some stretches as in others"),
    "levels": ("differs between the levels of", "in some as in others"),
}
SHAPES = {
    "right": "are skewed, with a long tail of high values",
    "left": "are skewed, with a long tail of low values",
    "heavy": "have heavier tails than they should",
    "light": "have lighter tails than they should, or two peaks, as when a category is missing",
}
# By kind, or by kind and form.
IN_BRIEF = {
    "curvature": "curvature along {subject}",
    "curvature trend": "a trend along {subject}",
    "unequal_spread": "a spread that changes with {subject}",
    "grouping": "differences between the levels of {subject}",
    "grouping slopes": "slopes of {partner} that differ between the levels of {subject}",
    "autocorrelation": "autocorrelation along {subject}",
    "outliers": "outliers",
    "dispersion": "overdispersion",
    "dispersion under": "underdispersion",
    "zeros": "an excess of zeros",
    "zeros few": "a lack of zeros",
    "distribution": "heavy tails",
    "distribution light": "light tails",
    "distribution right": "right skew",
    "distribution left": "left skew",
}
OF_THE_FAMILY = ("outliers", "dispersion", "zeros", "shape")
# For a program without log_lik: the kind, the statistic, and the fault on each side.
FEATURES = {
    "spread": ("dispersion", "standard deviation", "too little spread", "too much spread"),
    "zeros": ("zeros", "share of zeros", "too few zeros", "too many zeros"),
}


def residuals(results: Results) -> Iterator[Finding]:
    """Only the main and the best models' faults are cautions: a baseline is meant to fit badly."""
    leading, others = results.leading_models(), []
    passed: dict[str, list[FitPlan]] = {}
    sound = [fit for fit in results.study.models if fit.name not in results.failed]
    for fit in (part for whole in sound for part in whole.by_response):
        checks = results.about(fit).checks(fit.name)
        check = checks.residuals
        if fit.name not in leading:
            others += [_of_rival(fit, check)] if check and check.faults else []
        elif check and check.faults:
            yield from _cautions(fit, check, _sound_rival(results, fit))
        elif check and check.tests:
            passed.setdefault(_what_was_checked(check), []).append(fit)
        elif check:
            text = f"No residual test applies to {_name(fit)}, so its fit is not checked."
            yield Finding(TOPIC, text, kind="residuals", fit=fit.name, outcome=fit.response)
        elif checks.predictive:
            yield from _from_replicates(fit, checks.predictive)
    for checked, fits in passed.items():
        names = spelled_out(map(_name, fits))
        text = f"The residual checks find no fault with {names}. They looked {checked}."
        yield Finding(TOPIC, text, kind="residuals", fit=fits[0].name)
    yield from others


def _name(fit: FitPlan, outcome: str = "") -> str:
    """Of a model; or of what it says of one response, or of one outcome against the rest."""
    whose = outcome_name(fit.response, outcome)
    return f"{fit.name}'s model of {whose}" if whose else fit.name


def _sound_rival(results: Results, fit: FitPlan) -> str:
    """The best model of the same responses, if its residuals pass."""
    fits = results.study.fits
    for name in results.leading_models():
        checks = [results.about(part).checks(name).residuals for part in fits[name].by_response]
        is_sound = all(check and check.tests and not check.faults for check in checks)
        if is_sound and fits[name].model.scoring == fits[fit.name].model.scoring:
            return name
    return ""


def _in_brief(fault: Outcome) -> str:
    words = IN_BRIEF.get(f"{fault.kind} {fault.form}", IN_BRIEF[fault.kind])
    return words.format(subject=_subject(fault), partner=fault.partner)


def _of_rival(fit: FitPlan, check: ResidualCheck) -> Finding:
    fault, whose = check.faults[0], outcome_name(fit.response, check.outcome)
    text = (
        f"{fit.name}, which is neither the main model nor the best, has residuals"
        f"{f' of {whose}' if whose else ''} that show {_in_brief(fault)}."
    )
    return Finding(TOPIC, text, "info", "rival_misfit", fit.name, fault.subject, outcome=whose)


def _cautions(fit: FitPlan, check: ResidualCheck, rival: str) -> Iterator[Finding]:
    name, whose = _name(fit, check.outcome), outcome_name(fit.response, check.outcome)
    for fault, edit in zip(check.faults, check.edits, strict=True):
        sentences = [_of_pattern(name, fault) if fault.subject else _of_family(fit, name, fault)]
        if fit.model.copies.max() > 1:
            sentences.append("Each row counts as often as its weight says.")
        if rival:
            sentences.append(f"The model {rival} passes these checks: list it first to report it.")
        sentences.append(_advice(fit, fault, edit, bool(rival)))
        text = " ".join(sentences)
        yield Finding(TOPIC, text, "caution", fault.kind, fit.name, fault.subject, outcome=whose)


def _subject(fault: Outcome) -> str:
    return f"the {FITTED}" if fault.subject == FITTED else fault.subject


def _of_pattern(name: str, fault: Outcome) -> str:
    subject, value = _subject(fault), fault.value
    share = f"about {np.clip(value, 0.01, 0.99):.0%} of their variance"
    match fault.test, fault.form:
        case "curve", "trend":
            return (
                f"The residuals of {name} follow {subject}, which accounts for {share}. The model"
                " misses its effect."
            )
        case "curve", form:
            cause = f"The effect of {subject} probably has another shape"
            if fault.subject == FITTED:
                cause = "An interaction may be missing, or the predictors may act on another scale"
            return (
                f"The residuals of {name} bend along {subject}, which accounts for {share}:"
                f" {CURVES[form]}. {cause}."
            )
        case "levels", _:
            return (
                f"The residuals of {name} differ between the levels of {subject}, which accounts"
                f" for {share}. The model takes rows of one level for independent."
            )
        case "slopes", _:
            return (
                f"The residuals of {name} have a different slope along {fault.partner} in each"
                f" level of {subject}, which accounts for {share}. The model gives all one slope."
            )
        case "spread", form:
            changes, where = SPREADS[form]
            return (
                f"The spread of the residuals of {name} {changes} {subject}: it is about"
                f" {_ratio(value)} times as wide {where}. The intervals are then too narrow in"
                " places and too wide in others."
            )
        case _, form:
            within = f", within each {fault.partner}" if fault.partner else ""
            return (
                f"Residuals of {name} that are neighbours in {form} ({subject}{within}) are alike,"
                f" with a correlation of about {value:.2f}. The rows are not independent, so the"
                " intervals are probably too narrow."
            )


def _of_family(fit: FitPlan, name: str, fault: Outcome) -> str:
    value = fault.value
    match fault.test, fault.form:
        case "outliers", _:
            rows = spelled_out(fit.data_rows(np.sort(fault.rows)), MOST_ROWS_TOLD)
            distance = "over 7" if value > 7 else f"{value:.1f}"
            which = f"Row {rows} of data.csv is an outlier for {name},"
            if len(fault.rows) > 1:
                which = f"Rows {rows} of data.csv are outliers for {name}, the farthest"
            return (
                f"{which} {distance} standard deviations from what the other rows predict. Look"
                " for a typing error first."
            )
        case "dispersion", "over":
            return (
                f"The data vary more than {name} allows (overdispersion): the residuals' variance"
                f" is {_ratio(value)} times what it should be. Its intervals are too narrow."
            )
        case "dispersion", _:
            return (
                f"The data vary less than {name} expects (underdispersion): the residuals'"
                f" variance is {value:.2f} times what it should be. Its intervals are too wide."
            )
        case "zeros", "unforeseen":
            return (
                f"The data have {counted(int(value), 'zero')}, and {name} gives an exact zero no"
                " chance of its own."
            )
        case "zeros", form:
            return (
                f"The data have {'more' if form == 'many' else 'fewer'} zeros than {name} expects:"
                f" {int(value):,}, against about {number(fault.expected, fault.expected)}."
            )
        case _, form:
            return f"The residuals of {name} {SHAPES[form]}, so its family does not fit."


def _ratio(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:,.0f}"


def _advice(fit: FitPlan, fault: Outcome, edit: Edit, has_rival: bool) -> str:
    """An edit comes last and has no full stop, so that it can be copied as it stands."""
    if edit:
        lead = "Or try" if has_rival else "Try"
        lead = "If the values are right, try" if fault.kind == "outliers" else lead
        keys = {k: v[0] if isinstance(v, list) and len(v) == 1 else v for k, v in edit.items()}
        return f"{lead} this under {fit.name}: {as_key(keys)}"
    if not fit.model.can_predict:
        return f"Allow for this in {fit.model.summary}."
    if fault.kind in ("outliers", "autocorrelation"):
        return "No formula allows for this, but a Stan program of your own can."
    return (
        "No built-in formula or family mends this. A column that the models leave out may be the"
        " cause: name it under checks, as in checks: {against: [COLUMN]}"
    )


def _what_was_checked(check: ResidualCheck) -> str:
    subjects: dict[str, dict[str, None]] = {}
    for test in check.tests:
        subjects.setdefault(test.outcome.test, {})[_subject(test.outcome)] = None
    groups = subjects.get("levels", {}) | subjects.get("slopes", {})
    parts = [
        f"{words} {spelled_out(names)}"
        for words, names in (
            ("for curvature along", subjects.get("curve")),
            ("for unmodelled differences by", groups),
            ("for unequal spread by", subjects.get("spread")),
            ("for autocorrelation along", subjects.get("neighbours")),
            ("at", [test for test in OF_THE_FAMILY if test in subjects]),
        )
        if names
    ]
    text = "; ".join([*parts[:-1], f"and {parts[-1]}"] if len(parts) > 1 else parts)
    return f"{text}, for each outcome against the rest" if check.outcome else text


def _from_replicates(fit: FitPlan, check: PredictiveCheck) -> Iterator[Finding]:
    off = [(name, found) for name, found in check.statistics.items() if found.is_off]
    for name, statistic in off[:1]:
        kind, measure, *sides = FEATURES[name]
        text = (
            f"{fit.name} predicts {sides[statistic.p_value > 0.5]}: the data's {measure} is"
            f" {number(statistic.observed)}, and the model expects {number(statistic.lower)} to"
            f" {number(statistic.upper)}. Try another distribution in {fit.model.summary}."
        )
        yield Finding(TOPIC, text, "caution", kind, fit.name)
    if check.statistics and not off:
        measures = spelled_out(FEATURES[name][1] for name in check.statistics)
        text = (
            f"Data simulated from {fit.name} show no fault in their {measures}."
            " Its residuals are not checked: that needs log_lik."
        )
        yield Finding(TOPIC, text, kind="residuals", fit=fit.name)


def methods_sentences(results: Results) -> str:
    """Which residual checks were run on the main model, and how they came out."""
    main = results.study.main
    if results.fit(main.name).verdict == "failed":
        return ""
    texts = (_method(p, results.about(p).checks(main.name)) for p in main.by_response)
    return " ".join(filter(None, texts))


def _method(fit: FitPlan, checks: Checks) -> str:
    check = checks.residuals
    if not (check and check.tests):
        return ""
    whose = f" for {check.outcome}" if check.outcome else ""
    faults = [_in_brief(fault) + whose for fault in check.faults]
    count = sum(len(own.tests) for own in checks.residual_checks)
    integrated = ""
    if fit.model.has_own_effect.any():
        integrated = ", with any effect that belongs to a single observation integrated out"
    return (
        f"We checked {_name(fit)} by its leave-one-out quantile residuals (Dunn and Smyth 1996)"
        f"{integrated}. We looked {_what_was_checked(check)}"
        f" ({counted(count, 'test')}, with a Bonferroni"
        f" correction to {FALSE_ALARMS:.0%} in all), and found"
        f" {spelled_out(faults) or 'no departure that was both clear and large enough to matter'}."
    )

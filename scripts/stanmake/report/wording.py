"""Numbers and phrases that findings, captions and tables share."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from stanmake.analysis.effect_plans import COLUMN_OUTCOMES
from stanmake.analysis.grid import own_groupings
from stanmake.analysis.intervals import Interval
from stanmake.analysis.study import FitPlan, Study
from stanmake.errors import counted, listing

METHODS = {
    "loo": "leave-one-out cross-validation",
    "kfold": "K-fold cross-validation",
    "group": "leave-one-group-out cross-validation",
    "future": "leave-future-out cross-validation",
}
PARAMETERS = {
    "sigma": "the residual standard deviation (sigma)",
    "hu": "the probability of a zero (hu)",
    "zi": "the probability of an extra zero (zi)",
    "alpha": "the skewness (alpha)",
    "kappa": "the concentration (kappa)",
    "disc": "the discrimination (disc)",
}


def number(value: float, spread: float | None = None) -> str:
    """Three significant digits; or as many as a spread makes meaningful."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if not (spread and math.isfinite(spread)):
        spread = abs(value) / 10 or 1
        if value % 1 == 0 and abs(value) < 1e7:
            return f"{value:,.0f}".replace("-", "−")
    size = math.floor(math.log10(abs(value))) if value else 0
    decimals = 1 - math.floor(math.log10(spread))
    # A wide interval must not round its small end to nothing.
    decimals = max(decimals, 1 - size) if abs(value) >= 1 or decimals <= 0 else decimals
    if (decimals > 7 and size < -3) or (size > 6 and decimals < -2):
        return f"{value:.{min(max(size + decimals, 1), 15)}e}".replace("-", "−")
    return f"{value:z,.{min(max(decimals, 0), 15)}f}".replace("-", "−")


def _rounded(values: Sequence[float], lower: float, upper: float) -> list[str]:
    """To the same decimals; but the small end of a skewed interval keeps its digits."""
    spread = (upper - lower) / 4
    is_skewed = lower > 0 and upper > 10 * lower
    return [number(value, min(spread, value) if is_skewed else spread) for value in values]


def medians(several: Sequence[np.ndarray]) -> list[str]:
    """To the same decimals, where their intervals are of a like width."""
    ends = [np.quantile(draws, [0.025, 0.975], method="nearest").tolist() for draws in several]
    widths = [upper - lower for lower, upper in ends]
    if max(widths) < 4 * min(widths):
        return [number(float(np.median(draws)), max(widths) / 4) for draws in several]
    pairs = zip(several, ends, strict=True)
    return [_rounded([float(np.median(draws))], *own)[0] for draws, own in pairs]


def estimated(draws: np.ndarray, interval: Interval, short: bool = False) -> str:
    """A median and its interval. After a sentence's first, `short` leaves out the words."""
    if np.isnan(draws).any():
        return "undefined in some draws"
    with np.errstate(all="ignore"):
        ends = [float(end) for end in interval.bounds(draws, not np.isfinite(draws).all())]
    median, lower, upper = _rounded([float(np.median(draws)), *ends], *ends)
    words = interval.words if interval.is_highest_density else f"{interval.percent} interval"
    return f"{median} ({lower} to {upper})" if short else f"{median} ({words} {lower} to {upper})"


def joined(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def sentence(*phrases: str) -> str:
    """It must not open with a name of the user's, whose letter case would change."""
    text = ", ".join(phrases)
    return f"{text[:1].upper()}{text[1:]}."


def response_words(
    study: Study, fit: FitPlan, parameter: str = "expected", outcome: str = ""
) -> str:
    """What is predicted, with its event named: `the probability that answer is correct`."""
    outline, response = fit.model.outline, study.label(fit.model.response_name)
    if parameter != "expected":
        words = f"the parameter {study.label(parameter)}"
        words = words if parameter in outline.nonlinear else PARAMETERS.get(parameter, words)
        return f"{words} of {response}" if fit.response else words
    expected = outline.expected
    if expected.outcome_kind in COLUMN_OUTCOMES:
        return f"the mean share of {study.label(outcome) if outcome else 'each outcome'}"
    if event := outcome or expected.event:
        return f"the probability that {response} is {event}"
    if outline.outcomes:
        return f"the probability of each level of {response}"
    if expected.statistic == "direction":
        return f"the mean direction of {response} in radians"
    return f"the {expected.statistic} of {response}" + (" per trial" if expected.per_trial else "")


def direct_only(study: Study, fit: FitPlan, column: str) -> list[str]:
    """A phrase for an effect that leaves out what the column does through other responses."""
    through = [study.label(name) for name in fit.mediators.get(column, ())]
    return [f"by the direct path alone, with {joined(through)} held still"] if through else []


def typical_groups(
    study: Study, fit: FitPlan, columns: Iterable[str], are_new: bool = False
) -> list[str]:
    """A phrase for the groups that rows with these columns leave unnamed, if there are any."""
    own = own_groupings(fit.model.outline, columns)
    names = [study.label(g.name) for g in fit.model.outline.groupings if g.name not in own]
    if not names:
        return []
    return [f"{'averaged over new levels of' if are_new else 'for a typical'} {joined(names)}"]


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def chance(probability: float, draws: int) -> str:
    """Never a bare 0 or 1, which no finite number of draws can show."""
    digits = min(3, max(1, math.floor(math.log10(draws / 3))))
    least = 10.0**-digits
    if probability > 1 - least:
        return f"above {1 - least:.{digits}f}"
    return f"below {least:.{digits}f}" if probability < least else f"{probability:.{digits}f}"


def rows_left_out(study: Study) -> str:
    if not study.left_out:
        return ""
    gaps = listing(f"{name} ({count:,})" for name, count in study.gaps.items())
    verb = "is" if study.left_out == 1 else "are"
    return (
        f"{counted(study.left_out, 'row')} with a gap {verb} left out of every model, which leaves"
        f" {len(study.table):,}. The gaps are in {gaps}."
    )


def typical(study: Study, fit: FitPlan) -> str:
    """What `expected` means for a fit."""
    text = f"Predictions rest on {response_words(study, fit)}"
    if study.new_rows is None:
        columns = list(dict.fromkeys(n for s in fit.sweeps for n in [*s.axes, *s.held]))
    else:
        columns = list(study.new_rows.frame.columns)
    are_new = study.settings.predict.groups == "new"
    for groups in typical_groups(study, fit, columns, are_new):
        text += f", {groups}" if are_new else f" {groups}, whose group effects are zero"
    if study.new_rows is None and any(sweep.held for sweep in fit.sweeps):
        text += "; other predictors stand at their mean or base level"
    return f"{text}."

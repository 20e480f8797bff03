"""Numbers and phrases that findings, captions and tables share."""

import math

from stanmake.analysis.grid import own_groupings
from stanmake.analysis.study import FitPlan, Study
from stanmake.errors import counted, listing

METHODS = {
    "loo": "leave-one-out cross-validation",
    "kfold": "K-fold cross-validation",
    "group": "leave-one-group-out cross-validation",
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
    outline = fit.model.outline
    swept = [name for sweep in fit.sweeps for name in [*sweep.axes, *sweep.held]]
    own = own_groupings(outline, swept)
    zeroed = [grouping.name for grouping in outline.groupings if grouping.name not in own]
    text = f"Predictions rest on the {outline.expected.statistic} response"
    text = "Predictions rest on each level's probability" if outline.outcomes else text
    if outline.expected.per_trial:
        text += " per trial"
    if zeroed:
        text += f" for a typical {listing(zeroed)}, whose group effects are zero"
    if any(sweep.held for sweep in fit.sweeps):
        text += "; other predictors stand at their mean or base level"
    return f"{text}."

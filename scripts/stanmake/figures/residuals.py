"""The leading models' residuals, with a panel for each fault that was found."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from stanmake.analysis.residuals import neighbours
from stanmake.analysis.residuals.checking import ResidualCheck
from stanmake.analysis.residuals.outcome import FITTED, Covariate, Outcome
from stanmake.analysis.residuals.patterns import curve_along, spread_shape
from stanmake.analysis.residuals.sample import written_out
from stanmake.analysis.residuals.shapes import Levels
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan, Study
from stanmake.figures import theme
from stanmake.figures.sheet import Sheet

MOST_POINTS = 2000
MOST_NUMBERED = 5
MOST_LINES = 40
RESIDUAL = "Quantile residual"
# The quartiles of a normal value, in units of its mean size.
QUARTILE = special.ndtri(0.75) * np.sqrt(np.pi / 2)
TITLES = {
    "curvature": "a pattern in the mean",
    "unequal_spread": "unequal spread",
    "grouping": "levels differ",
    "autocorrelation": "neighbours are alike",
    "outliers": "outliers",
    "dispersion": "dispersion",
    "zeros": "the wrong number of zeros",
    "distribution": "the wrong shape",
}
Panel = tuple[str, Callable[[Axes], None]]


def draw(results: Results) -> Sheet:
    parts = [p for name in results.leading_models() for p in results.study.fits[name].by_response]
    panels = [panel for part in parts for panel in _panels(results.about(part), part)]
    sheet, axes = theme.panels(len(panels), 3 if len(panels) % 3 == 0 else 2, 2.3)
    for ax, (title, paint) in zip(axes, panels, strict=True):
        ax.set_title(title)
        paint(ax)
    return sheet


def _panels(results: Results, fit: FitPlan) -> list[Panel]:
    check, study, name = results.checks(fit.name).residuals, results.study, fit.title
    if check is None:
        return [(name, partial(theme.note, text="Residuals need y_rep, log_lik and the response"))]
    name += f", {check.outcome} against the rest" if check.outcome else ""
    fitted = Covariate(FITTED, check.fitted)
    general: dict[str, Panel] = {
        "quantiles": (name, partial(_quantiles, fit=fit, check=check, rows=())),
        FITTED: (name, partial(_along, study=study, check=check, covariate=fitted, fault=None)),
    }
    own: list[Panel] = []
    for fault in check.faults:
        own.append((f"{name}: {TITLES[fault.kind]}", _of_fault(study, fit, check, fault)))
        if fault.test in ("outliers", "dispersion", "shape"):
            general.pop("quantiles", None)
        if fault.subject == FITTED:
            general.pop(FITTED, None)
    return [*own, *general.values()]


def _of_fault(
    study: Study, fit: FitPlan, check: ResidualCheck, fault: Outcome
) -> Callable[[Axes], None]:
    if fault.test == "zeros":
        return partial(_zeros, fault=fault)
    if fault.test == "neighbours":
        return partial(_neighbours, study=study, check=check, fault=fault)
    if not fault.subject:
        return partial(_quantiles, fit=fit, check=check, rows=fault.rows)
    of_levels = fault.form in ("levels", "slopes")
    among = check.against.categories if of_levels else check.against.numbers
    covariate = next(c for c in among if c.name == fault.subject)
    paint = _slopes if fault.test == "slopes" else _by_level if of_levels else _along
    return partial(paint, study=study, check=check, covariate=covariate, fault=fault)


def _points(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    shown = written_out(np.ones(len(x)), MOST_POINTS)
    size, alpha = (3, 0.7) if len(shown) < 300 else (1.8, 0.45)
    ax.plot(x[shown], y[shown], "o", color=theme.GREY, ms=size, mew=0, alpha=alpha)


def _label(study: Study, covariate: Covariate) -> str:
    if covariate.name == FITTED:
        return "Fitted value"
    label = study.label(covariate.name)
    return f"log of {label}" if covariate.is_logged else label


def _quantiles(ax: Axes, fit: FitPlan, check: ResidualCheck, rows: tuple[int, ...]) -> None:
    order, count = np.argsort(check.sample.residual), len(check.sample)
    # The ends say the most, so they are all drawn.
    ends = np.arange(min(count, MOST_POINTS // 20))
    ranks = np.unique([*ends, *(count - 1 - ends), *written_out(np.ones(count), MOST_POINTS // 2)])
    x, y = special.ndtri((ranks + 0.5) / count), check.sample.residual[order[ranks]]
    band = special.ndtri(special.betaincinv(ranks + 1, count - ranks, [[0.005], [0.995]]))
    ax.fill_between(x, *band, color=theme.PALE, lw=0)
    _points(ax, x, y)
    drawn = check.sample.rows[order[ranks]]
    far = np.isin(drawn, rows)
    if far.any():
        ax.plot(x[far], y[far], "o", color=theme.RED, mew=0)
    for k in (np.flatnonzero(drawn == row)[0] for row in rows[:MOST_NUMBERED] if row in drawn):
        side = "right" if x[k] > 0 else "left"
        offset = (-5 if x[k] > 0 else 5, 0)
        ax.annotate(
            str(fit.data_rows(drawn)[k]),
            (x[k], y[k]),
            offset,
            textcoords="offset points",
            ha=side,
            va="center",
        )
    ax.set(xlabel="Normal quantile", ylabel=RESIDUAL)


def _along(
    ax: Axes, study: Study, check: ResidualCheck, covariate: Covariate, fault: Outcome | None
) -> None:
    sample = check.sample.take(covariate.known(check.sample.rows))
    x = covariate.values[sample.rows]
    ax.axhline(0, color=theme.INK, lw=0.6, ls="--")
    _points(ax, x, sample.residual)
    ax.set(xlabel=_label(study, covariate), ylabel=RESIDUAL)
    if not len(x) or np.ptp(x) < 1e-9:
        return
    first = np.unique(x, return_index=True)[1]
    first = first[np.unique(np.linspace(0, len(first) - 1, 100).round().astype(int))]
    if fault and fault.test == "spread":
        shape = spread_shape(covariate, sample.rows)
        half = QUARTILE * shape.fit(np.abs(sample.residual), np.ones(len(x)))[0].clip(0)
        curves = [half, -half]
    else:
        weights = sample.information
        curves = [curve_along(sample, x).fit(sample.score / weights, weights)[0]]
    for curve in curves:
        ax.plot(x[first], curve[first], color=theme.RED if fault else theme.BLUE)


def _by_level(
    ax: Axes, study: Study, check: ResidualCheck, covariate: Covariate, fault: Outcome
) -> None:
    sample = check.sample.take(covariate.known(check.sample.rows))
    present, codes = np.unique(covariate.values[sample.rows], return_inverse=True)
    counts = np.bincount(codes)
    means = np.bincount(codes, sample.residual) / counts
    sizes = np.bincount(codes, np.abs(sample.residual)) / counts
    order = np.argsort(sizes if fault.test == "spread" else means)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(codes))
    ax.axhline(0, color=theme.INK, lw=0.6, ls="--")
    _points(ax, np.argsort(order)[codes] + jitter, sample.residual)
    marks = [QUARTILE * sizes, -QUARTILE * sizes] if fault.test == "spread" else [means]
    for mark in marks:
        ax.plot(np.arange(len(order)), mark[order], "_", color=theme.RED, ms=8, mew=1.5)
    theme.name_columns(ax, [covariate.levels[code] for code in present[order]])
    ax.set(xlabel=_label(study, covariate), ylabel=RESIDUAL)


def _slopes(
    ax: Axes, study: Study, check: ResidualCheck, covariate: Covariate, fault: Outcome
) -> None:
    number, sample = next(n for n in check.against.numbers if n.name == fault.partner), check.sample
    x, codes = number.values[sample.rows], covariate.values[sample.rows]
    lines = Levels(codes, x).fit(sample.score / sample.information, sample.information)[0]
    _points(ax, x, sample.residual)
    for code in np.unique(codes)[:MOST_LINES]:
        own = np.flatnonzero(codes == code)
        ends = own[[x[own].argmin(), x[own].argmax()]]
        ax.plot(x[ends], lines[ends], color=theme.RED, lw=0.8)
    ax.set(xlabel=f"{_label(study, number)}, for each {_label(study, covariate)}", ylabel=RESIDUAL)


def _neighbours(ax: Axes, study: Study, check: ResidualCheck, fault: Outcome) -> None:
    against = check.against
    if against.time and fault.form == "time":
        within = next((c for c in against.categories if c.name == fault.partner), None)
        found = neighbours.in_time(check.sample, against.time, within)
        labels = f"Residual at one time ({study.label(against.time.name)})", "Residual at the next"
    else:
        found = neighbours.in_space(check.sample, against.space)
        labels = "Residual at one place", "Residual at a place nearby"
    assert found
    first, second = found.values[found.pairs]
    _points(ax, first, second)
    ends = np.array([first.min(), first.max()])
    ax.plot(ends, fault.value * ends, color=theme.RED)
    ax.set(xlabel=labels[0], ylabel=labels[1])


def _zeros(ax: Axes, fault: Outcome) -> None:
    ax.bar([0, 1], [fault.value, fault.expected], 0.6, color=[theme.RED, theme.GREY])
    theme.name_columns(ax, ["In the data", "Expected"])
    ax.set(ylabel="Zeros")

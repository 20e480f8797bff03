"""Data against simulated data, in the form that suits the response."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from stanmake import late
from stanmake.analysis.predictive import PredictiveCheck
from stanmake.figures import theme
from stanmake.figures.ticks import Scale

DENSITIES, DENSITY_BINS = 40, 200
MOST_BARS = 30
CALIBRATION_BINS = 10


def key() -> dict[str, Artist]:
    return {
        "Data": Line2D([], [], color=theme.INK, marker="o", ms=3),
        "Simulated (lines, or median and 90% range)": Line2D([], [], color=theme.COLOURS[5], lw=3),
    }


def compare(
    ax: Axes, check: PredictiveCheck, label: str, categories: Sequence[str], prior: bool = False
) -> None:
    ax.set_xlabel(label)
    if check.kind in ("continuous", "angles"):
        _densities(ax, check, prior)
    elif check.kind == "shares":
        _shares(ax, check, categories)
    elif check.kind == "binary" and check.expected is not None:
        _calibration(ax, check, check.expected)
    else:
        _rootogram(ax, check, categories)


def _densities(ax: Axes, check: PredictiveCheck, prior: bool) -> None:
    simulated = check.replicates[:, :DENSITIES]
    # Simulated values below zero are a fault, which a logarithmic axis would hide.
    scale = Scale() if (simulated < 0).any() else Scale.suiting(check.observed)
    observed, simulated = scale.forward(check.observed), scale.forward(simulated)
    finite = np.append(simulated[np.isfinite(simulated)], observed[0])
    low, high, span = observed.min(), observed.max(), np.ptp(observed) or 1
    wide = np.quantile(finite, [0.05, 0.95] if prior else [0.002, 0.998])
    reach = (3 if prior else 0.3) * span
    low, high = np.clip(wide[0], low - reach, low), np.clip(wide[1], high, high + reach)
    is_round = check.kind == "angles"
    low, high = (-np.pi, np.pi) if is_round else (low, high)
    edges = np.linspace(low, high if high > low else low + 1, DENSITY_BINS + 1)
    spread = min(
        observed.std(),
        np.subtract(*np.quantile(observed, [0.75, 0.25])) / 1.34 or np.inf,
    )
    # One bandwidth for all, so that a difference in shape is the model's and not the smoother's.
    width = max(0.9 * spread * len(observed) ** -0.2 / (edges[1] - edges[0]), 1.5)
    counts = np.array(
        [np.histogram(v[np.isfinite(v)], edges)[0] for v in (observed, *simulated.T)], float
    )
    smooth = (
        late.module("scipy.ndimage").gaussian_filter1d(
            counts, width, mode="wrap" if is_round else "reflect"
        )
        / len(observed)
        / (edges[1] - edges[0])
    )
    x = scale.back((edges[1:] + edges[:-1]) / 2)
    scale.apply(ax, "x", scale.range(x))
    lines = np.stack(np.broadcast_arrays(x, smooth[1:]), axis=-1)
    ax.add_collection(
        LineCollection(list(lines), colors=theme.COLOURS[5], alpha=0.45, linewidths=0.5)
    )
    ax.plot(x, smooth[0], color=theme.INK)
    ax.set(
        ylabel="Density along the axis" if scale.is_log else "Density",
        ylim=(0, 1.05 * min(smooth.max(), 3 * smooth[0].max())),
    )


def _ranges(
    ax: Axes, x: np.ndarray, observed: np.ndarray, simulated: np.ndarray, width: float
) -> None:
    low, middle, high = np.quantile(simulated, [0.05, 0.5, 0.95], axis=1)
    ax.vlines(x, low, high, color=theme.COLOURS[5], lw=width)
    ax.plot(x, middle, "_", color=theme.BLUE, ms=width, mew=1)
    ax.plot(x, observed, "o", color=theme.INK, ms=3)


def _shares(ax: Axes, check: PredictiveCheck, outcomes: Sequence[str]) -> None:
    """A low, a middling and a high row's share of each outcome."""
    for offset, quantile in zip((-0.2, 0, 0.2), (0.1, 0.5, 0.9), strict=True):
        seen, simulated = (np.quantile(v, quantile, 1) for v in (check.observed, check.replicates))
        _ranges(ax, np.arange(len(seen)) + offset, seen, simulated, min(6, 25 / len(seen)))
    theme.name_columns(ax, outcomes)
    ax.set(xlabel="", ylabel="Share: 10th, 50th and 90th percentiles of the rows")


def _rootogram(ax: Axes, check: PredictiveCheck, categories: Sequence[str]) -> None:
    scale = Scale.suiting(check.observed) if check.kind == "counts" else Scale()
    tops = _log_bins(check.observed.max()) if scale.is_log else _even_bins(check)
    edges = np.concatenate([[-np.inf], tops[:-1] + 0.5, [np.inf]])
    roots = np.sqrt(
        [np.histogram(v[~np.isnan(v)], edges)[0] for v in (check.observed, *check.replicates.T)]
    )
    is_named = len(categories) == len(tops)
    x = np.arange(len(tops)) if is_named else tops
    _ranges(ax, x, roots[0], roots[1:].T, min(9, (100 if scale.is_log else 130) / len(tops)))
    if is_named:
        theme.name_columns(ax, categories)
    elif scale.is_log:
        Scale(True, 1).apply(ax, "x", Scale(True, 1).range(tops))
    else:
        ax.locator_params(axis="x", integer=True)
    if check.kind == "counts":
        bins = "each bin reaches up to its bar; " if np.diff(tops).max() > 1 else ""
        ax.set_xlabel(f"{ax.get_xlabel()}\n({bins}the last holds all above)")
    ax.set_ylabel("√ number of rows")


def _even_bins(check: PredictiveCheck) -> np.ndarray:
    """The highest value of each. Zero has a bin of its own."""
    first, last = check.observed.min(), check.observed.max()
    if check.kind == "counts":
        first = min(first, max(np.nanquantile(check.replicates, 0.01), first - (last - first) - 1))
        last = max(np.quantile(check.observed, 0.99, method="higher"), first + 1) + 1
    if last - first < MOST_BARS:
        return np.arange(np.floor(first), last + 1)
    return np.asarray(
        MaxNLocator(MOST_BARS, steps=[1, 2, 5], integer=True).tick_values(first, last)
    )


def _log_bins(largest: float) -> np.ndarray:
    powers = 10.0 ** np.arange(np.ceil(np.log10(largest)) + 1)
    tops = np.outer(powers, [1, 2, 5] if len(powers) < 7 else [1, 3]).ravel()
    return np.append(0, tops[: np.searchsorted(tops, largest) + 1])


def _calibration(ax: Axes, check: PredictiveCheck, expected: np.ndarray) -> None:
    bins = np.array_split(np.argsort(expected), min(CALIBRATION_BINS, max(2, len(expected) // 10)))
    x, observed = (
        np.array([values[rows].mean() for rows in bins]) for values in (expected, check.observed)
    )
    ax.axline((x[0], x[0]), slope=1, color=theme.GREY, lw=0.6, ls=":")
    _ranges(ax, x, observed, np.array([check.replicates[rows].mean(axis=0) for rows in bins]), 4)
    ax.set(xlabel="Predicted probability, in bins of rows", ylabel="Share of rows with the event")


def uniformity(ax: Axes, values: np.ndarray, label: str) -> None:
    """How an ECDF departs from the uniform one, in a pointwise band."""
    x = np.linspace(0, 1, 101)
    band = (
        late.module("scipy.stats").binom.ppf([[0.005], [0.995]], len(values), x) / len(values) - x
    )
    ax.fill_between(x, *band, color=theme.PALE, lw=0)
    ax.plot(x, np.searchsorted(np.sort(values), x, side="right") / len(values) - x, color=theme.INK)
    ax.set(xlabel=label, ylabel="ECDF less uniform", xlim=(0, 1))

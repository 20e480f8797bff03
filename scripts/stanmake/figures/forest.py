"""Estimates in rows on a shared axis. All that is drawn is read from the plot's table."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator

from stanmake.analysis.study import Study
from stanmake.figures import theme
from stanmake.figures.palette import colours_of
from stanmake.figures.plots.captions import MEASURES
from stanmake.figures.plots.kinds import Coefficients, Contrasts, GroupEffects, Plot, Studies
from stanmake.figures.plots.naming import DIRECT, Naming
from stanmake.figures.sheet import Key, Sheet
from stanmake.figures.ticks import Scale
from stanmake.report.wording import number

MOST_NAMED = 40
SLATE = "#44505C"
# In inches: for each interval, and for each half-eye.
LINE, EYE = 0.16, 0.27


def heights(plot: Plot, table: pd.DataFrame) -> list[float]:
    """Of each part's panel."""
    found = []
    for _, part in table[table["mark"] != "density"].groupby("part"):
        rows = part["row"].nunique()
        lines = len(part) if isinstance(plot, Coefficients) else rows
        size = EYE if isinstance(plot, Contrasts | Studies) else LINE
        gaps = 0.06 * rows if lines > rows else 0
        found.append(3 if _is_crowded(plot, rows) else 0.25 + size * lines + gaps)
    return found


def _colours(plot: Plot) -> dict[str, str]:
    """A contrast belongs to no one level, so it takes none of their colours."""
    return colours_of(plot, SLATE if isinstance(plot, Contrasts) else theme.BLUE)


def _is_crowded(plot: Plot, rows: int) -> bool:
    return isinstance(plot, GroupEffects | Studies) and rows > MOST_NAMED


def draw(sheet: Sheet, study: Study, plot: Plot, axes: list[Axes], table: pd.DataFrame) -> Key:
    colours = _colours(plot)
    for ax, (_, part) in zip(axes, table.groupby("part"), strict=True):
        _panel(sheet, ax, plot, part)
        x_label, y_label, title = _labels(study, plot, part)
        ax.set_title("" if plot.keys.title else title)
        ax.set_xlabel(x_label if plot.keys.xlab is None else plot.keys.xlab)
        ax.set_ylabel(y_label if plot.keys.ylab is None else plot.keys.ylab)
    entries: dict[str, Artist] = {}
    if isinstance(plot, Coefficients):
        for place, fit in enumerate(plot.series):
            entries[fit] = Line2D(
                [], [], color=colours[fit], marker=theme.MARKERS[place], mfc="white"
            )
    elif isinstance(plot, Studies):
        entries["As reported"] = Line2D([], [], color=theme.GREY, lw=0.8, marker="o", mfc="white")
        entries["Model"] = Line2D([], [], color=colours[""], marker="o")
    return Key(entries, "Model" if isinstance(plot, Coefficients) else "", axes)


def _labels(study: Study, plot: Plot, part: pd.DataFrame) -> tuple[str, str, str]:
    """Of the x axis, of the y axis, and of the panel."""
    naming, model = Naming(study, plot.keys), study.fits[plot.fits[0]].model
    by_rank = ", by rank" if _is_crowded(plot, part["row"].nunique()) else ""
    if isinstance(plot, GroupEffects):
        links = list(model.outline.modelled.values())
        scale = f" ({links[0]} scale)" if len(links) == 1 and links != ["identity"] else ""
        x_label = naming.parameter(model, plot.variable) + scale
        return x_label, study.label(plot.grouping) + by_rank, ""
    if isinstance(plot, Studies):
        studies = [study.label(grouping.name) for grouping in model.outline.groupings] or ["Study"]
        return naming.quantity(model, "expected"), studies[0] + by_rank, ""
    if not isinstance(plot, Contrasts):
        return "Estimate", "", ""
    effect, measure = plot.effect, str(plot.keys.measure)
    of, pairs = study.label(effect.of.column), part["pair"].dropna().unique()
    title = naming.quantity(model, effect.parameter) + (
        f" ({effect.name})" if effect.is_asked else ""
    )
    if plot.keys.response and (effect.parameter != "expected" or model.outline.outcomes):
        title = f"{study.label(plot.keys.response)}: {title}"
    title += f". {DIRECT}" if effect.of.column in plot.part(study).mediators else ""
    by = study.label(plot.only_split) if plot.only_split else ""
    if measure == "slope":
        return f"Change for one unit of {of}", by, title
    if len(pairs) == 1 and part["row"].nunique() > 1:
        return f"{MEASURES[measure]} by {of}: {pairs[0]}", by, title
    return f"{MEASURES[measure]} by {of}", by, title


def _panel(sheet: Sheet, ax: Axes, plot: Plot, part: pd.DataFrame) -> None:
    rows = part[part["mark"] != "density"]
    is_crowded = _is_crowded(plot, rows["row"].nunique())
    if is_crowded:
        rows = rows.sort_values(
            "value", ascending=False, key=lambda v: v.mask(rows["mark"] == "overall")
        )
    codes, names = pd.factorize(rows["row"])
    within = rows.groupby("row", sort=False).cumcount().to_numpy()
    counts = np.bincount(codes)[codes]
    y = codes + (within - (counts - 1) / 2) * (
        0.34 if isinstance(plot, Studies) else 0.8 / counts.max()
    )
    if isinstance(plot, Coefficients) and plot.series:
        # Each row is as tall as its models need.
        y = np.arange(len(rows)) + 0.4 * codes
    if is_crowded:
        y = y + 1
        ax.set_ylim(len(names) * 1.02 + 1, -0.02 * len(names))
    else:
        theme.name_rows(ax, list(names))
        ax.yaxis.set_major_locator(
            FixedLocator((np.bincount(codes, y) / np.bincount(codes)).tolist())
        )
        ax.set_ylim(y.max() + 0.6, y.min() - (0.95 if isinstance(plot, Contrasts) else 0.6))
    _x_axis(ax, plot, part)
    rows, colours = rows.assign(y=y), _colours(plot)
    for (row, level), shape in part[part["mark"] == "density"].groupby(["row", "colour"]):
        base = names.get_loc(row)
        ax.fill_between(
            shape["value"],
            base,
            base - 0.8 * shape["height"],
            color=colours[level],
            alpha=0.35,
            lw=0,
        )
    for (mark, level), own in rows.groupby(["mark", "colour"], sort=False):
        _intervals(ax, plot, own, str(mark), str(level), is_crowded)
    if not is_crowded and not isinstance(plot, GroupEffects):
        _print_beside(sheet, ax, rows[rows["mark"] != "data"])


def _x_axis(ax: Axes, plot: Plot, part: pd.DataFrame) -> None:
    scale, null = Scale(plot.is_log("x")), 0.0
    if isinstance(plot, Contrasts) and plot.keys.measure in ("ratio", "odds_ratio"):
        null = 1.0
    ends = part[["value", "lower", "upper"]].to_numpy()
    low, high = scale.range(ends)
    has_null = isinstance(plot, Contrasts) or (
        not scale.is_log and max(low, -high) < 2 * (high - low)
    )
    scale.apply(ax, "x", plot.keys.xlim or scale.range(ends, [null] if has_null else []))
    if has_null:
        ax.axvline(null, color=theme.GREY, lw=0.6, ls=":", zorder=0)


def _intervals(
    ax: Axes, plot: Plot, rows: pd.DataFrame, mark: str, level: str, is_crowded: bool
) -> None:
    colour = {"data": theme.GREY, "overall": theme.INK}.get(mark) or _colours(plot)[level]
    is_faint, y = is_crowded and mark != "overall", rows["y"]
    ax.hlines(
        y,
        rows["lower"],
        rows["upper"],
        color=colour,
        lw=0.5 if is_faint else 1,
        alpha=0.5 if is_faint else 1,
    )
    has_quartiles = "q25" in rows
    if has_quartiles:
        ax.hlines(y, rows["q25"], rows["q75"], color=colour, lw=2.6)
    marker = (
        theme.MARKERS[plot.series.index(level)] if level and isinstance(plot, Coefficients) else "o"
    )
    ax.plot(
        rows["value"],
        y,
        "D" if mark == "overall" else marker,
        color=colour,
        mfc="white" if has_quartiles or mark == "data" else colour,
        ms=1 if is_faint else 4,
        mew=0.8,
    )


def _print_beside(sheet: Sheet, ax: Axes, rows: pd.DataFrame) -> None:
    """On a shared axis a narrow interval cannot be read, so each is printed too."""
    texts = []
    for value, lower, upper, y in rows[["value", "lower", "upper", "y"]].to_numpy():
        spread = (upper - lower) / 4
        centre, low, high = (number(found, spread) for found in (value, lower, upper))
        words = "not estimable" if np.isnan(value) else f"{centre} ({low} to {high})"
        texts.append(
            ax.text(1, y, words, transform=ax.get_yaxis_transform(), ha="right", va="center")
        )
    sheet.asides[ax] = texts

"""One or more plots as the lettered panels of a figure."""

from itertools import groupby
from string import ascii_lowercase

import pandas as pd
from matplotlib.axes import Axes

from stanmake.analysis.results import Results
from stanmake.figures import curve_numbers, forest, predictions, row_numbers, theme
from stanmake.figures.plots.kinds import (
    Coefficients,
    Contrasts,
    Curves,
    GroupEffects,
    Plot,
    Studies,
)
from stanmake.figures.sheet import Key, Sheet

# In inches: two widths short of the page's; and a panel's height, by how many stand side by side.
NARROW, FOREST = 4.7, 6.5
HEIGHTS = {1: 2.6, 2: 2.2}
LOWEST = 1.6
MOST_NARROW_CELLS = 14


def draw(results: Results, plots: tuple[Plot, ...], ncol: int | None) -> Sheet:
    tables = [_numbers(results.about(plot.part(results.study)), plot) for plot in plots]
    sheet = Sheet(_width(plots))
    places = _places(sheet, plots, tables, ncol)
    for letter, plot, table, axes in zip(ascii_lowercase, plots, tables, places, strict=False):
        study = results.study.about(plot.part(results.study))
        if isinstance(plot, Curves):
            alike = [t for p, t in zip(plots, tables, strict=True) if _share_y(results, plot, p)]
            key = predictions.draw(study, plot, axes, table, pd.concat(alike))
        else:
            key = forest.draw(sheet, study, plot, axes, table)
        _add_key(sheet, key)
        if plot.keys.title:
            axes[0].set_title("\n".join(filter(None, [plot.keys.title, axes[0].get_title("left")])))
        if len(plots) > 1:
            sheet.letters[axes[0]] = letter
        first = pd.DataFrame({"panel": letter, "fit": table.get("fit", plot.fits[0])}, table.index)
        first = first.assign(outcome=plot.keys.response or "")
        sheet.numbers.append(first.join(table.drop(columns="fit", errors="ignore")))
    return sheet


def _numbers(results: Results, plot: Plot) -> pd.DataFrame:
    match plot:
        case Curves():
            return curve_numbers.numbers(results, plot)
        case Contrasts():
            return row_numbers.contrasts(results, plot)
        case Coefficients():
            return row_numbers.coefficients(results, plot)
        case GroupEffects():
            return row_numbers.group_effects(results, plot)
    assert isinstance(plot, Studies)
    return row_numbers.studies(results, plot)


def _share_y(results: Results, plot: Curves, other: Plot) -> bool:
    def axis(own: Curves) -> tuple[object, ...]:
        response = own.part(results.study).model.response_name
        return response, own.y, own.is_log("y"), own.keys.ylim

    return isinstance(other, Curves) and axis(plot) == axis(other)


def _is_wide(plot: Plot) -> bool:
    """Whether it wants a row to itself."""
    if not isinstance(plot, Curves):
        return not isinstance(plot, GroupEffects)
    cells = len(plot.x.labels) * max(len(plot.series), 1) if plot.x.is_category else 1
    return plot.facet is not None or cells > MOST_NARROW_CELLS


def _width(plots: tuple[Plot, ...]) -> float:
    if len(plots) == 1 and not _is_wide(plots[0]):
        return NARROW
    return theme.WIDTH if any(isinstance(plot, Curves | GroupEffects) for plot in plots) else FOREST


def _columns(plots: list[Plot]) -> int:
    return 3 if len(plots) in (3, 5, 6) and all(isinstance(p, Curves) for p in plots) else 2


def _places(
    sheet: Sheet, plots: tuple[Plot, ...], tables: list[pd.DataFrame], ncol: int | None
) -> list[list[Axes]]:
    """Each plot's panels. Plots of one panel share rows, and the others get rows of their own."""
    heights = [
        [] if isinstance(p, Curves) else forest.heights(p, t)
        for p, t in zip(plots, tables, strict=True)
    ]

    def shares_rows(number: int) -> bool:
        plot = plots[number]
        is_single = plot.facet is None if isinstance(plot, Curves) else len(heights[number]) == 1
        return is_single and (ncol is not None or not _is_wide(plot))

    places: list[list[Axes]] = []
    for is_shared, numbers in groupby(range(len(plots)), shares_rows):
        run = list(numbers)
        columns = min(ncol or _columns([plots[k] for k in run]), len(run)) if is_shared else 1
        for start in range(0, len(run), columns):
            own, plot = run[start : start + columns], plots[run[start]]
            if is_shared:
                height = max(max(heights[k], default=HEIGHTS.get(columns, LOWEST)) for k in own)
                places += [[ax] for ax in sheet.add_panels(len(own), columns, height)]
            elif isinstance(plot, Curves):
                count, across = (
                    len(plot.facet.labels) if plot.facet else 1,
                    predictions.facet_columns(plot),
                )
                places.append(sheet.add_panels(count, across, HEIGHTS.get(across, LOWEST)))
            else:
                places.append([sheet.add_panels(1, 1, height)[0] for height in heights[own[0]]])
    return places


def _add_key(sheet: Sheet, key: Key) -> None:
    """Neighbouring plots with the same key share it."""
    last = sheet.keys[-1] if sheet.keys else None
    is_next = last and sheet.axes.index(last.axes[-1]) + 1 == sheet.axes.index(key.axes[0])
    if last and is_next and _looks(last) == _looks(key):
        last.axes = [*last.axes, *key.axes]
    elif key.entries:
        sheet.keys.append(key)


def _looks(key: Key) -> list[object]:
    marks = (
        (name, mark.get_color(), mark.get_markeredgecolor(), mark.get_marker())  # type: ignore[attr-defined]
        for name, mark in key.entries.items()
    )
    return [key.title, *marks]

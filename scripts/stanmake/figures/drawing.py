"""Draws a figure's marks on a sheet, and writes its numbers."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from stanmake import late
from stanmake.analysis.results import Results
from stanmake.analysis.study import FigureEntry
from stanmake.data.write import write_csv
from stanmake.figures import marks, overview, theme
from stanmake.figures.sheet import Look, Sheet
from stanmake.study.figure_keys import FigureSettings

# Matplotlib's settings and caches are shared by all threads.
_ONE_AT_A_TIME = threading.Lock()


def draw(results: Results, entry: FigureEntry, paths: Sequence[Path]) -> Sheet:
    """Of the paths, only a CSV file is written. The sheet is ready for painting into the rest."""
    module = late.module(f"stanmake.figures.{entry.module}")
    return _drawn(lambda: module.draw(results, *entry.arguments), entry.keys, paths)


def draw_overview(members: list[Results], paths: Sequence[Path]) -> Sheet:
    keys = members[0].study.shared_figure_keys
    return _drawn(lambda: overview.draw(members), keys, paths)


def _drawn(make: Callable[[], Sheet], keys: FigureSettings, paths: Sequence[Path]) -> Sheet:
    look = Look(keys.font, keys.font_size, keys.dpi, keys.width, keys.height)
    with _ONE_AT_A_TIME, theme.applied(look):
        sheet = make()
        sheet.heading, sheet.look = keys.title or "", look
        for path in paths:
            if path.suffix == ".csv":
                write_csv(path, _numbers(sheet))
    # A painter has no use for them, and would have to import pandas.
    sheet.numbers = []
    return sheet


def _numbers(sheet: Sheet) -> pd.DataFrame:
    table = (
        pd.concat(sheet.numbers, ignore_index=True) if sheet.numbers else marks.read_marks(sheet)
    )
    is_used = [column.notna().any() and not column.eq("").all() for _, column in table.items()]
    return table.loc[:, is_used] if len(table) else table

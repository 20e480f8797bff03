"""Draws a figure, and saves it in each form that is asked for."""

import logging
import threading
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from stanmake import late
from stanmake.analysis.results import Results
from stanmake.analysis.study import FigureEntry
from stanmake.data.write import write_csv
from stanmake.figures import fonts, layout, marks, overview, theme
from stanmake.figures.lettering import Ruler, plain
from stanmake.figures.sheet import Sheet
from stanmake.figures.ticks import Names
from stanmake.files import whole
from stanmake.study.figure_keys import FigureSettings

MILLIMETRES = 25.4
# Matplotlib's settings and caches are shared by all threads.
_ONE_AT_A_TIME = threading.Lock()
# Users are told of missing letters once, with a remedy.
warnings.filterwarnings("ignore", message="Glyph .* missing from")
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
logging.getLogger("fontTools").setLevel(logging.ERROR)


def draw(results: Results, entry: FigureEntry, paths: Sequence[Path]) -> list[str]:
    """Each path's suffix says its form. Returns what the user should know of the figure."""
    module = late.module(f"stanmake.figures.{entry.module}")
    return _save(lambda: module.draw(results, *entry.arguments), entry.keys, paths)


def draw_overview(members: list[Results], paths: Sequence[Path]) -> list[str]:
    keys = members[0].study.shared_figure_keys
    return _save(lambda: overview.draw(members), keys, paths)


def _save(make: Callable[[], Sheet], keys: FigureSettings, paths: Sequence[Path]) -> list[str]:
    wanted = {path.suffix: path for path in paths}
    own = {"font.size": keys.font_size, "figure.dpi": keys.dpi}
    style = theme.STYLE | {name: value for name, value in own.items() if value}
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", style]), np.errstate(all="ignore"):
        matplotlib.rcParams["font.family"] = [fonts.common_family()]
        sheet = make()
        sheet.heading = keys.title or ""
        if ".csv" in wanted:
            write_csv(wanted[".csv"], _numbers(sheet))
        canvas = FigureCanvasAgg(sheet)
        remarks = [*_choose_fonts(sheet, keys.font), *_arrange(sheet, canvas, keys)]
        if ".pdf" in wanted:
            with whole(wanted[".pdf"]) as scratch:
                sheet.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        if ".png" in wanted:
            canvas.draw()
        if ".svg" in wanted:
            _save_svg(sheet, keys.font, wanted[".svg"])
    if ".png" in wanted:
        _save_png(canvas, remarks, wanted[".png"])
    return remarks


def _numbers(sheet: Sheet) -> pd.DataFrame:
    table = (
        pd.concat(sheet.numbers, ignore_index=True) if sheet.numbers else marks.read_marks(sheet)
    )
    is_used = [column.notna().any() and not column.eq("").all() for _, column in table.items()]
    return table.loc[:, is_used] if len(table) else table


def _choose_fonts(sheet: Sheet, own: str | None) -> list[str]:
    texts = [sheet.heading, *(text for key in sheet.keys for text in (key.title, *key.entries))]
    for ax in sheet.axes:
        for text in ax.texts:
            text.set_text(plain(text.get_text()))
        texts += [
            ax.get_xlabel(),
            ax.get_ylabel(),
            ax.get_title("left"),
            *map(Text.get_text, ax.texts),
        ]
        formatters = (axis.get_major_formatter() for axis in (ax.xaxis, ax.yaxis))
        texts += [name for found in formatters if isinstance(found, Names) for name in found.seq]
    families, missing = fonts.families_for("".join(texts), own)
    if families != matplotlib.rcParams["font.family"]:
        _set_families(sheet, families)
    return [fonts.ADVICE] if missing else []


def _set_families(sheet: Sheet, families: list[str]) -> None:
    matplotlib.rcParams["font.family"] = families
    for text in sheet.findobj(Text):
        text.set_fontfamily(families)


def _arrange(sheet: Sheet, canvas: FigureCanvasAgg, keys: FigureSettings) -> list[str]:
    if keys.width and sheet.rows:
        shrink = keys.width / MILLIMETRES / sheet.get_figwidth()
        sheet.set_figwidth(keys.width / MILLIMETRES)
        for row in sheet.rows:
            row.height *= min(shrink, 1.5) ** 0.75
    ruler = Ruler(canvas.get_renderer(), matplotlib.rcParams["font.size"])
    layout.arrange(sheet, ruler, keys.height and keys.height / MILLIMETRES, bool(keys.width))
    width, height = sheet.get_size_inches() * MILLIMETRES
    if sheet.rows and max(width - (keys.width or width), height - (keys.height or height)) > 0.5:
        return [
            f"a figure is {width:.0f} by {height:.0f} mm, since its text needs more room than it"
            " was given. Lower its font_size, or shorten its labels."
        ]
    return []


def _save_png(canvas: FigureCanvasAgg, remarks: list[str], path: Path) -> None:
    """The picture carries its remarks, for the report to print."""
    info, dpi = PngInfo(), canvas.figure.dpi
    if remarks:
        info.add_text("Warning", " ".join(text[0].upper() + text[1:] for text in remarks))
    with whole(path) as scratch:
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        image.save(scratch, dpi=(dpi, dpi), compress_level=3, pnginfo=info)


def _save_svg(sheet: Sheet, own: str | None, path: Path) -> None:
    """Its text stays editable, in fonts that other programs know."""
    _set_families(sheet, [*filter(None, [own]), fonts.BUNDLED, "sans-serif"])
    with whole(path) as scratch:
        sheet.savefig(scratch, format="svg", metadata={"Date": None})

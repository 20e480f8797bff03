"""Lays out a drawn sheet, and saves it as pictures. That is most of a figure's time."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from stanmake.figures import fonts, layout, theme
from stanmake.figures.lettering import Ruler, plain
from stanmake.figures.sheet import Sheet
from stanmake.figures.ticks import Names
from stanmake.files import whole

MILLIMETRES = 25.4
# Users are told of missing letters once, with a remedy.
warnings.filterwarnings("ignore", message="Glyph .* missing from")
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
logging.getLogger("fontTools").setLevel(logging.ERROR)


def paint(sheet: Sheet, paths: Sequence[Path]) -> list[str]:
    """Each path's suffix says its form. Returns what the user should know of the figure."""
    wanted = {path.suffix: path for path in paths}
    with theme.applied(sheet.look):
        canvas = FigureCanvasAgg(sheet)
        remarks = [*_choose_fonts(sheet, sheet.look.font), *_arrange(sheet, canvas)]
        if ".pdf" in wanted:
            with whole(wanted[".pdf"]) as scratch:
                sheet.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        if ".png" in wanted:
            canvas.draw()
            _save_png(canvas, remarks, wanted[".png"])
        if ".svg" in wanted:
            _save_svg(sheet, sheet.look.font, wanted[".svg"])
    return remarks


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


def _arrange(sheet: Sheet, canvas: FigureCanvasAgg) -> list[str]:
    look = sheet.look
    if look.width and sheet.rows:
        shrink = look.width / MILLIMETRES / sheet.get_figwidth()
        sheet.set_figwidth(look.width / MILLIMETRES)
        for row in sheet.rows:
            row.height *= min(shrink, 1.5) ** 0.75
    ruler = Ruler(canvas.get_renderer(), matplotlib.rcParams["font.size"])
    layout.arrange(sheet, ruler, look.height and look.height / MILLIMETRES, bool(look.width))
    width, height = sheet.get_size_inches() * MILLIMETRES
    if sheet.rows and max(width - (look.width or width), height - (look.height or height)) > 0.5:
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

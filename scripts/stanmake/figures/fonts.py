"""Fonts that have a figure's letters, and that a PDF embeds as TrueType at little cost.

Matplotlib cuts a font down anew for every PDF, in a time that grows with the whole font. So it is
handed small copies, each made once in a process.
"""

import tempfile
import unicodedata
from functools import cache
from pathlib import Path

from fontTools import subset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.cu2quPen import Cu2QuPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font, StyleFlags

from stanmake.figures.theme import COMMON_FAMILY

# Matplotlib brings it along, so figures look the same on every machine.
BUNDLED = "DejaVu Sans"
LATIN = frozenset(map(chr, [*range(0x20, 0x7F), *range(0xA0, 0x100)]))
COMMON = LATIN | set("−–—…√’⁰⁴⁵⁶⁷⁸⁹⁻αβμσφ")
# Fonts that suit running text come before others with the same letters.
PREFERRED = ("sans", "hei", "gothic", "arial")
ADVICE = (
    "no installed font has some of the letters in the figures, so boxes stand in their place."
    " Install the Noto fonts, or Symbola for emoji (on Debian or Ubuntu: apt install"
    " fonts-noto-core fonts-noto-cjk fonts-symbola). Then delete figures/ and run again."
)


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="stanmake-fonts-")


@cache
def common_family() -> str:
    """The bundled font's most used letters, plain and bold."""
    for weight in ("normal", "bold"):
        wanted = font_manager.FontProperties(family=[BUNDLED], weight=weight)
        _add_copy(font_manager.findfont(wanted), COMMON, COMMON_FAMILY, weight, is_shaped=False)
    return COMMON_FAMILY


def families_for(text: str, own: str | None) -> tuple[list[str], set[str]]:
    """The families that together draw the text, the user's own first; and what none of them has."""
    letters = {letter for letter in text if unicodedata.category(letter)[0] != "C"}
    if not own and letters <= COMMON:
        return [common_family()], set()
    families = [*filter(None, [own]), BUNDLED]
    for family in families:
        letters -= _letters_of(font_manager.findfont(font_manager.FontProperties(family=[family])))
    while letters:
        path = max(_installed(), key=lambda path: len(letters & _letters_of(path)), default="")
        if not path or not (found := letters & _letters_of(path)):
            break
        families.append(_fallback(path, frozenset(found)))
        letters -= found
    return families, letters


def installed_families() -> list[str]:
    """Also those installed since matplotlib made its list."""
    manager = font_manager.fontManager
    for path in set(_installed()) - {entry.fname for entry in manager.ttflist}:
        manager.addfont(path)
    return sorted(manager.get_font_names())


@cache
def _installed() -> list[str]:
    """Upright outline fonts of normal weight. Pictures, such as coloured emoji, cannot be drawn."""
    usable = []
    for path in sorted(font_manager.findSystemFonts(), key=_rank):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        is_plain = font.style_flags == StyleFlags.NORMAL
        if font.scalable and is_plain and "lastresort" not in font.postscript_name.lower():
            usable.append(path)
    return usable


def _rank(path: str) -> tuple[bool, bool, str]:
    name = Path(path).stem.lower()
    return not any(word in name for word in PREFERRED), "regular" not in name, name


@cache
def _letters_of(path: str) -> frozenset[str]:
    return frozenset(map(chr, FT2Font(path).get_charmap()))


@cache
def _fallback(path: str, letters: frozenset[str]) -> str:
    family = f"{FT2Font(path).family_name} {len(font_manager.fontManager.ttflist)}"
    _add_copy(path, letters, family, "normal", is_shaped=True)
    return family


def _add_copy(
    path: str, letters: frozenset[str], family: str, weight: str, is_shaped: bool
) -> None:
    """`is_shaped` keeps the tables by which scripts such as Devanagari join their letters."""
    options = subset.Options(hinting=False, legacy_kern=True, notdef_outline=True, font_number=0)
    with subset.load_font(path, options) as font:
        options.drop_tables += [] if is_shaped else ["GDEF", "GPOS", "GSUB"]
        options.drop_tables += ["BASE", "BDF", "FFTM", "MATH", "PfEd", "VORG", "meta", "morx"]
        subsetter = subset.Subsetter(options)
        subsetter.populate(unicodes=map(ord, letters))
        subsetter.subset(font)
        if "CFF " in font:
            _make_true_type(font)
        style = "Bold" if weight == "bold" else "Regular"
        for number, name in {1: family, 2: style, 4: f"{family} {style}"}.items():
            font["name"].removeNames(nameID=number)
            font["name"].setName(name, number, 3, 1, 0x409)
        copy = Path(_folder().name, f"{len(font_manager.fontManager.ttflist)}.ttf")
        font.save(copy)
    font_manager.fontManager.addfont(copy)


def _make_true_type(font: TTFont) -> None:
    """Matplotlib would embed PostScript outlines as if they were TrueType."""
    glyphs = {}
    for name, glyph in font.getGlyphSet().items():
        pen = TTGlyphPen(None)
        glyph.draw(Cu2QuPen(pen, max_err=1, reverse_direction=True))
        glyphs[name] = pen.glyph()
    del font["CFF "]
    font.sfntVersion = "\0\1\0\0"
    builder = FontBuilder(font=font)
    builder.isTTF = True
    builder.setupGlyf(glyphs)
    builder.setupMaxp()

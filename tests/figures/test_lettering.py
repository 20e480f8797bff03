"""Text is whole, in fonts that have its letters, and overlaps nothing."""

from itertools import combinations

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from matplotlib import font_manager
from PIL import Image

from drawn import birds, drawn, names, results_of
from stanmake.figures import fonts
from stanmake.figures.ticks import LogTicks, Scale, tick_labels

WORDS = ["mean", "of", "Troglodytes", "dissolved_organic_carbon", "(mg/L)", "north-facing", "2019"]


def texts(sheet):
    found = [*sheet.texts, *(text for legend in sheet.legends for text in legend.texts)]
    for ax in sheet.axes:
        found += [*ax.texts, ax._left_title]
        for axis in (ax.xaxis, ax.yaxis):
            found += [axis.label, *axis.get_ticklabels()]
    return [text for text in found if text.get_text()]


@pytest.mark.parametrize("seed", range(4))
def test_no_text_is_cut_or_overlaps(project, seed):
    rng = np.random.default_rng(seed)

    def phrase(most):
        return " ".join(rng.choice(WORDS, rng.integers(1, most + 1)))

    labels = {name: phrase(8) for name in ("mass", "wing", "species", "habitat", "site")}
    habitats = {level: f"{phrase(3)} {k}" for k, level in enumerate(["wood", "park", "moor"])}
    figures = {
        "all": {"levels": {"habitat": habitats}, "font_size": [8, 8, 6, 11][seed]},
        "f": {"x": "habitat", "facet": "species", "width": 85, "title": phrase(12)},
        "g": {"join": ["predictions", "contrasts", "coefficients"], "ncol": 1 + seed % 2},
    }
    formula = "mass ~ wing * habitat + species + (1 | site)"
    results, _ = results_of(project, formula, labels=labels, figures=figures, count=100)
    for name in ("f", "g"):
        sheet = drawn(project, results, name, ["png"]).sheet
        shown = texts(sheet)
        for text in shown:
            box = text.get_window_extent()
            assert sheet.bbox.padded(1).contains(*box.min) and sheet.bbox.padded(1).contains(
                *box.max
            ), text
        upright = [text for text in shown if text.get_rotation() % 90 == 0]
        for one, other in combinations(upright, 2):
            assert not one.get_window_extent().padded(-2).overlaps(other.get_window_extent()), (
                one,
                other,
            )
    assert f"{labels['wing']} × {labels['habitat']}: {habitats['wood']}" in [
        name for ax in sheet.axes for name in names(ax.yaxis)
    ]


@pytest.mark.parametrize(
    ("ticks", "is_log", "labels"),
    [
        ([1990, 2000, 2010], False, "1990 2000 2010"),
        ([-0.25, 1e-17, 0.25], False, "−0.25 0.00 0.25"),
        ([0, 20_000], False, "0 20,000"),
        ([0, 5e7, 1e8], False, "0 5×10⁷ 10⁸"),
        ([5_000_100, 5_000_200], False, "5,000,100 5,000,200"),
        ([0.01, 0.1, 1, 10], True, "0.01 0.1 1 10"),
        ([1e-6, 1e-3, 1], True, "10⁻⁶ 10⁻³ 1"),
    ],
)
def test_tick_labels(ticks, is_log, labels):
    assert tick_labels(ticks, is_log) == labels.split()


def test_every_logarithmic_axis_has_a_few_distinct_ticks():
    rng = np.random.default_rng(8)
    for low, fold in 10 ** rng.uniform([-8, 0.05], [8, 12], (300, 2)):
        ticks = [
            t for t in LogTicks(Scale(True)).tick_values(low, low * fold) if low <= t <= low * fold
        ]
        assert 2 <= len(set(tick_labels(ticks, True))) == len(ticks) <= 7


def postscript_font(path, letter):
    """With one square letter."""
    pen = T2CharStringPen(1000, None)
    pen.moveTo((100, 0))
    for corner in ((900, 0), (900, 800), (100, 800)):
        pen.lineTo(corner)
    pen.closePath()
    glyphs, builder = (
        dict.fromkeys([".notdef", "square"], pen.getCharString()),
        FontBuilder(1000, isTTF=False),
    )
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(letter): "square"})
    builder.setupCFF("Squares", {"FamilyName": "Squares"}, glyphs, {})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Squares", "styleName": "Regular", "psName": "Squares"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("is_installed", [True, False])
def test_missing_letters_come_from_an_installed_font(project, monkeypatch, request, is_installed):
    installed = [postscript_font(project / "squares.otf", "重")] if is_installed else []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    fonts._installed.cache_clear()
    request.addfinalizer(fonts._installed.cache_clear)
    results, _ = results_of(project, "mass ~ wing", birds(), labels={"mass": "重 Šťáva"})
    figure = drawn(project, results, "predictions", ["png", "pdf"])
    pdf = figure.pdf.read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert (b"+Squares" in pdf) == is_installed
    assert ("fonts-noto-cjk" in Image.open(figure.png).info.get("Warning", "")) != is_installed
    assert bool(figure.remarks) != is_installed

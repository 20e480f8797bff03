"""The keys of `figures` and `export`."""

import re
from xml.etree import ElementTree

import docx
import numpy as np
import pytest
from matplotlib.colors import to_hex
from PIL import Image

from drawn import birds, drawn, names, results_of
from support import line_data

FORMULA = "mass ~ wing * species + habitat + (1 | site)"
MARKUP = "<b>&amp;</b> $x^{$ {{7}}"


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"predictons": {"log": "y"}}, "Did you mean 'predictions'?"),
        ({"Predictions": {"x": "wing"}}, "would share a file"),
        ({"f": {"x": "wing", "facets": "species"}}, "Did you mean 'facet'?"),
        ({"f": {"x": "wings"}}, "Did you mean 'wing'?"),
        ({"f": {"x": "mites"}}, "the model does not use 'mites'"),
        ({"f": {"x": "wing", "y": "sigma"}}, "y cannot be 'sigma'"),
        ({"f": {"x": "wing", "model": "n"}}, "there is no model 'n'"),
        ({"f": {"x": "wing", "facet": "wing"}}, "cannot split the plot too"),
        ({"f": {"x": "wing", "at": {"habitat": "marsh"}}}, "has no level 'marsh'"),
        (
            {
                "f": {
                    "x": "wing",
                    "facet": "none",
                    "at": {"habitat": ["wood", "park"]},
                    "colour": "species",
                }
            },
            "several values",
        ),
        ({"f": {"x": "wing", "log": "y"}}, "below zero"),
        ({"f": {"x": "species", "log": "x"}}, "no logarithmic axis"),
        ({"f": {"x": "wing", "xlim": [5, 6]}}, "no range of values"),
        ({"f": {"x": "wing", "ylim": [2, 1]}}, "lower limit first"),
        ({"f": {"x": "wing", "groups": "observed"}}, "type: means"),
        ({"f": {"x": "wing", "colours": ["red"]}}, "a colour for each of tit, wren"),
        ({"f": {"x": "wing", "colours": ["red", "bleu"]}}, "Did you mean 'blue'?"),
        ({"f": {"x": "wing", "colours": {"wren": None}}}, "in quotes"),
        ({"f": {"x": "wing", "colours": {"robin": "red"}}}, "no colour stands for 'robin'"),
        ({"f": {"x": "wing", "levels": {"species": ["robin"]}}}, "has no level 'robin'"),
        ({"all": {"levels": {"species": {"tit": "wren"}}}}, "would look the same"),
        ({"all": {"x": "wing"}}, "x does not apply to every figure"),
        ({"all": {"font": "No Such Sans"}}, "no font 'No Such Sans' is installed"),
        ({"f": {"x": "wing", "width": 5}}, "at least 30"),
        ({"f": {"effect": "spices"}}, "Did you mean 'species'?"),
        ({"f": {"effect": "species", "measure": "odds_ratio"}}, "It has: difference"),
        ({"f": {"effect": "species", "measure": "difference", "by": "habitat"}}, "no contrasts by"),
        ({"f": {"effect": "species", "measure": "difference", "log": "x"}}, "log: none"),
        ({"f": {"effect": "species", "measure": "difference", "draws": 9}}, "draws does not apply"),
        ({"f": {"parameters": ["wong"]}}, "Did you mean 'wing'?"),
        ({"f": {"type": "studies"}}, "has no se()"),
        ({"f": {"join": ["predictions", "g"]}}, "there is no figure 'g'"),
        ({"f": {"join": ["f"]}}, "cannot be a panel"),
        ({"f": {"join": ["pareto_k"]}}, "cannot be a panel"),
        ({"pareto_k": {"log": "y"}}, "log does not apply"),
    ],
)
def test_a_mistake_is_refused_with_its_place(project, figures, words):
    message = project.data(birds()).study(FORMULA, figures=figures).mistake()
    assert words in message and re.match(r"config.yaml\D+\d+", message)


def test_joined_panels_have_letters_order_names_colours_and_size(project):
    figures = {
        "all": {"levels": {"species": {"wren": "Wren", "tit": "Tit"}, "habitat": ["wood"]}},
        "cells": {
            "x": "habitat",
            "color": "species",
            "colors": {"wren": "grey0", "tit": "#f00"},
            "show": False,
        },
        "slopes": {"effect": "wing", "measure": "slope", "by": "species"},
        "both": {"join": ["cells", "slopes"], "width": 120, "height": 100, "dpi": 254},
        "pareto_k": False,
    }
    results, draws = results_of(project, FORMULA, figures=figures)
    assert list(results.study.figures)[:3] == ["both", "slopes", "predictions"]
    assert not {"cells", "pareto_k"} & results.study.figures.keys()
    figure = drawn(project, results, "both")
    assert Image.open(figure.png).size == (1200, 1000) and not figure.remarks
    cells, slopes = figure.sheet.axes
    assert list(figure.sheet.letters.values()) == ["a", "b"] and "(b) Average" in figure.caption
    assert names(cells.xaxis) == ["wood", "moor", "park"] and names(slopes.yaxis) == ["Wren", "Tit"]
    key = {name: to_hex(mark.get_color()) for name, mark in figure.sheet.keys[0].entries.items()}
    assert list(key.items()) == [("Wren", "#000000"), ("Tit", "#ff0000")]
    found = figure.table.query("panel == 'b' and mark == 'estimate'")["value"]
    exact = np.median([draws["wing"] + draws["wing:species[wren]"], draws["wing"]], axis=1)
    np.testing.assert_allclose(found, exact, rtol=1e-6)


def test_a_default_figure_is_changed_in_its_place(project):
    figures = {"predictions": {"data": False, "ylab": "Weight", "ylim": [-9, 9]}}
    figure = drawn(project, results_of(project, FORMULA, figures=figures)[0], "predictions")
    assert set(figure.table["mark"]) == {"estimate"} and "circles" not in figure.caption
    assert {(ax.get_ylabel(), round(ax.get_ylim()[1])) for ax in figure.sheet.axes} == {
        ("Weight", 10)
    }


def test_a_subset_may_lack_a_level_that_is_named(project):
    data = birds().query("not (species == 'wren' and habitat == 'moor')")
    figures = {"all": {"levels": {"habitat": ["moor", "wood"]}, "colours": {"moor": "red"}}}
    project.data(data).study("mass ~ wing + habitat", for_each={"species": "all"}, figures=figures)
    ((curves, *_), _) = project.build("s.wren").figures["predictions"].arguments
    assert curves.series == ("wood", "park")


def test_exports_keep_users_text_as_text(project):
    settings = {"title": MARKUP, "labels": {"x": MARKUP + "\a"}, "compare": {"refit": False}}
    project.data(line_data()).study("y ~ x", **settings)
    assert not re.search("svg|word", project.run("--rulegraph"))
    project.study("y ~ x", export=["svg", "word"], **settings)
    project.run("results/s/figures/predictions.svg", "results/s/results.docx")
    svg = ElementTree.parse(project / "results/s/figures/predictions.svg")
    assert MARKUP + "?" in [text.text for text in svg.iterfind(".//{*}text")]
    document = docx.Document(project / "results/s/results.docx")
    assert document.paragraphs[0].text == MARKUP and "Stan" in document.paragraphs[2].text
    rows = {row.cells[0].text: row.cells[1].text for row in document.tables[-1].rows}
    slope = np.polyfit(line_data()["x"], line_data()["y"], 1)[0]
    assert float(rows[MARKUP + "?"]) == pytest.approx(slope, abs=0.05)

"""Draws figures from made-up draws, and keeps the sheet to look at."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd

from made_up import made_up
from stanmake.figures import drawing, painting


def birds(rows=90, seed=5):
    """Simulated: two species, each in its own range of wing lengths."""
    rng, number = np.random.default_rng(seed), np.arange(rows)
    table = pd.DataFrame(
        {
            "species": np.where(number % 2, "wren", "tit"),
            "habitat": np.array(["wood", "park", "moor"])[number % 3],
            "site": [f"s{k % 5}" for k in number],
            "wing": rng.uniform(0, 1, rows) + number % 2,
            "mass": rng.normal(size=rows),
            "mites": np.floor(rng.lognormal(3, 3, rows)),
            "stage": rng.integers(1, 4, rows),
            "died": rng.integers(0, 2, rows),
            "error": rng.uniform(0.5, 1, rows),
        }
    )
    return table.round(4)


def results_of(project, formula, data=None, **settings):
    return made_up(project, birds() if data is None else data, formula, **settings)


def drawn(project, results, name, forms=("png", "csv")):
    entry = results.study.figures[name]
    paths = {form: project / f"out/{name}.{form}" for form in forms}
    # As it would reach a painter's process.
    sheet = pickle.loads(pickle.dumps(drawing.draw(results, entry, list(paths.values()))))
    remarks = painting.paint(sheet, list(paths.values()))
    table = pd.read_csv(paths["csv"]) if "csv" in forms else None
    return SimpleNamespace(
        sheet=sheet, table=table, remarks=remarks, caption=entry.caption, **paths
    )


def names(axis):
    return [" ".join(text.get_text().split()) for text in axis.get_ticklabels()]

"""Which figures a study gets, and their captions. Planning reads this, so it draws nothing.

A new figure is a module under figures/ whose `draw` returns a sheet, and one entry here.
"""

import re
from dataclasses import replace

from stanmake.analysis.study import FigureEntry, Study
from stanmake.data.table import Table
from stanmake.figures.catalogue import (
    checks,
    comparison,
    data,
    estimates,
    priors,
    sensitivity,
    smooths,
)
from stanmake.figures.catalogue.asked import Asked
from stanmake.study.yaml_file import Located

SECTIONS = (
    estimates.entries,
    smooths.entries,
    comparison.entries,
    checks.entries,
    priors.entries,
    sensitivity.entries,
    data.distributions,
    data.graphs,
)


def catalogue(study: Study, whole: Table, written: Located) -> dict[str, FigureEntry]:
    """The main figure first. For a subset of `for_each`, `whole` has every level."""
    defaults: dict[str, FigureEntry] = {}
    taken = set[str]()
    for entry in (entry for section in SECTIONS for entry in section(study)):
        name = stem = re.sub(r"[^\w.-]+", "_", entry.name)[:100]
        number = 1
        while name.casefold() in taken:
            name = f"{stem}-{(number := number + 1)}"
        taken.add(name.casefold())
        defaults[name] = replace(entry, name=name)
    return Asked(study, whole, written, defaults).entries()

"""A formula model's settings, checked before it meets its rows."""

from collections.abc import Mapping

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import Mistakes
from stanmake.models.base import Model, Recipe
from stanmake.models.formula.families import find_family
from stanmake.models.formula.learning import formula_columns
from stanmake.models.formula.model import FormulaModel
from stanmake.models.formula.prior_book import PriorBook
from stanmake.study.fits import FitSettings


class FormulaRecipe(Recipe):
    def __init__(self, fit: FitSettings, table: Table | None, matrices: Mapping[str, str]) -> None:
        self.fit, self.matrices = fit, matrices
        self.files = []
        mistakes = Mistakes()
        with mistakes.at(fit.locate("family")):
            find_family(fit.settings.family)
        with mistakes.at(fit.locate("priors")):
            PriorBook(fit.prior_layers)
        needed, optional = list[str](), list[str]()
        with mistakes.at(fit.locate("formula")):
            needed, optional = formula_columns(fit, [] if table is None else list(table.frame))
        named = [(name, fit.locate("formula")) for name in [*needed, *optional]]
        for key in ("center", "reference", "levels"):
            named += [(name, fit.locate(key, name)) for name in getattr(fit.settings, key)]
        if table is not None:
            for name, place in named:
                with mistakes.at(place):
                    table.find(name)
        mistakes.raise_any()
        self.columns = [] if table is None else [table.find(name) for name in needed]

    def build(self, table: Table, fitted: np.ndarray, whole: Table) -> Model:
        return FormulaModel(self.fit, table, fitted, whole, self.matrices)

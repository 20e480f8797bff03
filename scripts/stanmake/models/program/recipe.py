"""A user's Stan program, read and checked before it meets its rows."""

from pathlib import Path

import numpy as np

from stanmake.data.table import Table
from stanmake.models.base import Model, Recipe
from stanmake.models.program.inputs import Inputs
from stanmake.models.program.model import ProgramModel
from stanmake.models.program.stanc import read_source
from stanmake.study.fits import FitSettings


class ProgramRecipe(Recipe):
    def __init__(self, fit: FitSettings, table: Table | None) -> None:
        self.fit = fit
        self.source = read_source(Path(str(fit.settings.stan)))
        self.inputs = Inputs(fit, self.source.info["inputs"])
        self.files = list(self.source.files)
        if fit.inputs_file:
            self.files.append(Path(fit.inputs_file))
        self.columns = [] if table is None else list(map(table.find, self.inputs.columns(table)))

    def build(self, table: Table, fitted: np.ndarray, whole: Table) -> Model:
        return ProgramModel(
            self.fit, self.source, self.inputs, table.take(fitted), whole, self.columns
        )

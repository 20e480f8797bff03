"""Makes a model of whichever kind a fit's settings ask for, or brings a saved one back."""

from collections.abc import Mapping

from stanmake.data.table import Table
from stanmake.models.base import Recipe
from stanmake.models.formula.recipe import FormulaRecipe
from stanmake.models.program.recipe import ProgramRecipe
from stanmake.study.fits import FitSettings


def read_model(fit: FitSettings, table: Table | None, matrices: Mapping[str, str]) -> Recipe:
    """Checks all that needs no rows. With no table, the columns go unchecked and unlisted."""
    if fit.settings.stan:
        return ProgramRecipe(fit, table)
    return FormulaRecipe(fit, table, matrices)

"""Makes a model of whichever kind a fit's settings ask for, or brings a saved one back."""

from collections.abc import Mapping
from typing import Any

from stanmake import late
from stanmake.data.table import Table
from stanmake.models.base import Draws, Recipe, SavedFit
from stanmake.study.fits import FitSettings


def read_model(fit: FitSettings, table: Table | None, matrices: Mapping[str, str]) -> Recipe:
    """Checks all that needs no rows. With no table, the columns go unchecked and unlisted."""
    if fit.settings.stan:
        return late.module("stanmake.models.program.recipe").ProgramRecipe(fit, table)
    return late.module("stanmake.models.formula.recipe").FormulaRecipe(fit, table, matrices)


def restore(saved: dict[str, Any], reported: Draws) -> SavedFit:
    """From Model.saved(), and the values of the variables that saved["variables"] names."""
    return late.module("stanmake.models.formula.saving").restore_fit(saved, reported)

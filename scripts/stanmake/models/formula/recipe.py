"""A formula model's settings, checked before it meets its rows."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

import numpy as np

from stanmake.data.expressions import names_in
from stanmake.data.nodes import Name
from stanmake.data.table import Table
from stanmake.errors import Mistakes, UserError, suggest
from stanmake.models.base import Model, Recipe
from stanmake.models.formula.arrangement import ResponseSyntax, arrange
from stanmake.models.formula.columns import Columns, columns_of
from stanmake.models.formula.families import find_family
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.learning import Learner, ResponseRows
from stanmake.models.formula.model import FormulaModel
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.several import SeveralResponses
from stanmake.models.formula.syntax import read_formula
from stanmake.models.formula.tuning.process_sizing import with_sized_processes
from stanmake.study.fits import FitSettings


class FormulaRecipe(Recipe):
    def __init__(self, fit: FitSettings, table: Table | None, matrices: Mapping[str, str]) -> None:
        self.fit, self.matrices = fit, matrices
        self.files = []
        mistakes = Mistakes()
        with mistakes.at(fit.locate("priors")):
            PriorBook(fit.prior_layers)
        read: list[Columns] = []
        with mistakes.at(fit.locate("formula")):
            responses = arrange(fit)
            if table is not None:
                _refuse_unknown_names(responses, table)
            read = [columns_of(r, [] if table is None else list(table.frame)) for r in responses]
        if not read and table is not None:
            read = _first_columns(fit, table)
        named = [(name, fit.locate("formula")) for own in read for part in own for name in part]
        for key in ("center", "reference", "levels"):
            named += [(name, fit.locate(key, name)) for name in getattr(fit.settings, key)]
        if table is not None:
            for name, place in dict.fromkeys(named):
                with mistakes.at(place):
                    table.find(name)
        mistakes.raise_any()
        self.columns, self.by_response = [], []
        if table is None:
            return
        for response, own in zip(responses, read, strict=True):
            needed = list(map(table.find, own.needed))
            # A gap can be filled only where its own predictors are known.
            self.columns += needed if response.fills_gaps or len(responses) == 1 else []
            left = map(table.find, names_in(response.formula.left, list(table.frame)))
            self.by_response.append([*needed, *(left if response.fills_gaps else ())])
        every = (name for own in self.by_response for name in own)
        common = (name for name in every if all(name in own for own in self.by_response))
        self.columns = list(dict.fromkeys([*self.columns, *common]))

    def usable_rows(self, table: Table) -> np.ndarray:
        known = [table.frame[own].notna().all(axis=1).to_numpy() for own in self.by_response]
        return np.any(known, axis=0)

    def build(self, table: Table, fitted: np.ndarray, whole: Table) -> Model:
        book, responses = PriorBook(self.fit.prior_layers), arrange(self.fit)
        joint, rows = Learner(self.fit, table, whole, self.matrices, book).learn(responses)
        settings, keys = self.fit.settings, tuple(book.valid)

        def part(joint: Joint, number: int, own: ResponseRows) -> FormulaModel:
            is_fitted = fitted[own.positions] | own.arrays.response.get("gap", False)
            return FormulaModel(settings, joint, joint.structures[number], own, is_fitted, keys)

        def assemble(joint: Joint, rows: list[ResponseRows]) -> list[FormulaModel]:
            return [part(joint, number, own) for number, own in enumerate(rows)]

        sampled = with_sized_processes(assemble, joint, rows)
        if len(sampled) == 1:
            return sampled[0]
        joint, scored, shown = sampled[0].joint, list(sampled), list(sampled)
        for number, (response, model) in enumerate(zip(responses, sampled, strict=True)):
            own = rows[number]._replace(arrays=model.table_rows)
            if (seen := own.seen()) is not own:
                scored[number] = shown[number] = part(joint, number, seen)
            filled = list(map(table.find, columns_of(response, list(table.frame)).filled))
            complete = table.frame[filled].notna().all(axis=1).to_numpy()[seen.positions]
            if not complete.all():
                shown[number] = part(joint, number, _only(seen, complete))
        return SeveralResponses(joint, scored, sampled, shown, settings.formula or [], fitted)


def _first_columns(fit: FitSettings, table: Table) -> list[Columns]:
    """Where the formulas cannot be arranged, so that a misspelt column is told at the same time."""
    with suppress(UserError):
        first = read_formula((fit.settings.formula or [""])[0])
        if not fit.settings.nonlinear:
            plain = ResponseSyntax(first, find_family("gaussian"), "identity")
            return [columns_of(plain, list(table.frame))]
    return []


def _only(own: ResponseRows, chosen: np.ndarray) -> ResponseRows:
    table, arrays = own.table.take(chosen), own.arrays.take(chosen)
    return own._replace(positions=own.positions[chosen], table=table, arrays=arrays)


def _refuse_unknown_names(responses: list[ResponseSyntax], table: Table) -> None:
    """Those that the user may have meant as parameters."""
    columns = list(table.frame)
    for earlier, response in pairwise(responses):
        left = response.formula.left
        if not (unknown := [name for name in names_in(left, columns) if not table.has(name)]):
            continue
        if any(unknown[0] in names_in(other.formula.right) for other in responses):
            raise UserError(
                f"'{unknown[0]}' is not a column. If it is a parameter of a non-linear formula, "
                "give the model nonlinear: true."
            )
        if isinstance(left, Name):
            raise UserError(
                f"'{left}' is neither a column nor a parameter of {earlier.family.name}"
                f"{' or of the curve' if earlier.nonlinear else ''}. "
                + suggest(left, [*earlier.parameters, *names_in(earlier.formula.right), *columns])
            )
    for response in (response for response in responses if response.nonlinear):
        for name in names_in(response.formula.right, columns):
            if name not in response.nonlinear and not table.has(name):
                raise UserError(
                    f"'{name}' is neither a column nor a parameter. If it is a parameter, add the "
                    f"formula {name} ~ 1. {suggest(name, [*response.nonlinear, *columns])}"
                )

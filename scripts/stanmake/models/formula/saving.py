"""A formula model as plain JSON data, from which it predicts with no table and no pickle."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.models.base import (
    Draws,
    Expected,
    Grouping,
    Groups,
    Outline,
    PredictorColumn,
    SavedFit,
)
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.nonlinear import Nonlinear
from stanmake.models.formula.outline import outline_of_several
from stanmake.models.formula.prediction import predict
from stanmake.models.formula.response import Response
from stanmake.models.formula.structure import Predictor, Structure
from stanmake.models.formula.terms import kinds
from stanmake.models.formula.terms.base import GroupChoice, Term


@dataclass(frozen=True)
class SavedFormulaFit(SavedFit):
    outline: Outline
    structure: Structure
    draws: Draws

    def predict(
        self,
        table: Table,
        of: str = "expected",
        groups: Groups = "observed",
        own: Collection[str] = (),
        members: Table | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        choice = GroupChoice(groups, own, table if members is None else members, seed)
        return predict(self.structure, table, self.draws, of, choice)


class SavedResponses(SavedFit):
    def __init__(self, responses: Mapping[str, SavedFit]) -> None:
        self.responses = responses
        self.outline = outline_of_several(fit.outline for fit in responses.values())

    def predict(self, table: Table, *arguments: Any, **options: Any) -> np.ndarray:
        raise UserError(f"this fit has several responses. Choose one: {listing(self.responses)}.")


def save_structure(structure: Structure) -> dict[str, Any]:
    def save(terms: tuple[Term, ...]) -> list[dict[str, Any]]:
        pairs = ((term, term.saved()) for term in terms)
        return [{"kind": t.kind, "key": t.key, "own": own} for t, own in pairs if own is not None]

    return {
        "response": structure.response.saved(),
        "predictors": [
            {"target": p.target, "name": p.name, "link": p.link, "terms": save(p.terms)}
            for p in structure.predictors
        ],
        "constants": save(structure.constants),
        "nonlinear": structure.nonlinear and structure.nonlinear.saved(),
    }


def save_outline(outline: Outline) -> dict[str, Any]:
    return _sequences_as(list, asdict(outline))


def restore_fit(saved: dict[str, Any], reported: Draws) -> SavedFit:
    responses = saved.get("responses", {"": saved})
    joint = Joint.of([_restore_structure(own) for own in responses.values()])
    draws = joint.layout.join({term.key: term.from_reported(reported) for term in joint.terms})
    fits = {
        name: SavedFormulaFit(_restore_outline(own["outline"]), structure, draws)
        for (name, own), structure in zip(responses.items(), joint.structures, strict=True)
    }
    return SavedResponses(fits) if "responses" in saved else fits[""]


def _restore_structure(saved: dict[str, Any]) -> Structure:
    def restore(terms: list[dict[str, Any]], target: str) -> tuple[Term, ...]:
        return tuple(kinds()[t["kind"]].restore(t["key"], target, t["own"]) for t in terms)

    predictors = tuple(
        Predictor(p["target"], p["link"], restore(p["terms"], p.get("name", p["target"])))
        for p in saved["predictors"]
    )
    nonlinear = Nonlinear.restore(saved["nonlinear"]) if saved.get("nonlinear") else None
    response = Response.restore(saved["response"])
    return Structure(response, predictors, restore(saved["constants"], ""), nonlinear)


def _restore_outline(saved: dict[str, Any]) -> Outline:
    fields = _sequences_as(tuple, saved)
    fields["columns"] = tuple(PredictorColumn(**column) for column in fields["columns"])
    fields["groupings"] = tuple(Grouping(**grouping) for grouping in fields["groupings"])
    return Outline(**fields | {"expected": Expected(**fields["expected"])})


def _sequences_as(kind: type, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sequences_as(kind, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return kind(_sequences_as(kind, item) for item in value)
    return value

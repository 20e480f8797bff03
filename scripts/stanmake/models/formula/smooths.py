"""The terms s(), t2() and gp(), behind the interface that tables and figures use."""

import numpy as np

from stanmake.data.table import Table
from stanmake.models.base import Draws, Edit
from stanmake.models.formula.edits import with_call_replaced
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.smooth_inputs import Inputs
from stanmake.models.formula.structure import Predictor, Structure
from stanmake.models.formula.terms.basis_term import BasisTerm
from stanmake.models.formula.wider_edits import of_whole_model
from stanmake.models.smooths import Smooth


def smooths(joint: Joint, structure: Structure) -> list[Smooth]:
    return [
        TermSmooth(joint, structure, predictor, term)
        for predictor in structure.predictors
        for term in predictor.terms
        if isinstance(term, BasisTerm)
    ]


class TermSmooth(Smooth):
    def __init__(
        self, joint: Joint, structure: Structure, predictor: Predictor, term: BasisTerm
    ) -> None:
        self.joint, self.structure, self.term = joint, structure, term
        inputs = term.inputs
        self.name, self.inputs = term.name, inputs.names
        self.by, self.level = inputs.by.name if inputs.by else "", inputs.level
        self.parameter, self.link = predictor.target, predictor.link
        if predictor.is_of_mean and not structure.is_linear:
            self.parameter = predictor.name
        self.function_count, self.has_fixed_size = term.width, term.has_fixed_size
        self.is_isotropic = term.is_isotropic
        siblings = [t for t in predictor.terms if isinstance(t, BasisTerm) and t is not term]
        self.terms = [term, *(other for other in siblings if _holds(inputs, other.inputs))]
        self.summed = tuple(own.name for own in self.terms)
        self.is_within_another = any(
            _holds(other.inputs, inputs) and not _holds(inputs, other.inputs) for other in siblings
        )
        apart = [other for other in siblings if _are_other_levels(inputs, other.inputs)]
        rest = (t for t in predictor.terms if t not in self.terms and t not in apart)
        used = {
            name.casefold() for t in rest for p in t.products() for v in p for name in v.columns
        }
        self.is_partial = any(n.casefold() in used for v in inputs.numbers for n in v.columns)

    def _own(self, draws: Draws) -> Draws:
        return self.joint.layout.split(draws)[self.term.key]

    def places(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        return self.term.inputs.points(table), self.term.inputs.multiplier(table)

    def values(self, points: np.ndarray, draws: Draws) -> np.ndarray:
        parts = self.joint.layout.split(draws)
        matrices = [
            term.basis.matrix(points[:, list(map(self.inputs.index, term.inputs.names))])
            for term in self.terms
        ]
        return np.hstack(matrices) @ np.vstack([parts[term.key]["latent"] for term in self.terms])

    def freedom(self, draws: Draws) -> float:
        return self.term.freedom(self._own(draws))

    def shortfall(self, draws: Draws) -> str:
        return self.term.shortfall(np.median(self._own(draws)["scalars"], axis=1))

    def enlarged(self, draws: Draws) -> Edit:
        if not (larger := self.term.enlarged(np.median(self._own(draws)["scalars"], axis=1))):
            return {}
        assert self.term.call
        edit = with_call_replaced(self.structure.formulas, self.term.call, larger)
        return of_whole_model(edit, self.joint, self.structure)


def _holds(wider: Inputs, other: Inputs) -> bool:
    """Whether the other adds a function of the same inputs, in all of the wider one's rows."""
    is_shared = other.by is None and not wider.is_by_number
    is_alike = wider.by and other.by and (wider.by.name, wider.code) == (other.by.name, other.code)
    return set(other.names) <= set(wider.names) and bool(is_shared or is_alike)


def _are_other_levels(one: Inputs, other: Inputs) -> bool:
    return bool(one.by and other.by and one.by.name == other.by.name and one.code != other.code)

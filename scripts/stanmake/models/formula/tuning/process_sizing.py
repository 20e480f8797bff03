"""Chooses each Gaussian process's waves by pilot fits, before any sampling is spent on them."""

from collections.abc import Callable
from dataclasses import replace

from stanmake.models.formula.families import find_family
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.learning import ResponseRows
from stanmake.models.formula.model import FormulaModel
from stanmake.models.formula.structure import Structure, TableRows
from stanmake.models.formula.terms.process import Process
from stanmake.models.formula.tuning.pilot import Pilot

MOST_PILOTS = 4
# From a model's terms and rows to each of its responses.
type Assemble = Callable[[Joint, list[ResponseRows]], list[FormulaModel]]


def with_sized_processes(
    assemble: Assemble, joint: Joint, rows: list[ResponseRows]
) -> list[FormulaModel]:
    """A pilot that wants more than its waves gave it was misled by them, so it is run again."""
    parts = assemble(joint, rows)
    for _ in range(MOST_PILOTS):
        if not (processes := [term for term in joint.terms if isinstance(term, Process)]):
            break
        sampled = [part.sampled(None) for part in parts]
        pilot = Pilot(joint, [(s.structure, find_family(s.pieces.family), s.rows) for s in sampled])
        sized = {term.key: term.suited_to(pilot.tuned[term.key]) for term in processes}
        joint = Joint.of([_with_terms(own, sized) for own in joint.structures], joint.rescor)
        rows = [_with_bases(own, sized) for own in rows]
        parts = assemble(joint, rows)
        if all(term.serves_for(sized[term.key]) for term in processes):
            break
    return parts


def _with_terms(structure: Structure, sized: dict[str, Process]) -> Structure:
    predictors = (
        replace(predictor, terms=tuple(sized.get(term.key, term) for term in predictor.terms))
        for predictor in structure.predictors
    )
    return replace(structure, predictors=tuple(predictors))


def _with_bases(rows: ResponseRows, sized: dict[str, Process]) -> ResponseRows:
    own = rows.arrays.terms
    bases = {key: {"basis": term.matrix(rows.table)} for key, term in sized.items() if key in own}
    return rows._replace(arrays=TableRows(rows.arrays.response, own | bases))

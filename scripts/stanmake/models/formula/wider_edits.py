"""Edits where a mean is not linear, or a response is one of several."""

from collections.abc import Iterator, Sequence
from typing import get_args

from stanmake.models.base import Change, Edit, MeanChange
from stanmake.models.formula.edits import edits
from stanmake.models.formula.families import find_family
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.structure import Structure


def of_whole_model(edit: Edit, joint: Joint, structure: Structure) -> Edit:
    """One response's edit, with the others kept as they are."""
    if not structure.name:
        return edit
    whole: Edit = {}
    if "formula" in edit:
        own = (edit["formula"] if s is structure else s.formulas for s in joint.structures)
        whole["formula"] = [text for texts in own for text in texts]
    if "family" in edit:
        families = {s.name: s.family.name for s in joint.structures}
        whole["family"] = families | {structure.name: edit["family"]}
    if "link" in edit:
        whole["link"] = {s.name: s.link for s in joint.structures} | {structure.name: edit["link"]}
    return whole


def nonlinear_edits(structure: Structure, change: Change, columns: Sequence[str]) -> Iterator[Edit]:
    """The curve is the user's own theory, so it is never changed. Its parameters' formulas are."""
    assert structure.nonlinear is not None
    curve, *rest = structure.formulas
    if change in ("term", "category", "group"):
        own = {name.casefold() for name in structure.nonlinear.columns}
        for number in range(len(structure.means)) if columns[0].casefold() not in own else ():
            for edit in edits(structure, rest[number : number + 1], change, columns):
                yield {"formula": [curve, *rest[:number], *edit["formula"], *rest[number + 1 :]]}
    elif change not in (*get_args(MeanChange), "other_link"):
        left = curve.partition("~")[0].strip()
        for edit in edits(structure, [f"{left} ~ 1", *rest], change, columns):
            # A lognormal's mu is the logarithm, which the curve was not written for.
            if (
                find_family(edit.get("family", structure.family.name)).is_logged
                != structure.family.is_logged
            ):
                continue
            if "formula" not in edit:
                # The curve is on the scale of this link.
                yield edit | {"link": structure.link}
            elif edit["formula"][0] == f"{left} ~ 1":
                yield edit | {"formula": [curve, *edit["formula"][1:]]}

"""A parameter of the family that has no formula, and so is the same in every row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stanmake.models.base import Draws, StanData
from stanmake.models.formula.parameters import Layout, Scalar
from stanmake.models.formula.terms.base import Description, StanPiece, Term


@dataclass(frozen=True, kw_only=True, eq=False)
class Constant(Term):
    """Its key is the name that it is reported by, such as sigma or sigma_a."""

    kind = "constant"

    # The family's name for it.
    parameter: str

    def arguments(self, own: Draws) -> dict[str, np.ndarray]:
        return {self.parameter: own["scalars"]}

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description = Description()
        description.add_parent(self.key)
        return description

    def stan_piece(self) -> StanPiece:
        return StanPiece("constant", self.parameter, "real")

    def stan_data(self, layout: Layout) -> StanData:
        return {f"scalar_of_{self.parameter}": layout.start(self.key, "scalars") + 1}

    def saved(self) -> dict[str, Any]:
        return {"parameter": self.parameter}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(key=key, parameter=saved.get("parameter", key), scalars=(Scalar(key),))


KINDS = [Constant]

"""The two cuts of an ordered beta, on the scale of its linear predictor."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from stanmake.errors import UserError
from stanmake.models.base import Draws, StanData
from stanmake.models.formula.parameters import Layout, Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior
from stanmake.models.formula.response import Response, Rows
from stanmake.models.formula.scales import mean_scale
from stanmake.models.formula.terms.base import Description, StanPiece, Term
from stanmake.models.formula.terms.thresholds import rising


@dataclass(frozen=True, kw_only=True, eq=False)
class Cuts(Term):
    """Its key is their common name."""

    kind = "cuts"

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        cuts = rising([scalar.prior for scalar in self.scalars], count, rng)
        return {"coefficients": np.empty((0, count)), "scalars": cuts}

    def arguments(self, own: Draws) -> dict[str, np.ndarray]:
        return {"low_cut": own["scalars"][:1], "high_cut": own["scalars"][1:]}

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description = Description()
        description.add_parent(self.key)
        return description

    def stan_piece(self) -> StanPiece:
        return StanPiece("cuts", "cut", "vector")

    def stan_data(self, layout: Layout) -> StanData:
        return {"first_scalar_cut": layout.start(self.key, "scalars") + 1}

    def saved(self) -> dict[str, Any]:
        return {}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(key=key, scalars=(Scalar(f"{key}[1]"), Scalar(f"{key}[2]")))


def learn_cuts(response: Response, rows: Rows, book: PriorBook, key: str = "cut") -> list[Cuts]:
    if not response.family.has_cuts:
        return []
    # The cut of an end that no row has rests on this prior, whose tail must be easy to sample.
    y, default = rows["y"], Prior("normal", (0, 3))
    # An end that no row has counts as half a row.
    below = np.array([(y == 0).sum() + 0.5, (y < 1).sum() + 1.5]) / (len(y) + 2)
    starts = special.logit(below) + mean_scale(response, rows, "logit").location
    scalars = tuple(
        Scalar(name, "identity", book.choose(default, "identity", [name], [key], ["cut"]), start)
        for name, start in zip((f"{key}[1]", f"{key}[2]"), starts, strict=True)
    )
    if scalars[0].bounds[0] >= scalars[1].bounds[1]:
        raise UserError(f"{key}[1] lies below {key}[2], which their priors rule out. Swap them.")
    return [Cuts(key=key, scalars=scalars)]


KINDS = [Cuts]

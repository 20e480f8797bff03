"""mo(x): how the effect of an ordered predictor is shared out among its steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from stanmake.errors import UserError, counted
from stanmake.models.base import Draws, Node, PriorRow, StanData, Variable
from stanmake.models.evidence import Remark
from stanmake.models.formula.parameters import Layout
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior
from stanmake.models.formula.terms.base import Description, StanPiece, Term

MOST_SPELLED = 12
EVEN_SHARES = Prior("dirichlet", (1,))
METHOD = (
    "Ordered predictors had monotonic effects: a coefficient gave the mean step between "
    "neighbouring levels, and each step's share of the total was estimated (Bürkner and "
    "Charpentier 2020)."
)


@dataclass(frozen=True)
class Simplex:
    name: str
    # What the equations call the variable's place on the scale that the shares make.
    symbol: str
    steps: int
    prior: Prior = EVEN_SHARES
    order: str = ""

    @classmethod
    def with_prior(cls, name: str, symbol: str, levels: list[str], book: PriorBook) -> Self:
        steps = len(levels) - 1
        prior = book.choose(EVEN_SHARES, "simplex", [name], classes=["simo"])
        if len(prior.arguments) not in (0, 1, steps):
            raise UserError(
                f"{name} has {counted(steps, 'step')}, so it cannot take {prior}. "
                "Give one number, or one for each step."
            )
        spelled = levels if len(levels) <= MOST_SPELLED else [*levels[:2], "…", levels[-1]]
        return cls(name, symbol, steps, prior, " < ".join(spelled))

    @property
    def concentrations(self) -> np.ndarray:
        return np.ones(self.steps) * (self.prior.arguments or 1)

    def places(self, shares: np.ndarray) -> np.ndarray:
        """Those of the inner levels, where the first is at 0 and the last at `steps`."""
        return self.steps * np.cumsum(shares[:-1], axis=0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Monotonic(Term):
    """Its latent values are each simplex's `places`. They act through an `Uncertain` term."""

    kind = "monotonic"
    explains = False

    simplexes: tuple[Simplex, ...]
    tag: str = ""

    def starts(self) -> list[int]:
        """Of each simplex's places among its latent values; and then their number."""
        return list(accumulate((simplex.steps - 1 for simplex in self.simplexes), initial=0))

    def sizes(self) -> dict[str, int]:
        return {"latent": self.starts()[-1]}

    def _shares(self, own: Draws) -> list[tuple[Simplex, np.ndarray]]:
        pairs = zip(self.simplexes, np.split(own["latent"], self.starts()[1:-1]), strict=True)
        return [(s, np.diff(places / s.steps, axis=0, prepend=0, append=1)) for s, places in pairs]

    def variables(self, own: Draws) -> list[Variable]:
        return [
            Variable(s.name, shares, {f"step of {s.steps}": list(range(1, s.steps + 1))}, "other")
            for s, shares in self._shares(own)
        ]

    def prior_rows(self) -> list[PriorRow]:
        return [simplex.prior.row(simplex.name) for simplex in self.simplexes]

    def log_prior(self, own: Draws) -> np.ndarray | float:
        logs = ((s.concentrations - 1) @ np.log(v.clip(1e-16)) for s, v in self._shares(own))
        return sum(logs, 0.0)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        places = [s.places(rng.dirichlet(s.concentrations, count).T) for s in self.simplexes]
        return {"latent": np.concatenate(places)}

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description = Description()
        for simplex in self.simplexes:
            right = (
                f"{simplex.steps} × the sum of {simplex.name} up to its level of {simplex.order}"
            )
            description.equations.append((simplex.symbol, "=", right))
            description.nodes.append(Node(simplex.name, stochastic=True, known=False))
            description.parents.append(simplex.name)
        return description

    def remarks(self, own: Draws) -> list[Remark]:
        text = (
            "mo() makes all steps go the same way. So a difference between two levels is as sure "
            "of its direction as the whole trend is, even where it is next to nothing: judge it "
            "by its size."
        )
        return [Remark("monotonic", self.simplexes[0].name, text)]

    def stan_piece(self) -> StanPiece:
        return StanPiece("monotonic", self.tag)

    def stan_data(self, layout: Layout) -> StanData:
        weights = [simplex.concentrations for simplex in self.simplexes]
        data = {
            "simplex_count": len(self.simplexes),
            "step_count": [simplex.steps for simplex in self.simplexes],
            "place_count": self.starts()[-1],
            "places_before": layout.start(self.key, "latent"),
            "step_weight": np.concatenate([own[:-1] for own in weights]),
            "later_weight": np.concatenate([own.sum() - own.cumsum()[:-1] for own in weights]),
        }
        return {f"{name}_{self.tag}": value for name, value in data.items()}

    def saved(self) -> dict[str, Any]:
        return {"simplexes": [[s.name, s.symbol, s.steps] for s in self.simplexes]}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(key=key, target=target, simplexes=tuple(Simplex(*s) for s in saved["simplexes"]))

    def from_reported(self, reported: Draws) -> Draws:
        return {"latent": np.concatenate([s.places(reported[s.name]) for s in self.simplexes])}


KINDS = [Monotonic]

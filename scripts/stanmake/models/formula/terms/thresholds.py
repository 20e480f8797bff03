"""The coefficients of an ordinal model, where ordered thresholds take the intercept's place.

The first threshold is sampled as the coefficient of a column of -1, so that it has the geometry
of an intercept. Positive gaps lead from it to the others.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, PriorRow, StanData, Variable
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.parameters import Layout, Scalar
from stanmake.models.formula.priors import POSITIVE, Prior, rounded
from stanmake.models.formula.terms.base import Context, Description, Learnt, StanPiece
from stanmake.models.formula.terms.coefficients import (
    Coefficients,
    intercept_keys,
    learn_coefficients,
    mean_offset,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Thresholds(Coefficients):
    kind = "thresholds"

    # Those of the thresholds after the first.
    later_priors: tuple[Prior, ...] = ()

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        if context.parameter != "mu" or not context.response.is_ordinal:
            return []
        design = context.design(context.products)
        if not design.columns or design.columns[0].variables:
            raise UserError("this formula needs its intercept. Remove the 0 or -1.")
        matrix = _subtracting(design.matrix(context.table))
        plain, rows = learn_coefficients(design, matrix, context, "Intercept[1]")
        guesses = _guesses(context)
        first, *slopes = plain.coefficients
        first = replace(first, start=guesses[0] + mean_offset(context))
        default = rounded("student_t", 3, 0, 2.5)
        later = tuple(
            context.book.choose(default, "identity", [f"Intercept[{number}]"], intercept_keys(""))
            for number in range(2, len(guesses) + 1)
        )
        priors = [first.prior, *later]
        if len({prior.given for prior in priors}) > 1 or any(p.name in POSITIVE for p in priors):
            raise UserError(
                "give every threshold a prior that allows negative values, or none. "
                "The key Intercept sets all of them."
            )
        plain = replace(plain, coefficients=(first, *slopes), scalars=_gaps(np.diff(guesses)))
        return [(cls(**vars(plain), later_priors=later), rows)]

    @property
    def priors(self) -> list[Prior]:
        return [self.coefficients[0].prior, *self.later_priors]

    def matrix(self, table: Table) -> np.ndarray:
        return _subtracting(self.design.matrix(table))

    def first_threshold(self, own: Draws) -> np.ndarray:
        return self.to_reported[0] @ own["coefficients"]

    def _steps(self, own: Draws) -> np.ndarray:
        """Each threshold's distance from the first."""
        return np.insert(np.cumsum(own["scalars"], axis=0), 0, 0, axis=0)

    def variables(self, own: Draws) -> list[Variable]:
        first, *slopes = super().variables(own)
        values = first.values + self._steps(own)
        numbers = list(range(1, len(values) + 1))
        return [replace(first, values=values, axes={"threshold": numbers}), *slopes]

    def prior_rows(self) -> list[PriorRow]:
        applies_to = self.coefficients[0].applies_to
        rows = [p.row(f"Intercept[{n}]", applies_to) for n, p in enumerate(self.priors, 1)]
        return rows + super().prior_rows()[1:]

    def improper(self) -> list[str]:
        flat = [f"Intercept[{n}]" for n, prior in enumerate(self.priors, 1) if prior.is_flat]
        return flat or super().improper()

    def log_prior(self, own: Draws) -> np.ndarray | float:
        later = zip(self.later_priors, own["coefficients"][0] + self._steps(own)[1:], strict=True)
        return super().log_prior(own) + sum(prior.log_density(values) for prior, values in later)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        own, thresholds = super().prior_draws(count, rng), _rising(self.priors, count, rng)
        own["coefficients"][0] = thresholds[0]
        return own | {"scalars": np.diff(thresholds, axis=0)}

    def arguments(self, own: Draws) -> dict[str, np.ndarray]:
        return {"steps": self._steps(own)[:, None]}

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description = super().describe(replaced)
        return replace(description, summands=description.summands[1:])

    def stan_piece(self) -> StanPiece:
        return StanPiece("thresholds", "steps", "vector")

    def stan_data(self, layout: Layout) -> StanData:
        return {
            "count_steps": len(self.scalars),
            "first_scalar_steps": layout.start(self.key, "scalars") + 1,
            "coefficient_of_steps": layout.start(self.key, "coefficients") + 1,
            "prior_kind_steps": [prior.stan_kind for prior in self.later_priors],
            "prior_arguments_steps": [prior.stan_arguments for prior in self.later_priors],
        }

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"thresholds": len(self.priors)}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        gaps = _gaps(np.ones(saved["thresholds"] - 1))
        return replace(super().restore(key, target, saved), scalars=gaps)

    def from_reported(self, reported: Draws) -> Draws:
        name = self.coefficients[0].name
        thresholds = reported[name]
        own = super().from_reported(reported | {name: thresholds[0]})
        return own | {"scalars": np.diff(thresholds, axis=0)}


def _subtracting(matrix: np.ndarray) -> np.ndarray:
    matrix[:, 0] = -1
    return matrix


def _gaps(starts: np.ndarray) -> tuple[Scalar, ...]:
    return tuple(Scalar(f"gap {n}", "log", start=s, reported=False) for n, s in enumerate(starts))


def _guesses(context: Context) -> np.ndarray:
    """The thresholds with no predictors. A level that nobody chose counts as half a row."""
    counts = np.bincount(context.y.astype(int) - 1, minlength=len(context.response.levels))
    below = np.cumsum(counts.clip(0.5))
    return LINKS[context.link].forward(below[:-1] / below[-1])


def _rising(priors: list[Prior], count: int, rng: np.random.Generator) -> np.ndarray:
    """Independent draws, given that they rise."""
    if len(set(priors)) == 1:
        return np.sort([prior.draw(count, rng) for prior in priors], axis=0)
    kept = np.empty((len(priors), 0))
    for _ in range(100):
        draws = np.array([prior.draw(max(count, 20_000), rng) for prior in priors])
        kept = np.hstack([kept, draws[:, (np.diff(draws, axis=0) > 0).all(axis=0)]])
        if kept.shape[1] >= count:
            return kept[:, :count]
    raise UserError("the thresholds' priors almost never put them in order. Make their means rise.")


KINDS = [Thresholds]

"""The coefficients of an ordinal model, where ordered thresholds take the intercept's place.

The first threshold is sampled as the coefficient of a column of -1, so that it has the geometry
of an intercept. Where they must rise, positive gaps lead from it to the others. Elsewhere each
of the others is sampled as its distance from the first.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, PriorRow, StanData, Variable
from stanmake.models.formula.design import Design
from stanmake.models.formula.families.ordinal import Ordinal
from stanmake.models.formula.parameters import Layout, Scalar
from stanmake.models.formula.priors import POSITIVE, Prior, rounded
from stanmake.models.formula.shrinkage import plain_design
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
    must_rise: bool = True

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        family, prefix = context.response.family, context.prefix
        if not isinstance(family, Ordinal):
            return []
        design = plain_design(context)
        if context.parameter != "mu":
            return [_discrimination(design, context)]
        if not design.columns or design.columns[0].variables:
            raise UserError("this formula needs its intercept. Remove the 0 or -1.")
        matrix = _subtracting(design.matrix(context.table))
        plain, rows = learn_coefficients(design, matrix, context, f"{prefix}Intercept[1]")
        guesses = family.thresholds(_counts(context), context.link)
        first, *slopes = plain.coefficients
        first = replace(first, start=guesses[0] + mean_offset(context))
        default = rounded("student_t", 3, 0, 2.5)
        later = tuple(
            context.book.choose(default, "identity", [f"{first.name}[{n}]"], intercept_keys(prefix))
            for n in range(2, len(guesses) + 1)
        )
        priors = [first.prior, *later]
        if len({prior.given for prior in priors}) > 1 or any(p.name in POSITIVE for p in priors):
            raise UserError(
                "give every threshold a prior that allows negative values, or none. "
                f"The key {first.name} sets all of them."
            )
        must_rise = family.has_rising_thresholds
        scalars = _scalars(first.name, guesses, must_rise)
        plain = replace(plain, coefficients=(first, *slopes), scalars=scalars)
        return [(cls(**vars(plain), later_priors=later, must_rise=must_rise), rows)]

    @property
    def priors(self) -> list[Prior]:
        return [self.coefficients[0].prior, *self.later_priors]

    def matrix(self, table: Table) -> np.ndarray:
        return _subtracting(self.design.matrix(table))

    def first_threshold(self, own: Draws) -> np.ndarray:
        return self.to_reported[0] @ own["coefficients"]

    def _steps(self, own: Draws) -> np.ndarray:
        """Each threshold's distance from the first."""
        later = np.cumsum(own["scalars"], axis=0) if self.must_rise else own["scalars"]
        return np.insert(later, 0, 0, axis=0)

    def _scalars_of(self, thresholds: np.ndarray) -> np.ndarray:
        return np.diff(thresholds, axis=0) if self.must_rise else thresholds[1:] - thresholds[0]

    def with_priors(self, own: Draws) -> list[tuple[str, Prior, np.ndarray]]:
        """Each threshold's name, its prior, and the draws of what that is on."""
        names = (f"{self.coefficients[0].name}[{n}]" for n in range(1, len(self.priors) + 1))
        return list(zip(names, self.priors, own["coefficients"][0] + self._steps(own), strict=True))

    def variables(self, own: Draws) -> list[Variable]:
        first, *slopes = super().variables(own)
        values = first.values + self._steps(own)
        numbers = list(range(1, len(values) + 1))
        return [replace(first, values=values, axes={"threshold": numbers}), *slopes]

    def prior_rows(self) -> list[PriorRow]:
        first = self.coefficients[0]
        rows = [p.row(f"{first.name}[{n}]", first.applies_to) for n, p in enumerate(self.priors, 1)]
        return rows + super().prior_rows()[1:]

    def improper(self) -> list[str]:
        name = self.coefficients[0].name
        flat = [f"{name}[{n}]" for n, prior in enumerate(self.priors, 1) if prior.is_flat]
        return flat or super().improper()

    def log_prior(self, own: Draws) -> np.ndarray | float:
        later = (prior.log_density(values) for _, prior, values in self.with_priors(own)[1:])
        return super().log_prior(own) + sum(later)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        own = super().prior_draws(count, rng)
        if self.must_rise:
            thresholds = rising(self.priors, count, rng)
        else:
            thresholds = np.array([prior.draw(count, rng) for prior in self.priors])
        own["coefficients"][0] = thresholds[0]
        return own | {"scalars": self._scalars_of(thresholds)}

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
            "rising_steps": int(self.must_rise),
            "first_scalar_steps": layout.start(self.key, "scalars") + 1,
            "coefficient_of_steps": layout.start(self.key, "coefficients") + 1,
            "prior_kind_steps": [prior.stan_kind for prior in self.later_priors],
            "prior_arguments_steps": [prior.stan_arguments for prior in self.later_priors],
        }

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"thresholds": len(self.priors), "must_rise": self.must_rise}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        must_rise = saved.get("must_rise", True)
        scalars = _scalars(saved["names"][0], np.arange(saved["thresholds"]), must_rise)
        return replace(super().restore(key, target, saved), scalars=scalars, must_rise=must_rise)

    def from_reported(self, reported: Draws) -> Draws:
        name = self.coefficients[0].name
        thresholds = reported[name]
        own = super().from_reported(reported | {name: thresholds[0]})
        return own | {"scalars": self._scalars_of(thresholds)}


def _subtracting(matrix: np.ndarray) -> np.ndarray:
    matrix[:, 0] = -1
    return matrix


def _scalars(name: str, guesses: np.ndarray, must_rise: bool) -> tuple[Scalar, ...]:
    link, starts = (
        ("log", np.diff(guesses)) if must_rise else ("identity", guesses[1:] - guesses[0])
    )
    return tuple(
        Scalar(f"{name} step {n}", link, start=s, reported=False) for n, s in enumerate(starts)
    )


def _counts(context: Context) -> np.ndarray:
    """A level that nobody chose counts as half a row."""
    counts = np.bincount(context.y.astype(int) - 1, minlength=len(context.response.levels))
    return counts.clip(0.5)


def _discrimination(design: Design, context: Context) -> Learnt:
    """Doubling disc and halving all else changes nothing, so something must hold its level."""
    matrix, (disc,) = design.matrix(context.table), context.response.family.optional
    plain, rows = learn_coefficients(design, matrix, context)
    first, *slopes = plain.coefficients
    if design.columns[0].variables:
        constant = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
        if np.allclose(matrix @ constant, 1) and not any(c.prior.given for c in plain.coefficients):
            raise UserError(
                "with a value of disc for every level, nothing sets the thresholds' scale. "
                "Remove the 0 or -1 from its formula, and disc is held to 1 on average."
            )
    elif not first.prior.given and disc.default:
        plain = replace(plain, coefficients=(replace(first, prior=disc.default), *slopes))
    return plain, rows


def rising(priors: list[Prior], count: int, rng: np.random.Generator) -> np.ndarray:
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

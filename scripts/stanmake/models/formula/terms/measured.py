"""me(x, sd): the true values of a predictor that is measured with error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from stanmake.data.nodes import Node as Tree
from stanmake.models.base import Draws, Node, StanData, Variable
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.parameters import Layout, Parts, Scalar
from stanmake.models.formula.priors import rounded
from stanmake.models.formula.terms.base import Context, Description, StanPiece, Term
from stanmake.models.formula.variables import Variable as FormulaVariable

METHOD = (
    "The true values of {} were estimated from its measurements and their known errors, as "
    "draws from one normal distribution."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Measured(Term):
    """They act through an `Uncertain` term."""

    kind = "measured"
    explains = False
    can_simulate = False

    name: str
    tag: str
    measured: np.ndarray
    errors: np.ndarray
    errors_text: str

    @classmethod
    def of(cls, variable: FormulaVariable, sd_tree: Tree, number: int, context: Context) -> Self:
        table, name = context.table, variable.name
        measured = variable.expression.numbers(table)
        error = Expression.learn(sd_tree, context.whole)
        errors = error.numbers(table)
        table.refuse(errors < 0, f"the error of {name} is negative. Give its sd.")
        mean, sd, precision = measured.mean(), measured.std(), len(measured) ** -0.5

        def scalar(name: str, link: str, centre: float, start: float, spread: float) -> Scalar:
            prior = context.book.choose(rounded("student_t", 3, centre, 2.5 * sd), link, [name])
            is_bounded = link == "identity" and np.isfinite(prior.bounds[0])
            return Scalar(name, link, prior, start, precision if is_bounded else spread)

        return cls(
            key=f"measured {context.target} {number}",
            target=context.target,
            scalars=(
                scalar(f"meanme_{name}", "identity", mean, mean, sd * precision),
                scalar(f"sdme_{name}", "log", 0, sd, precision),
            ),
            methods=(METHOD.format(name),),
            name=name,
            tag=f"{context.parameter}_{number}",
            measured=measured,
            errors=errors,
            errors_text=error.text,
        )

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"latent": len(self.measured)}

    def variables(self, own: Draws) -> list[Variable]:
        rows = {"row": list(range(1, len(self.measured) + 1))}
        return [
            *super().variables(own),
            Variable(f"true_{self.name}", own["latent"], rows, "latent"),
        ]

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        shape = len(self.measured), count
        true = rng.normal(self.measured[:, None], self.errors[:, None], shape)
        return super().prior_draws(count, rng) | {"latent": true}

    def unseen(self, picks: np.ndarray, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """The measurement stays known when the response is left out."""
        (mean, sd), errors = parts[self.key]["scalars"], self.errors[picks, None]
        trust = sd**2 / (sd**2 + errors**2)
        return mean + trust * (self.measured[picks, None] - mean), errors * np.sqrt(trust)

    def describe(self, replaced: Mapping[str, str]) -> Description:
        true, above = f"true {self.name}", [scalar.name for scalar in self.scalars]
        description = Description(
            equations=[
                (self.name, "~", f"normal({true}, {self.errors_text})"),
                (true, "~", f"normal({', '.join(above)})"),
            ],
            nodes=[Node(name, stochastic=True, known=False) for name in above],
        )
        description.add_parent(true, *above)
        description.nodes.append(Node(self.name, stochastic=True, known=True, parents=(true,)))
        return description

    def stan_piece(self) -> StanPiece:
        return StanPiece("measured", self.tag)

    def stan_data(self, layout: Layout) -> StanData:
        latent = layout.spans[self.key]["latent"]
        data = {
            "measured_count": len(self.measured),
            "first_true": latent.start + 1,
            "last_true": latent.stop,
            "scalar_of_mean": layout.start(self.key, "scalars") + 1,
            "measured": self.measured,
            "error": self.errors,
        }
        return {f"{name}_{self.tag}": value for name, value in data.items()}

    def saved(self) -> None:
        return None


KINDS = [Measured]

"""me(x, sd): a predictor measured with error.

The measurement stands among the coefficients like any predictor. This term adds that coefficient
times the true value's distance from the measurement. A new row's value is taken as true.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stanmake.data.nodes import Call, function_name
from stanmake.errors import UserError
from stanmake.models.base import Draws, Node, StanData, Variable
from stanmake.models.formula import syntax
from stanmake.models.formula.expression import Expression
from stanmake.models.formula.parameters import Layout, Parts, Scalar
from stanmake.models.formula.priors import rounded
from stanmake.models.formula.response import Rows
from stanmake.models.formula.terms.base import Context, Description, Learnt, StanPiece, Term
from stanmake.models.formula.terms.coefficients import Coefficients

MOST_ROWS = 20_000
ONLY_PLAIN = f"me() is supported only as a plain term of the mean, used once. {syntax.OWN_PROGRAM}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Measured(Term):
    kind = "measured"
    functions = ("me",)

    name: str
    number: int
    # The key of the term that has its coefficient, and that coefficient's position there.
    owner: str
    column: int
    measured: np.ndarray
    errors: np.ndarray
    errors_text: str

    @classmethod
    def claim(cls, products: list[syntax.Term]) -> tuple[list[Call], list[syntax.Term]]:
        if any(len(p) > 1 and "me" in map(function_name, p) for p in products):
            raise UserError(ONLY_PLAIN)
        calls = super().claim(products)[0]
        plain: dict[syntax.Term, syntax.Term] = {
            (call,): (call.bind("x", "sdx", required=2)["x"],) for call in calls
        }
        left = [plain.get(product, product) for product in products]
        if len(set(left)) < len(left):
            raise UserError(ONLY_PLAIN)
        return calls, left

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        if calls and context.target != "mu":
            raise UserError(ONLY_PLAIN)
        if calls and len(context.table) > MOST_ROWS:
            raise UserError(f"me() has a parameter for each row, so takes {MOST_ROWS:,} at most.")
        rows = np.arange(len(context.table))[:, None]
        return [
            (cls._learn_one(call, number, context), {"level": rows, "slope": np.ones(rows.shape)})
            for number, call in enumerate(calls, 1)
        ]

    @classmethod
    def _learn_one(cls, call: Call, number: int, context: Context) -> "Measured":
        given, table = call.bind("x", "sdx", required=2), context.table
        owner = next(term for term, _ in context.earlier if isinstance(term, Coefficients))
        sources = {name.casefold() for name in Expression.learn(given["x"], table).columns}
        using = [k for k, column in enumerate(owner.design.columns) if column.sources & sources]
        if len(using) != 1:
            raise UserError(ONLY_PLAIN)
        variable = owner.design.columns[using[0]].variables[0]
        measured, name = variable.expression.numbers(table), variable.name
        error = Expression.learn(given["sdx"], context.whole)
        errors = error.numbers(table)
        table.refuse(errors < 0, f"the error of {name} is negative. Give its sd.")
        mean, sd, precision = measured.mean(), measured.std(), len(measured) ** -0.5

        def scalar(name: str, link: str, centre: float, start: float, spread: float) -> Scalar:
            prior = context.book.choose(rounded("student_t", 3, centre, 2.5 * sd), link, [name])
            is_bounded = link == "identity" and np.isfinite(prior.bounds[0])
            return Scalar(name, link, prior, start, precision if is_bounded else spread)

        return cls(
            key=f"measured {number}",
            target=context.target,
            scalars=(
                scalar(f"meanme_{name}", "identity", mean, mean, sd * precision),
                scalar(f"sdme_{name}", "log", 0, sd, precision),
            ),
            name=name,
            number=number,
            owner=owner.key,
            column=using[0],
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

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        row = rows["level"][:, 0]
        distance = parts[self.key]["latent"][row] - self.measured[row, None]
        return parts[self.owner]["coefficients"][self.column] * distance

    @property
    def has_leeway(self) -> bool:
        return True

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """The measurement stays known when the response is left out."""
        row, own = rows["level"][:, 0], parts[self.key]
        (mean, sd), slope = own["scalars"], parts[self.owner]["coefficients"][self.column]
        errors = self.errors[row, None]
        trust = sd**2 / (sd**2 + errors**2)
        expected = mean + trust * (self.measured[row, None] - mean)
        return slope * (own["latent"][row] - expected), (slope * errors * np.sqrt(trust))[None]

    def stands_in(self) -> dict[str, str]:
        return {self.name: f"true {self.name}"}

    def describe(self, replaced: Mapping[str, str]) -> Description:
        true, above = replaced[self.name], [scalar.name for scalar in self.scalars]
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
        return StanPiece("measured", str(self.number))

    def stan_data(self, layout: Layout) -> StanData:
        latent = layout.spans[self.key]["latent"]
        data = {
            "measured_count": len(self.measured),
            "first_true": latent.start + 1,
            "last_true": latent.stop,
            "scalar_of_mean": layout.start(self.key, "scalars") + 1,
            "coefficient_of_true": layout.start(self.owner, "coefficients") + self.column + 1,
            "measured": self.measured,
            "error": self.errors,
        }
        return {f"{name}_{self.number}": value for name, value in data.items()}

    @property
    def shift_count(self) -> int:
        return len(self.measured)

    def saved(self) -> None:
        return None


KINDS = [Measured]

"""What smooths and Gaussian processes share: functions of some inputs, with normal weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, ClassVar, Self

import numpy as np

from stanmake.data.expressions import evaluate, names_in
from stanmake.data.functions import TableScope, is_text
from stanmake.data.nodes import Call, Constant, Node
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.models.base import Draws, Variable
from stanmake.models.formula import syntax
from stanmake.models.formula.parameters import Parts
from stanmake.models.formula.response import Rows
from stanmake.models.formula.smooth_inputs import Inputs
from stanmake.models.formula.splines import Products, Splines
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    Product,
    Term,
)
from stanmake.models.formula.waves import Waves

MOST_WEIGHTS = 1500
MOST_CELLS = 50_000_000
LEAST_LOG_SD = -300


@dataclass(frozen=True, kw_only=True, eq=False)
class BasisTerm(Term):
    """Its weights are its `latent`. Given its scalars, they are independent with a mean of 0."""

    position = 2
    has_basis = True
    # Whether k limits how much it can bend; otherwise its functions are chosen to suit the data.
    has_fixed_size: ClassVar[bool]

    inputs: Inputs
    basis: Splines | Waves
    # What is taken from each column, after `by` has multiplied it.
    centres: np.ndarray
    weights_name: str
    # A restored term has only the above.
    call: Call | None = None

    @classmethod
    def reads(cls, call: Call) -> list[Node]:
        return [*call.arguments, *(node for name, node in call.named if name == "by")]

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        learnt: list[Learnt] = []
        for call in calls:
            try:
                terms = cls.learn_call(call, Inputs.learn(call, context), context)
                earlier = [term for term, _ in (*context.earlier, *learnt)]
                if terms[0].key in (term.key for term in earlier):
                    raise UserError(f"{terms[0].name} would stand twice in the formula. Keep one.")
                _refuse_size([*earlier, *terms], len(context.table))
            except UserError as error:
                if error.located:
                    raise
                raise UserError(f"{syntax.bare(call)}: {error}") from None
            learnt += [(term, {"basis": term.matrix(context.table)}) for term in terms]
        return learnt

    @classmethod
    def learn_call(cls, call: Call, inputs: Inputs, context: Context) -> list[Self]:
        """A term for each level of `by`."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        assert self.call
        return self.inputs.name(self.call.function)

    @property
    def width(self) -> int:
        return len(self.centres)

    def log_sds(self, scalars: np.ndarray) -> np.ndarray:
        """Of its weights, by draws, from its own scalars by draws."""
        raise NotImplementedError

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"latent": self.width}

    def variables(self, own: Draws) -> list[Variable]:
        axes = {f"{self.weights_name}_function": list(range(1, self.width + 1))}
        return [*super().variables(own), Variable(self.weights_name, own["latent"], axes, "latent")]

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        own = super().prior_draws(count, rng)
        return own | {"latent": rng.normal(0, np.exp(self.log_sds(own["scalars"])))}

    def matrix(self, table: Table) -> np.ndarray:
        values = self.basis.matrix(self.inputs.points(table))
        return values * self.inputs.multiplier(table)[:, None] - self.centres

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return rows["basis"] @ parts[self.key]["latent"]

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray:
        return self.matrix(table) @ parts[self.key]["latent"]

    def products(self) -> list[Product]:
        return [self.inputs.every]

    def weight_density(self, own: Draws) -> np.ndarray:
        """The log density of its weights, up to a constant."""
        log_sds = self.log_sds(own["scalars"]).clip(LEAST_LOG_SD)
        return -np.sum(log_sds + np.square(own["latent"] * np.exp(-log_sds)) / 2, axis=0)

    def freedom(self, own: Draws) -> float:
        """Its effective degrees of freedom: the sum of the shares that the data take from its
        weights' prior variances, given the scalars.
        """
        log_sds = self.log_sds(own["scalars"])
        standard = own["latent"] * np.exp(-log_sds.clip(LEAST_LOG_SD))
        logs = np.log(own["scalars"])
        logs -= logs.mean(axis=1, keepdims=True)
        # What follows the scalars from draw to draw is no part of the variance given them.
        trend = np.vstack([np.ones(logs.shape[1]), logs, logs**2, logs**3]).T
        rest = standard.T - trend @ np.linalg.lstsq(trend, standard.T)[0]
        squares = np.square(rest.T) * len(trend) / max(len(trend) - trend.shape[1], 1)
        # A weight whose sd has run down to nothing is all prior.
        lost = np.where(log_sds > LEAST_LOG_SD, 1 - squares, 0)
        return float(lost.mean(axis=1).sum().clip(0, self.width))

    @property
    def is_isotropic(self) -> bool:
        return not isinstance(self.basis, Products)

    def shortfall(self, scalars: np.ndarray) -> str:
        """What its basis lacks for these values of its scalars, in words; empty if nothing."""
        return ""

    def enlarged(self, scalars: np.ndarray) -> str:
        """Its call with a larger basis, for these values of its scalars; empty at the limit."""
        raise NotImplementedError

    def distribution(self) -> str:
        """The right side of its equation."""
        raise NotImplementedError

    def describe(self, replaced: Mapping[str, str]) -> Description:
        name = self.name if self.target == "mu" else f"{self.name} of {self.target}"
        description = Description([name], [(name, "~", self.distribution())])
        above = Description()
        for scalar in self.scalars:
            above.add_parent(scalar.name)
        above.add_columns(self.inputs.columns)
        description.nodes += above.nodes
        description.add_parent(name, *above.parents)
        return description

    def saved(self) -> dict[str, Any]:
        return {
            "inputs": self.inputs.to_json(),
            "basis": _plain(self.basis),
            "centres": self.centres.tolist(),
            "weights_name": self.weights_name,
        }

    @classmethod
    def restored_basis(cls, saved: dict[str, Any]) -> Splines | Waves:
        raise NotImplementedError

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(
            key=key,
            target=target,
            inputs=Inputs.from_json(saved["inputs"]),
            basis=cls.restored_basis(saved["basis"]),
            centres=np.array(saved["centres"]),
            weights_name=saved["weights_name"],
        )

    def from_reported(self, reported: Draws) -> Draws:
        return {"latent": reported[self.weights_name]}


def options_of(call: Call, table: Table, *names: str) -> dict[str, Any]:
    """The values of a call's options, other than `by`, each as a list."""
    options = {}
    for name, node in (pair for pair in call.named if pair[0] != "by"):
        if name not in names or name in options:
            raise UserError(f"its options are {listing(['by', *names])}, once each; not '{name}'.")
        if not isinstance(node, Constant) and name in ("bs", "cov") and names_in(node):
            raise UserError(f'put quotes round the value: {name} = "{node}".')
        value = evaluate(node, TableScope(table))
        if is_text(value) and name not in ("bs", "cov"):
            raise UserError(f"{name} takes no text.")
        options[name] = np.ravel(value).tolist()
    return options


def with_options(call: Call, **options: str) -> str:
    """A call as typed, with these options set."""
    given = {name: node.typed or str(node) for name, node in call.named} | options
    inputs = [node.typed or str(node) for node in call.arguments]
    return f"{call.function}({', '.join([*inputs, *(f'{k} = {v}' for k, v in given.items())])})"


def _refuse_size(terms: Sequence[Term], rows: int) -> None:
    width = sum(term.width for term in terms if isinstance(term, BasisTerm))
    if width > MOST_WEIGHTS or width * rows > MOST_CELLS:
        raise UserError(
            f"the formula's curves have {width:,} functions for {rows:,} rows; the limits are"
            f" {MOST_WEIGHTS:,} and {MOST_CELLS:,} cells. Lower k, or merge the levels of by."
        )


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return value.tolist() if isinstance(value, np.ndarray) else value

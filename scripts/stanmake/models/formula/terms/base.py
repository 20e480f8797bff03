"""What a kind of term has to say in Python. Its twin in Stan is stan/formula/terms/NAME.stan."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.data.nodes import Node as Tree
from stanmake.data.table import Table
from stanmake.models.base import Draws, Grouping, Groups, Node, PriorRow, StanData, Variable
from stanmake.models.evidence import Remark
from stanmake.models.formula import syntax
from stanmake.models.formula.design import Design
from stanmake.models.formula.families.base import Values
from stanmake.models.formula.parameters import Coefficient, Layout, Parts, Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.response import Response, Rows
from stanmake.models.formula.scales import Scale
from stanmake.models.formula.variables import Variable as FormulaVariable
from stanmake.study.schema import Settings

# A term, and its arrays for the table's rows. Stan is given those of these names:
#   x             rows by coefficients
#   basis         rows by the term's latent values, which multiply them
#   offsets       what each row has added
#   level, slope  rows by blocks: which of the term's shifts each row takes, and times what
#   own_...       whatever `row_data` needs
Learnt = tuple["Term", Rows]
# Variables that are multiplied together.
Product = tuple[FormulaVariable, ...]


@dataclass(frozen=True)
class Context:
    """All that the terms of one linear predictor are learnt from."""

    # The predictor's name in the whole model, and which of its response's it is: see Predictor.
    target: str
    parameter: str
    link: str
    formula: syntax.FormulaSyntax
    # The products of variables that no kind of term has claimed.
    products: list[syntax.Term]
    table: Table
    # Where `table` is a subset, the table that levels and scaling come from.
    whole: Table
    # The model's rows, and which of them `table` has: those where this response is known.
    every_row: Table
    positions: np.ndarray
    settings: Settings
    matrices: Mapping[str, str]
    book: PriorBook
    scale: Scale
    response: Response
    y: np.ndarray
    # The names that other formulas and the family have given to parameters.
    taken: frozenset[str]
    # With `| mi()`, the rows of `table` in which the response is a stand-in for a gap.
    gaps: np.ndarray | None = None
    # This predictor's terms so far.
    earlier: tuple[Learnt, ...] = ()

    @property
    def prefix(self) -> str:
        return prefix_of(self.target)

    def design(self, products: list[syntax.Term], key_start: str = "") -> Design:
        """A prior's key for one of its columns is `key_start`, the prefix and the column's name."""
        of_whole = Design.learn(products, self.whole, self.settings)
        design = of_whole.within(self.table, self.whole)
        if design.left_out:
            # A prior for the whole table may name what a subset has left out or renamed.
            names = [name for column in of_whole.columns for name in (column.name, column.term)]
            self.book.allow([key_start + self.prefix + name for name in names])
        return design


@dataclass(frozen=True)
class GroupChoice:
    """Whose effects a prediction has, as Model.predict describes."""

    groups: Groups
    own: Collection[str]
    members: Table
    seed: int

    def of(self, grouping: str) -> Groups:
        return "observed" if grouping in self.own else self.groups


@dataclass(frozen=True)
class StanPiece:
    """A file under stan/formula/terms/. The tag ends its names, so that it can stand twice."""

    file: str
    tag: str
    # If the piece declares an argument of the family, named by the tag: its type.
    argument_type: str = ""
    # Whether it stands once for all the model's terms of its kind, before the other pieces.
    is_shared: bool = False


@dataclass
class Description:
    """A term in the model's equations and in its graph."""

    summands: list[str] = field(default_factory=list)
    equations: list[tuple[str, str, str]] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    # The nodes from which an arrow leads to the linear predictor.
    parents: list[str] = field(default_factory=list)

    def add_parent(self, name: str, *parents: str) -> None:
        self.nodes.append(Node(name, stochastic=True, known=False, parents=parents))
        self.parents.append(name)

    def add_columns(self, columns: Sequence[str]) -> None:
        self.nodes += [Node(name, stochastic=False, known=True) for name in columns]
        self.parents += columns


@dataclass(frozen=True, kw_only=True, eq=False)
class Term:
    """A part of a model, with its parameters. It holds no rows, and does not change once made.

    A method that takes `own` is given the draws of this term alone, by vector. One that takes
    `parts` is given every term's, by key, so that terms can share parameters.
    """

    kind: ClassVar[str]
    # The calls in a formula that are of this kind.
    functions: ClassVar[tuple[str, ...]] = ()
    # Terms stand in equations and tables in the order of this.
    position: ClassVar[int] = 1
    # Whether what it adds counts as explained by the predictors.
    explains: ClassVar[bool] = True
    # Whether data can be simulated from it alone, as calibration needs.
    can_simulate: ClassVar[bool] = True
    # Whether its rows have a `basis`.
    has_basis: ClassVar[bool] = False

    # Unique within its model.
    key: str
    # The name of the predictor that it adds to, if any: mu, sigma, top or sigma_a, say.
    target: str = ""
    coefficients: tuple[Coefficient, ...] = ()
    scalars: tuple[Scalar, ...] = ()
    # What the user should know of how it was read.
    notes: tuple[str, ...] = ()
    # Sentences for the methods.
    methods: tuple[str, ...] = ()

    # From a formula

    @classmethod
    def claim(cls, products: list[syntax.Term]) -> tuple[list[Call], list[syntax.Term]]:
        """Its own calls, and the products that are left."""
        return syntax.claim(products, *cls.functions)

    @classmethod
    def reads(cls, call: Call) -> list[Tree]:
        """The trees whose names are columns."""
        return [call]

    @classmethod
    def reads_with_gaps(cls, call: Call) -> list[Tree]:
        """Those in whose columns a gap costs no row."""
        return []

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        return []

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        """Once all formulas are learnt: the model's terms of every kind, with its own renewed."""
        return learnt

    # Its parameters

    def sizes(self) -> dict[str, int]:
        return {"coefficients": len(self.coefficients), "scalars": len(self.scalars)}

    @property
    def basis_size(self) -> int:
        """If it has a basis: how many of its latent values, the first, are the weights."""
        return self.sizes()["latent"]

    def variables(self, own: Draws) -> list[Variable]:
        pairs = zip(self.scalars, own["scalars"], strict=True)
        return [Variable(s.name, values, role="scale") for s, values in pairs if s.reported]

    def prior_rows(self) -> list[PriorRow]:
        reported = [scalar for scalar in self.scalars if scalar.reported]
        return [c.prior_row() for c in self.coefficients] + [s.prior_row() for s in reported]

    def improper(self) -> list[str]:
        """The parameters whose priors cannot be drawn from."""
        unbounded = [s for s in self.scalars if s.reported and np.isinf(s.bounds[1])]
        flat = [c.name for c in self.coefficients if c.prior.is_flat]
        return flat + [scalar.name for scalar in unbounded if scalar.prior.is_flat]

    def log_prior(self, own: Draws) -> np.ndarray | float:
        """Without the density of effects and latent values, which is the model's structure."""
        priors = [c.prior for c in self.coefficients] + [s.prior for s in self.scalars]
        pairs = zip(priors, [*own["coefficients"], *own["scalars"]], strict=True)
        return sum((prior.log_density(values) for prior, values in pairs), 0.0)

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        coefficients = [coefficient.prior.draw(count, rng) for coefficient in self.coefficients]
        scalars = [
            scalar.prior.draw(count, rng, scalar.link) if scalar.reported else np.ones(count)
            for scalar in self.scalars
        ]
        return {
            "coefficients": np.reshape(coefficients, (-1, count)),
            "scalars": np.reshape(scalars, (-1, count)),
        }

    def prior_given(self, parts: Parts, rng: np.random.Generator) -> Draws:
        """Its draws again, where its prior rests on other terms' `prior_draws`."""
        return parts[self.key]

    def as_reported(self, parts: Parts) -> Parts:
        """The draws as users see them, where it changes what another term's mean."""
        return parts

    # What it does

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray | float:
        """What it adds to its linear predictor in some of the table's rows, by draws."""
        return 0.0

    def component(
        self, rows: Rows, shares: np.ndarray, parts: Parts
    ) -> tuple[str, np.ndarray] | None:
        """If it `explains` nothing: the name and the draws of the variance that it adds."""
        return None

    @property
    def ties_rows(self) -> bool:
        """Whether it makes a row's residual depend on other rows', by its piece's likelihood."""
        return False

    def marginal(self, values: Values, own: Draws) -> Values:
        """The family's arguments for a row of whose tied rows nothing is known."""
        return values

    @property
    def has_leeway(self) -> bool:
        """Whether the effects of its rows' `level` are normal, and so can be integrated out."""
        return False

    @property
    def has_related_levels(self) -> bool:
        return False

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """Its contribution less the mean that it would have if no response of that level were seen.

        And that difference's loadings on standard normal effects, as effects by rows by draws.
        """
        raise NotImplementedError

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | float:
        """The same for any rows."""
        return 0.0

    def variance(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | None:
        """The variance of normal noise that a prediction has yet to be averaged over."""
        return None

    def covariance(
        self, other: "Term", table: Table, parts: Parts, choice: GroupChoice
    ) -> np.ndarray | None:
        """Between the noise of `variance` and that of a term in another predictor."""
        return None

    def noise(self, table: Table, parts: Parts, rng: np.random.Generator) -> np.ndarray | float:
        """What it adds to a new observation, afresh in each row."""
        return 0.0

    def noise_variance(self, own: Draws) -> np.ndarray | float:
        return 0.0

    def grouping(self) -> Grouping | None:
        """What its effects vary by, with the columns as typed."""
        return None

    def arguments(self, own: Draws) -> dict[str, np.ndarray]:
        """What it gives the family, apart from linear predictors. The pilot fit tunes these."""
        return {}

    def products(self) -> list[Product]:
        """The variables that have an effect through it, as they are multiplied together."""
        return []

    def held_columns(self) -> list[str]:
        """The columns that predictions need, but that have no effect of their own."""
        return []

    def held_labels(self) -> list[str]:
        """Those of them that are categories, even if they hold numbers."""
        return []

    def stands_in(self) -> dict[str, str]:
        """Variables that it replaces by a node of its own, and that node's name."""
        return {}

    def describe(self, replaced: Mapping[str, str]) -> Description:
        return Description()

    def remarks(self, own: Draws) -> list[Remark]:
        """What it says of its own posterior."""
        return []

    # In Stan

    def stan_piece(self) -> StanPiece | None:
        return None

    def stan_data(self, layout: Layout) -> StanData:
        """The inputs that its piece declares."""
        return {}

    def row_data(self, own: Rows) -> StanData:
        """Its piece's inputs from its `own_` arrays, in the rows and order that Stan is given."""
        return {}

    @property
    def shift_count(self) -> int:
        """The length of its piece's `shifts`."""
        return 0

    # Saved with a fit. What a release has saved, every later one must restore.

    def saved(self) -> dict[str, Any] | None:
        """JSON data that `predict` and `arguments` need; or None, if they give nothing."""
        raise NotImplementedError

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        raise NotImplementedError

    def from_reported(self, reported: Draws) -> Draws:
        """A restored term's own draws: the inverse of `variables`."""
        return (
            {"scalars": np.array([reported[s.name] for s in self.scalars])} if self.scalars else {}
        )


def prefix_of(target: str) -> str:
    return "" if target == "mu" else f"{target}_"

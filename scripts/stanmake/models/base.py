"""The one interface behind which formula models and users' programs stand."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.files import digest
from stanmake.models.evidence import Caution, PriorPart, Remark
from stanmake.models.smooths import Smooth

# Stan's variables by name. Draws lie along the last axis, one chain after another.
Draws = dict[str, np.ndarray]
StanData = dict[str, Any]
# Whose effects a prediction has: see Model.predict.
Groups = Literal["observed", "typical", "new", "averaged"]
# Keys of a model in a study file, with new values.
Edit = dict[str, Any]
# What an edit is to allow for: in the mean or in the spread, by some columns; or in the family.
MeanChange = Literal[
    "term", "category", "bend", "wiggle", "drift", "series", "interaction", "group", "group_slope"
]
SpreadChange = Literal["spread", "curved_spread", "group_spread"]
ShapeChange = Literal["heavier_tails", "right_skew", "left_skew", "more_zeros", "fewer_zeros"]
Change = (
    MeanChange | SpreadChange | ShapeChange | Literal["more_spread", "less_spread", "other_link"]
)
OutcomeKind = Literal["", "ordered", "unordered", "counts", "shares"]
CELLS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Program:
    """Stan source with no include left in it, and the variables whose draws are kept."""

    name: str
    text: str
    variables: tuple[str, ...]
    # Those that are worked out from the parameters. Long ones stay on disk.
    derived: tuple[str, ...] = ()
    # Users' programs keep every run-time check. One whose indices are sure can do without.
    needs_checks: bool = True
    threaded: bool = False
    # Whether the text's lines are still those of the user's file.
    as_written: bool = False
    advice_on_starting: str = (
        "Check that the parameters' bounds match their use, and the range of the inputs."
    )

    def locate(self, line: int) -> str:
        if self.as_written:
            return f"({self.name}, line {line})"
        return f"(at: {''.join(self.text.splitlines()[line - 1 : line]).strip()})"

    @property
    def key(self) -> str:
        return digest(self.text, not self.needs_checks, self.threaded)


@dataclass(frozen=True)
class Node:
    name: str
    stochastic: bool
    known: bool
    parents: tuple[str, ...] = ()


@dataclass(frozen=True)
class Abilities:
    """What can be asked of a model. Formula models can do all of it."""

    log_lik: bool = True
    y_rep: bool = True
    lprior: bool = True
    in_fit: bool = True


@dataclass(frozen=True)
class Scoring:
    """What a model's log-likelihood is of. Models can be ranked only if all of it agrees."""

    response: str
    measure: str
    weights: str = ""
    censoring: str = ""
    # A transformed response whose scores cannot be taken back to the original scale.
    scale: str = ""
    # Why the scores cannot be set beside any other model's.
    obstacle: str = ""


@dataclass(frozen=True)
class PriorRow:
    parameter: str
    prior: str
    source: str
    applies_to: str = ""


@dataclass
class Variable:
    """A reported parameter or array of them, with a label for each position along each axis."""

    name: str
    values: np.ndarray
    axes: dict[str, list[Any]] = field(default_factory=dict)
    # slope, intercept, scale, correlation, effect (of one group), minor, latent or other
    role: str = "other"
    # For a slope or an intercept: the link on whose scale it acts.
    link: str = ""
    # For a correlation that joins two responses: their names.
    between: tuple[str, ...] = ()

    def flat(self) -> Iterator[tuple[str, np.ndarray]]:
        for index in np.ndindex(self.values.shape[:-1]):
            labels = [str(axis[i]) for axis, i in zip(self.axes.values(), index, strict=True)]
            yield f"{self.name}[{','.join(labels)}]" if index else self.name, self.values[index]


@dataclass(frozen=True)
class PredictorColumn:
    """A column of the table that predictions depend on, named as the table names it."""

    name: str
    # The parameters (mu, sigma...) in whose formulas it has an effect.
    parameters: tuple[str, ...]
    # A category's labels in order, the base first, and the same as the table's own values.
    levels: tuple[str, ...] = ()
    values: tuple[Any, ...] = ()
    is_logged: bool = False
    # A number that acts through jumps, as in I(depth > 30), which no derivative shows.
    has_steps: bool = False

    @property
    def is_category(self) -> bool:
        return bool(self.levels)

    @property
    def is_held(self) -> bool:
        """Offsets and bounds enter predictions, but have no effect of their own."""
        return not self.parameters


@dataclass(frozen=True)
class Grouping:
    """What group effects vary by: `site`, or `site:plot` with levels such as `A:1`."""

    name: str
    columns: tuple[str, ...]
    levels: tuple[str, ...]
    # Each row is a level of its own, unrelated to the others, so that it explains nothing.
    is_row_effect: bool = False
    # Each of its columns holds a level, and a row has a share of each.
    is_multiple: bool = False


@dataclass(frozen=True)
class Expected:
    """What `expected` is, always on the scale of the table's column."""

    # A direction is in radians, and is averaged on the circle.
    statistic: Literal["mean", "median", "direction"] = "mean"
    per_trial: bool = False
    # A probability or a proportion, which has odds. It is positive too.
    is_probability: bool = False
    is_positive: bool = False
    # Whether the model is of the response's logarithm.
    is_logged: bool = False
    # For yes or no: the response's value whose probability it is.
    event: str = ""
    # What the outline's outcomes are.
    outcome_kind: OutcomeKind = ""


@dataclass(frozen=True)
class Outline:
    """What a model predicts, and from which columns."""

    columns: tuple[PredictorColumn, ...] = ()
    # The sets of columns that share a term.
    interactions: tuple[tuple[str, ...], ...] = ()
    # Coarser ones first.
    groupings: tuple[Grouping, ...] = ()
    expected: Expected = Expected()
    # Where `expected` is a probability for each level of the response: those levels.
    outcomes: tuple[str, ...] = ()
    # The parameters that have a formula, mu first, with their links; and those that have none.
    modelled: Mapping[str, str] = field(default_factory=dict)
    constants: tuple[str, ...] = ()
    # For a non-linear formula: its own parameters, which `predict` gives too.
    nonlinear: tuple[str, ...] = ()


@dataclass(frozen=True)
class Observations:
    """The table's rows beside `expected`. Each array has the rows along its last axis."""

    # Per trial; or 0 and 1, as outcomes by rows. A censored row has the limit that it passed.
    values: np.ndarray
    # Weights times trials.
    weights: np.ndarray
    censored: np.ndarray
    trials: np.ndarray | None = None
    # Known standard errors, on the scale that the model is of.
    errors: np.ndarray | None = None


class Tails(NamedTuple):
    """For each row, the chance of a response below the one seen, above it, and of exactly zero."""

    below: np.ndarray
    above: np.ndarray
    zero: np.ndarray

    @classmethod
    def averaged(cls, by_draw: Iterable[np.ndarray], weights: np.ndarray) -> Self:
        with np.errstate(invalid="ignore"):
            return cls(
                *((weights * chance).sum(axis=-1) / weights.sum(axis=-1) for chance in by_draw)
            )


class ResponsePart(NamedTuple):
    """One of several responses, as a model of its own that reads the whole fit's draws."""

    model: "Model"
    # The positions of the table's rows that it has: those where it and its predictors are known.
    rows: np.ndarray


class Model(ABC):
    """A model with its rows. What needs `can_predict` is empty, or refused, without it."""

    program: Program
    can: Abilities
    scoring: Scoring
    # Identifies everything that the posterior and its pointwise scores depend on.
    key: str
    rows: int
    # The rows that are fitted: all, unless a variant filters them.
    fitted: np.ndarray
    response_name: str
    is_discrete: bool
    # The names of the response's values, where those are categories.
    categories: tuple[str, ...] = ()
    # The response as the table holds it, if that is known.
    response_values: np.ndarray | None
    has_other_parameterisation = False
    # The formulas, or the program's file; and the family, where it has one.
    summary: str
    family = ""
    # Sentences on how the model read its data, which the user should see.
    notes: tuple[str, ...] = ()
    # Those of them that state a fact, and raise no doubt.
    readings: tuple[str, ...] = ()
    # Whether `prior_draws` works. Otherwise Stan draws them, by fitting no rows.
    draws_own_priors = False
    # The keys that `priors` may have.
    prior_keys: tuple[str, ...] = ()
    # How the user might end divergences, as the object of "Try".
    advice_on_divergences = "firmer priors on the standard deviations, or fewer group-level terms"
    can_predict = False
    outline = Outline()
    # The table's columns that it explains the response by, apart from groupings.
    covariates: tuple[str, ...] = ()
    # Whether it has weights that are not whole numbers, and so do not count observations.
    has_other_weights = False
    # Whether `tails` rests on a distribution function, so that a few draws will do.
    has_exact_tails = False
    # Whether `log_lik` is of each row given earlier ones, and not of independent rows.
    has_tied_rows = False
    # The abilities that it declares, in a form that cannot serve.
    unusable: tuple[str, ...] = ()
    # Sentences for the methods, on its less usual parts.
    methods: tuple[str, ...] = ()
    # With several responses, each by its column. Whatever concerns one response is asked of these:
    # outline, predictions, observations, replicates, tails, moments, variance and edits.
    responses: Mapping[str, ResponsePart] = MappingProxyType({})

    @property
    def copies(self) -> np.ndarray:
        """How many observations each row stands for: one, except in a frequency table."""
        return np.ones(self.rows, dtype=int)

    @property
    def has_own_effect(self) -> np.ndarray:
        """Which rows have an effect that no other observation informs."""
        return np.zeros(self.rows, dtype=bool)

    @abstractmethod
    def stan_data(self, keep: np.ndarray | None = None, other_form: bool = False) -> StanData:
        """Stan's inputs for `keep` copies of each row, with all else fixed on the full table."""

    def least_adapt_delta(self, data: StanData) -> float:
        """What the posterior for Stan's `data` is known to need, before any sampling."""
        return 0.0

    def completed(self, draws: Draws, data: StanData) -> Draws:
        """A chain's draws, with those of any parameters that Stan's `data` had it integrate out."""
        return draws

    @abstractmethod
    def variables(self, draws: Draws) -> list[Variable]: ...

    @abstractmethod
    def placeholder_draws(self) -> Draws:
        """A few draws of the right shapes, to check expressions on before sampling."""

    @abstractmethod
    def log_lik(self, draws: Draws, rows: np.ndarray) -> np.ndarray:
        """Rows by draws, on the scale of the response as it stands in the table."""

    def left_out_log_lik(
        self, draws: Draws, rows: np.ndarray, kept: np.ndarray | None = None
    ) -> np.ndarray:
        """As `log_lik`, for one observation of each row, and with its own effects integrated out.

        If the draws are of a refit, `kept` holds the copies of each row that it was given.
        """
        return self.log_lik(draws, rows)

    def joint_log_lik(self, draws: Draws, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """For each draw, the log density of so many observations of these rows, given all others.

        Effects that rest on them are integrated out, as far as the model can.
        """
        return np.sum([self.log_lik(draws, b).sum(axis=0) for b in row_blocks(rows, draws)], axis=0)

    def tails(
        self, draws: Draws, rows: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Tails | None:
        """Those of `left_out_log_lik`'s distribution, given each row's weights on the draws."""
        return None

    def edits(self, change: Change, columns: Sequence[str] = ()) -> Iterator[Edit]:
        """Ways to make a change, the best first. They may not suit the data: build them to see."""
        return iter(())

    @abstractmethod
    def log_prior(self, draws: Draws) -> np.ndarray: ...

    @abstractmethod
    def replicate(self, draws: Draws, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Simulated responses, rows by draws."""

    @abstractmethod
    def observed(self, draws: Draws, rng: np.random.Generator) -> np.ndarray | None:
        """The responses that replicates stand for, if they are known."""

    @abstractmethod
    def with_response(self, values: np.ndarray) -> "Model":
        """The same model and priors, for other responses."""

    @abstractmethod
    def graph(self) -> list[Node]: ...

    def equations(self) -> list[tuple[str, str, str]]:
        """Lines of left side, relation and right side. With none, the program says it all."""
        return []

    def predict(
        self,
        table: Table,
        draws: Draws,
        of: str = "expected",
        groups: Groups = "observed",
        own: Collection[str] = (),
        members: Table | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        """Rows by draws, for any rows. With outcomes, `expected` is outcomes by rows by draws.

        `of` is `expected`; `linear`, the mean's linear predictor; a parameter such as `mu` or
        `sigma`; `observation`, a new response on the table's own scale (categories are numbered:
        from 1 if ordered, else from 0); or `observation_per_trial`. Trials and standard errors
        are the table's, or typical ones where it has no such column.

        `groups` is `observed` (each row's own effects), `typical` (zero), `new` (drawn afresh for
        each distinct label, or once for all rows where there is no such column) or `averaged`
        (over the groups' distribution, with no noise). The groupings named in `own` keep their
        observed effects in any case.

        Rows' labels are read from `members`, by default `table` itself: so a column that is both
        a predictor and a group can change as one and not as the other. A label's new effect
        depends on `seed` alone, so blocks of rows agree. Give each block of draws its own seed.
        """
        raise UserError(f"{self.summary} cannot predict for new rows. That needs a formula.")

    def distribution(
        self, table: Table, draws: Draws, points: int, members: Table | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For a response of numbers: about so many values, and their chances in any rows.

        The values rise, and depend on neither rows nor draws. The chances are values by rows by
        draws, with each row's own group effects, and serve to average a smooth function.
        """
        raise UserError(f"{self.summary} cannot predict for new rows. That needs a formula.")

    def observations(self) -> Observations:
        raise UserError(f"{self.summary} has no expected response. That needs a formula.")

    def moments(self, draws: Draws, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """These rows' mean and variance (per trial) on the model's scale, where it has them."""
        return None

    def variance_components(self, draws: Draws) -> dict[str, np.ndarray]:
        """Draws of `fixed`, each grouping's and `residual` variance, on the mean's link scale.

        They follow Nakagawa, Johnson and Schielzeth (2017), averaged over the fitted rows.
        """
        return {}

    def smooths(self) -> list[Smooth]:
        """Its curves and surfaces. With several responses, ask each of those."""
        return []

    def group_totals(self, draws: Draws) -> list[Variable]:
        """Each block of group effects plus the coefficient that it varies."""
        return []

    def saved(self) -> dict[str, Any] | None:
        """Plain JSON data, from which `factory.restore` predicts."""
        return None

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Exact draws from the prior, for a model that `draws_own_priors`."""
        raise UserError(f"only Stan can draw from the priors of {self.summary}.")

    def prior_rows(self) -> list[PriorRow]:
        return []

    def prior_parts(self, draws: Draws) -> list[PriorPart] | None:
        """Each proper prior by itself; None where only the sum of their logs is known."""
        return None

    def effect_densities(self, draws: Draws) -> dict[str, np.ndarray]:
        """For a group's sd or correlation, the log density of the effects, which are its data."""
        return {}

    def scaled_priors(self) -> list[str]:
        """The parameters whose default priors took a location or scale from the response."""
        return []

    def cautions(self, table: Table) -> list[Caution]:
        """What the fitted rows cannot settle. Refuses a model that would have no posterior."""
        return []

    def remarks(self, draws: Draws) -> list[Remark]:
        return []

    def unestimable(self) -> list[str]:
        """The coefficients that the fitted rows, less those that a filter drops, cannot give."""
        return []

    def why_no_prior_draws(self) -> str:
        return ""

    def why_no_calibration(self) -> str:
        return self.why_no_prior_draws()

    def parameters(self, draws: Draws, effects: bool = True) -> dict[str, np.ndarray]:
        """Each reported parameter's draws, with or without those of single groups."""
        skipped = {"latent"} if effects else {"latent", "effect", "minor"}
        shown = (variable for variable in self.variables(draws) if variable.role not in skipped)
        return dict(pair for variable in shown for pair in variable.flat())

    def named_values(self, draws: Draws) -> dict[str, np.ndarray]:
        """What an expression may name: parameters, and whole arrays of them."""
        whole = {variable.name: variable.values for variable in self.variables(draws)}
        return whole | self.parameters(draws)


class Recipe(ABC):
    """A model's settings, checked as far as they can be without its rows."""

    # The table's columns in which a gap costs a row.
    columns: list[str]
    # What the model is read from, besides the study's file, table and matrices.
    files: list[Path]

    def usable_rows(self, table: Table) -> np.ndarray:
        """With several responses, a row must have one of them and its predictors."""
        return np.ones(len(table), dtype=bool)

    @abstractmethod
    def build(self, table: Table, fitted: np.ndarray, whole: Table) -> Model:
        """For a subset of `for_each`, base levels and scaling come from `whole`."""


class SavedFit(ABC):
    """A model with its draws, as `factory.restore` brings it back."""

    outline: Outline
    # As Model.responses.
    responses: Mapping[str, "SavedFit"] = MappingProxyType({})

    @abstractmethod
    def predict(
        self,
        table: Table,
        of: str = "expected",
        groups: Groups = "observed",
        own: Collection[str] = (),
        members: Table | None = None,
        seed: int = 0,
    ) -> np.ndarray:
        """As Model.predict."""


def plain_key(key: str) -> str:
    """A prior's key, in the form in which keys are compared."""
    return key.replace(" ", "").replace("`", "")


def draw_count(draws: Draws) -> int:
    return next(iter(draws.values())).shape[-1]


def thinned(draws: Draws, count: int) -> Draws:
    total = draw_count(draws)
    chosen = np.linspace(0, total - 1, min(count, total)).round().astype(int)
    return {name: values[..., chosen] for name, values in draws.items()}


def row_blocks(rows: np.ndarray, draws: Draws) -> Iterator[np.ndarray]:
    """Pointwise work goes in blocks, so that memory is never rows times draws."""
    size = max(1, CELLS_AT_ONCE // draw_count(draws))
    for start in range(0, len(rows), size):
        yield rows[start : start + size]

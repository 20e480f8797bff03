"""ar(time, group): a stationary autoregression, on the residuals or as an effect of each row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.data.nodes import Node as Tree
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Draws, Node, StanData, Variable, row_blocks
from stanmake.models.evidence import Remark
from stanmake.models.formula.families.base import Values
from stanmake.models.formula.parameters import Layout, Parts, Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.response import Rows
from stanmake.models.formula.series_syntax import SeriesSyntax
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    StanPiece,
    Term,
)
from stanmake.models.formula.time_steps import Clock
from stanmake.models.formula.timeline import NOWHERE, Timeline
from stanmake.models.formula.tuning.series_tuning import SeriesTuner
from stanmake.models.formula.tuning.tunable import Seen, Tuned

NATURAL_RESIDUALS = ("gaussian", "student")
MOST_LATENT_ROWS = 50_000
# Stored draws are rounded, and 1 would leave no stationary variance.
LARGEST_AR = 1 - 1e-9
# Values count as unrelated once their correlation is below this.
FADED = 0.05
# What a restored term has.
NO_COLUMNS, BY_ROW = SeriesSyntax(None, ()), Clock("", 1, True, 1)
NO_ROWS = Timeline(np.zeros(0, dtype=int), np.zeros(0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Series(Term):
    """What both forms share. Its first scalar is `ar`. A restored one has no timeline."""

    # Last, since its Stan piece reads the other terms' values.
    position = 9
    explains = False

    syntax: SeriesSyntax = NO_COLUMNS
    clock: Clock = BY_ROW
    timeline: Timeline = NO_ROWS
    link: str = ""
    # A sizeable change in the linear predictor.
    unit: float = 1.0
    # Its terms that have a basis, and how many latent values of each are no weights. The weights'
    # own number may yet change.
    bases: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        def bases(target: str) -> dict[str, int]:
            terms = (term for term, _ in learnt if term.has_basis and term.target == target)
            return {term.key: term.sizes()["latent"] - term.basis_size for term in terms}

        return [
            (replace(term, bases=bases(term.target)) if isinstance(term, cls) else term, rows)
            for term, rows in learnt
        ]

    def ar(self, own: Draws) -> np.ndarray:
        return own["scalars"][0].clip(-LARGEST_AR, LARGEST_AR)

    def _widening(self, own: Draws) -> np.ndarray:
        """The process's own sd, over that of one step's innovation."""
        return (1 - self.ar(own) ** 2) ** -0.5

    def variables(self, own: Draws) -> list[Variable]:
        ar, *others = super().variables(own)
        return [replace(ar, role="correlation"), *others]

    def _apart(self, steps: float) -> str:
        return self.clock.words(steps, self.syntax.time_name)

    @property
    def _within(self) -> str:
        return f" within each {self.syntax.group_name}" if self.syntax.columns else ""

    def _process(self, name: str, innovation: str) -> Description:
        ar = self.scalars[0].name
        step = f"stationary{self._within}, with t in steps of {self._apart(1)}"
        line = f"{name}[t]", "=", f"{ar} × {name}[t − 1] + {innovation}, {step}"
        return Description(equations=[line])

    def remarks(self, own: Draws) -> list[Remark]:
        name, ar, gap = self.scalars[0].name, self.ar(own), self.clock.typical_gap
        what = "Residuals" if self.ties_rows else "On the link scale, deviations"
        text = f"{what} {self._apart(1)} apart{self._within} correlate by {_estimate(ar)}: "
        text += f"that is {name}."
        if not 0.75 < gap < 1.5:
            text += f" At the usual gap of {self._apart(gap)} it is {_estimate(ar**gap)}."
        if np.quantile(ar, 0.025) > 0 and (median := float(np.median(ar))) ** gap > FADED:
            reach = np.log(FADED) / np.log(median)
            reach = np.ceil(reach) if self.clock.is_grid else float(f"{reach:.2g}")
            text += f" The correlation falls below {FADED} after about {self._apart(reach)}."
        return [Remark("serial_correlation", name, text)]

    def _gap_data(self, gaps: np.ndarray) -> StanData:
        distinct, kinds = np.unique(
            np.append(0, np.nan_to_num(gaps, posinf=0)), return_inverse=True
        )
        return {
            "gap_count": len(distinct),
            "gaps": distinct,
            "gap_of": kinds[1:] + 1,
            "rows_at_gap": np.bincount(kinds[1:], minlength=len(distinct)),
            "series_rows": len(gaps),
        }

    def _tuner(self, seen: Seen) -> SeriesTuner:
        places = seen.rows[f"own_place {self.key}"]
        return SeriesTuner(seen, self.scalars, self.timeline, places, self.target, self.bases)

    def stan_piece(self) -> StanPiece:
        return StanPiece(self.kind, "ar")

    def stan_data(self, layout: Layout) -> StanData:
        return _tagged({"scalar_of_ar": layout.start(self.key, "scalars") + 1})

    def saved(self) -> dict[str, Any]:
        return {"names": [scalar.name for scalar in self.scalars]}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        return cls(key=key, target=target, scalars=tuple(map(Scalar, saved["names"])))


@dataclass(frozen=True, kw_only=True, eq=False)
class ResidualSeries(Series):
    """Adds nothing to the mean. tied_rows.py has its likelihood."""

    kind = "residual_series"
    functions = ("ar",)

    @classmethod
    def reads(cls, call: Call) -> list[Tree]:
        return SeriesSyntax.read(call).trees

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        """Learns the latent form too."""
        if calls and (context.parameter != "mu" or len(calls) > 1):
            raise UserError("ar() may stand once, in the formula of a mean that is linear.")
        return [_learn(SeriesSyntax.read(call), context) for call in calls]

    @property
    def ties_rows(self) -> bool:
        return True

    def marginal(self, values: Values, own: Draws) -> Values:
        sigma = values.sigma * self._widening(own)
        return Values(values.link, values.eta, **values.others | {"sigma": sigma})

    def describe(self, replaced: Mapping[str, str]) -> Description:
        return self._process("residual", "an innovation of scale sigma")

    def row_data(self, own: Rows) -> StanData:
        places = own["own_place"]
        order = np.argsort(places)
        before = self.timeline.before(places, places[order])
        previous = order[np.searchsorted(places[order], before)]
        data = self._gap_data(self.timeline.gaps(places, before))
        return _tagged(data | {"previous": previous + 1})

    def tune(self, seen: Seen) -> Tuned:
        return self._tuner(seen).of_residuals(self.link)


@dataclass(frozen=True, kw_only=True, eq=False)
class LatentSeries(Series):
    """Its latent values lie in order of place. A prediction is averaged over them, as noise."""

    kind = "latent_series"

    def _sd(self, own: Draws) -> np.ndarray:
        return own["scalars"][1] * self._widening(own)

    @property
    def _places(self) -> np.ndarray:
        return np.arange(len(self.timeline))

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"latent": len(self.timeline)}

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        own = super().prior_draws(count, rng)
        shocks = rng.standard_normal((len(self.timeline), count))
        walked = self.timeline.walk(self.ar(own), self._places, shocks)
        return own | {"latent": self._sd(own) * walked}

    def effect_density(self, parts: Parts) -> np.ndarray:
        own, total = parts[self.key], np.zeros(1)
        for places in row_blocks(self._places, own):
            shocks, sds, _ = self._given(own, places, places[:0])
            total = total - np.sum((shocks / sds) ** 2 / 2 + np.log(sds), axis=0)
        return total

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return parts[self.key]["latent"][rows["level"][:, 0]]

    @property
    def has_leeway(self) -> bool:
        return True

    @property
    def has_related_levels(self) -> bool:
        return True

    def _given(
        self, own: Draws, places: np.ndarray, later: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Given the value before each and the next of `later`: its excess over its mean, its sd,
        and how far that mean follows the value before."""
        timeline, values = self.timeline, own["latent"]
        before, after = timeline.before(places, self._places), timeline.after(places, later)
        between = timeline.between(self.ar(own), places, before, after)
        excess = values[places] - between.mean(values[before], values[after])
        return excess, self._sd(own) * between.sd, between.from_before

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        excess, sd, _ = self._given(parts[self.key], rows["level"][:, 0], self._places)
        return excess, sd[None]

    def joint_leeway(
        self, rows: Rows, parts: Parts, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `leeway`, for all the rows that count at once, each with an effect of its own."""
        places = rows["level"][:, 0]
        others = np.setdiff1d(self._places, places[counts])
        excess, sd, follows = self._given(parts[self.key], places, others)
        chosen = np.flatnonzero(counts)[np.argsort(places[counts])]
        loadings, previous = np.zeros((len(chosen), *excess.shape)), NOWHERE
        for effect, row in enumerate(chosen):
            if previous != NOWHERE and places[previous] == places[row] - 1:
                excess[row] += follows[row] * excess[previous]
                loadings[:, row] = follows[row] * loadings[:, previous]
            loadings[effect, row], previous = sd[row], row
        return excess, loadings

    def variance(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray:
        variance = self.noise_variance(parts[self.key])
        return np.tile(variance, (len(table), 1))

    def noise(self, table: Table, parts: Parts, rng: np.random.Generator) -> np.ndarray:
        sd = self._sd(parts[self.key])
        return sd * rng.standard_normal((len(table), len(sd)))

    def noise_variance(self, own: Draws) -> np.ndarray:
        return self._sd(own) ** 2

    def describe(self, replaced: Mapping[str, str]) -> Description:
        ar, sd = (scalar.name for scalar in self.scalars)
        name = ar.replace("ar", "drift", 1)
        description = self._process(name, f"normal(0, {sd})")
        description.summands.append(f"{name}[t]")
        description.nodes += [Node(above, stochastic=True, known=False) for above in (ar, sd)]
        description.add_parent(name, ar, sd)
        return description

    def stan_data(self, layout: Layout) -> StanData:
        places = self._places
        data = self._gap_data(self.timeline.gaps(places, self.timeline.before(places, places)))
        data["before_series"] = layout.start(self.key, "latent")
        return super().stan_data(layout) | _tagged(data)

    def tune(self, seen: Seen) -> Tuned:
        tuned = self._tuner(seen).of_effects(self.unit)
        return replace(tuned, data=_tagged(tuned.data))

    @property
    def shift_count(self) -> int:
        return len(self.timeline)


def _tagged(data: StanData) -> StanData:
    return {f"{name}_ar": value for name, value in data.items()}


def _estimate(draws: np.ndarray) -> str:
    """Near 1, a correlation needs more digits."""
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975])
    digits = int(np.clip(1 - np.floor(np.log10(max(1 - abs(middle), 1e-6))), 2, 6))
    text = f"{middle:z.{digits}f} (95% interval {low:z.{digits}f} to {high:z.{digits}f})"
    return text.replace("-", "−")


def _learn(syntax: SeriesSyntax, context: Context) -> Learnt:
    response = context.response
    timeline, places, clock = syntax.timeline(context.table, context.whole)
    suffix = "" if context.target == "mu" else f"_{context.target}"
    scalars = [_correlation(f"ar{suffix}", clock, context)]
    is_natural = response.family.name in NATURAL_RESIDUALS and not response.additions
    rows = {"own_place": places}
    if not is_natural:
        _refuse_latent(context)
        # The innovation's sd, if the deviations had a sizeable one and half faded in a usual gap.
        start = context.scale.unit * np.sqrt((1 - 0.25 ** (1 / clock.typical_gap)) / 0.75)
        default = rounded("student_t", 3, 0, 2.5 * start)
        if response.family.name == "bernoulli" or response.is_ordinal:
            # One choice a row hardly bounds the sd, and the coefficients would grow with it.
            default = rounded("normal", 0, start)
        prior = context.book.choose(default, "log", [f"sderr{suffix}"], classes=["sderr"])
        scalars.append(Scalar(f"sderr{suffix}", "log", prior, start / 2))
        rows |= {"level": places[:, None], "slope": np.ones((len(places), 1))}
    kind = ResidualSeries if is_natural else LatentSeries
    within = f" within each {syntax.group_name}" if syntax.columns else ""
    subject = "The residuals of" if is_natural else "A latent effect on"
    method = (
        f"{subject} {response.text} followed a stationary first-order autoregression{within}, in "
        f"steps of {clock.words(1, syntax.time_name)}, with each gap counted by its length."
    )
    term = kind(
        key=f"series {context.target}",
        target=context.target,
        scalars=tuple(scalars),
        methods=(method,),
        syntax=syntax,
        clock=clock,
        timeline=timeline,
        link=context.link,
        unit=context.scale.unit,
    )
    return term, rows


def _correlation(name: str, clock: Clock, context: Context) -> Scalar:
    """A negative `ar` has no power between whole steps.

    Off a grid the default is uniform on the correlation at the usual gap, whatever the units.
    """
    if clock.is_grid:
        link, default, start = "signed", Prior("uniform", (-1, 1)), 0.0
    else:
        link, start = "logit", 0.5 ** (1 / clock.typical_gap)
        default = Prior("beta", (float(f"{clock.typical_gap:.3g}"), 1))
    return Scalar(name, link, context.book.choose(default, link, [name], classes=["ar"]), start)


def _refuse_latent(context: Context) -> None:
    if context.link == "inverse":
        raise UserError("on the inverse link, ar() leaves the mean infinite. Use the log link.")
    if len(context.table) > MOST_LATENT_ROWS:
        raise UserError(
            f"here ar() has a parameter for each row, so takes {MOST_LATENT_ROWS:,} at most. "
            "Aggregate to longer steps under prepare."
        )


KINDS = [ResidualSeries, LatentSeries]

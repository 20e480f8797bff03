"""car(W, gr = area): effects of areas on a map, as BYM2 (Riebler et al. 2016)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stanmake.data.levels import encode
from stanmake.data.nodes import Call, Constant, Name
from stanmake.data.nodes import Node as Tree
from stanmake.data.table import Table
from stanmake.errors import UserError, counted, listing, shorten
from stanmake.files import seed_for
from stanmake.models.base import Draws, Grouping, Node, StanData, Variable
from stanmake.models.formula.group_priors import effect_unit
from stanmake.models.formula.maps import read_map
from stanmake.models.formula.matrices import matrix_file
from stanmake.models.formula.membership import Membership
from stanmake.models.formula.neighbourhood import Neighbourhood
from stanmake.models.formula.parameters import Layout, Parts, Scalar
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.response import Rows
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    StanPiece,
    Term,
)
from stanmake.models.formula.terms.coefficients import Coefficients
from stanmake.models.formula.terms.group import Group
from stanmake.models.formula.tuning.area_geometry import AreaFit
from stanmake.models.formula.tuning.tunable import Seen, Tuned

EVEN_SHARE = Prior("beta", (1, 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Areas(Term):
    """Its scalars are the sd and the spatial share of the variance.

    Its latent values are the areas' effects, and then the spatial parts of those.
    """

    kind = "areas"
    functions = ("car",)
    position = 3
    explains = False

    membership: Membership
    # What a saved fit does without.
    matrix: str = ""
    edges: np.ndarray | None = None
    neighbourhood: Neighbourhood | None = None
    tag: str = ""
    fixed: Coefficients | None = None

    @classmethod
    def reads(cls, call: Call) -> list[Tree]:
        return [Name(_read(call)[1])]

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        if not calls:
            return []
        if len(calls) > 1:
            raise UserError("a formula may have one car() at most.")
        matrix, column = _read(calls[0])
        _refuse_twin(column, context)
        used = encode(context.table.values(column, as_labels=True))[1]
        levels, edges = read_map(matrix_file(matrix, context.matrices), used, column)
        areas, unit = Neighbourhood(len(levels), edges), effect_unit(context)

        def scalar(kind: str, link: str, default: Prior, start: float) -> Scalar:
            name = _named(kind, context.target)
            prior = context.book.choose(default, link, [name], classes=[kind])
            return Scalar(name, link, prior, start)

        term = cls(
            key=f"areas {context.target}",
            target=context.target,
            scalars=(
                scalar("sdcar", "log", rounded("student_t", 3, 0, 2.5 * unit), unit / 2),
                scalar("rhocar", "logit", EVEN_SHARE, 0.5),
            ),
            methods=(_method(column, areas),),
            notes=_notes(matrix, levels, areas),
            membership=Membership((column,), levels),
            matrix=matrix,
            edges=edges,
            neighbourhood=areas,
            tag=context.parameter,
            fixed=next(own for own, _ in context.earlier if isinstance(own, Coefficients)),
        )
        level = term.membership.observed(context.table)
        return [(term, {"level": level, "slope": np.ones(level.shape)})]

    @property
    def name(self) -> str:
        return self.membership.name

    @property
    def count(self) -> int:
        return len(self.membership.levels)

    @property
    def _map(self) -> Neighbourhood:
        assert self.neighbourhood is not None
        return self.neighbourhood

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"latent": self.count * (2 if self.neighbourhood else 1)}

    def variables(self, own: Draws) -> list[Variable]:
        axes, effects = {self.name: self.membership.levels}, own["latent"][: self.count]
        name = _named("rcar", self.target)
        return [*super().variables(own), Variable(name, effects, axes, "effect")]

    def _unstructured_sd(self, own: Draws, areas: np.ndarray | slice) -> np.ndarray:
        """An island has all of its variance in this part."""
        sd, share = own["scalars"]
        return sd * np.sqrt(np.where(self._map.is_island[areas, None], 1, 1 - share))

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        own = super().prior_draws(count, rng)
        sd, share = own["scalars"]
        spatial = sd * np.sqrt(share) * self._map.draw(count, rng)
        effects = rng.normal(spatial, self._unstructured_sd(own, slice(None)))
        return own | {"latent": np.concatenate([effects, spatial])}

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return parts[self.key]["latent"][rows["level"][:, 0]]

    def component(self, rows: Rows, shares: np.ndarray, parts: Parts) -> tuple[str, np.ndarray]:
        return self.name, parts[self.key]["scalars"][0] ** 2

    @property
    def has_leeway(self) -> bool:
        return True

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """That of the unstructured part."""
        own, areas = parts[self.key], rows["level"][:, 0]
        excess = own["latent"][areas] - own["latent"][self.count + areas]
        return excess, self._unstructured_sd(own, areas)[None]

    def lone_leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        """That of both parts.

        To keep its sum, the spatial part rises in one area and sinks evenly in all that are
        connected to it. Their unstructured parts make up for that, so no other row is moved.
        """
        own, areas, graph = parts[self.key], rows["level"][:, 0], self._map
        (sd, share), spatial = own["scalars"], own["latent"][self.count :]
        excess, [own_sd] = self.leeway(rows, parts)
        size = graph.sizes[graph.part[areas], None]
        totals = graph.part_means(areas) @ (own["latent"][: self.count] - spatial) * size
        # Minus the slope and curvature of the log prior, along that move.
        slope = graph.precision[areas] @ spatial / (sd**2 * share)
        slope += (totals - excess) / (size * own_sd**2)
        curvature = graph.precision.diagonal()[areas, None] / (sd**2 * share)
        curvature = curvature + (size - 1) / (size * own_sd) ** 2
        # An island has no spatial part.
        rise, curvature = 1 - 1 / size, np.where(size > 1, curvature, 1)
        return excess + rise * slope / curvature, np.sqrt(own_sd**2 + rise**2 / curvature)[None]

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | float:
        """A new area is off the map, as an island is."""
        own, groups = parts[self.key], choice.of(self.name)
        if groups == "observed":
            return own["latent"][self.membership.observed(choice.members)[:, 0]]
        if groups != "new":
            return 0.0
        index, labels = self.membership.unseen(choice.members)
        seeds = (seed_for(choice.seed, self.key, label) for label in labels)
        effects = [np.random.default_rng(seed).normal(0, own["scalars"][0]) for seed in seeds]
        return np.array(effects)[index[:, 0]]

    def variance(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | None:
        if choice.of(self.name) != "averaged":
            return None
        return np.tile(parts[self.key]["scalars"][0] ** 2, (len(table), 1))

    def grouping(self) -> Grouping:
        return Grouping(self.name, self.membership.columns, tuple(self.membership.levels))

    def describe(self, replaced: Mapping[str, str]) -> Description:
        (sd, share), name = (scalar.name for scalar in self.scalars), _named("rcar", self.target)
        spatial, other = _named("spatial", self.target), _named("unstructured", self.target)
        description = Description(
            summands=[f"{name}[{self.name}]"],
            equations=[
                (name, "=", f"{sd} × (√{share} × {spatial} + √(1 − {share}) × {other})"),
                (spatial, "~", f"intrinsic CAR on {self.matrix}, scaled to a variance of 1"),
                (other, "~", "normal(0, 1)"),
            ],
            nodes=[Node(own, stochastic=True, known=False) for own in (sd, share)],
        )
        description.add_parent(name, sd, share)
        description.add_columns([self.name])
        return description

    def tune(self, seen: Seen) -> Tuned:
        assert self.fixed is not None
        rows, before = seen.rows, seen.before
        z, x = seen.shifts, rows[f"x_{seen.target}"][:, : len(self.fixed.coefficients)]
        offsets = rows[f"offsets_{seen.target}"]
        info = z.T**2 @ seen.weights
        last = before.data[f"pilot_effects_{self.tag}"] if before else np.zeros(self.count)
        fit = AreaFit(self._map, self.scalars, info, z.T @ seen.gradient + info * last)
        start = np.array([scalar.free(scalar.start) for scalar in self.scalars])
        centre, spread = fit.improved(
            start if not before or before.centre is None else before.centre
        )
        # A full Newton step overshoots on a log link.
        effects = last + self.fixed.unit * np.arcsinh(
            (fit.effects(centre) - last) / self.fixed.unit
        )
        shared = z.T @ (x * seen.weights[:, None])
        at_zero = fit.score + shared @ seen.parts[self.fixed.key]["coefficients"][:, 0]
        scores = np.column_stack([at_zero, -shared])
        if seen.non_centred:
            fit, scores = AreaFit(self._map, self.scalars, 0 * info, 0 * info), 0 * scores
        data = fit.stan_data(centre, scores) | {"pilot_effects": effects}
        named = {f"{name}_{self.tag}": value for name, value in data.items()}
        return Tuned(named, centre, spread, rows={f"offsets_{seen.target}": offsets + z @ effects})

    def stan_piece(self) -> StanPiece:
        return StanPiece("areas", self.tag)

    def stan_data(self, layout: Layout) -> StanData:
        assert self.fixed is not None
        areas = self._map
        data = {
            "area_count": self.count,
            "first_area": layout.start(self.key, "latent") + 1,
            "scalar_of_areas": layout.start(self.key, "scalars") + 1,
            "edge_count": areas.edges.shape[1],
            "edges": areas.edges + 1,
            "edge_weight": np.sqrt(areas.scales[areas.edges[0]]),
            "part_count": len(areas.sizes),
            "part": areas.part + 1,
            "part_size": areas.sizes,
            "part_areas": np.argsort(areas.part, kind="stable") + 1,
            "is_joined": (~areas.is_island).astype(float),
            "fixed_count": len(self.fixed.coefficients),
            "first_fixed": layout.start(self.fixed.key, "coefficients") + 1,
        }
        return {f"{name}_{self.tag}": value for name, value in data.items()}

    @property
    def shift_count(self) -> int:
        return self.count

    def saved(self) -> dict[str, Any]:
        return self.membership.saved()

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        scalars = tuple(Scalar(_named(kind, target)) for kind in ("sdcar", "rhocar"))
        return cls(key=key, target=target, scalars=scalars, membership=Membership.restore(saved))

    def from_reported(self, reported: Draws) -> Draws:
        return super().from_reported(reported) | {"latent": reported[_named("rcar", self.target)]}


def _named(kind: str, target: str) -> str:
    return kind if target == "mu" else f"{kind}_{target}"


def _read(call: Call) -> tuple[str, str]:
    """The names of the matrix and of the column."""
    given = call.bind("M", "gr", "type")
    matrix, column = given["M"], given.get("gr")
    if not isinstance(matrix, Name) or not isinstance(column, Name):
        raise UserError(
            f"{shorten(str(call))}: write car(W, gr = area), where W is named under matrices and "
            "area is a column."
        )
    if given.get("type", Constant("bym2")) != Constant("bym2"):
        raise UserError(f"car() has the type 'bym2' alone, not {given['type']}. Remove the type.")
    return matrix.name, column.name


def _refuse_twin(column: str, context: Context) -> None:
    for term in (term for term, _ in context.earlier if isinstance(term, Group)):
        is_same = [*map(context.table.find, term.columns)] == [context.table.find(column)]
        if is_same and not term.design.columns[0].variables:
            raise UserError(
                f"car() already gives each {column} an intercept of its own, beside the spatial "
                f"one. Remove (1 | {column}), or keep just its slopes with (0 + x | {column})."
            )


def _notes(matrix: str, levels: list[str], areas: Neighbourhood) -> tuple[str, ...]:
    if not (islands := [levels[k] for k in np.flatnonzero(areas.is_island)]):
        return ()
    return (
        f"{matrix} has {counted(len(islands), 'area')} with no neighbour ({listing(islands)}), "
        "whose effects are independent of all others.",
    )


def _method(column: str, areas: Neighbourhood) -> str:
    text = (
        f"The effects of {column} followed the BYM2 model (Riebler et al. 2016): an intrinsic "
        f"conditional autoregression on a map of {areas.count:,} areas with "
        f"{areas.edges.shape[1]:,} pairs of neighbours, plus independent effects."
    )
    if len(areas.sizes) == 1:
        return text
    return (
        f"{text} Each connected part of the map was centred and scaled on its own, and areas with "
        "no neighbour had independent effects (Freni-Sterrantino et al. 2018)."
    )


KINDS = [Areas]

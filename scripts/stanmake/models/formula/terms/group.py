"""A group term such as (1 + x | g). Each of its columns is a block, with an effect a level."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from stanmake import late
from stanmake.data.nodes import Call, Name
from stanmake.data.nodes import Node as Tree
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.files import seed_for
from stanmake.models.base import CELLS_AT_ONCE, Draws, Grouping, Node, PriorRow, Variable
from stanmake.models.formula.covariance import Covariance
from stanmake.models.formula.design import Design
from stanmake.models.formula.group_priors import sd_scalars
from stanmake.models.formula.group_syntax import GroupSyntax, read_groups
from stanmake.models.formula.linking import shared_covariances
from stanmake.models.formula.matrices import covariance_root, matrix_file
from stanmake.models.formula.membership import Membership
from stanmake.models.formula.parameters import Parts, Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.response import Rows
from stanmake.models.formula.syntax import BARS
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    Product,
    Term,
    prefix_of,
)

MOST_COLUMNS = 30


@dataclass(frozen=True, kw_only=True, eq=False)
class Group(Term):
    """Its effects lie block after block. Its scalars are the blocks' sds, one for each stratum.

    Its rows have a slot for each block; in mm(), for each block of one member after another.
    """

    kind = "group"
    functions = BARS
    position = 2
    explains = False

    membership: Membership
    design: Design
    joint: Covariance
    # Terms of one group that have the same id share their covariance.
    link_id: str | None = None
    # Each row is a level of its own, unrelated to the others.
    is_row_effect: bool = False
    # For related levels: the matrix's name, its Cholesky factor, and the mean of its diagonal.
    matrix: str | None = None
    root: np.ndarray | None = None
    level_variance: float = 1.0

    @classmethod
    def reads(cls, call: Call) -> list[Tree]:
        trees = []
        for group in read_groups(call):
            trees += [node for product in group.terms for node in product]
            trees += [Name(column) for column in (*group.columns, group.by) if column]
            trees += group.weights
        return trees

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        groups = enumerate(group for call in calls for group in read_groups(call))
        found = [_learn(group, f"group {context.target} {n}", context) for n, group in groups]
        # Coarser groups first, since the sampler's geometry sets a nested group given its parent.
        return [*sorted(found, key=lambda learnt: len(learnt[0].levels))]

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        terms = [term for term, _ in learnt if isinstance(term, cls) and term.link_id]
        shared = shared_covariances([(t.link_id or "", t.joint, t.matrix) for t in terms], book)
        changed = {term.key: replace(term, joint=shared[term.key]) for term in terms}
        return [(changed.get(term.key, term), rows) for term, rows in learnt]

    @property
    def name(self) -> str:
        return self.membership.name

    @property
    def columns(self) -> tuple[str, ...]:
        return self.membership.columns

    @property
    def levels(self) -> list[str]:
        return self.membership.levels

    @property
    def blocks(self) -> list[str]:
        return self.joint.members[self.key]

    @property
    def stratum_spans(self) -> list[slice]:
        """Of its levels."""
        ends = accumulate(self.membership.stratum_sizes, initial=0)
        return [slice(start, stop) for start, stop in pairwise(ends)]

    @property
    def slot_count(self) -> int:
        return len(self.blocks) * self.membership.width

    @property
    def is_plain(self) -> bool:
        """Whether each row has one level, and all levels the same covariance."""
        return not (self.membership.is_multiple or self.membership.by)

    @property
    def holds_correlations(self) -> bool:
        return self.key == self.joint.owner and bool(self.joint.pairs)

    def names(self, kind: str) -> list[str]:
        """The names of its sds or of its blocks of effects."""
        start, strata = f"{kind}_{self.name}", self.joint.strata if kind == "sd" else ("",)
        ends = (block + stratum for block in self.blocks for stratum in strata)
        return [start if end == "Intercept" else f"{start}_{end}" for end in ends]

    def cor_names(self) -> list[str]:
        return self.joint.names() if self.holds_correlations else []

    def cor_shapes(self) -> list[float]:
        return self.joint.beta_shapes() if self.holds_correlations else []

    def effects(self, own: Draws) -> np.ndarray:
        """Blocks by levels by draws."""
        return own["effects"].reshape(len(self.blocks), len(self.levels), -1)

    def sizes(self) -> dict[str, int]:
        effects = len(self.blocks) * len(self.levels)
        return super().sizes() | {"partial_cor": len(self.cor_names()), "effects": effects}

    def variables(self, own: Draws) -> list[Variable]:
        found = super().variables(own)
        if self.holds_correlations:
            found += self.joint.variables(own["partial_cor"])
        for name, effects in zip(self.names("r"), self.effects(own), strict=True):
            found.append(Variable(name, effects, {self.name: self.levels}, "effect"))
        return found

    def prior_rows(self) -> list[PriorRow]:
        return super().prior_rows() + (self.joint.prior_rows() if self.holds_correlations else [])

    def log_prior(self, own: Draws) -> np.ndarray | float:
        log_determinant = np.log1p(-(own["partial_cor"] ** 2)).sum(axis=0)
        return super().log_prior(own) + (self.joint.lkj_shape - 1) * log_determinant

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """With standard effects, which `prior_given` scales and correlates."""
        shapes = np.reshape(self.cor_shapes(), (-1, 1))
        own = super().prior_draws(count, rng)
        own["partial_cor"] = 2 * rng.beta(shapes, shapes, (len(shapes), count)) - 1
        standard = rng.standard_normal((len(self.blocks), len(self.levels), count))
        if self.root is not None:
            standard = self.root @ standard
        return own | {"effects": standard.reshape(-1, count)}

    def prior_given(self, parts: Parts, rng: np.random.Generator) -> Draws:
        roots = self.joint.root(parts)[:, self.joint.span(self.key)]
        mixed = [
            np.einsum("mks,kjs->mjs", root, self.joint.effects(parts, levels))
            for root, levels in zip(roots, self.stratum_spans, strict=True)
        ]
        return parts[self.key] | {"effects": np.hstack(mixed).reshape(-1, roots.shape[-1])}

    def effect_density(self, parts: Parts) -> np.ndarray:
        """Of all the effects that share its covariance, up to a constant."""
        roots = np.moveaxis(self.joint.root(parts), -1, 1)
        total = np.zeros(roots.shape[1])
        size = max(1, 8 * CELLS_AT_ONCE // (len(self.joint.blocks) * len(self.levels)))
        for root, levels in zip(roots, self.stratum_spans, strict=True):
            total -= (levels.stop - levels.start) * np.log(np.einsum("skk->sk", root)).sum(axis=1)
            for some in (slice(start, start + size) for start in range(0, len(total), size)):
                few = {k: {"effects": parts[k]["effects"][:, some]} for k in self.joint.members}
                unrelated = self.joint.effects(few, levels)
                if self.root is not None:
                    solve = late.module("scipy.linalg").solve_triangular
                    unrelated = np.array([solve(self.root, one, lower=True) for one in unrelated])
                standard = np.linalg.pinv(root[some], rcond=0) @ np.moveaxis(unrelated, -1, 0)
                total[some] -= np.square(standard).sum(axis=(1, 2)) / 2
        return total

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return _shift(parts[self.key]["effects"], rows["level"], rows["slope"])

    def _roots(self, parts: Parts) -> np.ndarray:
        """For one level drawn at random: strata by its blocks by all that it is linked with."""
        return np.sqrt(self.level_variance) * self.joint.root(parts)[:, self.joint.span(self.key)]

    def component(self, rows: Rows, shares: np.ndarray, parts: Parts) -> tuple[str, np.ndarray]:
        slopes = rows["slope"].reshape(len(shares), self.membership.width, -1)
        strata = self.membership.strata_of_levels(rows["level"][:, 0])
        total = np.zeros(())
        for stratum, root in enumerate(self._roots(parts)):
            weighted = slopes * np.where(strata == stratum, shares, 0)[:, None, None]
            products = np.tensordot(weighted, slopes, ((0, 1), (0, 1)))
            total = total + np.einsum("mn,mks,nks->s", products, root, root)
        return self.name, total

    @property
    def has_leeway(self) -> bool:
        # Each of two linked terms given the other would make no joint distribution.
        if self.membership.is_multiple or self.key != self.joint.owner:
            return False
        return self.root is None or len(self.joint.blocks) == 1

    @property
    def has_related_levels(self) -> bool:
        return self.root is not None

    @cached_property
    def _precision(self) -> np.ndarray:
        assert self.root is not None
        inverse = np.linalg.inv(self.root)
        return inverse.T @ inverse

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        own, slopes, level = parts[self.key], rows["slope"], rows["level"][:, 0]
        if self.root is not None:
            # A related level is normal given all the others.
            levels, index = np.unique(level, return_inverse=True)
            sharpness = self._precision[levels, levels][index, None]
            excess = (self._precision[levels] @ own["effects"])[index] / sharpness
            return slopes * excess, (slopes * own["scalars"] / np.sqrt(sharpness))[None]
        strata = self.membership.strata_of_levels(level)
        if len(self.joint.members) == 1:
            return self.contribution(rows, parts), _loadings(slopes, strata, self._roots(parts))
        weights, roots = self.joint.given_others(self.key, parts)
        excess = (_loadings(slopes, strata, weights) * self.joint.effects(parts, level)).sum(axis=0)
        return excess, _loadings(slopes, strata, roots)

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | float:
        groups, membership = choice.of(self.name), self.membership
        if groups not in ("observed", "new"):
            return 0.0
        if groups == "observed":
            index = membership.observed(choice.members)
            effects = parts[self.key]["effects"]
        else:
            index, labels = membership.unseen(choice.members)
            index = index + len(labels) * membership.strata_of_rows(table)[:, None]
            effects = self._new_effects(labels, parts, choice.seed)
        slots = self.slots(table, index, len(effects) // len(self.blocks))
        return _shift(effects, slots["level"], slots["slope"])

    def slots(self, table: Table, index: np.ndarray, level_count: int) -> Rows:
        """Its arrays, for rows whose levels are at `index` among so many."""
        slopes = self.membership.weighed(self.design.matrix(table), index, table)
        positions = index[:, :, None] + level_count * np.arange(len(self.blocks))
        shape = len(table), self.slot_count
        return {"level": positions.reshape(shape), "slope": slopes.reshape(shape)}

    def _new_effects(self, labels: list[str], parts: Parts, seed: int) -> np.ndarray:
        """For each block, stratum and label. Linked terms draw the same standard effects."""
        roots, owner = self._roots(parts), self.joint.owner
        generators = (np.random.default_rng(seed_for(seed, owner, name)) for name in labels)
        standard = np.array([rng.standard_normal(roots.shape[2:]) for rng in generators])
        return np.einsum("gmks,jks->mgjs", roots, standard).reshape(-1, roots.shape[-1])

    def variance(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | None:
        if choice.of(self.name) != "averaged":
            return None
        loadings = self._new_loadings(table, parts, choice)
        return np.einsum("krs,krs->rs", loadings, loadings)

    def covariance(
        self, other: Term, table: Table, parts: Parts, choice: GroupChoice
    ) -> np.ndarray | None:
        if other.key not in self.joint.members or choice.of(self.name) != "averaged":
            return None
        assert isinstance(other, Group)
        loadings = (term._new_loadings(table, parts, choice) for term in (self, other))
        return np.einsum("krs,krs->rs", *loadings)

    def _new_loadings(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray:
        """Loadings on the standard effects of new levels, as those by rows by draws."""
        membership, roots = self.membership, self._roots(parts)
        index = membership.unseen(choice.members)[0]
        slopes = membership.weighed(self.design.matrix(table), index, table)
        strata = membership.strata_of_rows(table)
        return np.concatenate([_loadings(own, strata, roots) for own in slopes.swapaxes(0, 1)])

    def products(self) -> list[Product]:
        return [column.variables for column in self.design.columns]

    def held_columns(self) -> list[str]:
        weights = (name for weight in self.membership.weights for name in weight.columns)
        return [*weights, *self.held_labels(), *self.design.idle_columns()]

    def held_labels(self) -> list[str]:
        by = [self.membership.by] if self.membership.by else []
        return by + self.design.idle_columns(categories_only=True)

    def grouping(self) -> Grouping:
        is_multiple = self.membership.is_multiple
        return Grouping(
            self.name, self.columns, tuple(self.levels), self.is_row_effect, is_multiple
        )

    def describe(self, replaced: Mapping[str, str]) -> Description:
        description, membership = Description(), self.membership
        if self.key == self.joint.owner:
            description.equations.append(self.joint.equation(membership.by, self.matrix))
        cor = [f"cor_{self.name}"] if self.joint.pairs else []
        effects = zip(self.names("r"), self.design.columns, strict=True)
        for name, column in effects:
            times, sd = f" × {column.name}" if column.variables else "", f"sd{name[1:]}"
            description.summands.append(membership.spelled(name) + times)
            description.nodes += [Node(n, stochastic=True, known=False) for n in (*cor, sd)]
            description.add_parent(name, sd, *cor)
        slopes = [name for variable in self.design.variables for name in variable.columns]
        description.add_columns([*self.columns, *slopes, *self.held_columns()])
        return description

    def saved(self) -> dict[str, Any]:
        return self.membership.saved() | {
            "design": self.design.to_json(),
            "members": list(map(list, self.joint.members.items())),
            "correlated": self.joint.correlated,
            "level_variance": self.level_variance,
        }

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        membership, design = Membership.restore(saved), Design.from_json(saved["design"])
        # The first release linked no terms.
        members = dict(saved.get("members", [(key, _blocks(design, target))]))
        joint = Covariance(membership.name, members, saved["correlated"], membership.stratum_names)
        term = cls(
            key=key,
            target=target,
            membership=membership,
            design=design,
            joint=joint,
            level_variance=saved["level_variance"],
        )
        return replace(term, scalars=tuple(map(Scalar, term.names("sd"))))

    def from_reported(self, reported: Draws) -> Draws:
        own = super().from_reported(reported)
        own["effects"] = np.concatenate([reported[name] for name in self.names("r")])
        if self.holds_correlations:
            own["partial_cor"] = self.joint.partials(reported)
        return own


def _blocks(design: Design, target: str) -> list[str]:
    return [prefix_of(target) + column.name for column in design.columns]


def _loadings(slopes: np.ndarray, strata: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Each row's slopes times its own stratum's matrix, as columns by rows by draws."""
    loadings = (
        np.einsum("rm,mks->krs", np.where(strata[:, None] == stratum, slopes, 0), root)
        for stratum, root in enumerate(roots)
    )
    return reduce(operator.iadd, loadings)


def _shift(effects: np.ndarray, positions: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    blocks = (
        effects[position] if (slope == 1).all() else effects[position] * slope[:, None]
        for position, slope in zip(positions.T, slopes.T, strict=True)
    )
    return reduce(operator.iadd, blocks)


def _learn(syntax: GroupSyntax, key: str, context: Context) -> tuple[Group, Rows]:
    # Responses share their levels, whichever rows each has.
    named = [context.table.find(column) for column in (*syntax.columns, syntax.by) if column]
    known = context.every_row.take(context.every_row.frame[named].notna().all(axis=1).to_numpy())
    membership = Membership.learn(syntax, known, context.whole, context.settings)
    index = membership.observed(context.table)
    name, levels = membership.name, membership.levels
    design = context.design(syntax.terms, f"sd_{name}_")
    if not 1 <= len(design.columns) <= MOST_COLUMNS:
        raise UserError(f"(... | {name}) needs 1 to {MOST_COLUMNS} columns.")
    root = None
    if syntax.matrix:
        root = covariance_root(matrix_file(syntax.matrix, context.matrices), levels, name)
    members = {key: _blocks(design, context.target)}
    column, table = context.response.column, context.table
    responses = (table.find(column) if table.has(column) else column,) * len(design.columns)
    joint = Covariance(
        name, members, syntax.correlated, membership.stratum_names, responses=responses
    )
    term = Group(
        key=key,
        target=context.target,
        membership=membership,
        design=design,
        joint=joint if syntax.link_id else joint.with_prior(context.book),
        link_id=syntax.link_id,
        is_row_effect=root is None and len(np.unique(index)) == index.size,
        matrix=syntax.matrix,
        root=root,
        level_variance=1.0 if root is None else float(np.sum(root**2) / len(root)),
    )
    rows = term.slots(context.table, index, len(levels))
    size = term.level_variance**0.5 * membership.typical_weight(context.table)
    sds = sd_scalars(term.names("sd"), joint, design.matrix(context.table), size, context)
    return replace(term, scalars=sds), rows


KINDS = [Group]

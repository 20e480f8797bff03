"""A group term such as (1 + x | g). Each of its columns is a block, with an effect a level."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np

from stanmake.data.levels import combine, label, recode
from stanmake.data.nodes import Call, Name
from stanmake.data.nodes import Node as Tree
from stanmake.data.table import Table
from stanmake.errors import UserError, suggest
from stanmake.files import seed_for
from stanmake.models.base import Draws, Node, PriorRow, StanData, Variable
from stanmake.models.formula import correlations
from stanmake.models.formula.design import Design
from stanmake.models.formula.matrices import covariance_root
from stanmake.models.formula.parameters import Layout, Parts, Scalar
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.response import Rows
from stanmake.models.formula.syntax import BARS, OWN_PROGRAM, GroupSyntax, read_groups
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    Product,
    Term,
    prefix_of,
)

MOST_LEVELS = 50_000
MOST_COLUMNS = 30
UNIFORM_CORRELATION = Prior("lkj", (1,))


@dataclass(frozen=True, kw_only=True, eq=False)
class Group(Term):
    """Its scalars are the blocks' sds. Its effects lie block after block."""

    kind = "group"
    functions = BARS
    position = 2
    explains = False

    columns: tuple[str, ...]
    levels: list[str]
    design: Design
    correlated: bool
    cor_prior: Prior = UNIFORM_CORRELATION
    # For related levels: the matrix's name, its Cholesky factor, and the mean of its diagonal.
    matrix: str | None = None
    root: np.ndarray | None = None
    level_variance: float = 1.0

    @classmethod
    def reads(cls, call: Call) -> list[Tree]:
        groups = read_groups(call)
        slopes = [node for group in groups for product in group.terms for node in product]
        return [*slopes, *(Name(column) for group in groups for column in group.columns)]

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        groups = enumerate(group for call in calls for group in read_groups(call))
        found = [_learn(group, f"group {context.target} {n}", context) for n, group in groups]
        # Coarser groups first, since the sampler's geometry sets a nested group given its parent.
        return [*sorted(found, key=lambda learnt: len(learnt[0].levels))]

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def blocks(self) -> list[str]:
        return [prefix_of(self.target) + column.name for column in self.design.columns]

    @property
    def slot_count(self) -> int:
        return len(self.blocks)

    @property
    def is_plain(self) -> bool:
        return True

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return correlations.pairs(len(self.design.columns)) if self.correlated else []

    def names(self, kind: str) -> list[str]:
        """The names of its sds or of its blocks of effects."""
        start = f"{kind}_{self.name}"
        return [start if block == "Intercept" else f"{start}_{block}" for block in self.blocks]

    def cor_names(self) -> list[str]:
        blocks = self.blocks
        return [f"cor_{self.name}_{blocks[k]}_{blocks[m]}" for m, k in self.pairs]

    @property
    def lkj_shape(self) -> float:
        return 1.0 if self.cor_prior.is_flat else self.cor_prior.arguments[0]

    def cor_shapes(self) -> list[float]:
        return correlations.beta_shapes(len(self.blocks), self.lkj_shape) if self.pairs else []

    def _cor_root(self, own: Draws) -> np.ndarray:
        return correlations.root(len(self.design.columns), own["partial_cor"])

    def covariance_root(self, own: Draws) -> np.ndarray:
        """For one level drawn at random, as blocks by blocks by draws."""
        return np.sqrt(self.level_variance) * own["scalars"][:, None] * self._cor_root(own)

    def effects(self, own: Draws) -> np.ndarray:
        """Blocks by levels by draws."""
        return own["effects"].reshape(len(self.design.columns), len(self.levels), -1)

    def sizes(self) -> dict[str, int]:
        effects = len(self.blocks) * len(self.levels)
        return super().sizes() | {"partial_cor": len(self.pairs), "effects": effects}

    def variables(self, own: Draws) -> list[Variable]:
        found, root = super().variables(own), self._cor_root(own)
        for name, (m, k) in zip(self.cor_names(), self.pairs, strict=True):
            found.append(Variable(name, (root[m] * root[k]).sum(axis=0), role="correlation"))
        for name, effects in zip(self.names("r"), self.effects(own), strict=True):
            found.append(Variable(name, effects, {self.name: self.levels}, "effect"))
        return found

    def prior_rows(self) -> list[PriorRow]:
        cors = [self.cor_prior.row(name, "the correlation matrix") for name in self.cor_names()]
        return super().prior_rows() + cors

    def log_prior(self, own: Draws) -> np.ndarray | float:
        log_determinant = np.log1p(-(own["partial_cor"] ** 2)).sum(axis=0)
        return super().log_prior(own) + (self.lkj_shape - 1) * log_determinant

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        shapes = np.reshape(self.cor_shapes(), (-1, 1))
        own = super().prior_draws(count, rng)
        own["partial_cor"] = 2 * rng.beta(shapes, shapes, (len(shapes), count)) - 1
        standard = rng.standard_normal((len(self.blocks), len(self.levels), count))
        if self.root is not None:
            standard = self.root @ standard
        mixed = np.einsum("mks,kjs->mjs", self._cor_root(own), standard)
        return own | {"effects": (own["scalars"][:, None] * mixed).reshape(-1, count)}

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return _shift(parts[self.key]["effects"], rows["level"], rows["slope"])

    @property
    def has_leeway(self) -> bool:
        return self.root is None or len(self.blocks) == 1

    @property
    def has_related_levels(self) -> bool:
        return self.root is not None

    @cached_property
    def _precision(self) -> np.ndarray:
        assert self.root is not None
        inverse = np.linalg.inv(self.root)
        return inverse.T @ inverse

    def leeway(self, rows: Rows, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        own = parts[self.key]
        if self.root is None:
            loadings = np.einsum("rm,mks->krs", rows["slope"], self.covariance_root(own))
            return self.contribution(rows, parts), loadings
        # A related level is normal given all the others.
        levels, index = np.unique(rows["level"][:, 0], return_inverse=True)
        sharpness = self._precision[levels, levels][index, None]
        excess = (self._precision[levels] @ own["effects"])[index] / sharpness
        return rows["slope"] * excess, (rows["slope"] * own["scalars"] / np.sqrt(sharpness))[None]

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | float:
        own, groups = parts[self.key], choice.of(self.name)
        if groups not in ("observed", "new"):
            return 0.0
        index, labels = np.zeros(len(table), dtype=int), [""]
        if groups == "observed" or all(map(choice.members.has, self.columns)):
            index, labels = _levels(choice.members, self.columns)
        if groups == "observed":
            index = recode(np.array(labels, dtype=object), self.levels, self.name)[index]
            effects, count = own["effects"], len(self.levels)
        else:
            effects, count = self._new_effects(labels, own, choice.seed), len(labels)
        slopes = self.design.matrix(table)
        return _shift(effects, _positions(index, count, slopes), slopes)

    def _new_effects(self, labels: list[str], own: Draws, seed: int) -> np.ndarray:
        root = self.covariance_root(own)
        generators = (np.random.default_rng(seed_for(seed, self.key, name)) for name in labels)
        standard = np.array([rng.standard_normal(root.shape[1:]) for rng in generators])
        return np.einsum("mks,jks->mjs", root, standard).reshape(-1, root.shape[-1])

    def variance(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray | None:
        if choice.of(self.name) != "averaged":
            return None
        slopes, root = self.design.matrix(table), self.covariance_root(parts[self.key])
        loadings = np.einsum("rm,mks->krs", slopes, root)
        return np.einsum("krs,krs->rs", loadings, loadings)

    def products(self) -> list[Product]:
        return [column.variables for column in self.design.columns]

    def describe(self, replaced: Mapping[str, str]) -> Description:
        right = f"normal(0, {', '.join(self.names('sd'))})"
        if self.pairs:
            right = f"multivariate {right}, correlated by {', '.join(self.cor_names())}"
        if self.matrix:
            right += f", with levels related by {self.matrix}"
        description = Description(equations=[(", ".join(self.names("r")), "~", right)])
        cor = [f"cor_{self.name}"] if self.pairs else []
        for name, sd, column in zip(
            self.names("r"), self.scalars, self.design.columns, strict=True
        ):
            times = f" × {column.name}" if column.variables else ""
            description.summands.append(f"{name}[{self.name}]{times}")
            description.nodes += [Node(n, stochastic=True, known=False) for n in (*cor, sd.name)]
            description.add_parent(name, sd.name, *cor)
        slopes = [name for variable in self.design.variables for name in variable.columns]
        description.add_columns([*self.columns, *slopes])
        return description

    def saved(self) -> dict[str, Any]:
        return {
            "columns": list(self.columns),
            "levels": self.levels,
            "design": self.design.to_json(),
            "correlated": self.correlated,
            "level_variance": self.level_variance,
        }

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        term = cls(
            key=key,
            target=target,
            columns=tuple(saved["columns"]),
            levels=saved["levels"],
            design=Design.from_json(saved["design"]),
            correlated=saved["correlated"],
            level_variance=saved["level_variance"],
        )
        return replace(term, scalars=tuple(map(Scalar, term.names("sd"))))

    def from_reported(self, reported: Draws) -> Draws:
        own = super().from_reported(reported)
        own["effects"] = np.concatenate([reported[name] for name in self.names("r")])
        if self.pairs:
            cors = np.array([reported[name] for name in self.cor_names()])
            own["partial_cor"] = correlations.partials(len(self.blocks), cors)
        return own


def shared_data(groups: Sequence[Group], layout: Layout) -> StanData:
    """The inputs of groups.stan that need no pilot fit."""
    blocks = [(term, column) for term in groups for column in range(len(term.blocks))]
    return {
        "B": len(blocks),
        "R": layout.sizes["effects"],
        "C": layout.sizes["partial_cor"],
        "cor_shape": [shape for term in groups for shape in term.cor_shapes()],
        "block_start": [layout.start(t.key, "effects") + k * len(t.levels) + 1 for t, k in blocks],
        "block_size": [len(term.levels) for term, _ in blocks],
        "block_sd": [layout.start(term.key, "scalars") + k + 1 for term, k in blocks],
        "block_earlier": [k if term.correlated else 0 for term, k in blocks],
    }


def _levels(table: Table, columns: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the table's own levels, and their labels."""
    values = [table.values(column, as_labels=True) for column in columns]
    index, first = combine(values)
    return index, [":".join(label(column[row]) for column in values) for row in first]


def _positions(index: np.ndarray, level_count: int, slopes: np.ndarray) -> np.ndarray:
    return index[:, None] + level_count * np.arange(slopes.shape[1])


def _shift(effects: np.ndarray, positions: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    blocks = (
        effects[position] if (slope == 1).all() else effects[position] * slope[:, None]
        for position, slope in zip(positions.T, slopes.T, strict=True)
    )
    return reduce(operator.iadd, blocks)


def _learn(syntax: GroupSyntax, key: str, context: Context) -> tuple[Group, Rows]:
    if syntax.link_id:
        raise UserError(
            f"effects correlated across formulas (|ID|) are not supported. {OWN_PROGRAM}"
        )
    index, levels = _levels(context.table, syntax.columns)
    name = ":".join(syntax.columns)
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise UserError(
            f"a group needs 2 to {MOST_LEVELS:,} levels, and {name} has {len(levels):,}."
        )
    design = context.design(syntax.terms, f"sd_{name}_")
    if not 1 <= len(design.columns) <= MOST_COLUMNS:
        raise UserError(f"(... | {name}) needs 1 to {MOST_COLUMNS} columns.")
    root = _root(syntax.matrix, levels, name, context.matrices) if syntax.matrix else None
    term = Group(
        key=key,
        target=context.target,
        columns=syntax.columns,
        levels=levels,
        design=design,
        correlated=syntax.correlated,
        matrix=syntax.matrix,
        root=root,
        level_variance=1.0 if root is None else float(np.sum(root**2) / len(root)),
    )
    slopes = design.matrix(context.table)
    rows = {"level": _positions(index, len(levels), slopes), "slope": slopes}
    return _with_priors(term, slopes, context), rows


def _root(matrix: str, levels: list[str], name: str, matrices: Mapping[str, str]) -> np.ndarray:
    if matrix not in matrices:
        hint = suggest(matrix, matrices) if matrices else "Add matrices: {NAME: FILE}."
        raise UserError(f"the study has no matrix '{matrix}'. {hint}")
    return covariance_root(Path(matrices[matrix]), levels, name)


def _with_priors(term: Group, slopes: np.ndarray, context: Context) -> Group:
    spreads = slopes.std(axis=0)
    varies = spreads > 0
    # An intercept at zero varies the more between groups, the farther zero is from the data.
    reach = np.sqrt(1 + np.sum((slopes.mean(axis=0)[varies] / spreads[varies]) ** 2))
    unit = context.scale.unit
    if not context.products:
        # With no coefficient to carry the response's level, the effects have to.
        unit = float(np.hypot(unit, context.scale.location))
    typical = unit * np.where(varies, 1 / np.where(varies, spreads, 1), reach)
    typical /= np.sqrt(term.level_variance)
    sds = []
    for name, block, sd in zip(term.names("sd"), term.blocks, typical, strict=True):
        keys = [name, f"{name}_Intercept"] if block == "Intercept" else [name]
        prior = context.book.choose(
            rounded("student_t", 3, 0, 2.5 * sd), "log", keys, classes=["sd"]
        )
        sds.append(Scalar(name, "log", prior, sd))
    cor_prior = UNIFORM_CORRELATION
    if term.pairs:
        keys = [*term.cor_names(), f"cor_{term.name}"]
        cor_prior = context.book.choose(cor_prior, "correlation", keys, classes=["cor"])
    return replace(term, scalars=tuple(sds), cor_prior=cor_prior)


KINDS = [Group]

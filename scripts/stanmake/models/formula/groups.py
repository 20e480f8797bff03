"""A group-level term such as (1 + x | g): its levels, its names and its priors."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from stanmake.data.levels import combine, label, recode
from stanmake.data.table import Table
from stanmake.errors import UserError, suggest
from stanmake.files import seed_for
from stanmake.models.base import Draws
from stanmake.models.formula.design import Design
from stanmake.models.formula.matrices import covariance_root
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.syntax import OWN_PROGRAM, GroupSyntax
from stanmake.study.schema import Settings

MOST_LEVELS = 50_000
MOST_COLUMNS = 30


class GroupTerm:
    """Each column of its design is one block of effects, with one effect for each level."""

    # Where its blocks, effects and correlations begin among the model's.
    first_block = 0
    first_effect = 0
    first_cor = 0

    def __init__(
        self,
        syntax: GroupSyntax,
        prefix: str,
        table: Table,
        settings: Settings,
        matrices: Mapping[str, str],
    ) -> None:
        self.columns = syntax.columns
        self.name = ":".join(self.columns)
        values = [table.values(column, as_labels=True) for column in self.columns]
        self.index, first = combine(values)
        if not 2 <= len(first) <= MOST_LEVELS:
            raise UserError(
                f"a group needs 2 to {MOST_LEVELS:,} levels, and {self.name} has {len(first):,}."
            )
        self.levels = [":".join(label(column[row]) for column in values) for row in first]
        self.design = Design.learn(syntax.terms, table, settings)
        self.slopes = self.design.matrix(table)
        self.terms = [prefix + column.name for column in self.design.columns]
        if not 1 <= len(self.terms) <= MOST_COLUMNS:
            raise UserError(f"(... | {self.name}) needs 1 to {MOST_COLUMNS} columns.")
        if syntax.link_id:
            raise UserError(
                f"effects correlated across formulas (|ID|) are not supported. {OWN_PROGRAM}"
            )
        count = len(self.terms) if syntax.correlated else 0
        self.pairs = [(later, earlier) for later in range(count) for earlier in range(later)]
        self.matrix = syntax.matrix
        self.root = None
        if self.matrix:
            if self.matrix not in matrices:
                hint = suggest(self.matrix, matrices) if matrices else "Add matrices: {NAME: FILE}."
                raise UserError(f"the study has no matrix '{self.matrix}'. {hint}")
            self.root = covariance_root(Path(matrices[self.matrix]), self.levels, self.name)

    def names(self, kind: str) -> list[str]:
        """The names of its sds or of its blocks of effects."""
        start = f"{kind}_{self.name}"
        return [start if term == "Intercept" else f"{start}_{term}" for term in self.terms]

    def cor_names(self) -> list[str]:
        return [f"cor_{self.name}_{self.terms[k]}_{self.terms[m]}" for m, k in self.pairs]

    def choose_priors(self, book: PriorBook, unit: float) -> None:
        spreads = self.slopes.std(axis=0)
        varies = spreads > 0
        # An intercept at zero varies the more between groups, the farther zero is from the data.
        reach = np.sqrt(1 + np.sum((self.slopes.mean(axis=0)[varies] / spreads[varies]) ** 2))
        self.typical_sds = unit * np.where(varies, 1 / np.where(varies, spreads, 1), reach)
        if self.root is not None:
            self.typical_sds /= np.sqrt(np.mean(np.sum(self.root**2, axis=1)))
        self.sd_priors = [
            book.choose(
                rounded("student_t", 3, 0, 2.5 * scale),
                "log",
                [name, *([f"{name}_Intercept"] if term == "Intercept" else [])],
                classes=["sd"],
            )
            for name, term, scale in zip(
                self.names("sd"), self.terms, self.typical_sds, strict=True
            )
        ]
        self.cor_prior = Prior("lkj", (1,))
        if self.pairs:
            names = [*self.cor_names(), f"cor_{self.name}"]
            self.cor_prior = book.choose(self.cor_prior, "correlation", names, classes=["cor"])

    @property
    def lkj_shape(self) -> float:
        return (*self.cor_prior.arguments, 1.0)[0]

    def cor_shapes(self) -> list[float]:
        """The beta shapes of the partial correlations that make up an LKJ distribution."""
        return [self.lkj_shape + (len(self.terms) - 2 - k) / 2 for _, k in self.pairs]

    def cor_root(self, partial_cor: np.ndarray) -> np.ndarray:
        """The correlation matrix's Cholesky factor, as columns by columns by draws."""
        size = len(self.terms)
        root = np.eye(size)[:, :, None] * np.ones(partial_cor.shape[-1])
        for number, (m, k) in enumerate(self.pairs, self.first_cor):
            root[m, k] = root[m, m] * partial_cor[number]
            root[m, m] *= np.sqrt(1 - partial_cor[number] ** 2)
        return root

    def effects(self, column: int) -> slice:
        start = self.first_effect + column * len(self.levels)
        return slice(start, start + len(self.levels))

    def _labels(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        values = [table.values(column, as_labels=True) for column in self.columns]
        index, first = combine(values)
        labels = [":".join(label(column[row]) for column in values) for row in first]
        return index, np.array(labels, dtype=object)

    def index_for(self, table: Table) -> np.ndarray:
        index, labels = self._labels(table)
        return recode(labels, self.levels, self.name)[index]

    def _covariance_root(self, draws: Draws) -> np.ndarray:
        sds = draws["scalars"][self.first_block : self.first_block + len(self.terms)]
        size = 1 if self.root is None else np.sqrt(np.mean(np.sum(self.root**2, axis=1)))
        return size * sds[:, None] * self.cor_root(draws["partial_cor"])

    def variance(self, slopes: np.ndarray, draws: Draws) -> np.ndarray:
        return (np.einsum("im,mks->iks", slopes, self._covariance_root(draws)) ** 2).sum(axis=1)

    def new_effects(self, slopes: np.ndarray, table: Table, draws: Draws, seed: int) -> np.ndarray:
        index, labels = np.zeros(len(slopes), dtype=int), np.array([""], dtype=object)
        if all(map(table.has, self.columns)):
            index, labels = self._labels(table)
        root = self._covariance_root(draws)
        generators = (np.random.default_rng(seed_for(seed, self.names("r"), n)) for n in labels)
        standard = np.array([rng.standard_normal(root.shape[1:]) for rng in generators])
        effects = np.einsum("mks,jks->jms", root, standard)
        return np.einsum("im,ims->is", slopes, effects[index])

"""x | mi() ~ z: the values that a response lacks, as parameters.

Stan is given a stand-in for each as the response. This term moves that row's mean by the stand-in's
distance from the value, so that the family's density there is the value's.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stanmake.data.expressions import is_summary
from stanmake.data.nodes import Call, function_name, walk
from stanmake.data.nodes import Node as Tree
from stanmake.errors import UserError, counted
from stanmake.models.base import Draws, StanData, Variable
from stanmake.models.formula.parameters import Layout, Parts
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.response import Rows, take
from stanmake.models.formula.syntax import bare
from stanmake.models.formula.terms.base import Context, Learnt, StanPiece, Term
from stanmake.models.formula.terms.process import Process
from stanmake.models.formula.tuning.tunable import Seen, Tuned

MOST_GAPS = 20_000


def missing_key(tree: Tree) -> str:
    """The same for `x | mi()` and for `mi(x)`."""
    return f"missing {str(tree).casefold()}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Missing(Term):
    """They act on other responses through their `Uncertain` terms."""

    kind = "missing"
    explains = False
    can_simulate = False

    name: str
    family: str
    # The model's rows that lack it.
    positions: np.ndarray
    # On the scale of the family's mean.
    stand_ins: np.ndarray
    seen: np.ndarray

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        gaps, family = context.gaps, context.response.family
        if gaps is None or not context.parameter.startswith("mu"):
            return []
        _refuse_unfit(context)
        name, values = bare(context.formula.left), family.like_mu(context.y)
        if gaps.sum() > MOST_GAPS:
            raise UserError(f"{name} has {gaps.sum():,} gaps, and mi() fills {MOST_GAPS:,}.")
        method = (
            f"The {counted(int(gaps.sum()), 'missing value')} of {name} "
            "had the distribution that its own formula gives, and were estimated with the model, "
            "which takes them to be missing at random."
        )
        term = cls(
            key=missing_key(context.formula.left),
            target=context.target,
            methods=(method,) if gaps.any() else (),
            name=name,
            family=family.name,
            positions=context.positions[gaps],
            stand_ins=values[gaps],
            seen=values[~gaps],
        )
        # Its first shift is zero, for the rows that are seen.
        level = np.where(gaps, np.cumsum(gaps), 0)[:, None]
        return [(term, {"level": level, "slope": np.ones(level.shape)})]

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        tied = {term.target for term, _ in learnt if term.ties_rows}
        for term in (term for term, _ in learnt if isinstance(term, cls) and term.target in tied):
            raise UserError(f"{term.name} cannot have both mi() and ar(). Keep one.")
        return learnt

    @property
    def is_logged(self) -> bool:
        return self.family == "lognormal"

    def sizes(self) -> dict[str, int]:
        return {"latent": len(self.positions)}

    def variables(self, own: Draws) -> list[Variable]:
        rows = {f"row without {self.name}": (self.positions + 1).tolist()}
        return [Variable(f"missing_{self.name}", own["latent"], rows, "latent")]

    def prior_draws(self, count: int, rng: np.random.Generator) -> Draws:
        """Prior predictions take the predictors as they are, so gaps take values that were seen."""
        values = rng.choice(self.seen, (len(self.positions), count))
        return {"latent": np.exp(values) if self.is_logged else values}

    def tune(self, seen: Seen) -> Tuned:
        """The stand-ins say nothing, and each value lies near its row's mean."""
        gaps = seen.rows["gap"]
        spread = seen.weights[~gaps].mean() ** -0.5
        data = {"gap_centre_mu": seen.eta[gaps], "gap_spread_mu": np.nan_to_num(spread, posinf=1)}
        return Tuned(data, rows={"weights": (~gaps).astype(float)})

    def stan_piece(self) -> StanPiece:
        return StanPiece("missing", "mu")

    def stan_data(self, layout: Layout) -> StanData:
        data = {
            "missing_count": len(self.positions),
            "first_missing": layout.start(self.key, "latent") + 1,
            "is_logged": int(self.is_logged),
            "gap_stand_in": self.stand_ins,
            "gap_centre": np.full(len(self.positions), self.seen.mean()),
            "gap_spread": self.seen.std(),
        }
        return {f"{name}_mu": value for name, value in data.items()}

    @property
    def shift_count(self) -> int:
        return len(self.positions) + 1

    def saved(self) -> None:
        return None


@dataclass(frozen=True)
class NormalGaps:
    """The terms of a Gaussian response's mean and sigma, in the rows where it is missing."""

    mean: list[Learnt]
    # With none, sigma is the scalar of the term that has this key.
    log_sigma: list[Learnt]
    sigma_key: str

    @classmethod
    def of(cls, missing: Missing, learnt: list[Learnt]) -> Self | None:
        """None where their distribution is another, or is not settled yet."""
        gaps = next(rows["level"][:, 0] > 0 for term, rows in learnt if term is missing)

        def terms_of(target: str) -> list[Learnt]:
            return [(term, take(rows, gaps)) for term, rows in learnt if term.target == target]

        sigma = f"sigma_{missing.target}"
        mean, log_sigma = terms_of(missing.target), terms_of(sigma)
        # A process gets its basis later.
        has_process = any(isinstance(term, Process) for term, _ in [*mean, *log_sigma])
        if missing.family != "gaussian" or has_process or not gaps.any():
            return None
        return cls(mean, log_sigma, sigma)

    def unseen(self, picks: np.ndarray, parts: Parts) -> tuple[np.ndarray, np.ndarray]:
        def total(terms: list[Learnt]) -> np.ndarray:
            own: list[tuple[Term, Rows]] = [(term, take(rows, picks)) for term, rows in terms]
            return np.asarray(sum(term.contribution(rows, parts) for term, rows in own))

        if self.log_sigma:
            return total(self.mean), np.exp(total(self.log_sigma))
        return total(self.mean), parts[self.sigma_key]["scalars"]


def _refuse_unfit(context: Context) -> None:
    left = context.formula.left
    if context.parameter != "mu":
        raise UserError("mi() fills gaps from a linear formula, and this one is non-linear.")
    if any(is_summary(node) or function_name(node) == "scale" for node in walk(left)):
        raise UserError(f"{bare(left)} depends on the values that are missing. Derive it first.")


KINDS = [Missing]

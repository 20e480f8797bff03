"""Slopes under horseshoe or R2D2. It takes their columns over from the coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.data.table import Table
from stanmake.errors import UserError, counted, listing
from stanmake.models.base import Draws, Node, PriorRow, StanData, Variable
from stanmake.models.evidence import Remark
from stanmake.models.formula.design import Design
from stanmake.models.formula.local_scales import R2D2, Horseshoe, local_scales
from stanmake.models.formula.parameters import Layout, Parts, Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import FLAT, Prior
from stanmake.models.formula.response import Rows
from stanmake.models.formula.shrinkage import shrunk_columns
from stanmake.models.formula.terms.base import (
    Context,
    Description,
    GroupChoice,
    Learnt,
    Product,
    StanPiece,
    Term,
    prefix_of,
)
from stanmake.models.formula.terms.coefficients import TAKEN_NAMES, Coefficients
from stanmake.models.formula.tuning.shrinkage_tuning import MeanField, in_full
from stanmake.models.formula.tuning.tunable import Seen, Tuned

MOST_SPELLED = 6


@dataclass(frozen=True, kw_only=True, eq=False)
class Shrunk(Term):
    """Its latent values are the slopes of standardised columns, and then their prior sds.

    A restored one has just the slopes, as they were reported.
    """

    kind = "shrunk"
    position = 0
    has_basis = True

    design: Design
    names: tuple[str, ...]
    means: np.ndarray
    sds: np.ndarray
    prior: Prior = FLAT
    scales: Horseshoe | R2D2 | None = None
    link: str = ""
    tag: str = ""
    # The key of the sigma that scales the prior. With none, the unit does.
    sigma: str = ""
    unit: float = 1.0
    # The key of the term with the intercept, and what its column holds: 1, or -1 for a threshold.
    owner: str = ""
    sign: float = 1.0

    @classmethod
    def learn(cls, calls: list[Call], context: Context) -> list[Learnt]:
        if not context.book.has_shrinkage:
            return []
        design = Design.learn(context.products, context.whole, context.settings)
        if not (found := shrunk_columns(design, context)):
            return []
        entries = {entry.prior: entry for _, entry in found}
        if len(entries) > 1:
            first, second, *_ = entries.values()
            raise second.refuse(
                f"the slopes of a formula share one shrinking prior, but {first.key} and "
                f"{second.key} differ. Give them the same."
            )
        return [_learn(replace(design, columns=[c for c, _ in found]), found[0][1].prior, context)]

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        """Says where the intercept's prior now is, and lets go of a sigma that has a formula."""
        owners = {term.owner for term, _ in learnt if isinstance(term, cls)}
        modelled = {term.target for term, _ in learnt}

        def renewed(term: Term) -> Term:
            if isinstance(term, cls) and term.sigma in modelled:
                return replace(term, sigma="")
            if term.key not in owners:
                return term
            first, *slopes = term.coefficients
            which = "shrunk " if first.prior.given and slopes and not first.applies_to else ""
            first = replace(first, applies_to=f"its value at the {which}predictors' means")
            return replace(term, coefficients=(first, *slopes))

        return [(renewed(term), rows) for term, rows in learnt]

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"latent": len(self.names) * (2 if self.scales else 1)}

    @property
    def basis_size(self) -> int:
        return len(self.names)

    def _standard(self, own: Draws) -> np.ndarray:
        return own["latent"][: len(self.names)]

    def variables(self, own: Draws) -> list[Variable]:
        pairs = zip(self.names, self._standard(own) / self.sds[:, None], strict=True)
        slopes = [Variable(name, values, role="slope", link=self.link) for name, values in pairs]
        return slopes + super().variables(own)

    def as_reported(self, parts: Parts) -> Parts:
        """The intercept is sampled at the columns' means, and reported at zero."""
        if not self.owner:
            return parts
        coefficients = parts[self.owner]["coefficients"].copy()
        coefficients[0] -= self.sign * (self.means / self.sds) @ self._standard(parts[self.key])
        return parts | {self.owner: parts[self.owner] | {"coefficients": coefficients}}

    def prior_rows(self) -> list[PriorRow]:
        slopes = [self.prior.row(name, "the standardised slope") for name in self.names]
        # The shared scales' priors follow from the arguments that were given.
        return slopes + [replace(row, source="given") for row in super().prior_rows()]

    def _scale(self, parts: Parts) -> np.ndarray | float:
        return parts[self.sigma]["scalars"][0] if self.sigma else self.unit

    def prior_given(self, parts: Parts, rng: np.random.Generator) -> Draws:
        assert self.scales
        own = parts[self.key]
        free = self.scales.draw((len(self.names), own["scalars"].shape[1]), rng)
        sds = self.scales.sds(free, own["scalars"], self._scale(parts))
        return own | {"latent": np.vstack([rng.normal(0, sds), sds])}

    def contribution(self, rows: Rows, parts: Parts) -> np.ndarray:
        return rows["basis"] @ self._standard(parts[self.key])

    def basis(self, table: Table) -> np.ndarray:
        return (self.design.matrix(table) - self.means) / self.sds

    def predict(self, table: Table, parts: Parts, choice: GroupChoice) -> np.ndarray:
        return self.basis(table) @ self._standard(parts[self.key])

    def products(self) -> list[Product]:
        return [column.variables for column in self.design.columns]

    def describe(self, replaced: Mapping[str, str]) -> Description:
        assert self.scales
        pairs = list(zip(self.names, self.design.columns, strict=True))[:MOST_SPELLED]
        summands = [f"β({name}) × {column.name}" for name, column in pairs]
        if (more := len(self.names) - MOST_SPELLED) > 0:
            summands.append(f"… ({counted(more, 'more term')})")
        shared, slopes = [s.name for s in self.scalars], f"β({prefix_of(self.target)}shrunk)"
        sd = self.scales.equation(shared, self.sigma or f"{self.unit:.3g}")
        equations = [(f"each {slopes} × sd(its column)", "~", f"normal(0, s), where s = {sd}")]
        nodes = [Node(name, stochastic=True, known=False) for name in shared]
        description = Description(summands, equations, nodes)
        description.add_parent(slopes, *shared)
        description.add_columns([listing((c.term for c in self.design.columns), 2)])
        return description

    def remarks(self, own: Draws) -> list[Remark]:
        low, middle, high = np.quantile(self._standard(own), [0.025, 0.5, 0.975], axis=1)
        clear = [self.names[k] for k in np.argsort(-np.abs(middle)) if low[k] * high[k] > 0]
        found = f"excludes zero for {listing(clear)}" if clear else "excludes zero for none"
        text = (
            f"Of {counted(len(self.names), 'slope')} under {self.prior}, the 95% interval {found}. "
            "The prior pulls slopes towards zero, and related predictors share an effect, so an "
            "interval that spans zero does not show that a predictor has none."
        )
        return [Remark("shrinkage", self.scalars[0].name, text)]

    def stan_piece(self) -> StanPiece:
        return StanPiece("shrunk", self.tag)

    def _tagged(self, data: StanData) -> StanData:
        return {f"{name}_{self.tag}": value for name, value in data.items()}

    def stan_data(self, layout: Layout) -> StanData:
        assert self.scales
        data = {
            "slope_count": len(self.names),
            "before_slopes": layout.start(self.key, "latent"),
            "first_scalar": layout.start(self.key, "scalars") + 1,
            "is_r2d2": int(isinstance(self.scales, R2D2)),
            "scalar_of_scale": layout.start(self.sigma, "scalars") + 1 if self.sigma else 0,
            "unit": self.unit,
            "slab": self.scales.slab,
            "local_shape": self.scales.shape,
        }
        return self._tagged(data)

    def tune(self, seen: Seen) -> Tuned:
        assert self.scales
        scale, first = float(np.mean(self._scale(seen.parts))), self.scalars[0]
        centre = seen.before.centre if seen.before else None
        start = first.free(first.start) if centre is None else centre[0]
        tuned = MeanField(self.scales, self.scalars, scale, seen.info, seen.score).tuned(start)
        data = tuned.data | in_full(seen.info, seen.score, len(seen.eta))
        return replace(tuned, data=self._tagged(data))

    def saved(self) -> dict[str, Any]:
        return {"design": self.design.to_json(), "names": list(self.names)}

    @classmethod
    def restore(cls, key: str, target: str, saved: dict[str, Any]) -> Self:
        names, design = tuple(saved["names"]), Design.from_json(saved["design"])
        means, sds = np.zeros(len(names)), np.ones(len(names))
        return cls(key=key, target=target, design=design, names=names, means=means, sds=sds)

    def from_reported(self, reported: Draws) -> Draws:
        return {"latent": np.array([reported[name] for name in self.names])}


def _learn(design: Design, prior: Prior, context: Context) -> Learnt:
    whole = design.matrix(context.whole)
    if (is_constant := np.ptp(whole, axis=0) == 0).any():
        names = [column.name for column, c in zip(design.columns, is_constant, strict=True) if c]
        raise UserError(f"{listing(names)} is the same in every row, so has no slope. Remove it.")
    plain, rows = next(pair for pair in context.earlier if isinstance(pair[0], Coefficients))
    assert isinstance(plain, Coefficients)
    has_intercept = any(not column.variables for column in plain.design.columns)
    means = design.matrix(context.table).mean(axis=0)
    suffix = "" if context.target == "mu" else f"_{context.target}"
    scales = local_scales(prior, len(context.table), context.scale.unit)
    has_sigma = any(parameter.name == "sigma" for parameter in context.response.parameters)
    is_in_sigmas = has_sigma and context.parameter == "mu" and context.link == "identity"
    taken = TAKEN_NAMES | context.taken
    names = [context.prefix + column.name for column in design.columns]
    term = Shrunk(
        key=f"shrunk {context.target}",
        target=context.target,
        scalars=tuple(_scalar(n + suffix, link, own, context) for n, link, own in scales.shared),
        methods=(f"Slopes of standardised predictors shared the {scales.citation}.",),
        design=design,
        names=tuple(f"b_{name}" if name in taken else name for name in names),
        means=means if has_intercept else np.zeros(len(means)),
        sds=whole.std(axis=0, ddof=1),
        prior=prior,
        scales=scales,
        link=context.link,
        tag=f"shrunk_{context.parameter}",
        sigma=f"sigma{suffix}" if is_in_sigmas and prior.options["autoscale"] else "",
        unit=context.scale.unit,
        owner=plain.key if has_intercept else "",
        sign=float(rows["x"][0, 0]) if has_intercept else 1.0,
    )
    return term, {"basis": term.basis(context.table)}


def _scalar(name: str, link: str, default: Prior, context: Context) -> Scalar:
    prior = context.book.choose(default, link, [name])
    start = 0.1 * default.arguments[-1] if default.name == "student_t" else 0.5
    return Scalar(name, link, prior, 1.0 if default.name == "inv_gamma" else start)


KINDS = [Shrunk]

"""s() and t2(): penalised splines, whose curved part has normal weights with the sd `sds`."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from stanmake.data.nodes import Call
from stanmake.errors import UserError, counted, listing
from stanmake.models.formula import splines, syntax
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.priors import rounded
from stanmake.models.formula.smooth_inputs import Inputs
from stanmake.models.formula.splines import Blocks, Splines
from stanmake.models.formula.terms.base import Context
from stanmake.models.formula.terms.basis_term import BasisTerm, options_of, with_options

BASES = {"tp": "thin-plate", "cr": "cubic", "cc": "cyclic cubic"}
MOST_K = 300
MOST_K_OF_A_MARGIN = 25
# Whole numbers that span one of these go all the way round a year, a day or a circle.
USUAL_PERIODS = (12, 24, 360, 365)


@dataclass(frozen=True)
class Margin:
    """One spline: all of s(), or a side of t2()."""

    basis: str
    k: int
    # The largest k that its inputs allow.
    most: int
    period: tuple[float, float] | None = None

    def functions(self, points: np.ndarray) -> Blocks:
        if self.basis == "tp":
            return splines.thin_plate(points, self.k)
        return splines.cubic(points[:, 0], self.k, self.period)


@dataclass(frozen=True, kw_only=True, eq=False)
class Smooth(BasisTerm):
    kind = "smooth"
    functions = ("s", "t2")
    has_fixed_size = True

    margins: tuple[Margin, ...] = ()
    # How many weights each sd has. The straight ones follow, with an sd of 1.
    blocks: tuple[int, ...] = ()
    # The prior sd of a straight effect of one sd, which their columns are multiplied by.
    straight_sd: float = 1.0

    @classmethod
    def learn_call(cls, call: Call, inputs: Inputs, context: Context) -> list[Self]:
        table, points = context.table, inputs.points(context.table)
        margins = _margins(call, inputs, points, options_of(call, table, "k", "bs", "knots"))
        found = _penalised(margins, points)
        # A sizeable change in the function, which a number may multiply.
        multiplier = inputs.multiplier(table)
        unit = context.scale.unit / (multiplier.std() or 1 if inputs.is_by_number else 1)
        straight_sd = rounded("normal", 0, 2.5 * unit).arguments[1]
        basis = _orthogonal(found, points, straight_sd, keeps_constant=inputs.is_by_number)
        values, curved = basis.matrix(points), sum(found.blocks)
        levels = list(inputs.each_level(table))
        _refuse_overlap(levels, points, values[:, curved:], context)
        scales = np.repeat(np.arange(len(found.blocks)), found.blocks)
        sizes = np.sqrt(np.bincount(scales, np.mean(values[:, :curved] ** 2, axis=0)))
        # So that the intercept's prior stays at the predictors' means.
        is_centred = inputs.is_by_number and syntax.INTERCEPT in context.products
        centres = multiplier @ values / len(values) if is_centred else np.zeros(values.shape[1])
        terms = [
            cls(
                key=f"smooth {context.target} {level.name(call.function)}",
                target=context.target,
                scalars=_scalars(level, unit / sizes, context),
                inputs=level,
                basis=basis,
                centres=centres,
                weights_name=f"{call.function}_{level.own_stem(context.prefix)}",
                call=call,
                margins=margins,
                blocks=found.blocks,
                straight_sd=straight_sd,
            )
            for level in levels
        ]
        notes, methods = _notes(call, inputs, margins, context), (terms[0]._in_methods(),)
        return [replace(terms[0], notes=notes, methods=methods), *terms[1:]]

    def penalties(self) -> list[tuple[int, int]]:
        straight = self.width - sum(self.blocks)
        return [*enumerate(self.blocks), *([(-1, straight)] if straight else [])]

    def log_sds(self, scalars: np.ndarray) -> np.ndarray:
        logs = np.vstack([np.log(scalars), np.zeros(scalars.shape[1])])
        numbers, counts = zip(*self.penalties(), strict=True)
        return logs[np.repeat(numbers, counts)]

    @property
    def words(self) -> str:
        """What it is, as in `thin-plate spline with k = 10`."""
        bases = " and ".join(dict.fromkeys(BASES[margin.basis] for margin in self.margins))
        sizes = " by ".join(str(margin.k) for margin in self.margins)
        kind = f"tensor product of {bases} splines" if self.margins[1:] else f"{bases} spline"
        return f"{kind} with k = {sizes}"

    def distribution(self) -> str:
        curved = " and ".join(f"normal(0, {scalar.name})" for scalar in self.scalars)
        return f"{self.words}, whose curved part has {curved} weights{self._straight_prior()}"

    def _straight_prior(self) -> str:
        if self.width == sum(self.blocks):
            return ""
        return f", and whose standardised straight part is normal(0, {self.straight_sd:g})"

    def _in_methods(self) -> str:
        assert self.call
        where = "" if self.target == "mu" else f" in the formula of {self.target}"
        return (
            f"The term {syntax.bare(self.call)}{where} was a penalised {self.words} (Wood 2017),"
            f" whose curved part has normal weights{self._straight_prior()}."
        )

    def enlarged(self, scalars: np.ndarray | None = None) -> str:
        """With at least twice the functions, or about that in a tensor product."""
        assert self.call
        factor, step = (1.4, 3) if self.margins[1:] else (2, 8)
        sizes = [min(max(round(m.k * factor), m.k + step), m.most) for m in self.margins]
        if sizes == [margin.k for margin in self.margins]:
            return ""
        k = f"c({sizes[0]}, {sizes[1]})" if len(set(sizes)) > 1 else str(sizes[0])
        return with_options(self.call, k=k)

    @classmethod
    def restored_basis(cls, saved: dict[str, Any]) -> Splines:
        return splines.splines_from_json(saved)


def _margins(
    call: Call, inputs: Inputs, points: np.ndarray, options: dict[str, Any]
) -> tuple[Margin, ...]:
    names, is_tensor = inputs.names, call.function == "t2"
    if is_tensor and len(names) < 2:
        raise UserError(f"it takes two inputs. For one, write s({names[0]}).")
    sides = [[0], [1]] if is_tensor else [list(range(len(names)))]
    bases = options.get("bs", ["cr" if is_tensor else "tp"])
    sizes = options.get("k", [5 if is_tensor else 10 if len(names) == 1 else 30])
    if not {len(bases), len(sizes)} <= {1, len(sides)}:
        raise UserError(f"k and bs take {'one or two values' if is_tensor else 'one value'} each.")
    if "knots" in options and "cc" not in bases:
        raise UserError('knots gives the two ends of a cycle, so it needs bs = "cc".')
    margins = []
    for number, side in enumerate(sides):
        basis, k, own = bases[number % len(bases)], sizes[number % len(sizes)], points[:, side]
        subject = " and ".join(names[axis] for axis in side)
        _refuse_basis(basis, own, subject)
        period = _period(options.get("knots"), own[:, 0], subject) if basis == "cc" else None
        fewest, distinct = len(side) + 2 + (basis == "cc"), len(np.unique(own, axis=0))
        most = MOST_K_OF_A_MARGIN if is_tensor else MOST_K
        if k not in range(fewest, most + 1):
            raise UserError(f"k is a whole number from {fewest} to {most}.")
        if distinct < k:
            remedy = f"Write k = {distinct}"
            if distinct < fewest:
                remedy = "Use a straight line or a category in its place"
            has = "has" if len(side) == 1 else "have"
            raise UserError(
                f"{subject} {has} {counted(distinct, 'distinct value')}, too few for k = {k:g}."
                f" {remedy}."
            )
        margins.append(Margin(basis, int(k), min(most, distinct), period))
    return tuple(margins)


def _refuse_basis(basis: Any, points: np.ndarray, subject: str) -> None:
    if basis not in BASES:
        instead = " For a group, write (1 | GROUP)." if basis == "re" else ""
        raise UserError(f"bs is one of {listing(BASES)}; not '{basis}'.{instead}")
    if points.shape[1] > 1 and basis != "tp":
        raise UserError(f'bs = "{basis}" is for one input. For two, use t2().')
    if points.shape[1] > 1 and np.linalg.matrix_rank(points - points.mean(axis=0)) < 2:
        raise UserError(f"{subject} lie on one line. Keep one of them.")


def _period(ends: list[float] | None, x: np.ndarray, name: str) -> tuple[float, float]:
    if ends is None:
        return float(x.min()), float(x.max())
    if len(ends) != 2 or not -np.inf < ends[0] <= x.min() <= x.max() <= ends[1] < np.inf:
        raise UserError(
            f"knots takes the two ends of the cycle, as in knots = c(0, 24), and {name} must lie"
            f" between them. It runs from {x.min():g} to {x.max():g}."
        )
    return ends[0], ends[1]


def _penalised(margins: tuple[Margin, ...], points: np.ndarray) -> Blocks:
    if len(margins) == 1:
        return margins[0].functions(points)
    pairs = zip(margins, points.T, strict=True)
    return splines.tensor(points, [splines.margin(m.functions(x[:, None]), x) for m, x in pairs])


def _orthogonal(found: Blocks, points: np.ndarray, size: float, keeps_constant: bool) -> Splines:
    """Over the rows, the straight functions get this typical size, and are taken out of the rest.

    Each block is then turned to its principal axes. That leaves its prior as it is, and the data
    nearly independent about its weights.
    """
    values, curved = found.functions.matrix(points), sum(found.blocks)
    change = np.eye(values.shape[1])
    orthonormal, upper = np.linalg.qr(values[:, curved:])
    change[curved:, :curved] = -np.linalg.solve(upper, orthonormal.T @ values[:, :curved])
    change[curved:, curved:] = np.linalg.inv(upper) * size * np.sqrt(len(values))
    for start, stop in pairwise(accumulate(found.blocks, initial=0)):
        block = values @ change[:, start:stop]
        change[:, start:stop] @= np.linalg.eigh(block.T @ block)[1]
    return found.functions.combined(change if keeps_constant else np.delete(change, curved, axis=1))


def _refuse_overlap(
    levels: list[Inputs], points: np.ndarray, straight: np.ndarray, context: Context
) -> None:
    """A slope beside a curve that holds the same line would be set by the two priors alone."""
    multipliers = [level.multiplier(context.table) for level in levels]
    for level, multiplier in zip(levels, multipliers, strict=True):
        if level.level and (np.ptp(points[multiplier > 0], axis=0) == 0).any():
            raise UserError(f"an input does not vary in level {level.level}. Merge or filter it.")
    own = np.hstack([straight * multiplier[:, None] for multiplier in multipliers])
    fixed = np.hstack([rows["x"] for _, rows in context.earlier if "x" in rows])
    if not own.size or not fixed.size:
        return
    angles = np.linalg.svd(np.linalg.qr(fixed).Q.T @ np.linalg.qr(own).Q, compute_uv=False)
    if angles[0] > 1 - 1e-10:
        inputs = levels[0]
        held = inputs.every if inputs.is_by_number else inputs.numbers
        names = " and ".join(variable.name for variable in held)
        raise UserError(
            f"it already holds the straight effect of {names}, and so does another term. Remove"
            " that term. For a curve in each level, write CATEGORY + s(x, by = CATEGORY)."
        )


def _scalars(inputs: Inputs, units: np.ndarray, context: Context) -> tuple[Scalar, ...]:
    """At a block's unit, its functions together have a sizeable spread."""
    shared, own = (f"sds_{stem(context.prefix)}" for stem in (inputs.stem, inputs.own_stem))
    scalars = []
    for number, unit in enumerate(units, 1):
        name = f"{own}[{number}]" if len(units) > 1 else own
        ranks = [[key] for key in dict.fromkeys([name, own, shared])]
        default = rounded("student_t", 3, 0, 2.5 * unit)
        prior = context.book.choose(default, "log", *ranks, classes=["sds"])
        scalars.append(Scalar(name, "log", prior, float(unit)))
    return tuple(scalars)


def _notes(
    call: Call, inputs: Inputs, margins: tuple[Margin, ...], context: Context
) -> tuple[str, ...]:
    notes, text = list[str](), syntax.bare(call)
    if len(inputs.numbers) > len(margins):
        notes += inputs.doubts_on_units(call, context.table)
    for margin, variable in zip(margins, inputs.numbers, strict=False):
        if margin.period and "knots" not in dict(call.named):
            (low, high), x = margin.period, variable.numbers(context.table)
            if not (x % 1).any() and high - low not in USUAL_PERIODS:
                notes.append(
                    f"{text} takes {low:g} and {high:g} for the same point of the cycle. If they"
                    f" are not, give its ends, as in knots = c({low - 0.5:g}, {high + 0.5:g})."
                )
    if inputs.by and inputs.level and not _has_own_means(inputs, context):
        notes.append(
            f"The curves of {text} each average zero, so all levels of {inputs.by.name} get the"
            f" same mean. Unless you mean that, add + {inputs.by.name} to the formula."
        )
    return tuple(notes)


def _has_own_means(inputs: Inputs, context: Context) -> bool:
    assert inputs.by
    products = (product for term, _ in context.earlier for product in term.products())
    used = {name for product in products if len(product) == 1 for name in product[0].columns}
    groupings = filter(None, (term.grouping() for term, _ in context.earlier))
    used |= {name for grouping in groupings for name in grouping.columns}
    return {name.casefold() for name in inputs.by.columns} <= {name.casefold() for name in used}


KINDS = [Smooth]

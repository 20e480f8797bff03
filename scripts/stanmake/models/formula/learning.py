"""From formulas and a table to a model's structure, with its priors chosen."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stanmake.data.expressions import names_in
from stanmake.data.table import Table
from stanmake.errors import UserError, at, listing
from stanmake.models.formula import scales
from stanmake.models.formula.arrangement import ResponseSyntax
from stanmake.models.formula.columns import claims, columns_of
from stanmake.models.formula.families.base import Parameter
from stanmake.models.formula.joint import Joint
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.nonlinear import Nonlinear, target_of
from stanmake.models.formula.nonlinear_priors import scale_from_prior
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import rounded
from stanmake.models.formula.response import Response, Rows, read_response
from stanmake.models.formula.stand_ins import with_gaps_filled
from stanmake.models.formula.structure import Predictor, Structure, TableRows
from stanmake.models.formula.terms import kinds
from stanmake.models.formula.terms.base import Context, Learnt
from stanmake.models.formula.terms.constant import Constant
from stanmake.models.formula.terms.cuts import learn_cuts
from stanmake.models.formula.terms.rescor import Rescor
from stanmake.study.fits import FitSettings

CORRELATED_FAMILIES = ("gaussian", "student")


class ResponseRows(NamedTuple):
    """The rows in which a response and its predictors are known."""

    positions: np.ndarray
    table: Table
    whole: Table
    arrays: TableRows

    def seen(self) -> "ResponseRows":
        """Without the gaps that mi() fills."""
        if "gap" not in self.arrays.response:
            return self
        seen = ~self.arrays.response["gap"]
        return ResponseRows(
            self.positions[seen], self.table.take(seen), self.whole, self.arrays.take(seen)
        )


@dataclass(frozen=True)
class Learner:
    fit: FitSettings
    table: Table
    # Where `table` is a subset, the table that levels and scaling come from.
    whole: Table
    matrices: Mapping[str, str]
    book: PriorBook

    def learn(self, responses: Sequence[ResponseSyntax]) -> tuple[Joint, list[ResponseRows]]:
        correlated = self._correlated(responses)
        learnt = [
            self._response(syntax, syntax.name if len(responses) > 1 else "", correlated)
            for syntax in responses
        ]
        structures, rows = _joined([s for s, _ in learnt], [own for _, own in learnt], self.book)
        rescor = None
        if correlated:
            is_student = any(r.family.name == "student" for r in responses if r.name in correlated)
            rescor = Rescor.between(correlated, "nu" if is_student else "", self.book)
        joint = Joint.of(structures, rescor)
        for structure in (s for s in joint.structures if s.tie and joint.is_correlated(s)):
            raise UserError(f"{structure.name} cannot have both ar() and rescor. Keep one.")
        _check_names(joint)
        return joint, rows

    def _correlated(self, responses: Sequence[ResponseSyntax]) -> list[str]:
        """A study's `rescor` leaves its models of one response as they are."""
        if not self.fit.settings.rescor or len(responses) == 1:
            return []
        chosen = [r for r in responses if r.family.name in CORRELATED_FAMILIES]
        with at(self.fit.locate("rescor")):
            if len(chosen) < 2 or len({response.family for response in chosen}) > 1:
                raise UserError(
                    "rescor needs two or more responses that are all gaussian, or all student. "
                    "For others, give each row an effect in each formula: (1 | p | row)."
                )
            for response in chosen:
                if others := sorted(response.formula.additions.keys() - {"se"}):
                    raise UserError(f"{response.name} cannot have {others[0]}() with rescor.")
                if response.fills_gaps:
                    raise UserError(f"{response.name} cannot have mi() with rescor.")
                if "nu" in response.further:
                    raise UserError("correlated responses share one nu, which has no formula.")
        return [response.name for response in chosen]

    def _rows(self, syntax: ResponseSyntax, table: Table) -> tuple[np.ndarray, Table, np.ndarray]:
        """Which rows a response has; those rows; and in which of them its value is a stand-in."""
        columns = columns_of(syntax, list(table.frame))
        known = table.frame[list(map(table.find, columns.needed))].notna().all(axis=1).to_numpy()
        table = with_gaps_filled(table.take(known), columns.filled)
        gaps = np.zeros(len(table), dtype=bool)
        if syntax.fills_gaps:
            own = [table.find(name) for name in names_in(syntax.formula.left, list(table.frame))]
            gaps = table.frame[own].isna().any(axis=1).to_numpy()
        if (~gaps).sum() < 2:
            raise UserError(f"under 2 rows have {syntax.name} and its predictors. Check the data.")
        if gaps.any():
            # The seen values over again, which leaves the scale of default priors as it is.
            source = np.arange(len(table))
            source[gaps] = np.resize(source[~gaps], gaps.sum())
            filled = {name: table.frame[name].to_numpy()[source] for name in own}
            table = table.holding(table.frame.assign(**filled))
        return known, table, gaps

    def _response(
        self, syntax: ResponseSyntax, name: str, correlated: Sequence[str]
    ) -> tuple[Structure, ResponseRows]:
        known, table, gaps = self._rows(syntax, self.table)
        whole = table if self.whole is self.table else self._rows(syntax, self.whole)[1]
        settings = self.fit.settings
        response, rows = read_response(syntax.formula, syntax.family, table, whole, settings)
        if syntax.fills_gaps:
            rows["gap"] = gaps
        if "sigma" in syntax.further and not response.has_sigma:
            raise UserError(
                "se() takes the place of sigma. To have both, write se(..., sigma = TRUE)."
            )
        nonlinear = None
        if syntax.nonlinear:
            _refuse_nonlinear(response)
            right, names = syntax.formula.right, list(syntax.nonlinear)
            nonlinear = Nonlinear.learn(right, syntax.link, names, whole, settings.center)
            rows |= nonlinear.rows(table)
        of_mean = Context(
            target=name or "mu",
            parameter="mu",
            link=syntax.link,
            formula=syntax.formula,
            products=[],
            table=table,
            whole=whole,
            every_row=self.table,
            positions=np.flatnonzero(known),
            settings=settings,
            matrices=self.matrices,
            book=self.book,
            scale=scales.mean_scale(response, rows, syntax.link),
            response=response,
            y=rows["y"],
            gaps=rows.get("gap"),
            taken=frozenset(_named(parameter.name, name) for parameter in response.parameters),
        )
        # The mean comes last, so that its coefficients give way where a name is taken.
        contexts = [*_further(syntax, of_mean, rows, name), *_of_means(syntax, of_mean, rows, name)]
        predictors, term_rows = _learn_predictors(contexts)
        constants = tuple(
            self._constant(p, response, rows, "" if p.name == "nu" and name in correlated else name)
            for p in response.parameters
            if p.name not in syntax.further
        )
        cuts = learn_cuts(response, rows, self.book, _named("cut", name))
        predictors.sort(key=lambda predictor: not predictor.is_of_mean)
        structure = Structure(
            response, tuple(predictors), (*constants, *cuts), nonlinear, name, syntax.texts
        )
        if name in correlated:
            rows["position"] = np.flatnonzero(known)
        arrays = TableRows(rows, term_rows)
        return structure, ResponseRows(np.flatnonzero(known), table, whole, arrays)

    def _constant(self, parameter: Parameter, response: Response, rows: Rows, of: str) -> Constant:
        name, start = _named(parameter.name, of), float(_start(parameter, response, rows))
        default = parameter.default or rounded("student_t", 3, 0, start)
        prior = self.book.choose(
            default, parameter.link, [name], classes=[parameter.name] if of else []
        )
        scalar = Scalar(name, parameter.link, prior, start)
        return Constant(key=name, parameter=parameter.name, scalars=(scalar,))


def _named(parameter: str, response: str) -> str:
    return f"{parameter}_{response}" if response else parameter


def _further(syntax: ResponseSyntax, of_mean: Context, rows: Rows, name: str) -> Iterator[Context]:
    parameters = {p.name: p for p in (*of_mean.response.parameters, *syntax.family.optional)}
    for own, formula in syntax.further.items():
        link = parameters[own].link
        start = LINKS[link].forward(_start(parameters[own], of_mean.response, rows))
        yield replace(
            of_mean,
            target=_named(own, name),
            parameter=own,
            link=link,
            formula=formula,
            scale=scales.Scale(float(start), 1),
        )


def _of_means(syntax: ResponseSyntax, of_mean: Context, rows: Rows, name: str) -> Iterator[Context]:
    """One for the mean; or one for each non-linear parameter, or for each level but the base."""
    levels = of_mean.response.levels[1:] if syntax.family.is_stacked else ()
    if not (syntax.nonlinear or levels):
        yield of_mean
    for number, own in enumerate(syntax.nonlinear or levels):
        # The name mu would leave its parameters with no prefix.
        target = f"{name}_{own}" if name else "mu_" if own == "mu" else own
        context = replace(of_mean, target=target, parameter=target_of(number))
        if syntax.nonlinear:
            context = replace(context, formula=syntax.nonlinear[own], link="identity")
            context = replace(context, scale=scale_from_prior(context, list(syntax.nonlinear)))
        else:
            scale = scales.mean_scale(of_mean.response, rows, syntax.link, level=number + 1)
            context = replace(context, scale=scale)
        yield context


def _refuse_nonlinear(response: Response) -> None:
    if response.outcomes:
        raise UserError(f"{response.family.name} cannot have a non-linear formula.")


def _learn_predictors(contexts: Sequence[Context]) -> tuple[list[Predictor], dict[str, Rows]]:
    predictors, term_rows = list[Predictor](), dict[str, Rows]()
    for context in contexts:
        taken = {row.parameter for p in predictors for t in p.terms for row in t.prior_rows()}
        learnt = _learn_terms(replace(context, taken=context.taken | taken))
        learnt.sort(key=lambda pair: pair[0].position)
        predictors.append(Predictor(context.parameter, context.link, tuple(t for t, _ in learnt)))
        term_rows |= {term.key: own_rows for term, own_rows in learnt}
    return predictors, term_rows


def _learn_terms(context: Context) -> list[Learnt]:
    calls, products = claims(context.formula)
    context = replace(context, products=products)
    for name, kind in kinds().items():
        context = replace(context, earlier=(*context.earlier, *kind.learn(calls[name], context)))
    return list(context.earlier)


def _joined(
    structures: list[Structure], rows: list[ResponseRows], book: PriorBook
) -> tuple[list[Structure], list[ResponseRows]]:
    """Lets each kind of term join up those of its own that stand in different formulas."""
    learnt = [
        (term, own.arrays.terms[term.key])
        for structure, own in zip(structures, rows, strict=True)
        for predictor in structure.predictors
        for term in predictor.terms
    ]
    for kind in kinds().values():
        learnt = kind.join(learnt, book)
    after = {pair[0].key: pair for pair in learnt}

    def renewed(structure: Structure) -> Structure:
        predictors = (
            replace(p, terms=tuple(after[term.key][0] for term in p.terms))
            for p in structure.predictors
        )
        return replace(structure, predictors=tuple(predictors))

    def with_arrays(own: ResponseRows) -> ResponseRows:
        terms = {key: after[key][1] for key in own.arrays.terms}
        return own._replace(arrays=TableRows(own.arrays.response, terms))

    return list(map(renewed, structures)), list(map(with_arrays, rows))


def _start(parameter: Parameter, response: Response, rows: Rows) -> np.ndarray:
    if parameter.default is None:
        return np.array(scales.spread(response, rows))
    return LINKS[parameter.link].inverse(np.array(parameter.start, dtype=float))


def _check_names(joint: Joint) -> None:
    names = [c.name for c in joint.coefficients] + [s.name for s in joint.scalars]
    if not names:
        raise UserError("this model has nothing to estimate. Remove the 0 or -1.")
    predictors = [p.name for structure in joint.structures for p in structure.predictors]
    for listed in (predictors, names):
        if twice := [name for name, count in Counter(listed).items() if count > 1]:
            raise UserError(f"{listing(twice)} would stand twice in the model. Remove one term.")

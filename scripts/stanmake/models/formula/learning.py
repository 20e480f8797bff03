"""From formulas and a table to a model's structure, with its priors chosen."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stanmake.data.expressions import names_in
from stanmake.data.nodes import Call
from stanmake.data.table import Table
from stanmake.errors import UserError, at, listing, suggest
from stanmake.models.formula import scales, syntax
from stanmake.models.formula.additions import read_additions
from stanmake.models.formula.families import find_family
from stanmake.models.formula.families.base import Family, Parameter
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import rounded
from stanmake.models.formula.response import Response, Rows, read_response
from stanmake.models.formula.structure import Predictor, Structure, TableRows
from stanmake.models.formula.terms import kinds
from stanmake.models.formula.terms.base import Context, Learnt
from stanmake.models.formula.terms.constant import Constant
from stanmake.study.fits import FitSettings


def claims(formula: syntax.FormulaSyntax) -> tuple[dict[str, list[Call]], list[syntax.Term]]:
    """Each kind of term's calls, and the products that are left for the coefficients."""
    calls, products = {}, formula.terms
    for name, kind in kinds().items():
        calls[name], products = kind.claim(products)
    return calls, products


def formula_columns(fit: FitSettings, known: list[str]) -> tuple[list[str], list[str]]:
    """The columns that a model reads: those that may have no gap, and an interval's upper end."""
    needed, optional = list[str](), list[str]()
    for number, formula in enumerate(syntax.read_formulas(fit.settings.formula or [])):
        calls, products = claims(formula)
        trees = [] if number else [formula.left]
        trees += [node for product in products for node in product]
        for name, own in calls.items():
            trees += [tree for call in own for tree in kinds()[name].reads(call)]
        needed += [name for tree in trees for name in names_in(tree, known)]
        for name, addition in read_additions(formula).items():
            (optional if name == "y2" else needed).extend(names_in(addition, known))
    return list(dict.fromkeys(needed)), optional


def learn_structure(
    fit: FitSettings, table: Table, whole: Table, matrices: Mapping[str, str], book: PriorBook
) -> tuple[Structure, TableRows]:
    settings = fit.settings
    family, link = _family_and_link(fit)
    main, *further = syntax.read_formulas(settings.formula or [])
    response, rows = read_response(main, family, table, whole, settings)
    parameters = {parameter.name: parameter for parameter in response.parameters}
    of_mean = Context(
        target="mu",
        link=link,
        formula=main,
        products=[],
        table=table,
        whole=whole,
        settings=settings,
        matrices=matrices,
        book=book,
        scale=scales.mean_scale(response, rows, link),
        response=response,
        y=rows["y"],
        taken=frozenset(parameters),
    )
    predictors, term_rows = list[Predictor](), dict[str, Rows]()
    # The mean comes last, so that its coefficients give way where a name is taken.
    for formula in [*further, main]:
        taken = {row.parameter for p in predictors for t in p.terms for row in t.prior_rows()}
        context = replace(of_mean, formula=formula, taken=of_mean.taken | taken)
        if formula is not main:
            parameter = parameters.pop(_target(formula, response, parameters))
            start = LINKS[parameter.link].forward(_start(parameter, response, rows))
            scale = scales.Scale(float(start), 1)
            context = replace(context, target=parameter.name, link=parameter.link, scale=scale)
        learnt = sorted(_learn_terms(context), key=lambda pair: pair[0].position)
        predictors.append(Predictor(context.target, context.link, tuple(t for t, _ in learnt)))
        term_rows |= {term.key: own_rows for term, own_rows in learnt}
    constants = tuple(_constant(p, response, rows, book) for p in parameters.values())
    structure = Structure(response, (predictors[-1], *predictors[:-1]), constants)
    _check_names(structure)
    return structure, TableRows(rows, term_rows)


def _family_and_link(fit: FitSettings) -> tuple[Family, str]:
    with at(fit.locate("family")):
        family = find_family(fit.settings.family)
    link = fit.settings.link or family.links[0]
    if link not in family.links:
        with at(fit.locate("link")):
            raise UserError(f"{family.name} has no link '{link}'. Choose: {listing(family.links)}.")
    return family, link


def _target(
    formula: syntax.FormulaSyntax, response: Response, free: Mapping[str, Parameter]
) -> str:
    name, family = syntax.bare(formula.left), response.family
    if name == "sigma" and not response.has_sigma:
        raise UserError("se() takes the place of sigma. To have both, write se(..., sigma = TRUE).")
    if name not in free or formula.additions:
        raise UserError(
            f"a further formula is for another parameter of {family.name}, once each; "
            f"'{name}' is not one. {suggest(name, free)} "
            "Several responses need your own Stan program."
        )
    return name


def _learn_terms(context: Context) -> tuple[Learnt, ...]:
    calls, products = claims(context.formula)
    context = replace(context, products=products)
    for name, kind in kinds().items():
        context = replace(context, earlier=(*context.earlier, *kind.learn(calls[name], context)))
    return context.earlier


def _start(parameter: Parameter, response: Response, rows: Rows) -> np.ndarray:
    if parameter.default is None:
        return np.array(scales.spread(response, rows))
    return LINKS[parameter.link].inverse(np.array(parameter.start, dtype=float))


def _constant(parameter: Parameter, response: Response, rows: Rows, book: PriorBook) -> Constant:
    name, start = parameter.name, float(_start(parameter, response, rows))
    default = parameter.default or rounded("student_t", 3, 0, start)
    prior = book.choose(default, parameter.link, [name])
    return Constant(key=name, scalars=(Scalar(name, parameter.link, prior, start),))


def _check_names(structure: Structure) -> None:
    names = [c.name for c in structure.coefficients] + [s.name for s in structure.scalars]
    if not names:
        raise UserError("this model has nothing to estimate. Remove the 0 or -1.")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{listing(twice)} would stand twice in the model. Remove one term.")

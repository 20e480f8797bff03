"""A formula model put together: its response, linear predictors, parameters and priors."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stanmake.data.expressions import names_in
from stanmake.data.table import Table
from stanmake.errors import UserError, at, listing, suggest
from stanmake.models.base import Draws
from stanmake.models.formula import scales
from stanmake.models.formula.families import find_family
from stanmake.models.formula.families.base import Parameter, Values
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.predictor import Predictor, Scale
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import POSITIVE, Prior, rounded
from stanmake.models.formula.response import Response, Rows, read_additions
from stanmake.models.formula.syntax import (
    BARS,
    FormulaSyntax,
    bare,
    claim,
    read_formulas,
    read_groups,
)
from stanmake.study.fits import FitSettings

MOST_NOISY_ROWS = 20_000


@dataclass(frozen=True)
class Scalar:
    """A parameter outside the linear predictors. `start` is a first guess on the link scale."""

    name: str
    link: str
    prior: Prior
    start: float = 0.0
    reported: bool = True


def formula_columns(fit: FitSettings, known: list[str]) -> tuple[list[str], list[str]]:
    """The columns that a model reads: those that may have no gap, and an interval's upper end."""
    needed, optional = list[str](), list[str]()
    for number, syntax in enumerate(read_formulas(fit.settings.formula or [])):
        bars, terms = claim(syntax.terms, *BARS)
        groups = [group for bar in bars for group in read_groups(bar)]
        terms += [term for group in groups for term in group.terms]
        nodes = [node for term in terms for node in term]
        for node in nodes if number else [syntax.left, *nodes]:
            needed += names_in(node, known)
        needed += [column for group in groups for column in group.columns]
        for name, addition in read_additions(syntax).items():
            (optional if name == "y2" else needed).extend(names_in(addition, known))
    return list(dict.fromkeys(needed)), optional


class Structure:
    def __init__(self, fit: FitSettings, table: Table, matrices: Mapping[str, str]) -> None:
        settings = fit.settings
        with at(fit.locate("family")):
            self.family = find_family(settings.family)
        self.link = settings.link or self.family.links[0]
        with at(fit.locate("link")):
            if self.link not in self.family.links:
                choices = listing(self.family.links)
                raise UserError(f"{self.family.name} has no link '{self.link}'. Choose: {choices}.")
        self.formulas = list(settings.formula or [])
        main, *further = read_formulas(self.formulas)
        self.response = Response(main, self.family, table, settings)
        self.is_ordinal = self.family.name == "cumulative"
        known = {"sigma"} if "se" in self.response.rows else set()
        parameters = {p.name: p for p in self.family.parameters if p.name not in known}
        self.predictors = [
            Predictor("mu", self.link, main, table, settings, matrices, self.is_ordinal)
        ]
        for syntax in further:
            link = self._modelled(syntax, parameters).link
            self.predictors.append(
                Predictor(bare(syntax.left), link, syntax, table, settings, matrices)
            )
        self._lay_out()
        self._read_noise(table)
        book = PriorBook(fit.prior_layers)
        self._choose_priors(book, parameters)
        self.prior_keys = list(book.valid)
        self.rows: Rows = self.response.rows | self.predictor_rows()
        if self.noisy:
            self.rows["row"] = np.arange(len(table))

    def _modelled(self, syntax: FormulaSyntax, parameters: dict[str, Parameter]) -> Parameter:
        free = [name for name in parameters if name not in (p.target for p in self.predictors)]
        if bare(syntax.left) not in free or syntax.additions:
            raise UserError(
                f"a further formula is for another parameter of {self.family.name}, once each; "
                f"'{bare(syntax.left)}' is not one. {suggest(bare(syntax.left), free)} "
                "Several responses need your own Stan program."
            )
        return parameters[bare(syntax.left)]

    def _lay_out(self) -> None:
        self.groups = [term for predictor in self.predictors for term in predictor.groups]
        self.coefficient_count = self.block_count = self.effect_count = self.cor_count = 0
        for predictor in self.predictors:
            predictor.first_coefficient = self.coefficient_count
            self.coefficient_count += len(predictor.columns)
        for term in self.groups:
            term.first_block, term.first_effect = self.block_count, self.effect_count
            term.first_cor = self.cor_count
            self.block_count += len(term.terms)
            self.effect_count += len(term.terms) * len(term.levels)
            self.cor_count += len(term.pairs)

    def _read_noise(self, table: Table) -> None:
        self.noisy = self.predictors[0].noisy
        if self.noisy and len(table) > MOST_NOISY_ROWS:
            raise UserError(
                f"me() has a parameter for each row, so takes {MOST_NOISY_ROWS:,} at most."
            )
        self.seen = [variable.expression.numbers(table) for variable in self.noisy.values()]
        self.noise = [error.numbers(table) for error in self.predictors[0].errors]
        for noise, variable in zip(self.noise, self.noisy.values(), strict=True):
            table.refuse(noise < 0, f"the error of {variable.name} is negative. Give its sd.")

    def _choose_priors(self, book: PriorBook, parameters: dict[str, Parameter]) -> None:
        group_names = [n for term in self.groups for n in (*term.names("sd"), *term.cor_names())]
        taken = {*parameters, *group_names}
        mean, *further = self.predictors
        for predictor in further:
            start = self._start(parameters.pop(predictor.target)) - predictor.offset.mean()
            predictor.choose_priors(book, Scale(start, 1), taken)
        taken |= {name for predictor in further for name in predictor.names}
        mean.choose_priors(book, scales.mean_scale(self.response, self.link, mean.offset), taken)
        self.scalars = [
            Scalar(name, "log", prior)
            for term in self.groups
            for name, prior in zip(term.names("sd"), term.sd_priors, strict=True)
        ]
        for name, parameter in parameters.items():
            default = parameter.default or rounded("student_t", 3, 0, scales.spread(self.response))
            prior = book.choose(default, parameter.link, [name])
            self.scalars.append(Scalar(name, parameter.link, prior, self._start(parameter)))
        self.constants = {name: self.block_count + k for k, name in enumerate(parameters)}
        self.threshold_priors: list[Prior] = []
        if self.is_ordinal:
            self._add_thresholds(book)
        self.first_noisy_scalar = len(self.scalars)
        for variable, seen in zip(self.noisy.values(), self.seen, strict=True):
            for name, link, arguments, start in (
                ("meanme", "identity", (3, seen.mean(), 2.5 * seen.std()), seen.mean()),
                ("sdme", "log", (3, 0, 2.5 * seen.std()), np.log(seen.std())),
            ):
                name = f"{name}_{variable.name}"
                prior = book.choose(rounded("student_t", *arguments), link, [name])
                self.scalars.append(Scalar(name, link, prior, start))
        names = [n for p in self.predictors for n in p.names] + [s.name for s in self.scalars]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise UserError(f"{listing(twice)} would stand twice in the model. Remove one term.")

    def _start(self, parameter: Parameter) -> float:
        return parameter.start if parameter.default else float(np.log(scales.spread(self.response)))

    def _add_thresholds(self, book: PriorBook) -> None:
        mean = self.predictors[0]
        shares = np.cumsum(np.bincount(self.response.rows["y"].astype(int))[1:])
        guesses = LINKS[self.link].forward(shares[:-1] / shares[-1])
        mean.start[0] = guesses[0] + mean.offset.mean()
        for number, gap in enumerate(np.diff(guesses), 2):
            self.scalars.append(Scalar(f"gap {number}", "log", Prior("flat"), np.log(gap), False))
            default = rounded("student_t", 3, 0, 2.5)
            prior = book.choose(default, "identity", *mean.intercept_keys(number))
            self.threshold_priors.append(prior)
        priors = [mean.priors[0], *self.threshold_priors]
        if len({prior.given for prior in priors}) > 1 or any(p.name in POSITIVE for p in priors):
            raise UserError(
                "give every threshold a prior that allows negative values, or none. "
                "The key Intercept sets all of them."
            )

    @property
    def priors(self) -> list[Prior]:
        """Those of the coefficients, of the scalars, and of any thresholds after the first."""
        coefficients = [prior for predictor in self.predictors for prior in predictor.priors]
        return coefficients + [scalar.prior for scalar in self.scalars] + self.threshold_priors

    def predictor_rows(self, table: Table | None = None) -> Rows:
        parts = (predictor.rows(self.effect_count, table) for predictor in self.predictors)
        return {name: values for part in parts for name, values in part.items()}

    def steps(self, scalars: np.ndarray) -> np.ndarray:
        """Each threshold's distance from the first."""
        gaps = scalars[self.block_count : self.block_count + len(self.threshold_priors)]
        return np.concatenate([np.zeros((1, scalars.shape[1])), np.cumsum(gaps, axis=0)])

    def values(self, rows: Rows, draws: Draws) -> Values:
        coefficients = draws["coefficients"]
        etas = {p.target: p.eta(rows, coefficients, draws["effects"]) for p in self.predictors}
        for number, k in enumerate(self.noisy if "row" in rows else []):
            seen = self.seen[number]
            true = draws["latent"][number * len(seen) + rows["row"]]
            etas["mu"] += coefficients[k] * (true - seen[rows["row"], None])
        return self.values_from(rows, etas, draws["scalars"])

    def values_from(self, rows: Rows, etas: dict[str, np.ndarray], scalars: np.ndarray) -> Values:
        others = {name: scalars[None, index] for name, index in self.constants.items()}
        others |= {p.target: LINKS[p.link].inverse(etas[p.target]) for p in self.predictors[1:]}
        for column, name in (("trials", "trials"), ("se", "sigma")):
            if column in rows:
                others[name] = rows[column][:, None]
        if self.is_ordinal:
            others["steps"] = self.steps(scalars)[:, None]
        return Values(self.link, etas["mu"], **others)


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    return {name: values[chosen] for name, values in rows.items()}

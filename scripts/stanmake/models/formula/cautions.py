"""What a formula model's data cannot settle. It is refused where there would be no posterior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from stanmake.data.levels import combine, label
from stanmake.data.nodes import Call, Node, function_name
from stanmake.data.table import Table
from stanmake.errors import UserError, counted, listing
from stanmake.models.evidence import Caution
from stanmake.models.formula import identification, separation
from stanmake.models.formula.group_syntax import read_groups
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.priors import Prior
from stanmake.models.formula.structure import Structure, TableRows
from stanmake.models.formula.syntax import BARS, bare, read_formulas, summands
from stanmake.models.formula.terms.areas import Areas
from stanmake.models.formula.terms.coefficients import Coefficients
from stanmake.models.formula.terms.group import Group

# Residuals as a share of the response's spread: rounding in a file, and too small to be noise.
EXACT = 1e-9
NEARLY_EXACT = 1e-6
MOST_TERMS_NAMED = 3
LONGEST_FORMULA = 150


def cautions(
    structure: Structure, rows: TableRows, table: Table, fitted: np.ndarray, formula: str
) -> list[Caution]:
    if not (counting := _counting(rows, fitted)).all():
        rows, table = rows.take(counting), table.take(counting)
    return _Scrutiny(structure, rows, table, formula).cautions() if len(table) else []


def unestimable(structure: Structure, rows: TableRows, fitted: np.ndarray) -> list[str]:
    """With all rows, a model that had any would have been refused."""
    names, counting = [], _counting(rows, fitted)
    for term in (p.coefficients for p in structure.predictors if not counting.all()):
        lost = identification.unestimable(rows.terms[term.key]["x"][counting], term.to_reported)
        names += [term.coefficients[k].name for k in np.flatnonzero(lost)]
    return names


def _counting(rows: TableRows, fitted: np.ndarray) -> np.ndarray:
    return fitted & (rows.response.get("weights", 1) > 0) & (rows.response.get("trials", 1) > 0)


@dataclass
class _Scrutiny:
    """Of the rows that count in the fit."""

    structure: Structure
    rows: TableRows
    table: Table
    formula: str

    def cautions(self) -> list[Caution]:
        every = separation.sided(self.structure, self.rows.response)
        return [
            *(caution for sided in every for caution in self._separation(sided)),
            *self._exact_fit(),
            *self._row_effects(),
            *self._lone_areas(),
            *self._twin_groups(),
        ]

    def _separation(self, sided: separation.Sided) -> Iterator[Caution]:
        term, sides = sided.predictors[0].coefficients, sided.sides
        x = self.rows.terms[term.key]["x"]
        if (direction := separation.separating(x, sides)) is None:
            return
        terms, moves = _fewest_terms(term, x, sides, direction)
        fixed = (predictor.coefficients for predictor in sided.predictors)
        pairs = [pair for t in fixed for pair in zip(t.coefficients, t.design.columns, strict=True)]
        own = [c for c, column in pairs if column.term in terms] or [c for c, _ in pairs]
        cause = self._separated_rows(sided.subject, term, terms, np.abs(moves) > 0.01)
        flat = [k for k, coefficient in enumerate(term.coefficients) if coefficient.prior.is_flat]
        if flat and separation.separating(x[:, flat], sides) is not None:
            names = listing(term.coefficients[k].name for k in flat)
            raise UserError(
                f"{cause} (separation), so with a flat prior there is no posterior. "
                f"Remove the flat prior on {names}."
            )
        prior = own[0].prior.in_place_of or own[0].prior
        # The default's scale is that of 2.5 sizeable effects.
        firmer = f"normal(0, {prior.arguments[-1] / 2.5:.2g})" if prior.arguments else prior
        text = (
            f"{cause} (separation). The data set no limit to the size of "
            f"{listing((c.name for c in own), 4)}, so that comes from the prior: report the "
            "direction alone. To see by how much, add "
            f'sensitivity: {{firmer: {{priors: {{"{own[0].name}": "{firmer}"}}}}}}'
        )
        involved = [c.name for c, column in pairs if column.term in terms or not column.variables]
        subject = ", ".join(terms) or own[0].name
        yield Caution("separation", subject, text, tuple(involved))

    def _separated_rows(
        self, response: str, term: Coefficients, terms: list[str], moved: np.ndarray
    ) -> str:
        if not terms:
            return f"{response} is at the same end of its range in every row"
        variables = {v.name: v for c in term.design.columns if c.term in terms for v in c.variables}
        if not all(variable.levels for variable in variables.values()):
            verb = "predicts" if len(terms) == 1 else "together predict"
            where = "every row" if moved.all() else counted(int(moved.sum()), "row")
            return f"{listing(terms, 4)} {verb} {response} without error in {where}"
        rows = self.table.take(moved)
        values = {name: variable.expression.values(rows) for name, variable in variables.items()}
        first = combine(values.values())[1]
        cells = [" and ".join(f"{n} {label(v[row])}" for n, v in values.items()) for row in first]
        return (
            f"{response} is at one end of its range in all {counted(len(rows), 'row')} with "
            f"{listing(cells, 4)}"
        )

    def _exact_fit(self) -> Iterator[Caution]:
        """With no noise left, the likelihood grows without limit as the spread shrinks."""
        structure, rows = self.structure, self.rows.response
        response, mean = structure.response, structure.mean
        if response.family.support.discrete or "se" in rows or not response.parameters:
            return
        if not structure.is_linear:
            return
        y, kept = rows["y"], ~np.isin(rows["y"], response.family.atoms)
        is_censored = "censored" in rows and rows["censored"].any()
        if is_censored:
            kept &= ~rows["censored"]
        if not kept.any():
            return
        chosen: slice | np.ndarray = slice(None) if kept.all() else kept
        offsets = sum(self.rows.terms[term.key].get("offsets", 0 * y) for term in mean.terms)
        with np.errstate(all="ignore"):
            eta = LINKS[mean.link].forward(response.family.like_mu(y[chosen]))
        spread = float(eta.std())
        if not 0 < spread < np.inf:
            return
        eta = eta - np.ravel(offsets)[chosen]
        x = self.rows.terms[mean.coefficients.key]["x"][chosen]
        count = rows["weights"][chosen].sum() if "weights" in rows else len(eta)
        for group in [None, *filter(_has_intercepts, mean.groups)]:
            levels = self._levels(group)[chosen] if group else None
            if found := identification.exact_misfit(x, eta, levels, NEARLY_EXACT * spread):
                residual, rank, coefficients = found
                is_exact = residual <= EXACT * spread and not is_censored
                if count - rank >= 1:
                    shares = np.abs(mean.coefficients.to_reported @ coefficients) * x.std(axis=0)
                    yield self._no_noise(group, shares > 1e-4 * spread, is_exact, count - rank)
                    return
                if group is None:
                    yield self._saturated(len(eta))
                    return

    def _no_noise(
        self, group: Group | None, is_used: np.ndarray, is_exact: bool, spare_rows: float
    ) -> Caution:
        response, columns = self.structure.response, self.structure.mean.coefficients.design.columns
        spread = self._reported(response.parameters[0].name)
        terms = list(dict.fromkeys(columns[k].term for k in np.flatnonzero(is_used)))
        sources = listing([*terms, *([group.name] if group else [])], 4) or "the offset"
        cause = (
            f"{response.text} is fitted {'exactly' if is_exact else 'all but exactly'} by "
            f"{sources}, which leaves no noise to estimate {spread} from."
        )
        if group:
            remedy = (
                f"If it was measured once for each {group.name}, keep one row of each, with"
                " aggregate under prepare, and drop the group"
            )
            remedy += self._without(partial(_is_group, group))
        else:
            remedy = f"If {response.text} was worked out from {sources}, or the reverse, drop that"
            remedy += self._without(lambda node: bare(node) in terms)
        priors = [s.prior for s in self.structure.scalars if s.name == spread]
        if (
            is_exact
            and spread == self._reported("sigma")
            and any(_lets_collapse(p, spare_rows) for p in priors)
        ):
            raise UserError(f"{cause} {remedy}")
        return Caution("unidentified", spread, f"{cause} {remedy}", (spread,))

    def _saturated(self, rows: int) -> Caution:
        term = self.structure.mean.coefficients
        spread = self._reported(self.structure.response.parameters[0].name)
        text = (
            f"there are {counted(len(term.coefficients), 'coefficient')} for "
            f"{counted(rows, 'row')}, so none is left to estimate {spread} from, and every "
            "interval rests on its prior. Drop an interaction or a predictor."
        )
        return Caution("unidentified", spread, text, (spread, *(c.name for c in term.coefficients)))

    def _row_effects(self) -> Iterator[Caution]:
        structure, rows = self.structure, self.rows.response
        sigma = self._reported("sigma")
        has_sigma = any(scalar.name == sigma for scalar in structure.scalars)
        is_single = "trials" in rows and rows["trials"].max() == 1
        is_choice = structure.response.levels or structure.family.support.high == 1 or is_single
        is_choice = is_choice and structure.family.support.discrete
        if not structure.is_linear or not (has_sigma or is_choice):
            return
        if rows.get("weights", np.ones(1)).min() >= 2:
            return
        for group in (
            g for g in structure.mean.groups if g.root is None and g.membership.width == 1
        ):
            levels, slopes = self._levels(group), self.rows.terms[group.key]["slope"]
            if not identification.mimics_noise(levels, slopes, group.joint.correlated):
                continue
            sds, most = group.names("sd"), int(np.bincount(levels).max())
            loss = f"told from {sigma}: the data give only their combined size"
            if not has_sigma:
                loss = "told from chance: the data cannot show how much rows differ"
            remedy = "Drop the group" + self._without(partial(_is_group, group))
            if most > 1:
                remedy = f"Keep only (1 | {group.name})."
            text = (
                f"each {group.name} has {'one row' if most == 1 else f'at most {most} rows'}, so "
                f"{listing(sds, 4)} cannot be {loss}. {remedy}"
            )
            yield Caution("unidentified", sds[0], text, (*sds, *group.cor_names(), sigma))

    def _lone_areas(self) -> Iterator[Caution]:
        sigma, structure = self._reported("sigma"), self.structure
        if not structure.is_linear or all(scalar.name != sigma for scalar in structure.scalars):
            return
        for term in (term for term in structure.mean.terms if isinstance(term, Areas)):
            levels = self.rows.terms[term.key]["level"][:, 0]
            if np.bincount(levels, self.rows.response.get("weights")).max() <= 1:
                sd, share = (scalar.name for scalar in term.scalars)
                text = (
                    f"each {term.name} has one row, so {sigma} cannot be told from the part of "
                    f"{sd} that is not spatial. The other estimates allow for both. Of these, "
                    f"report just the spatial part's sd, {sd} * sqrt({share})."
                )
                yield Caution("unidentified", sd, text, (sd, share, sigma))

    def _twin_groups(self) -> Iterator[Caution]:
        """Two terms that give each level an intercept of its own."""
        for predictor in self.structure.predictors:
            groups = list(filter(_has_intercepts, predictor.groups))
            columns = predictor.coefficients.design.columns
            single = (column.variables[0] for column in columns if len(column.variables) == 1)
            categories = {variable.name: variable for variable in single if variable.levels}
            for group in groups:
                for name, variable in categories.items():
                    if len(variable.levels or ()) == len(group.levels) and identification.are_alike(
                        self._levels(group), variable.codes(self.table)
                    ):
                        yield self._twin(group, f"the predictor {name}", ())
            for one, other in combinations((g for g in groups if g.root is None), 2):
                if len(one.levels) == len(other.levels) and identification.are_alike(
                    self._levels(one), self._levels(other)
                ):
                    yield self._twin(other, one.name, (one.names("sd")[0],))

    def _twin(self, group: Group, twin: str, others: tuple[str, ...]) -> Caution:
        sd = group.names("sd")[0]
        text = (
            f"the group {group.name} splits the rows just as {twin} does, so the data cannot "
            f"settle {sd}. Drop one of them{self._without(partial(_is_group, group))}"
        )
        return Caution("unidentified", sd, text, (sd, *others))

    def _reported(self, parameter: str) -> str:
        return f"{parameter}_{self.structure.name}" if self.structure.name else parameter

    def _levels(self, group: Group) -> np.ndarray:
        return self.rows.terms[group.key]["level"][:, 0]

    def _without(self, is_dropped: Callable[[Node], bool]) -> str:
        """The end of a sentence: the formula less some summands, if it has them as such."""
        if len(self.formula) > LONGEST_FORMULA or self.formula.count("~") != 1:
            return "."
        added = summands(read_formulas([self.formula])[0].right)
        kept = [node for node in added if not is_dropped(node)]
        if len(kept) == len(added):
            return "."
        texts = [f"({bare(n)})" if function_name(n) in BARS else str(n) for n in kept]
        return f": {self.formula.partition('~')[0].strip()} ~ {' + '.join(texts) or 1}"


def _has_intercepts(group: Group) -> bool:
    """Whether it gives each row the intercept of one level."""
    return not (group.membership.is_multiple or group.design.columns[0].variables)


def _is_group(group: Group, node: Node) -> bool:
    if not isinstance(node, Call) or node.function not in BARS:
        return False
    return [read.columns for read in read_groups(node)] == [group.columns]


def _lets_collapse(prior: Prior, spare_rows: float) -> bool:
    """Whether the prior times sigma to the power -spare_rows has no finite integral at zero."""
    if prior.name == "gamma":
        return prior.arguments[0] <= spare_rows
    return prior.bounds[0] <= 0 and prior.name not in ("lognormal", "inv_gamma")


def _fewest_terms(
    term: Coefficients, x: np.ndarray, sides: np.ndarray, direction: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """The terms that separate by themselves, and how far they move each row."""
    columns, to_columns = term.design.columns, np.linalg.inv(term.to_reported)
    sample = x[:: 1 + len(x) // separation.LEAST_SAMPLE] @ to_columns
    shares = np.abs(term.to_reported @ direction) * (sample.std(axis=0) + 1e-3)
    used = [k for k in np.argsort(-shares) if shares[k] > 1e-5 * shares.max()]
    terms = list(dict.fromkeys(columns[k].term for k in used if columns[k].variables))
    first = terms[:MOST_TERMS_NAMED]
    for size in range(len(first) + 1):
        for some in combinations(first, size):
            own = [k for k, c in enumerate(columns) if c.term in some or not c.variables]
            part = x @ to_columns[:, own]
            if (found := separation.separating(part, sides)) is not None:
                return list(some), part @ found
    return terms, x @ direction

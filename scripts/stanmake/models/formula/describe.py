"""A formula model in words: its equations, its priors and its graph."""

from stanmake.models.base import Node, PriorRow
from stanmake.models.formula.groups import GroupTerm
from stanmake.models.formula.predictor import Predictor
from stanmake.models.formula.priors import POSITIVE, Prior
from stanmake.models.formula.structure import Structure

MOST_TERMS_SPELLED = 12


def prior_rows(structure: Structure) -> list[PriorRow]:
    rows = []

    def add(name: str, prior: Prior, applies_to: str = "") -> None:
        rows.append(PriorRow(name, str(prior), "given" if prior.given else "default", applies_to))

    for predictor in structure.predictors:
        for k, (name, prior) in enumerate(zip(predictor.names, predictor.priors, strict=True)):
            where = _coefficient_basis(predictor, k)
            if structure.is_ordinal and k == 0:
                for number, threshold in enumerate([prior, *structure.threshold_priors], 1):
                    add(f"Intercept[{number}]", threshold, where)
            else:
                add(name, prior, where)
    for scalar in (scalar for scalar in structure.scalars if scalar.reported):
        part = {"log": "positive values", "logm1": "values above 1", "logit": "values from 0 to 1"}
        fits = scalar.prior.name == "beta" or (
            scalar.link == "log" and scalar.prior.name in POSITIVE
        )
        add(scalar.name, scalar.prior, "" if fits else part.get(scalar.link, ""))
    for term in structure.groups:
        for name in term.cor_names():
            add(name, term.cor_prior, "the correlation matrix")
    return rows


def _coefficient_basis(predictor: Predictor, k: int) -> str:
    if not predictor.at_means[k] or not predictor.basis.to_average[k].nonzero()[0].size > 1:
        return ""
    is_level = k in predictor.basis.constant
    return "its value at the predictors' means" if is_level else "its average over related terms"


def equations(structure: Structure) -> list[tuple[str, str, str]]:
    """Lines of left side, relation and right side, ending with the priors."""
    response = structure.response
    added = {name: addition.text for name, addition in response.additions.items()}
    arguments = [added["trials"]] if "trials" in added else []
    arguments += ["thresholds − μ" if structure.is_ordinal else "μ"]
    for parameter in structure.family.parameters:
        arguments.append(added.get("se", "sigma") if parameter.name == "sigma" else parameter.name)
    notes = {
        "lb": "at least",
        "ub": "at most",
        "cens": "censored as given by",
        "weights": "log-likelihood weighted by",
    }
    right = f"{structure.family.name}({', '.join(arguments)})"
    right += "".join(f", {words} {added[name]}" for name, words in notes.items() if name in added)
    if response.levels:
        joint = " < " if structure.is_ordinal else " as 0 and "
        right += f", with {joint.join(response.levels)}" + ("" if structure.is_ordinal else " as 1")
    lines = [(response.text, "~", right)]
    for predictor in structure.predictors:
        lines.append((_linked(structure, predictor), "=", _sum_of_terms(predictor)))
        lines += [_group_line(term) for term in predictor.groups]
    errors = structure.predictors[0].errors
    for variable, measured in zip(structure.noisy.values(), errors, strict=True):
        true, error = f"true {variable.name}", measured.text
        lines.append((variable.name, "~", f"normal({true}, {error})"))
        lines.append((true, "~", f"normal(meanme_{variable.name}, sdme_{variable.name})"))
    priors = prior_rows(structure)
    for row in priors if len(priors) <= 2 * MOST_TERMS_SPELLED else []:
        lines.append(
            (row.parameter, "~", row.prior + (row.applies_to and f", on {row.applies_to}"))
        )
    return lines


def _linked(structure: Structure, predictor: Predictor) -> str:
    name = predictor.target if predictor.prefix else "μ"
    if predictor.link == "identity" or structure.is_ordinal:
        return name
    return f"log({name} − 1)" if predictor.link == "logm1" else f"{predictor.link}({name})"


def _sum_of_terms(predictor: Predictor) -> str:
    centres = {
        name: value for v in predictor.variables for name, value in v.expression.shifts.items()
    }
    terms = []
    for k, (name, column) in enumerate(zip(predictor.names, predictor.columns, strict=True)):
        value = f"true {column.name}" if k in predictor.noisy else column.name
        if centres.get(column.name):
            value = f"({value} − {centres[column.name]:.15g})".replace("− -", "+ ")
        if column.variables:
            terms.append(f"β({name}) × {value}")
        elif predictor.sign > 0:
            terms.append(name)
    if len(terms) > MOST_TERMS_SPELLED:
        terms[MOST_TERMS_SPELLED:] = [f"… ({len(terms) - MOST_TERMS_SPELLED} more terms)"]
    for term in predictor.groups:
        for name, column in zip(term.names("r"), term.design.columns, strict=True):
            terms.append(f"{name}[{term.name}]" + (f" × {column.name}" if column.variables else ""))
    return " + ".join(terms + [offset.text for offset in predictor.offsets]) or "0"


def _group_line(term: GroupTerm) -> tuple[str, str, str]:
    right = f"normal(0, {', '.join(term.names('sd'))})"
    if term.pairs:
        right = f"multivariate {right}, correlated by {', '.join(term.cor_names())}"
    if term.matrix:
        right += f", with levels related by {term.matrix}"
    return ", ".join(term.names("r")), "~", right


def graph(structure: Structure) -> list[Node]:
    nodes: dict[str, Node] = {}

    def add(name: str, stochastic: bool, known: bool, *parents: str) -> str:
        nodes.setdefault(name, Node(name, stochastic, known, parents))
        return name

    def data(columns: list[str]) -> list[str]:
        return [add(column, False, True) for column in columns]

    likelihood = []
    for predictor in structure.predictors:
        parents = []
        for k, column in enumerate(predictor.columns):
            term = predictor.prefix + column.term
            parents.append(add(f"β({term})" if column.variables else term, True, False))
            if k in predictor.noisy:
                name = column.name
                above = [add(f"{part}_{name}", True, False) for part in ("meanme", "sdme")]
                parents.append(add(f"true {name}", True, False, *above))
                add(name, True, True, f"true {name}")
            else:
                parents += data([name for v in column.variables for name in v.columns])
        for group in predictor.groups:
            cor = [add(f"cor_{group.name}", True, False)] if group.pairs else []
            for effect, sd in zip(group.names("r"), group.names("sd"), strict=True):
                parents.append(add(effect, True, False, add(sd, True, False), *cor))
            slopes = [name for v in group.design.variables for name in v.columns]
            parents += data([*group.columns, *slopes])
        parents += data([name for offset in predictor.offsets for name in offset.columns])
        name = predictor.target if predictor.prefix else "μ"
        likelihood.append(add(name, False, False, *dict.fromkeys(parents)))
    likelihood += [add(name, True, False) for name in structure.constants]
    likelihood += data(
        [n for added in structure.response.additions.values() for n in added.columns]
    )
    add(structure.response.text, True, True, *likelihood)
    return list(nodes.values())

"""Where a model's variance lies, and what each group's intercept and slopes come to."""

from collections.abc import Iterator

import numpy as np

from stanmake.models.base import Draws, Variable, row_blocks
from stanmake.models.formula.families.base import Values
from stanmake.models.formula.links import LINKS
from stanmake.models.formula.structure import Structure, TableRows, added

# The residual variance needs only a few averages over rows, which a sample gives closely.
ROWS_FOR_RESIDUAL = 5000


def variance_components(
    structure: Structure, rows: TableRows, weights: np.ndarray, draws: Draws
) -> dict[str, np.ndarray]:
    """Rows that are not fitted have a weight of zero."""
    shares, parts = weights / weights.sum(), structure.layout.split(draws)
    count = max(weights.sum(), np.count_nonzero(weights), 2)
    components = {"fixed": _explained(structure, rows, shares, draws) * count / (count - 1)}
    found = (term.component(rows.terms[term.key], shares, parts) for term in structure.mean.terms)
    for name, variance in filter(None, found):
        name = f"(... | {name})" if name in ("fixed", "residual") else name
        components[name] = components.get(name, 0) + variance
    with np.errstate(all="ignore"):
        noise = sum(term.noise_variance(parts[term.key]) for term in structure.mean.terms)
        return components | {"residual": _residual(structure, rows, shares, draws) + noise}


def _explained(
    structure: Structure, rows: TableRows, shares: np.ndarray, draws: Draws
) -> np.ndarray:
    terms, parts = [t for t in structure.mean.terms if t.explains], structure.layout.split(draws)
    if len(terms) == 1:
        x, coefficients = rows.terms[terms[0].key]["x"], parts[terms[0].key]["coefficients"]
        # Measured from the first row, a constant has a variance of exactly zero.
        centred = x - x[0]
        centred -= shares @ centred
        return (centred.T * shares @ centred @ coefficients * coefficients).sum(axis=0)

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block in row_blocks(np.flatnonzero(shares), draws):
            own = rows.take(block).terms
            yield shares[block], added(term.contribution(own[term.key], parts) for term in terms)

    first = next(blocks())[1][0]
    mean = np.sum([share @ (eta - first) for share, eta in blocks()], axis=0)
    return np.sum([share @ (eta - first - mean) ** 2 for share, eta in blocks()], axis=0)


def _residual(
    structure: Structure, rows: TableRows, shares: np.ndarray, draws: Draws
) -> np.ndarray:
    """At the average of mu, and averaged over the rows' other parameters."""
    chosen = np.flatnonzero(shares)
    if len(chosen) > ROWS_FOR_RESIDUAL:
        chosen = np.random.default_rng(0).choice(chosen, ROWS_FOR_RESIDUAL, replace=False)
    shares, link = shares / shares[chosen].sum(), structure.mean.link
    # Off the log scale, the linear predictor is that of the count over its rate's denominator.
    response = dict(rows.response)
    per_rate = (
        response.pop("rate") if link != "log" and "rate" in response else np.ones(len(shares))
    )
    rows = TableRows(response, rows.terms)

    def blocks() -> Iterator[tuple[np.ndarray, Values]]:
        for block in row_blocks(chosen, draws):
            yield block, structure.values(rows.take(block), draws)

    eta = LINKS[link].forward(np.sum([shares[block] @ v.mu for block, v in blocks()], axis=0))
    total = np.zeros(len(eta))
    for block, values in blocks():
        variance = structure.family.link_variance(Values(link, eta[None], **values.others))
        total += shares[block] / per_rate[block] @ np.broadcast_to(variance, values.eta.shape)
    return total


def group_totals(structure: Structure, draws: Draws) -> list[Variable]:
    """Thresholds are not an intercept, so an ordinal model's groups have their effects alone."""
    parts, found = structure.reported_parts(draws), []
    for predictor in structure.predictors:
        fixed = predictor.coefficients
        names = [column.name for column in fixed.design.columns]
        shared = dict(zip(names, fixed.reported(parts[fixed.key]), strict=True))
        if "Intercept" in shared:
            shared["Intercept"] = shared["Intercept"] - fixed.first_threshold(parts[fixed.key])
        for term in predictor.groups:
            blocks = zip(term.design.columns, term.effects(parts[term.key]), strict=True)
            for name, (column, effects) in zip(term.names("total"), blocks, strict=True):
                totals = effects + shared.get(column.name, 0)
                found.append(
                    Variable(name, totals, {term.name: term.levels}, "effect", predictor.link)
                )
    return found

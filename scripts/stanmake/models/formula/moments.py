"""Rows' means and variances, with what terms add as noise counted as variance."""

import numpy as np

from stanmake.models.base import Draws
from stanmake.models.formula.structure import Structure, TableRows

NODES = 21


def row_moments(
    structure: Structure, rows: TableRows, draws: Draws
) -> tuple[np.ndarray, np.ndarray]:
    """Both are per trial."""
    family, parts = structure.family, structure.layout.split(draws)
    etas, squared_trials = structure.etas(rows, parts), np.ones(())
    if "trials" in rows.response:
        squared_trials = rows.response["trials"].clip(1)[:, None] ** 2

    def at(**changed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = structure.values_from(rows.response, etas | changed, parts)
        return family.mean(values), family.variance(values) / squared_trials

    noisy = [term for term in structure.terms if np.any(term.noise_variance(parts[term.key]))]
    if not noisy:
        return at()
    rest = etas["mu"] - sum(term.contribution(rows.terms[term.key], parts) for term in noisy)
    sd = np.sqrt(sum(term.noise_variance(parts[term.key]) for term in noisy))
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    mean, square = np.zeros((2, *rest.shape))
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        own_mean, own_variance = at(mu=rest + node * sd)
        mean += weight * own_mean
        square += weight * (own_variance + own_mean**2)
    return mean, square - mean**2

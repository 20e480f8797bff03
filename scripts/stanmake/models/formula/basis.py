"""The basis in which default priors are set, and the check that coefficients can be told apart."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from stanmake.errors import UserError, listing
from stanmake.models.formula.design import Column


@dataclass
class Basis:
    """Each column less what its lower-order relatives explain: x less its mean, a:b less a and b.

    Coefficients in this basis are the intercept at the means and each term's average effect.
    They stay the same when a column's origin changes.
    """

    # Times the reported coefficients, gives those of this basis.
    to_average: np.ndarray
    spreads: np.ndarray
    # The columns that add up to a constant: the intercept, or a category that stands for it.
    constant: list[int]


def find_basis(matrix: np.ndarray, columns: list[Column]) -> Basis:
    count = len(columns)
    if count > len(matrix) and matrix.any(axis=0).all():
        raise UserError(
            f"there are {count:,} coefficients for {len(matrix):,} rows, and no more can be "
            "estimated than there are rows. Drop predictors or interactions, write a category "
            "with many levels as a group, (1 | COLUMN), or give priors: {slopes: horseshoe()}"
        )
    terms = [list(members) for _, members in groupby(range(count), lambda k: _term(columns[k]))]
    indicators = (t for t in terms if all(v.levels for v in columns[t[0]].variables))
    constant = next((t for t in indicators if (np.abs(matrix[:, t].sum(axis=1)) == 1).all()), [])
    terms.sort(key=lambda t: (t != constant, _order(columns[t[0]])))
    residual, to_average = np.array(matrix, order="F"), np.eye(count)
    sources = [column.sources for column in columns]
    for position, term in enumerate(terms):
        lower = [
            k
            for earlier in terms[:position]
            for k in earlier
            if earlier == constant or sources[k] <= sources[term[0]]
        ]
        if lower:
            relatives = residual[:, lower] if len(lower) > 1 else residual[:, lower[0], None]
            own = residual[:, term[0] : term[-1] + 1]
            gram = relatives.T @ relatives
            sizes = np.where(np.diag(gram) > 0, np.sqrt(np.diag(gram)), 1)[:, None]
            weights = np.linalg.lstsq(gram / sizes / sizes.T, relatives.T @ own / sizes, 1e-13)[0]
            to_average[np.ix_(lower, term)] = weights / sizes
            own -= relatives @ (weights / sizes)
    gram = residual.T @ residual
    _refuse_collinear(gram, np.einsum("ij,ij->j", matrix, matrix), to_average, columns)
    return Basis(to_average, np.sqrt(np.diag(gram) / len(matrix)), constant)


def _term(column: Column) -> str:
    """Raw powers are each other's relatives, so each stands as a term of its own."""
    is_raw = any(variable.is_raw for variable in column.variables)
    return column.name if is_raw else column.term


def _order(column: Column) -> tuple[int, int]:
    return len(column.variables), sum(not variable.is_plain for variable in column.variables)


def _refuse_collinear(
    gram: np.ndarray, original: np.ndarray, to_average: np.ndarray, columns: list[Column]
) -> None:
    sizes = np.sqrt(np.diag(gram))
    for k in np.flatnonzero(sizes <= 1e-11 * np.sqrt(original)):
        if original[k] == 0:
            raise UserError(f"no row has {columns[k].name}. Merge levels, or drop the interaction.")
        share = np.abs(to_average[:, k]) * sizes / np.sqrt(original[k])
        raise _collinear([*np.flatnonzero(share > 1e-6).tolist(), int(k)], columns)
    values, vectors = np.linalg.eigh(gram / np.outer(sizes, sizes))
    if len(values) and values[0] < 1e-11:
        raise _collinear(list(np.flatnonzero(np.abs(vectors[:, 0]) > 1e-4)), columns)


def _collinear(members: list[int], columns: list[Column]) -> UserError:
    return UserError(
        f"{listing(columns[k].name for k in members)} are collinear: one is fixed by the others, "
        "so their effects cannot be told apart. Remove one."
    )

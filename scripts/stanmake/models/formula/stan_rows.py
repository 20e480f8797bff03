"""The table's rows as Stan takes them: each linear predictor's terms in one set of arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from stanmake.models.formula.response import Rows, take
from stanmake.models.formula.structure import Structure, TableRows


@dataclass(frozen=True)
class StanRows:
    """The response's arrays, and x_, offsets_, level_ and slope_ for each target."""

    arrays: Rows
    # How many more rows these stand for, as sufficient statistics.
    condensed: int = 0

    def __len__(self) -> int:
        return len(self.arrays["y"])


def own_arrays(rows: Rows, key: str) -> Rows:
    """The `own_` arrays of a term, from among those that `merged` gives."""
    named = (name.partition(" ") for name in rows)
    return {own: rows[f"{own} {key}"] for own, _, of in named if of == key}


def sides(rows: Rows, limit: str) -> np.ndarray:
    """Which ends each row's interval has: 1 for the low one, plus 2 for the high one."""
    if f"{limit}_low" not in rows:
        return np.zeros(len(rows["y"]), dtype=int)
    return np.isfinite(rows[f"{limit}_low"]) + 2 * np.isfinite(rows[f"{limit}_high"])


def shift_starts(structure: Structure) -> tuple[dict[str, int], int]:
    """Where each term's levels start in Stan's `shifts`, and that vector's length.

    The group effects come first, then a zero, then the shifts of the other terms' pieces.
    """
    layout = structure.layout
    starts = {term.key: layout.start(term.key, "effects") for term in structure.groups}
    count = layout.sizes["effects"] + 1
    for term in (term for term in structure.terms if term.shift_count):
        starts[term.key] = count
        count += term.shift_count
    return starts, count


def shift_matrix(rows: Rows, target: str, start: int, count: int) -> sparse.csr_array:
    """What a predictor takes of a stretch of Stan's `shifts`, as rows by shifts."""
    levels, slopes = rows[f"level_{target}"] - start, rows[f"slope_{target}"]
    row, slot = np.nonzero((levels >= 0) & (levels < count))
    return sparse.csr_array((slopes[row, slot], (row, levels[row, slot])), (len(levels), count))


def merged(structure: Structure, table_rows: TableRows, chosen: np.ndarray) -> Rows:
    """The chosen rows that say anything. A predictor's group blocks come before its others."""
    rows = {name: values for name, values in table_rows.response.items() if name != "raw"}
    if "weights" in rows:
        chosen = chosen & (rows["weights"] > 0)
    if "censored" in rows:
        chosen = chosen & ~(rows["censored"] & (sides(rows, "censor") == 0))
    starts, count = shift_starts(structure)[0], len(chosen)
    for predictor in structure.predictors:
        own = {term.key: table_rows.terms[term.key] for term in predictor.terms}
        shifting = [key for key in starts if key in own]
        levels = [own[key]["level"] + starts[key] for key in shifting]
        slopes = [own[key]["slope"] for key in shifting]
        offsets = (part["offsets"] for part in own.values() if "offsets" in part)
        x = own[predictor.coefficients.key]["x"]
        bases = [own[term.key]["basis"] for term in predictor.terms if term.has_basis]
        for key, part in own.items():
            rows |= {f"{name} {key}": part[name] for name in part if name.startswith("own_")}
        rows |= {
            f"x_{predictor.target}": np.hstack([x, *bases]) if bases else x,
            f"offsets_{predictor.target}": sum(offsets, np.zeros(count)),
            f"level_{predictor.target}": np.hstack([np.empty((count, 0), dtype=int), *levels]),
            f"slope_{predictor.target}": np.hstack([np.empty((count, 0)), *slopes]),
        }
    return rows if chosen.all() else take(rows, chosen)

"""Which areas are neighbours, from a list or a matrix."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from stanmake.data.levels import natural_key
from stanmake.data.read import read_table
from stanmake.data.spellings import GAPS
from stanmake.errors import UserError, require_file
from stanmake.models.formula.matrices import positions_of

MOST_AREAS = 10_000
Pairs = set[tuple[str, str]]


def read_map(path: Path, levels: list[str], group: str) -> tuple[list[str], np.ndarray]:
    """All the map's areas, spelt as in `levels`; and each pair of neighbours once, as two rows."""
    require_file(path)
    frame = read_table(path, name=str(path), totals="keep").frame
    if frame.shape[1] < 2:
        raise UserError(f"{path} needs a column of areas, and then their neighbours.")
    names, pairs = _from_matrix(path, frame) or _from_list(path, list(frame.columns))
    if len(names) > MOST_AREAS:
        raise UserError(f"{path} has {len(names):,} areas, and car() takes {MOST_AREAS:,}.")
    pairs = {(one, other) for one, other in pairs if one != other}
    if one_way := sorted(pair for pair in pairs if pair[::-1] not in pairs):
        one, other = one_way[0]
        more = f" So it is with {len(one_way) - 1:,} more." if len(one_way) > 1 else ""
        raise UserError(
            f"{path} is not symmetric: '{one}' has the neighbour '{other}', but '{other}' does not "
            f"have '{one}'.{more} Add or remove such pairs."
        )
    if not pairs or len(pairs) == len(names) * (len(names) - 1):
        raise UserError(
            f"in {path}, {'all' if pairs else 'no'} areas are neighbours. It must list those that "
            "touch, or be a matrix with 0 for those that do not."
        )
    used = (names[position] for position in positions_of(path, names, levels, group))
    spelling = {name: name for name in names} | dict(zip(used, levels, strict=True))
    ordered = sorted(names, key=lambda name: natural_key(spelling[name]))
    number = {name: position for position, name in enumerate(ordered)}
    edges = sorted((number[a], number[b]) for a, b in pairs if number[a] < number[b])
    return [spelling[name] for name in ordered], np.array(edges).T


def _as_written(path: Path, columns: list[str]) -> pd.DataFrame:
    return read_table(path, name=str(path), totals="keep", text=columns).frame


def _from_matrix(path: Path, frame: pd.DataFrame) -> tuple[list[str], Pairs] | None:
    """Any weight above zero makes a neighbour, as in brms."""
    top, count = list(frame.columns)[-len(frame) :], len(frame)
    if count < 3 or frame.shape[1] not in (count, count + 1):
        return None
    side = top
    if frame.shape[1] > count:
        side = list(_as_written(path, [frame.columns[0]]).iloc[:, 0].fillna(""))
        # R heads a matrix that has no column names with V1, V2 and so on.
        is_unnamed = all(re.fullmatch(rf"[VX]{k}", name) for k, name in enumerate(top, 1))
        if not is_unnamed and not set(top) & set(side):
            return None
        if not is_unnamed:
            top = [top[k] for k in positions_of(path, top, side, "its first column")]
    cells = frame[top]
    if words := [name for name, values in cells.items() if values.dtype.kind not in "ifb"]:
        if side is top:
            return None
        raise UserError(f"{path}: column '{words[0]}' has a word. Every cell is a number.")
    weights = cells.to_numpy(dtype=float, na_value=0)
    if (weights < 0).any():
        raise UserError(f"{path} has negative numbers. Mark neighbours with 1, and others with 0.")
    return side, {(side[row], side[column]) for row, column in np.argwhere(weights)}


def _from_list(path: Path, columns: list[str]) -> tuple[list[str], Pairs]:
    """Each row has an area, and then none, one or several of its neighbours."""
    frame = _as_written(path, columns).fillna("")
    areas = frame.iloc[:, 0]
    if (areas == "").any():
        raise UserError(f"{path}, line {areas.eq('').idxmax()}: the first column names no area.")
    known = set(areas)
    pairs = {
        (area, neighbour)
        for area, *cells in frame.itertuples(index=False)
        for cell in cells
        for neighbour in _neighbours_in(cell, known)
    }
    names = sorted(known | {neighbour for _, neighbour in pairs})
    if set(columns[:2]) & set(names):
        raise UserError(f"{path} needs a first line that names its columns: area, neighbour.")
    # A list that never gives a pair both ways gives each pair once.
    if not any(one != other and (other, one) in pairs for one, other in pairs):
        pairs |= {(other, one) for one, other in pairs}
    return names, pairs


def _neighbours_in(cell: str, known: set[str]) -> list[str]:
    """A name may have spaces or commas of its own."""
    if cell in known:
        return [cell]
    if cell in GAPS:
        return []
    parts = [part.strip() for part in re.split("[;,|]", cell) if part.strip()]
    words = cell.split()
    are_names = all(word in known or word.isdigit() for word in words)
    return words if len(parts) == 1 and are_names else parts

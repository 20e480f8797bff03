"""Covariances between related groups, from a labelled matrix or a tree."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stanmake.data.read import read_table
from stanmake.data.trees import read_tips, tip_correlations, tree_format
from stanmake.decoding import decode
from stanmake.errors import UserError, listing, require_file, suggest

MOST_RELATIVES = 5000


def matrix_file(name: str, matrices: Mapping[str, str]) -> Path:
    if name not in matrices:
        hint = suggest(name, matrices) if matrices else "Add matrices: {NAME: FILE}."
        raise UserError(f"the study has no matrix '{name}'. {hint}")
    return Path(matrices[name])


def covariance_root(path: Path, levels: list[str], group: str) -> np.ndarray:
    """The Cholesky factor of the covariance between `levels`, which are matched by name."""
    require_file(path)
    if len(levels) > MOST_RELATIVES:
        raise UserError(f"'{group}' has {len(levels):,} levels; cov takes {MOST_RELATIVES:,}.")
    text = decode(path.read_bytes())[0]
    if kind := tree_format(text):
        matrix = _from_tree(path, read_tips(text, kind, str(path)), levels, group)
    else:
        matrix = _from_table(path, levels, group)
    if not np.allclose(matrix, matrix.T, rtol=1e-5, atol=1e-6 * np.abs(matrix).max()):
        row, column = np.unravel_index(np.abs(matrix - matrix.T).argmax(), matrix.shape)
        raise UserError(f"{path} is not symmetric: compare {levels[row]} with {levels[column]}.")
    matrix = (matrix + matrix.T) / 2
    if np.linalg.eigvalsh(matrix)[0] <= 1e-10 * np.abs(matrix).max():
        raise UserError(
            f"{path} is not positive definite. It must hold covariances, not distances, "
            "and no two levels may be identical."
        )
    return np.linalg.cholesky(matrix)


def positions_of(path: Path, names: list[str], levels: list[str], group: str) -> list[int]:
    """Newick writes a space as an underscore, so the two match; and 01 matches 1."""

    def plain(name: str) -> str:
        return name.lstrip("0") if name.isdigit() else name.replace("_", " ").casefold()

    exact = set(levels) <= set(names)
    keys = names if exact else list(map(plain, names))
    wanted = levels if exact else list(map(plain, levels))
    position = {key: index for index, key in enumerate(keys)}
    if len(position) < len(keys):
        repeated = next(names[i] for i, key in enumerate(keys) if position[key] != i)
        raise UserError(f"{path} names '{repeated}' twice. Keep one.")
    if absent := [level for level, key in zip(levels, wanted, strict=True) if key not in position]:
        raise UserError(
            f"{path} lacks these levels of '{group}': {listing(absent)}. "
            "Add them, mend their spelling, or filter them out."
        )
    return [position[key] for key in wanted]


def _from_table(path: Path, levels: list[str], group: str) -> np.ndarray:
    frame = read_table(path, name=str(path), totals="keep").frame
    names = list(frame.columns)
    if frame.shape[1] == len(frame) + 1:
        side = names[0]
        if not frame[side].isin(names).all():  # Names such as 01 or NA are read again as written.
            frame = read_table(path, name=str(path), totals="keep", text=[side]).frame
        names = list(frame.pop(side).fillna(""))
    if frame.shape[1] != len(frame):
        raise UserError(f"{path} must be square, with names along the top and down the side.")
    rows = positions_of(path, names, levels, group)
    part = frame.iloc[rows, positions_of(path, list(frame.columns), levels, group)]
    if bad := [n for n, values in part.items() if values.dtype.kind not in "if" or values.hasnans]:
        raise UserError(f"{path}: column '{bad[0]}' has a gap or a word. Every cell is a number.")
    return part.to_numpy(dtype=float)


def _from_tree(path: Path, tips: list[Any], levels: list[str], group: str) -> np.ndarray:
    names = [tip.taxon.label if tip.taxon else "" for tip in tips]
    used, order = np.unique(positions_of(path, names, levels, group), return_inverse=True)
    return tip_correlations([tips[tip] for tip in used], str(path))[np.ix_(order, order)]

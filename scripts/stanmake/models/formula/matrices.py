"""Covariances between related groups, from a labelled matrix or a Newick tree."""

from pathlib import Path

import numpy as np

from stanmake.data.levels import label
from stanmake.data.read import read_table
from stanmake.decoding import decode
from stanmake.errors import UserError, listing, require_file, shorten

MOST_RELATIVES = 5000


def covariance_root(path: Path, levels: list[str], group: str) -> np.ndarray:
    """The Cholesky factor of the covariance between `levels`, which are matched by name."""
    require_file(path)
    if len(levels) > MOST_RELATIVES:
        raise UserError(f"'{group}' has {len(levels):,} levels; cov takes {MOST_RELATIVES:,}.")
    with path.open("rb") as file:
        is_tree = file.read(200).lstrip(b"\xef\xbb\xbf \r\n\t").startswith((b"(", b"["))
    matrix = (_from_tree if is_tree else _from_table)(path, levels, group)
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


def _positions(path: Path, names: list[str], levels: list[str], group: str) -> list[int]:
    """Newick writes a space as an underscore, so the two match."""

    def plain(name: str) -> str:
        return name.replace("_", " ").casefold()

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
    frame = read_table(path, name=str(path)).frame
    names = list(frame.columns)
    if frame.shape[1] == len(frame) + 1:
        names = [label(name) for name in frame.pop(frame.columns[0])]
    if frame.shape[1] != len(frame):
        raise UserError(f"{path} must be square, with names along the top and down the side.")
    rows = _positions(path, names, levels, group)
    part = frame.iloc[rows, _positions(path, list(frame.columns), levels, group)]
    if bad := [n for n, values in part.items() if values.dtype.kind not in "if" or values.hasnans]:
        raise UserError(f"{path}: column '{bad[0]}' has a gap or a word. Every cell is a number.")
    return part.to_numpy(dtype=float)


def _from_tree(path: Path, levels: list[str], group: str) -> np.ndarray:
    """Shared branch length from the root, scaled to correlations."""
    import dendropy

    text = decode(path.read_bytes())[0]
    try:
        tree = dendropy.Tree.get(data=text, schema="newick", preserve_underscores=True)
    except (dendropy.utility.error.DataParseError, ValueError, RecursionError) as error:
        reason = shorten(" ".join(str(error).split()), 150)
        raise UserError(f"{path} is not a readable Newick tree: {reason}") from None
    leaves = tree.leaf_nodes()
    order = _positions(
        path, [leaf.taxon.label if leaf.taxon else "" for leaf in leaves], levels, group
    )
    below = {leaves[leaf]: [index] for index, leaf in enumerate(order)}
    shared = np.zeros((len(levels), len(levels)))
    for node in tree.postorder_node_iter():
        tips = below.pop(node, [])
        if tips and node.parent_node is not None:
            if node.edge.length is None or node.edge.length < 0:
                raise UserError(f"{path} has a branch with no length. Give every branch one.")
            shared[np.ix_(tips, tips)] += node.edge.length
            below.setdefault(node.parent_node, []).extend(tips)
    depth = np.sqrt(np.diag(shared)).clip(1e-150)
    return shared / np.outer(depth, depth)

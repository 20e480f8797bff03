"""Correlations between the tips of a Newick or NEXUS tree."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np

from stanmake.errors import UserError, shorten

_LIMIT_IN_USE = threading.Lock()


def tree_format(text: str) -> str | None:
    """The kind of tree file that a text is, if it is one."""
    start = text.lstrip()[:6].upper()
    return "NEXUS" if start == "#NEXUS" else "Newick" if start.startswith(("(", "[")) else None


@contextmanager
def _recursion_allowed(depth: int) -> Iterator[None]:
    with _LIMIT_IN_USE:
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(usual + depth)
        try:
            yield
        finally:
            sys.setrecursionlimit(usual)


def read_tips(text: str, kind: str, name: str) -> list[Any]:
    """The leaves of a file's one tree, from left to right, as DendroPy's nodes."""
    import dendropy

    file = io.StringIO(text, newline=None)
    try:
        with _recursion_allowed(text.count("(")):  # DendroPy's parser calls itself at each fork.
            found = dendropy.Tree.yield_from_files([file], kind.lower(), preserve_underscores=True)
            trees = list(islice(found, 2))
    except Exception as error:  # A file that is cut short raises all kinds.
        reason = shorten(" ".join(str(error).split()), 150)
        raise UserError(f"{name} is not a readable {kind} tree: {reason}") from None
    if len(trees) != 1:
        raise UserError(
            f"{name} holds {'several trees' if trees else 'no tree'}. Save the one to use, "
            "such as the consensus tree, in a file of its own."
        )
    return trees[0].leaf_nodes()


def tip_correlations(tips: list[Any], name: str) -> np.ndarray:
    """Branch length shared since these tips' common ancestor. They come from left to right."""
    root = tips[0]
    while root.parent_node is not None:
        root = root.parent_node
    # The tips below a node are a run of positions.
    spans = {tip: [position, position + 1] for position, tip in enumerate(tips)}
    for node in root.postorder_iter():
        if node in spans and node is not root:
            spans.setdefault(node.parent_node, spans[node].copy())[1] = spans[node][1]
    shared, depths = np.zeros((len(tips), len(tips))), dict[Any, float]()
    for node in root.preorder_iter():
        if spans.get(node, [0, len(tips)]) == [0, len(tips)]:
            continue  # Unused, or common to all.
        if node.edge.length is None or not 0 <= node.edge.length < np.inf:
            raise UserError(f"{name} has a branch with no length. Give every branch one.")
        above = depths.get(node.parent_node, 0.0)
        depths[node] = above + node.edge.length
        (start, end), last = spans[node], spans[node.parent_node][1]
        shared[start:end, end:last] = shared[end:last, start:end] = above
    np.fill_diagonal(shared, [depths.get(tip, 1.0) for tip in tips])
    scale = np.sqrt(np.diag(shared)).clip(1e-150)
    return shared / np.outer(scale, scale)

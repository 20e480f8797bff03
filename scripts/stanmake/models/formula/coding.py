"""Which categories of a term get a column for every level, and which leave out their base.

Each term gets the columns that earlier terms do not span yet. That is R's coding wherever R's has
full rank, and the model is the same in whatever order the terms are written.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import combinations

# A product of variables, by their numbers, and whether each has a column for every level.
Block = dict[int, bool]


def code_terms(terms: Sequence[tuple[int, ...]], categories: Container[int]) -> Iterator[Block]:
    """The blocks of columns of these terms, which come in order of their number of factors."""
    spanned: set[frozenset[int]] = set()
    for term in terms:
        numbers = [k for k in term if k not in categories]
        own = [k for k in term if k in categories]
        blocks: list[Block] = []
        for size in range(len(own) + 1):
            for chosen in combinations(own, size):
                if (piece := frozenset([*numbers, *chosen])) not in spanned:
                    spanned.add(piece)
                    _add(blocks, dict.fromkeys(piece, False))
        for block in blocks:
            yield {k: block[k] for k in term if k in block}


def _add(blocks: list[Block], new: Block) -> None:
    """A block, and the same times a category's contrasts, merge into one with every level."""
    for block in blocks:
        extra = new.keys() - block.keys()
        if len(extra) == 1 and new == block | dict.fromkeys(extra, False):
            blocks.remove(block)
            _add(blocks, block | dict.fromkeys(extra, True))
            return
    blocks.append(new)

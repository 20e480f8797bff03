"""How a program's variables are shown: the levels along their axes, and which of them lead."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stanmake.models.program.syntax_tree import Declaration, Tree, find, name_of

# How programs name the standardised parameters of a non-centred form.
RAW = re.compile(r"(.*_(raw|tilde)|raw_.*|z_\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Index:
    """The levels that an input made by index() numbers."""

    column: str
    levels: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        """`effect[2]` must stay the second one, so a level 2 that stands elsewhere gets a name."""
        places = {str(place): place for place in range(1, len(self.levels) + 1)}
        clashes = any(places.get(level, n) != n for n, level in enumerate(self.levels, 1))
        return [f"{self.column}{level}" if clashes else level for level in self.levels]


def indexed_axes(
    tree: Tree,
    declared: dict[str, Declaration],
    indices: Mapping[str, Index],
    counts: Mapping[str, Index],
) -> dict[tuple[str, int], Index]:
    """By variable and axis: the one index that picks along it, or that its size stands for.

    `indices` are the inputs made by index(), and `counts` those made by n_levels().
    """
    used = defaultdict[tuple[str, int], set[Index]](set)
    for name, axis, picker in _picks(tree):
        if picker in indices and name in declared:
            used[name, axis].add(indices[picker])
    sized = defaultdict[str, set[Index]](set, {name: {own} for name, own in counts.items()})
    for name, index in indices.items():
        if declared[name].constraint[0] in ("Upper", "LowerUpper"):
            sized[_bare(list(find(declared[name].constraint, "expr"))[-1])].add(index)
    sizes = {(n, k): _bare(size) for n, d in declared.items() for k, size in enumerate(d.sizes)}
    for place in used.keys() & sizes.keys():
        sized[sizes[place]] |= used[place]
    found = {
        place: used.get(place) or (sized[size] if size else ()) for place, size in sizes.items()
    }
    return {place: next(iter(own)) for place, own in found.items() if len(own) == 1}


def _picks(tree: Tree) -> Iterator[tuple[str, int, str]]:
    """For each `effect[site]` or `effect[k, site[i]]`: the variable, the axis and the index."""
    for node in find(tree, "Indexed"):
        for axis, index in enumerate(node[2]):
            inner = next(find(index, "expr"), None) if index[0] == "Single" else None
            if inner and (name := _bare(node[1])):
                kind = inner[1]
                yield name, axis, _bare(kind[1] if kind[0] == "Indexed" else inner)
        yield from _picks(node[1:])


def _bare(expression: Tree) -> str:
    """The name, if the expression is nothing more."""
    node = next(find(expression, "expr"))[1]
    return name_of(node) if node[0] == "Variable" else ""


def leading(names: list[str], chosen: list[str]) -> list[str]:
    """Those that the findings and figures show first."""
    return chosen or [name for name in names if not RAW.fullmatch(name)] or names

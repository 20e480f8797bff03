"""A whole formula model without its rows: its responses, and what they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from stanmake.models.formula.parameters import Layout
from stanmake.models.formula.structure import Structure, Terms
from stanmake.models.formula.terms.base import Term
from stanmake.models.formula.terms.rescor import Rescor


@dataclass(frozen=True)
class Joint(Terms):
    structures: tuple[Structure, ...]
    rescor: Rescor | None = None

    @classmethod
    def of(cls, structures: Sequence[Structure], rescor: Rescor | None = None) -> Self:
        """Gives the structures their common layout."""
        layout = Layout({term.key: term.sizes() for term in cls(tuple(structures), rescor).terms})
        return cls(tuple(replace(s, shared_layout=layout) for s in structures), rescor)

    @property
    def terms(self) -> list[Term]:
        """Each once, though correlated Student responses share their nu."""
        own = {term.key: term for structure in self.structures for term in structure.terms}
        return [*own.values(), *([self.rescor] if self.rescor else [])]

    @property
    def layout(self) -> Layout:
        return self.structures[0].layout

    def is_correlated(self, structure: Structure) -> bool:
        return self.rescor is not None and structure.name in self.rescor.responses


def stan_suffix(number: int) -> str:
    """What ends the Stan names of a response, counted from 0, and those of its terms."""
    return f"_r{number + 1}" if number else ""

"""Where a table's rows came from, and where they went."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from stanmake.data.table import Table
from stanmake.errors import counted


@dataclass
class Unmatched:
    """A key of a join that the other table lacks."""

    table: str
    key: str
    rows: int
    lacking: str
    # The other table's most similar key, if any is close.
    nearest: str


@dataclass
class Provenance:
    """Where a table came from."""

    source: str
    sha256: str
    # Sentences on rows or cells that were left out or reinterpreted.
    notes: list[str]
    # Each step in words, with the number of rows after it.
    steps: list[tuple[str, int]]
    # Each path that the table was made from, to its `fingerprint` from before it was used.
    sources: dict[str, str] = field(default_factory=dict)
    # Sentences on harmless choices, such as the encoding.
    remarks: list[str] = field(default_factory=list)
    # By a step's position: what became of the rows, and the histories of the tables that it read.
    details: dict[int, str] = field(default_factory=dict)
    brought_in: dict[int, list["Provenance"]] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    # Those of the notes that query unmatched keys. The step's detail says it for print.
    queries: list[str] = field(default_factory=list)

    def told_steps(self) -> Iterator[str]:
        """Each step after reading, for a paper's methods."""
        for place, ((_, before), (words, after)) in enumerate(pairwise(self.steps), 1):
            own = [f"in {t.source}, {s}" for t in self.brought_in[place] for s in t.told_steps()]
            left = "" if after == before else f"leaving {counted(after, 'row')}"
            facts = "; ".join(filter(None, [*own, self.details[place], left]))
            yield f"{words} ({facts})" if facts else words

    def tables(self) -> list["Provenance"]:
        """This one, and all that its steps read."""
        others = (other for own in self.brought_in.values() for other in own)
        return [self, *(table for other in others for table in other.tables())]

    def record(self, change: "Change", others: list["Provenance"]) -> None:
        self.details[len(self.steps)] = change.detail
        self.brought_in[len(self.steps)] = others
        self.steps.append((change.words, len(change.table)))
        for other in others:
            self.notes += map(other._named, other.notes)
            self.remarks += map(other._named, other.remarks)
            self.queries += map(other._named, other.queries)
            self.unmatched += other.unmatched
        self.notes += change.notes
        self.queries += change.notes if change.unmatched else []
        self.remarks += change.remarks
        self.unmatched += change.unmatched
        # A file's earliest fingerprint stands, so that an edit meanwhile is noticed next time.
        for used in (change.sources, *(other.sources for other in others)):
            self.sources |= {path: mark for path, mark in used.items() if path not in self.sources}

    def _named(self, sentence: str) -> str:
        return sentence if self.source in sentence else f"In {self.source}: {sentence}"


@dataclass
class Change:
    """The table after a step, and what there is to tell of it."""

    table: Table
    words: str
    detail: str = ""
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    unmatched: list[Unmatched] = field(default_factory=list)
    # The fingerprints of files that a script used.
    sources: dict[str, str] = field(default_factory=dict)

"""Leads from a line of the text that was compiled back to the line that the user wrote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from stanmake.decoding import decode
from stanmake.errors import shorten
from stanmake.models.base import Program

INCLUDE = re.compile(r'\s*#include\s+["<]?([^\s">]+)')
WORD = re.compile(r"[^\W_]+|;")


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.number}: {shorten(self.text.strip(), 120)}"


@dataclass(frozen=True)
class RewrittenProgram(Program):
    """One that was upgraded, or whose includes were written out."""

    written: tuple[Line, ...] = ()

    def locate(self, line: int) -> str:
        own = own_line(self.text, line, self.written)
        return f"({own})" if own else super().locate(line)


def written_lines(path: Path, included: Sequence[Path]) -> Iterator[Line]:
    for number, text in enumerate(decode(path.read_bytes())[0].splitlines(), 1):
        name = Path(found[1]).name if (found := INCLUDE.match(text)) else None
        if inner := next((file for file in included if file.name == name), None):
            yield from written_lines(inner, [file for file in included if file != inner])
        else:
            yield Line(path.name, number, text)


def own_line(compiled: str, line: int, written: Sequence[Line]) -> Line | None:
    """Formatting moves words between lines, but leaves nearly all of them in their order."""
    new = [(w, n) for n, text in enumerate(compiled.splitlines(), 1) for w in WORD.findall(text)]
    old = [(word, own) for own in written for word in WORD.findall(own.text)]
    matcher = SequenceMatcher(None, [w for w, _ in new], [w for w, _ in old], autojunk=False)
    for first, other, size in matcher.get_matching_blocks():
        for step in range(size):
            if new[first + step][1] >= line:
                return old[other + step][1]
    return None

"""What a study file says before any data are read: its studies, and the files that they name."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from stanmake.workflow import layout


@dataclass
class Entry:
    """One entry of `studies`. With `for_each` it stands for several studies and their overview."""

    name: str
    # Changes with the entry's settings, and with the code.
    key: str
    # Tables, scripts, programs and matrices: files that another rule may make.
    inputs: list[str]
    has_subsets: bool


@dataclass
class Outline:
    study_file: str
    entries: dict[str, Entry] = field(default_factory=dict)
    # The study file and those that it extends, with their checksums.
    sources: dict[str, str] = field(default_factory=dict)

    def entry_of(self, study: str) -> Entry | None:
        """The entry that fills results/STUDY."""
        if study in self.entries:
            return self.entries[study]
        parents = [e for e in self.entries.values() if study.startswith(f"{e.name}.")]
        return max((e for e in parents if e.has_subsets), key=lambda e: len(e.name), default=None)

    def maker_of(self, path: str) -> Entry | None:
        """The entry in whose results a path lies."""
        parts = Path(os.path.relpath(path)).parts
        return self.entry_of(parts[1]) if len(parts) > 2 and parts[0] == layout.RESULTS else None

    def study_pattern(self) -> str:
        """Matches this file's studies, so that the rules leave other folders alone."""
        return "|".join(
            re.escape(entry.name) + (r"(?:\.[^/]+)?" if entry.has_subsets else "")
            for entry in self.entries.values()
        )

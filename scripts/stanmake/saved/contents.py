"""study.json: what a results folder holds. Format 1 had no such file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from stanmake import files
from stanmake.errors import UserError

FORMAT = 2
CONTENTS = "study.json"


@dataclass
class Output:
    # A hash of all that it was made from; empty until it is whole.
    key: str = ""
    checksum: str = ""
    # For a table: the columns that are text, however much they look like numbers.
    text_columns: list[str] = field(default_factory=list)


@dataclass
class Contents:
    title: str
    # The main model first.
    fits: list[str]
    # Each figure's title and caption, the main one first.
    figures: dict[str, tuple[str, str]]
    # By their paths within the folder.
    outputs: dict[str, Output]

    def write(self, folder: Path) -> None:
        text = json.dumps({"stanmake_format": FORMAT} | vars(self), indent=1, default=vars)
        files.write_text(folder / CONTENTS, text + "\n")


def read_contents(folder: Path) -> Contents | None:
    """None where the file is absent, damaged or not stanmake's."""
    try:
        saved = json.loads((folder / CONTENTS).read_bytes())
        refuse_later_format(saved["stanmake_format"], folder)
        outputs = {
            name: Output(**output)
            for name, output in saved["outputs"].items()
            if not name.startswith("/") and ".." not in name.split("/")
        }
        return Contents(saved["title"], saved["fits"], saved["figures"], outputs)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def refuse_later_format(number: int, path: Path) -> None:
    if number > FORMAT:
        raise UserError(f"{path} was saved by a later stanmake, in format {number}. Upgrade.")


def netcdf_name(name: str) -> str:
    """netCDF takes a slash for a path, and ArviZ has its own chain and draw."""
    return f"{name}_" if name in ("chain", "draw") else name.replace("/", "∕")

"""What Stan's own compiler says about a user's program."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stanmake import installation
from stanmake.decoding import decode
from stanmake.errors import UserError, require_file
from stanmake.models.program.own_lines import Line, own_line, written_lines
from stanmake.models.program.upgrade import with_free_names, with_old_names
from stanmake.toolchain import toolchain

LARGEST_FILE = 2_000_000


@dataclass
class Source:
    # In today's syntax, with includes written out.
    text: str
    # The user's own lines, if the text differs from them.
    written: tuple[Line, ...]
    # The user's names that the text spells otherwise. `info` and `tree` have the user's.
    renamed: dict[str, str]
    files: list[Path]
    # stanc's --info and --debug-ast.
    info: dict[str, Any]
    tree: str


class _Rejected(Exception):
    @property
    def line(self) -> int:
        found = re.search(r"line (\d+)", str(self))
        return int(found[1]) if found else 0

    @property
    def reach(self) -> tuple[bool, int]:
        """How far stanc got: it reads all of the syntax before it looks at any meaning."""
        return str(self).startswith("Semantic"), self.line


def read_source(path: Path) -> Source:
    require_file(path)
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over 2 MB. Pass data through inputs, not in the program.")
    written = decode(path.read_bytes())[0].replace("\r\n", "\n")
    stanc, renamed = toolchain().stanc, dict[str, str]()
    try:
        try:
            text, included = written, _included(stanc, path, written)
            if included:
                text = _ask(stanc, path, written, "--auto-format", "--canonicalize=includes")
        except _Rejected as rejection:
            included, upgraded = _upgraded(path, written, rejection)
            text, renamed = with_free_names(upgraded)
    except _Rejected as rejection:
        raise UserError(str(rejection), located=True) from None
    lines = () if text == written else tuple(written_lines(path, included))
    try:
        info, tree = (
            with_old_names(_ask(stanc, path, text, *options), renamed)
            for options in (["--info"], ["--debug-ast", "--info"])
        )
    except _Rejected as rejection:
        reason = with_old_names(str(rejection).rpartition("^\n")[2], renamed)
        raise UserError(
            f"{own_line(text, rejection.line, lines) or path}\n"
            f"This cannot be upgraded to today's Stan, which says: {reason}",
            located=True,
        ) from None
    return Source(text, lines, renamed, [path, *included], json.loads(info), tree)


def _included(stanc: Path, path: Path, text: str) -> list[Path]:
    names = json.loads(_ask(stanc, path, text, "--info"))["included_files"]
    return [path.parent / name for name in names]


def _upgraded(path: Path, written: str, rejection: _Rejected) -> tuple[list[Path], str]:
    """The includes and text of a program in the syntax before Stan 2.33, by that Stan's tool."""
    seems_old = any(sign in str(rejection) for sign in ("old array syntax", "removed", "<-"))
    try:
        stanc = installation.old_stanc()
        return _included(stanc, path, written), _ask(stanc, path, written, "--print-canonical")
    except _Rejected as other:
        raise (other if seems_old or other.reach > rejection.reach else rejection) from None
    except installation.InstallationError:
        if seems_old:
            raise
        raise rejection from None
    except OSError:
        raise _Rejected(f"{rejection}\n{_why_no_upgrade()}" if seems_old else rejection) from None


def _why_no_upgrade() -> str:
    remedy = (
        "It needs Rosetta: run `softwareupdate --install-rosetta`, or"
        if sys.platform == "darwin"
        else "Please"
    )
    return f"The upgrader of old Stan code cannot run here. {remedy} write today's syntax."


def _ask(stanc: Path, path: Path, text: str, *options: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "program.stan"
        copy.write_text(text, encoding="utf-8")
        includes = f"--include-paths=.,{os.path.relpath(Path.cwd(), path.parent)}"
        command = [str(stanc), *options, includes, f"--filename-in-msg={path}", str(copy)]
        done = subprocess.run(command, cwd=path.parent, capture_output=True, errors="replace")
    if done.returncode:
        message = done.stderr.replace(str(copy), str(path)).strip()
        lines = [line for line in message.splitlines() if line.strip(" -")]
        start = next((n for n, line in enumerate(lines) if " error" in line), 0)
        raise _Rejected("\n".join(lines[start:][:14]))
    return done.stdout

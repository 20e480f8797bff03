"""What Stan's own compiler says about a user's program."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stanmake import installation
from stanmake.decoding import decode
from stanmake.errors import UserError, require_file
from stanmake.toolchain import toolchain

LARGEST_FILE = 2_000_000


@dataclass
class Source:
    # In today's syntax, with includes written out.
    text: str
    as_written: bool
    files: list[Path]
    # stanc's --info and --debug-ast.
    info: dict[str, Any]
    tree: str


class _Rejected(Exception):
    pass


def read_source(path: Path) -> Source:
    require_file(path)
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{path} is over 2 MB. Pass data through inputs, not in the program.")
    written = decode(path.read_bytes())[0].replace("\r\n", "\n")
    stanc = toolchain().stanc
    try:
        try:
            info, text = json.loads(_ask(stanc, path, written, "--info")), written
            if included := info["included_files"]:
                text = _ask(stanc, path, written, "--auto-format", "--canonicalize=includes")
        except _Rejected as rejection:
            included, text = _upgraded(path, written, rejection)
            info = json.loads(_ask(stanc, path, text, "--info"))
        tree = _ask(stanc, path, text, "--debug-ast", "--info")
    except _Rejected as rejection:
        raise UserError(str(rejection), located=True) from None
    files = [path, *(path.parent / name for name in included)]
    return Source(text, text == written, files, info, tree)


def _upgraded(path: Path, written: str, rejection: _Rejected) -> tuple[list[str], str]:
    """The includes and text of a program in the syntax before Stan 2.33, by that Stan's tool."""
    seems_old = any(sign in str(rejection) for sign in ("old array syntax", "removed", "<-"))
    try:
        stanc = installation.old_stanc()
        included = json.loads(_ask(stanc, path, written, "--info"))["included_files"]
        return included, _ask(stanc, path, written, "--print-canonical")
    except (_Rejected, installation.InstallationError):
        if seems_old:
            raise
        raise rejection from None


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

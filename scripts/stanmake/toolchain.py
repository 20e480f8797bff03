"""CmdStan and its compiler: the user's own if CMDSTAN is set, else one that stanmake installs."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stanmake import installation
from stanmake.errors import UserError

OLDEST = (2, 37)
# An environment activated for other work must not change what is compiled.
FOREIGN_FLAGS = ("CXXFLAGS", "CPPFLAGS", "CFLAGS", "LDFLAGS", "MAKEFLAGS")


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path
    version: str
    environment: dict[str, str]
    is_bundled: bool

    @property
    def stanc(self) -> Path:
        return self.cmdstan / "bin" / "stanc"

    def clang(self) -> str:
        """The command that compiles for the bundled CmdStan, as make's CXX.

        On Linux it reads the headers of the bundled g++, which then links what it has made.
        """
        own = Path(self.environment["CXX"])
        if not own.name.endswith("-g++"):
            return str(own)
        prefix, target = own.parents[1], own.name.removesuffix("-g++")
        return (
            f"{installation.linux_clang()} --target={target} --gcc-toolchain={prefix} "
            f"--sysroot={prefix / target / 'sysroot'}"
        )


@cache
def toolchain() -> Toolchain:
    environment = dict(os.environ)
    if given := environment.get("CMDSTAN"):
        cmdstan = Path(given).expanduser().resolve()
    else:
        cmdstan = installation.cmdstan_prefix() / "bin" / "cmdstan"
        for name in (*FOREIGN_FLAGS, "CXX"):
            environment.pop(name, None)
    # conda-forge's CmdStan has its compiler and make beside it.
    compilers = sorted([*cmdstan.parent.glob("*-conda-*-g++"), *cmdstan.parent.glob("*-clang++")])
    if (cmdstan.parent.parent / "conda-meta").is_dir() and compilers:
        environment.setdefault("CXX", str(compilers[0]))
        environment["PATH"] = f"{cmdstan.parent}{os.pathsep}{environment.get('PATH', '')}"
    makefile = cmdstan / "makefile"
    text = makefile.read_text(encoding="utf-8") if makefile.is_file() else ""
    found = re.search(r"CMDSTAN_VERSION := ((\d+)\.(\d+)\S*)", text)
    built = found and (cmdstan / "bin" / "stanc").exists()
    if not found or not built or (int(found[2]), int(found[3])) < OLDEST:
        raise UserError(
            f"CMDSTAN names {cmdstan}, which is not a built CmdStan {OLDEST[0]}.{OLDEST[1]} or "
            "later. Correct it, or unset it to let stanmake install one.",
            located=True,
        )
    return Toolchain(cmdstan, found[1], environment, not given and "CXX" in environment)

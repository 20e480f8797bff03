"""Compiles each program once, into a cache that all projects share."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from stanmake import installation, locations, platforms
from stanmake.engine.executables import starts
from stanmake.engine.header import Header
from stanmake.engine.rewriting import rewritten
from stanmake.errors import UserError, shorten
from stanmake.files import digest, whole
from stanmake.locks import lock_at
from stanmake.models.base import Program
from stanmake.terminal import DISK_FULL, tells_of_full_disk
from stanmake.toolchain import toolchain

MOST_LINES = 15
# Against Stan's defaults, these compile a quarter sooner and sample no slower.
UNCHECKED_FLAGS = ["O=2", "CXXFLAGS_PROGRAM=-DSTAN_NO_RANGE_CHECKS -DNDEBUG"]
# Without timestamps, a header outlives a new installation of the same toolchain.
HEADER_RECIPE = (
    "$(COMPILE.cpp) $(CXXFLAGS_PROGRAM) -fpch-instantiate-templates -Xclang -fno-pch-timestamp "
    "-x c++-header $(STAN)src/stan/model/model_header.hpp -o $@"
)
# stanc's C++ has the log density compiled 16 times: for two containers, two kinds of number, with
# or without constants, and with or without Jacobians. Sampling needs two, and that saves a third.
EVERY_DENSITY = b"return log_prob_impl<propto__, jacobian__>(params_r, params_i, pstream);"
SAMPLERS_DENSITIES = (
    b"Eigen::Map<Eigen::Matrix<T_, -1, 1>> reals(params_r.data(), params_r.size());"
    b" std::vector<int> none;"
    b" return log_prob_impl<stan::is_var<T_>::value, true>(reals, none, pstream);"
)
# Writing all 17 digits can take as long as sampling. This writes the same numbers far sooner.
QUICK_DIGITS = b"""
#include <charconv>
#ifdef __cpp_lib_to_chars
struct quick_digits : std::num_put<char> {
  iter_type do_put(iter_type out, std::ios_base& stream, char fill, double value) const override {
    if (stream.precision() != 17) return std::num_put<char>::do_put(out, stream, fill, value);
    char text[32];
    return std::copy(text, std::to_chars(text, text + sizeof text, value).ptr, out);
  }
};
static const auto usual_digits = std::locale::global(std::locale(std::locale(), new quick_digits));
#endif
"""


def _flags(program: Program) -> list[str]:
    """For make. Users' programs keep every check, and Stan's own defaults."""
    flags = [] if program.needs_checks else UNCHECKED_FLAGS
    return [*flags, "STAN_THREADS=true"] if program.threaded else flags


def build_key(program: Program) -> str:
    tools = toolchain()
    local = tools.cmdstan / "make" / "local"
    settings = local.read_bytes() if local.is_file() else b""
    text = rewritten(program).text
    key = program.key if text == program.text else digest(text, program.key)
    return digest(key, _flags(program), tools.version, str(tools.cmdstan), settings)


def _cached_path(program: Program) -> Path:
    return locations.CACHE / "programs" / build_key(program)


def is_compiled(program: Program) -> bool:
    return starts(_cached_path(program))


def compiled(program: Program) -> Path:
    executable = _cached_path(program)
    if not starts(executable):
        executable.parent.mkdir(parents=True, exist_ok=True)
        with lock_at(executable.with_suffix(".lock")):
            if not starts(executable):
                _build(program, executable)
    return executable


def build_log(program: Program) -> str:
    """What stanc and make said when the program was compiled, or failed to be."""
    path = _cached_path(program).with_suffix(".log")
    return path.read_text("utf-8", "replace") if path.exists() else ""


def _build(program: Program, executable: Path) -> None:
    tools = toolchain()
    executable.with_suffix(".log").write_bytes(b"")
    # make cannot cope with a space in a path.
    scratch = "/tmp" if " " in tempfile.gettempdir() else None
    with tempfile.TemporaryDirectory(prefix="stanmake-", dir=scratch) as folder:
        target = Path(folder) / "model"
        translate = [str(tools.stanc), "--name=stanmake_model", f"--o={target}.hpp"]
        target.with_name("source.stan").write_text(rewritten(program).text, encoding="utf-8")
        _run(
            program, [*translate, f"--filename-in-msg={program.name}", "source.stan"], Path(folder)
        )
        if tools.is_bundled:
            code = target.with_suffix(".hpp")
            lean = code.read_bytes().replace(EVERY_DENSITY, SAMPLERS_DENSITIES)
            code.write_bytes(lean + QUICK_DIGITS)
            _compile_with_clang(program, target.with_suffix(".o"))
        _make(program, target)
        with whole(executable) as partial:
            shutil.copy(target, partial)


def _compile_with_clang(program: Program, target: Path) -> None:
    """Stan's headers are the same for every program, so they are read only once."""
    tools = toolchain()
    make = ["make", *_flags(program), f"CXX={tools.clang()}"]
    header = Header(installation.home() / "headers" / digest(make, str(tools.cmdstan)))

    def precompile(path: Path) -> None:
        _run(program, [*make, f"--eval={path}: ; {HEADER_RECIPE}", str(path)], tools.cmdstan)

    try:
        path = header.made_by(precompile)
        _run(program, [*make, f"CXXFLAGS=-include-pch {path}", str(target)], tools.cmdstan)
    except (UserError, OSError):
        # The header only saves time. If the program compiles without it, it was at fault.
        _run(program, [*make, str(target)], tools.cmdstan)
        header.discard()


def _make(program: Program, target: Path) -> None:
    cmdstan, make = toolchain().cmdstan, ["make", *_flags(program), str(target)]
    # Two builds at once corrupt CmdStan's own folder, so take turns if that would be written.
    with lock_at(locations.CACHE / "programs" / "cmdstan.lock"):
        steps = _run(program, [*make, "--dry-run"], cmdstan).splitlines()
        if any(" -o " in step and str(target.parent) not in step for step in steps):
            _run(program, make, cmdstan)
    if not target.exists():
        _run(program, make, cmdstan)


def _run(program: Program, command: list[str], folder: Path) -> str:
    environment = toolchain().environment | platforms.compiler_variables()
    try:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    except FileNotFoundError:
        raise UserError(
            f"{command[0]} is not installed. Unset CMDSTAN to get a toolchain."
        ) from None
    if "--dry-run" not in command:
        with _cached_path(program).with_suffix(".log").open("a", encoding="utf-8") as log:
            log.write(f"$ {shlex.join(command)}\n{done.stdout}{done.stderr}")
    if done.returncode and tells_of_full_disk(done.stderr):
        raise UserError(DISK_FULL)
    if done.returncode:
        reasons = done.stderr.strip().splitlines()
        # stanc gives its reason last, after an excerpt. A C++ compiler buries its own.
        if command[0] == "make":
            reasons = [line for line in reasons if "error" in line.lower()][:4] or reasons
        reasons = reasons if len(reasons) <= MOST_LINES else [reasons[0], *reasons[-MOST_LINES:]]
        raise UserError(
            "\n".join([f"{program.name} did not compile:", *(shorten(r, 200) for r in reasons)])
        )
    return done.stdout

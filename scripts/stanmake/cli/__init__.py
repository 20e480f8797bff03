"""The `stanmake` command."""

import argparse
import atexit
import gc
import io
import json
import logging
import sys
from pathlib import Path

from stanmake import platforms
from stanmake.cli.project import enter_folder_of
from stanmake.terminal import exit_on_mistakes
from stanmake.version import __version__

RUN_HELP = """\
usage: stanmake run [FILE.yaml] [TARGET ...] [--dump] [Snakemake options]

Run the studies in FILE.yaml (default config.yaml) on all cores, redoing only what has changed.
Paths in the file, targets and results/ are relative to the file's folder.

targets (default: everything):
  tables, figures, report, compile, or a path under results/

useful options:
  --cores N        use N cores
  --profile NAME   run on a cluster: slurm, generic, or a folder of your own
  -n               show what would be done
  --dump           show Snakemake's own account of each job

`snakemake --help` lists the rest.
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="stanmake",
        description="From a data table and a short YAML study to a checked Bayesian analysis.",
        epilog="To begin: stanmake init my_study --data my_table.xlsx",
    )
    parser.add_argument("--version", action="version", version=f"stanmake {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def add(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")

    init = add("init", "write a commented study for a table, ready to run")
    init.add_argument("folder", metavar="FOLDER", type=Path, help="where the study goes")
    init.add_argument("--data", metavar="FILE", type=Path, required=True, help="the table")
    init.add_argument("--formula", metavar="TEXT", help="such as 'mass ~ age + (1 | site)'")
    init.add_argument("--family", metavar="NAME", help="default: chosen from the response")
    init.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, or an R file's table")
    check = add("check", "validate studies and data, and say what would be sampled")
    check.add_argument("file", metavar="FILE.yaml", nargs="?", default="config.yaml")
    add("run", "run the studies in a file")
    clean = add("clean", "delete the chains that no study in the folder uses now")
    clean.add_argument("file", metavar="FILE.yaml", nargs="?", default="config.yaml")
    add("schema", "print the JSON schema of study files, for editors")
    return parser


def main() -> None:
    # Chains take the cores. More threads in NumPy would only fight them, and change roundings.
    platforms.keep_libraries_on_one_thread()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and little garbage, and at exit all goes anyway.
    gc.set_threshold(200_000, 10, 10)
    atexit.register(gc.freeze)
    # A thread that waits on Stan or NumPy should not also wait long for one that computes.
    sys.setswitchinterval(0.0005)
    # On a full disk, each line that Snakemake cannot log would print a stack.
    logging.raiseExceptions = False
    try:
        with exit_on_mistakes():
            platforms.refuse_windows()
            _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command carries on.")


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["run"]:
        if {"-h", "--help"} & set(arguments):
            return print(RUN_HELP, end="")
        if "--version" not in arguments:
            from stanmake.cli.run import run

            sys.exit(run(arguments[1:]))
        arguments = ["--version"]
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.command == "init":
        from stanmake.cli.init import init

        init(options.folder, options.data, options.formula, options.family, options.sheet)
    elif options.command == "check":
        from stanmake.cli.check import check

        check(enter_folder_of(options.file))
    elif options.command == "clean":
        from stanmake.cli.clean import clean

        clean(enter_folder_of(options.file))
    elif options.command == "schema":
        from stanmake.study.schema import json_schema

        print(json.dumps(json_schema(), indent=1))
    else:
        parser.print_help()

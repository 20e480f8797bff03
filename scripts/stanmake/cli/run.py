"""`stanmake run`: Snakemake in this process, with a short account in place of its own."""

import io
import json
import os
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from stanmake import late, locations
from stanmake.cli.project import enter_folder_of
from stanmake.cli.telling import tell
from stanmake.errors import STOPPING, UserError, suggest
from stanmake.terminal import UP_TO_DATE, complain, say, tell_caller
from stanmake.workflow import chain_store, layout, process
from stanmake.workflow.currency import is_done
from stanmake.workflow.outline import Outline
from stanmake.workflow.outline_cache import current_outline
from stanmake.workflow.plan import StudyFiles, last_plan
from stanmake.workflow.results_folder import ResultsFolder
from stanmake.workflow.snakemake_internals import run_in_this_process

PATH_OPTIONS = ("--profile", "--workflow-profile", "--snakefile", "-s")
TARGETS = ("all", "tables", "figures", "report", "compile")


def run(arguments: list[str]) -> int:
    file, arguments = _sorted_out(arguments)
    start = Path.cwd()
    outline = current_outline(enter_folder_of(file))
    folder = Path(os.path.relpath(Path.cwd(), start))
    # Importing Snakemake takes four times as long as seeing that nothing has changed.
    if not any(argument.startswith("-") for argument in arguments):
        targets = [_target(outline, target) for target in arguments]
        if is_done(outline, targets or ["all"]):
            for name, study in _studies_asked_for(outline, []).items():
                for note in dict.fromkeys(study.notes):
                    say(f"{name}: {note}")
            say(UP_TO_DATE)
            return _conclude(outline, targets, folder)
    return _run_snakemake(outline, arguments, folder)


def _run_snakemake(outline: Outline, arguments: list[str], folder: Path) -> int:
    snakemake = late.module("snakemake.cli")
    dump = "--dump" in arguments
    arguments = [argument for argument in arguments if argument != "--dump"]
    parser, options = _parse_quietly(
        snakemake.parse_args, ["--snakefile", str(locations.SNAKEFILE), *arguments]
    )
    if options.directory or options.configfile:
        raise UserError("Name the study file itself, as in: stanmake run FOLDER/config.yaml")
    if Path(options.snakefile) == locations.SNAKEFILE:
        options.targets = [_target(outline, target) for target in options.targets or []]
    own = [f"study_file={json.dumps(outline.study_file)}", "stanmake_command=run"]
    options.config = [*(options.config or []), *own]
    if options.cores is None and options.jobs is None:
        options.cores = _usable_cores()
    only_looks = options.dryrun or options.lint or options.executor == "dryrun" or _prints(options)
    if not (dump or only_looks or options.verbose or options.quiet or options.logger):
        options.logger = ["stanmake"]
    if options.executor in (None, "local") and options.jobs is None:
        # The limiter is for schedulers, and its timer would hold up the exit for a second.
        options.max_jobs_per_timespan = None
    process.stop_on_signals()
    succeeded = run_in_this_process(snakemake, parser, options)
    if STOPPING.is_set():
        raise KeyboardInterrupt
    status = 0 if only_looks else _conclude(outline, options.targets or [], folder)
    return status if succeeded else 1


def _conclude(outline: Outline, targets: list[str], folder: Path) -> int:
    """Tell the findings. The exit status is 1 if a fit failed."""
    studies = {} if targets == ["compile"] else _studies_asked_for(outline, targets)
    tell(studies, folder)
    for name, study in studies.items():
        if ResultsFolder(name, study).holds(*study.keys):
            tell_caller(study=name)
    if reminder := chain_store.reminder(outline.study_file, outline.entries):
        say(reminder)
    failures = [f"{name}: {line}" for name, study in studies.items() if (line := study.failure())]
    for line in failures:
        complain(line, "Error: ")
    return int(bool(failures))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _parse_quietly(parse: Callable[[list[str]], Any], arguments: list[str]) -> Any:
    """Without Snakemake's remark on the profile that every run uses."""
    try:
        with redirect_stderr(io.StringIO()) as said:
            return parse(arguments)
    except SystemExit as stop:
        if not stop.code:
            raise
        last = (said.getvalue().strip().splitlines() or ["bad options"])[-1]
        raise UserError(f"{last.rpartition('error: ')[2]}. See stanmake run --help.") from None


def _sorted_out(arguments: list[str]) -> tuple[str, list[str]]:
    """The study file, and the rest with their paths made safe from a change of folder."""
    file, rest = None, list[str]()
    for argument in arguments:
        option, _, value = argument.partition("=")
        if option in PATH_OPTIONS and value:
            rest += [option, _path_option(option, value)]
        elif rest and rest[-1] in PATH_OPTIONS:
            rest.append(_path_option(rest[-1], argument))
        elif file is None and _is_study_file(argument):
            if rest[-1:] in (["--configfile"], ["--configfiles"]):
                rest.pop()
            file = argument
        else:
            rest.append(argument)
    return file or "config.yaml", rest


def _is_study_file(argument: str) -> bool:
    """As opposed to a setting such as key=other.yaml."""
    is_setting = "=" in argument and not Path(argument).is_file()
    return argument.lower().endswith((".yaml", ".yml")) and not is_setting


def _path_option(option: str, value: str) -> str:
    if Path(value).exists():
        return str(Path(value).absolute())
    bundled = locations.PROFILES / value
    return str(bundled) if option == "--profile" and bundled.is_dir() else value


def _target(outline: Outline, target: str) -> str:
    """Whether a study makes a path of the right form shows once its data are prepared."""
    path = os.path.relpath(target)
    if target in TARGETS or (outline.maker_of(path) and layout.is_output(path)):
        return path
    plans = filter(None, map(last_plan, outline.entries.values()))
    reports = [layout.REPORT.format(study=name) for name in outline.entries]
    valid = [*TARGETS, *reports, *(path for plan in plans for path in plan.target("all"))]
    raise UserError(f"Nothing makes '{target}'. {suggest(path, valid)}")


def _prints(options: Any) -> bool:
    """Options with which Snakemake only describes the workflow, or tidies it."""
    starts = ("list_", "cleanup_", "delete_")
    names = ["dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "unlock"]
    return any(
        value for name, value in vars(options).items() if name in names or name.startswith(starts)
    )


def _studies_asked_for(outline: Outline, targets: list[str]) -> dict[str, StudyFiles]:
    """Those that the run has prepared, or found prepared."""
    plans = filter(None, map(last_plan, outline.entries.values()))
    studies = {name: study for plan in plans for name, study in plan.studies.items()}
    if not targets or not all(map(outline.maker_of, targets)):
        return studies
    named = {Path(target).parts[1] for target in targets}
    return {name: study for name, study in studies.items() if name in named}

"""Which of a plan's files are current. Only content decides."""

from collections.abc import Iterator
from pathlib import Path

from stanmake.engine.executables import starts
from stanmake.workflow import layout, working_files
from stanmake.workflow.outline import Outline
from stanmake.workflow.plan import Plan, current_plan
from stanmake.workflow.results_folder import ResultsFolder


def outdated_files(plan: Plan) -> Iterator[str]:
    """The files that are there, but stale or damaged. Snakemake sees to missing ones."""
    for name, study in plan.studies.items():
        yield from ResultsFolder(name, study).outdated()
    for path, task in plan.tasks.items():
        if not path.startswith(layout.WORK) or not Path(path).exists():
            continue
        if path in plan.programs:
            is_sound = starts(Path(path))
        else:
            is_sound = all(working_files.is_current(Path(own), task.key) for own in task.outputs)
        if not is_sound:
            yield path


def is_done(outline: Outline, targets: list[str]) -> bool:
    """Whether the bundled rules would find nothing to do. `targets` are names or paths."""
    paths = {target for target in targets if outline.maker_of(target)}
    wanted, planned = set(paths), set[str]()
    for entry in outline.entries.values():
        plan = current_plan(entry)
        if plan is None or any(outdated_files(plan)):
            return False
        planned.update(plan.target("all"))
        wanted.update(path for name in set(targets) - paths for path in plan.needed_for(name))
    return paths <= planned and all(Path(path).exists() for path in wanted)

"""Which plan is in force for each entry of a study file, as Snakemake builds and runs its jobs."""

from pathlib import Path
from typing import Any

from stanmake import files, late
from stanmake.saved.contents import read_contents
from stanmake.terminal import exit_on_mistakes
from stanmake.workflow import layout, working_files
from stanmake.workflow import snakemake_internals as internals
from stanmake.workflow.currency import outdated_files
from stanmake.workflow.job import Shared
from stanmake.workflow.outline import Entry, Outline
from stanmake.workflow.plan import Plan, Task, current_plan, last_plan, prepared_folder

PREPARE = "prepare_data"
# The rules that write into a study's folder, with their first outputs.
PUBLISHERS = {
    "save_fit": layout.FIT_FILE,
    "write_table": layout.TABLE,
    "draw_figure": layout.FIGURE,
    "draw_svg": layout.SVG,
    "write_report": layout.REPORT,
    "write_word": layout.WORD,
}


class Plans:
    def __init__(self, workflow: Any, checkpoints: Any, outline: Outline, shared: Shared) -> None:
        self.workflow, self.checkpoints = workflow, checkpoints
        self.outline, self.shared = outline, shared
        self.is_main = internals.is_main_process(workflow)
        # By entry: its plan when the run began, if that still held; and the plan now in use.
        self._found: dict[str, Plan | None] = {}
        self._in_use: dict[str, tuple[bytes, Plan]] = {}
        self._awaiting: dict[str, bool] = {}
        self._finished: dict[str, bool] = {}
        self._outdated: set[str] = set()
        self._users: dict[str, bool] = {}

    def is_outdated(self, task: Task) -> bool:
        return not self._outdated.isdisjoint(task.outputs)

    def is_finished(self, study: str) -> bool:
        """Whether the run found every output of the study's entry current."""
        return self._finished.get(self.entry(study).name, False)

    def failures(self) -> list[str]:
        plans = [plan for _, plan in self._in_use.values()]
        return [f"{name}: {line}" for plan in plans for name, line in plan.failures().items()]

    def entry(self, study: str) -> Entry:
        entry = self.outline.entry_of(study)
        assert entry, "the rules' wildcards match this file's studies alone"
        return entry

    def at_start(self, entry: Entry) -> Plan | None:
        """The plan that the run found, unless the entry has to be prepared again."""
        if entry.name not in self._found:
            self._found[entry.name] = current_plan(entry)
        return self._found[entry.name]

    def is_made(self, path: str, entry: Entry) -> bool:
        """Whether a rule makes one of an entry's inputs: the user's, or another study's."""
        maker = self.outline.maker_of(path)
        makers = internals.makers(self.workflow, path)
        if maker is None or any(name not in PUBLISHERS for name in makers):
            return bool(makers)
        return bool(makers) and maker is not entry and not self.is_users(path)

    def _awaits_rules(self, entry: Entry) -> bool:
        if entry.name not in self._awaiting:
            self._awaiting[entry.name] = any(self.is_made(path, entry) for path in entry.inputs)
        return self._awaiting[entry.name]

    def awaited(self, entry: Entry) -> Plan:
        """No job is laid out until all studies whose data are at hand have passed their checks."""
        if self.is_main and not self._in_use:
            for other in self.outline.entries.values():
                if not self._awaits_rules(other):
                    self._wait_for(other)
        self._wait_for(entry)
        return self.prepared(entry)

    def _wait_for(self, entry: Entry) -> None:
        """Hands over to Snakemake's checkpoint, which comes back once the entry is prepared."""
        if not self.is_main:
            return
        is_redone = self._awaits_rules(entry) or internals.is_forced(self.workflow, PREPARE)
        if self.at_start(entry) and not is_redone:
            return
        if internals.only_looks(self.workflow) and all(
            Path(path).exists() for path in entry.inputs if self.is_made(path, entry)
        ):
            return
        getattr(self.checkpoints, PREPARE).get(study=entry.name)

    def prepared(self, entry: Entry) -> Plan:
        """Taking a plan into use marks the outputs that it finds out of date."""
        # The stamp tells when this run has prepared the entry again. Meanwhile there is none.
        stamp = working_files.stamp(layout.plan_file(prepared_folder(entry)))
        if entry.name in self._in_use and stamp in (b"", self._in_use[entry.name][0]):
            return self._in_use[entry.name][1]
        if self.is_main and internals.only_looks(self.workflow):
            plan = self.at_start(entry) or self._preview(entry)
        else:
            plan = last_plan(entry) or files.load(layout.plan_file(prepared_folder(entry)))
        self._in_use[entry.name] = stamp, plan
        if self.is_main:
            outdated = list(outdated_files(plan))
            self._outdated.update(outdated)
            internals.force(self.workflow, outdated)
            is_whole = all(Path(path).exists() for path in plan.needed_for("all"))
            is_forced = internals.forces_any(self.workflow)
            self._finished[entry.name] = is_whole and not (outdated or is_forced)
            for name, study in plan.studies.items():
                for note in study.notes:
                    self.shared.say_once(f"{name}: {note}")
        return plan

    def _preview(self, entry: Entry) -> Plan:
        """A dry run prepares in memory, so that it can show the jobs beyond the checkpoint."""
        planner = late.module("stanmake.workflow.planner").Planner(self.outline.study_file)
        with exit_on_mistakes():
            return planner.prepare(entry.name).plan

    def task(self, pattern: str, wildcards: Any) -> Task | None:
        """None for a path that the study does not make, whose job then says so."""
        path = pattern.format(**wildcards)
        if self.is_users(path):
            return None
        return self.awaited(self.entry(wildcards.study)).tasks.get(path)

    def is_users(self, path: str) -> bool:
        """Whether a path in a study's folder is a file of the user's, or made by their rule."""
        if not self.is_main or path.startswith(layout.WORK):
            return False
        if path not in self._users:
            self._users[path] = self._is_users(path)
        return self._users[path]

    def _is_users(self, path: str) -> bool:
        if any(name not in PUBLISHERS for name in internals.makers(self.workflow, path)):
            return True
        entry, parts = self.outline.maker_of(path), Path(path).parts
        plan = entry and self.at_start(entry)
        if not Path(path).exists() or (plan and path in plan.tasks):
            return False
        contents = read_contents(Path(*parts[:2]))
        return contents is not None and "/".join(parts[2:]) not in contents.outputs

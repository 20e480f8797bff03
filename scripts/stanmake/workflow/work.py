"""What the rules see of a study file: each job's inputs and resources, and the call that runs it.

No file's date decides what is current. A job is run when its outputs are missing, damaged, or
stamped with another key than the plan's.
"""

import shutil
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.io import ancient

from stanmake import files, late, platforms
from stanmake.errors import EXPLAINED, UserError, suggest
from stanmake.terminal import exit_on_mistakes, explained
from stanmake.workflow import layout, process, slurm, working_files
from stanmake.workflow import snakemake_internals as internals
from stanmake.workflow.job import Job, Log, Shared
from stanmake.workflow.outline import Outline
from stanmake.workflow.outline_cache import current_outline
from stanmake.workflow.plan import Plan, Task, prepared_folder
from stanmake.workflow.plans import PREPARE, Plans
from stanmake.workflow.results_folder import ResultsFolder

NO_TASK = Task("", "", [])
type InputFunction = Callable[[Any], Any]


class Work:
    """One for each reading of the Snakefile."""

    def __init__(self, workflow: Any, checkpoints: Any, config: dict[str, Any]) -> None:
        platforms.keep_libraries_on_one_thread()
        self.workflow = workflow
        self.is_main = internals.is_main_process(workflow)
        self.shared = Shared()
        self.download_again = False
        # `stanmake run` gives its own, after the findings.
        self.gives_verdict = not config.get("stanmake_command")
        self.outline: Outline
        if self.is_main:
            named = [*internals.given_config_files(workflow), config.get("study_file")]
            with exit_on_mistakes():
                self.outline = current_outline(next(filter(None, reversed(named)), "config.yaml"))
        else:
            # A spawned job keeps to its run, whatever has been edited since.
            self.outline, self.download_again = files.load(layout.RUNNING)
            process.keep_sums_on_one_thread()
        self._lock: Any = None
        self._wants_figures = False
        self._compilers: dict[str, str] = {}
        self._preparing = threading.Lock()
        self.plans = Plans(workflow, checkpoints, self.outline, self.shared)

    def start(self) -> None:
        """Before the first job: take the folder, and see that no file of the user's is lost."""
        if self._lock:
            return
        with exit_on_mistakes():
            self._lock = process.take_folder()
            process.stop_on_signals()
            process.keep_sums_on_one_thread()
            shutil.rmtree(layout.SCRATCH, ignore_errors=True)
            files.remove_partial(Path(layout.WORK))
            slurm.watch_over(internals.slurm_executor(self.workflow))
            self.download_again = internals.is_forced(self.workflow, PREPARE)
            working_files.save(layout.RUNNING, files.digest(), (self.outline, self.download_again))
            for entry in self.outline.entries.values():
                if plan := self.plans.at_start(entry):
                    claim_folders(plan, self.shared)
            if self._wants_figures:
                self.shared.painters.start_first()

    def finish(self) -> None:
        """After the last job: a failed fit fails the run, though all its outputs are kept."""
        with exit_on_mistakes():
            if self.gives_verdict and (failures := self.plans.failures()):
                raise UserError(*failures)

    def target(self, name: str) -> InputFunction:
        def inputs(wildcards: Any) -> list[str]:
            self._wants_figures |= name in ("all", "figures", "report")
            entries = self.outline.entries.values()
            paths = [
                path for entry in entries for path in self.plans.awaited(entry).needed_for(name)
            ]
            # A run that finds nothing else to do must still fail for a failed fit.
            if self.gives_verdict and name != "compile" and self.plans.failures():
                paths.append(layout.VERDICT)
            return paths

        return inputs

    def all_prepared(self, wildcards: Any) -> list[str]:
        """So that one run shows the mistakes of every study."""
        return [prepared_folder(entry) for entry in self.outline.entries.values()]

    def sources(self, wildcards: Any) -> list[str]:
        """The files that an entry names. One that is missing is left for its step to explain."""
        entry = self.plans.entry(wildcards.study)
        if self.is_main and not self.plans.at_start(entry):
            internals.force(self.workflow, [prepared_folder(entry)])
        made = [path for path in entry.inputs if self.plans.is_made(path, entry)]
        others = [p for p in entry.inputs if p not in made and not self.outline.maker_of(p)]
        # Snakemake would take braces in a name for wildcards.
        return [*made, *ancient([p for p in others if Path(p).is_file() and "{" not in p])]

    def study(self, pattern: str) -> InputFunction:
        """The prepared data and models that the job for `pattern` works on."""

        def folder(wildcards: Any) -> str:
            if self.plans.is_users(pattern.format(**wildcards)):
                # For want of this input, Snakemake leaves the path to the user.
                return layout.NOWHERE
            task = self.plans.task(pattern, wildcards)
            path = prepared_folder(self.plans.entry(wildcards.study))
            # The plan's keys say which jobs a new preparation touches.
            return path if task and self.plans.is_outdated(task) else ancient(path)

        return folder

    def needs(self, pattern: str, name: str) -> InputFunction:
        """The outputs of earlier jobs that the job for `pattern` reads as `name`."""

        def inputs(wildcards: Any) -> list[str]:
            task = self.plans.task(pattern, wildcards)
            return self._undated(task, task.inputs.get(name, [])) if task else []

        return inputs

    def shares(self, pattern: str) -> InputFunction:
        """On a cluster, the jobs that do the sampling of the job for `pattern` beforehand."""

        def inputs(wildcards: Any) -> list[str]:
            task = self.plans.task(pattern, wildcards)
            is_shared = task and internals.uses_cluster(self.workflow)
            return self._undated(task, task.shares) if task and is_shared else []

        return inputs

    def _undated(self, task: Task, inputs: list[str]) -> list[str]:
        """Finished studies ignore dates, which copying upsets.

        Others cannot: Snakemake overlooks a forced job that stands behind another, unless
        ordinary inputs join them. For those, a date may repeat a job, but never spares one.
        """
        return ancient(inputs) if self.plans.is_finished(task.study) else inputs

    def threads(self, pattern: str) -> Callable[[Any], int]:
        return lambda wildcards: (self.plans.task(pattern, wildcards) or NO_TASK).threads

    def compiler_threads(self, wildcards: Any) -> int:
        """Of the studies that share a program, one compiles it, and the others only wait."""
        return int(
            self._compilers.setdefault(wildcards.program, wildcards.study) == wildcards.study
        )

    def resources(self, pattern: str) -> dict[str, Callable[..., int]]:
        """Memory and time, doubled on each retry."""

        def memory(wildcards: Any, attempt: int) -> int:
            return (self.plans.task(pattern, wildcards) or NO_TASK).megabytes * 2 ** (attempt - 1)

        def minutes(wildcards: Any, attempt: int) -> int:
            return (self.plans.task(pattern, wildcards) or NO_TASK).minutes * 2 ** (attempt - 1)

        return {"mem_mb": memory, "runtime": minutes}

    def prepare(self, step: Callable[..., Plan], output: Any, log: Any, wildcards: Any) -> None:
        """One entry at a time, since users' scripts need not expect company."""
        with _reported(log[0], "") as own_log, self._preparing:
            arguments = wildcards.study, output.study, own_log, self.shared, self.download_again
            claim_folders(step(self._planner, *arguments), self.shared)

    @cached_property
    def _planner(self) -> Any:
        return late.module("stanmake.workflow.planner").Planner(self.outline.study_file)

    def run(
        self,
        step: Callable[[Job], None],
        input: Any,
        output: Any,
        log: Any,
        wildcards: Any,
        threads: int = 1,
    ) -> None:
        path, names = str(output[0]), dict(wildcards.items())
        about = ": ".join(names[name] for name in ("study", "fit") if name in names)
        with _reported(log[0], about) as own_log:
            plan = self.plans.prepared(self.plans.entry(names["study"]))
            if path not in plan.tasks:
                raise UserError(f"nothing makes '{path}'. {suggest(path, plan.target('all'))}")
            task = plan.tasks[path]
            step(Job(input, output, wildcards, threads, own_log, plan, task, self.shared))

    def refuse_failed_fits(self, log: Any) -> None:
        with _reported(log[0], ""):
            raise UserError(*self.plans.failures())


def claim_folders(plan: Plan, shared: Shared) -> None:
    for name, study in plan.studies.items():
        if note := ResultsFolder(name, study).claim():
            shared.say_once(f"{name}: {note}")


@contextmanager
def _reported(path: str, about: str) -> Iterator[Log]:
    """Opens a job's log, and turns any fault into a short message there."""
    log = None
    try:
        yield (log := Log(path))
    except Exception as error:
        message = explained(error) or f"a fault in stanmake ({error!r}); {path} has the details."
        message = f"{about}: {message}" if about else message
        details = "" if explained(error) else traceback.format_exc()
        # On a full disk, the error itself has to carry the message.
        with suppress(OSError):
            if log:
                log.failure(message, details)
        raise WorkflowError(EXPLAINED + message) from None

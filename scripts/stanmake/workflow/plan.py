"""The jobs of a prepared study. Small and light, since every start of Snakemake reads it."""

from dataclasses import dataclass, field
from pathlib import Path

from stanmake import files
from stanmake.errors import listing
from stanmake.workflow import layout, working_files
from stanmake.workflow.outline import Entry


@dataclass
class Task:
    """What one job is for, what it reads, and what it asks of the machine."""

    study: str
    # A hash of all that its outputs depend on.
    key: str
    outputs: list[str]
    fit: str = ""
    # Other jobs' outputs, under the names that its rule gives them.
    inputs: dict[str, list[str]] = field(default_factory=dict)
    # On a cluster: jobs that do parts of this one beforehand, and leave their work in the store.
    shares: list[str] = field(default_factory=list)
    # For such a part, into how many the work is split.
    share_count: int = 1
    threads: int = 1
    megabytes: int = 1000
    minutes: int = 10


@dataclass
class FitFiles:
    """Where a fit's work is kept."""

    # For each stage that applies to the fit, the working file that holds its result.
    stages: dict[str, str]
    # Its folder in the chain store.
    store: str
    # Identifies the model, its sampler and the code.
    key: str
    accept_failed: bool
    # A hash for each thing that users change, to tell them why a fit is sampled again.
    causes: dict[str, str]


@dataclass
class StudyFiles:
    """What fills one folder under results/."""

    key: str
    title: str
    fits: dict[str, FitFiles] = field(default_factory=dict)
    # For the overview of a `for_each`: the studies that it sets side by side.
    members: list[str] = field(default_factory=list)
    # For each of data, fits, tables, figures and report: every file, with its key.
    outputs: dict[str, dict[str, str]] = field(default_factory=dict)
    # Each figure's title and caption, the main one first.
    captions: dict[str, tuple[str, str]] = field(default_factory=dict)
    # What was left out or read in a way that the user did not ask for.
    notes: list[str] = field(default_factory=list)

    @property
    def keys(self) -> dict[str, str]:
        return {path: key for kind in self.outputs.values() for path, key in kind.items()}

    def failure(self) -> str:
        """A line about finished fits that failed and are not accepted as they are, if any."""
        failed = []
        for name, fit in self.fits.items():
            path = Path(layout.faults_of(fit.stages["fit"]))
            is_judged = not fit.accept_failed and working_files.is_current(path, fit.key)
            if is_judged and (faults := files.load(path)):
                failed.append(f"{name} ({', '.join(faults)})")
        if not failed:
            return ""
        return (
            f"do not use the numbers of these failed fits: {listing(failed, 3, 200)}. The report"
            " says what to try; sampler: {accept_failed: true} lets the run pass."
        )


@dataclass
class Plan:
    """For one entry of a study file."""

    # Every file that was read to make it, with its checksum.
    sources: dict[str, str] = field(default_factory=dict)
    studies: dict[str, StudyFiles] = field(default_factory=dict)
    # By their first output.
    tasks: dict[str, Task] = field(default_factory=dict)
    programs: list[str] = field(default_factory=list)

    def target(self, name: str) -> list[str]:
        kinds = (kind for study in self.studies.values() for kind in study.outputs.items())
        return [path for kind, paths in kinds if name in ("all", kind) for path in paths]

    def needed_for(self, name: str) -> list[str]:
        """A named target's outputs, and the verdicts on which the run's success rests."""
        if name == "compile":
            return self.programs
        fits = (fit for study in self.studies.values() for fit in study.fits.values())
        return [*self.target(name), *(layout.faults_of(fit.stages["fit"]) for fit in fits)]

    def failures(self) -> dict[str, str]:
        return {name: line for name, study in self.studies.items() if (line := study.failure())}


def prepared_folder(entry: Entry) -> str:
    return layout.PREPARED.format(study=entry.name)


def last_plan(entry: Entry) -> Plan | None:
    """The plan for the entry's present settings, whatever has become of its data since."""
    path = layout.plan_file(prepared_folder(entry))
    return files.load(path) if working_files.is_current(path, entry.key) else None


def current_plan(entry: Entry) -> Plan | None:
    """The entry's plan, unless it has to be prepared again."""
    plan = last_plan(entry)
    if plan is None or not working_files.unchanged(plan.sources):
        return None
    for name, study in plan.studies.items():
        if not working_files.is_current(layout.study_file(prepared_folder(entry), name), study.key):
            return None
    return plan

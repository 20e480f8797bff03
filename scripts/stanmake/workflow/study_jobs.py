"""Lays out the jobs of one study: its fits, then its tables, figures and report."""

from collections.abc import Iterable

from stanmake.analysis.comparison import refusals
from stanmake.analysis.results import table_needs
from stanmake.analysis.study import Study
from stanmake.files import digest
from stanmake.report.model_findings import model_findings
from stanmake.report.wording import rows_left_out
from stanmake.study.schema import StudySettings
from stanmake.workflow import layout
from stanmake.workflow.fit_jobs import FitJobs
from stanmake.workflow.plan import Plan, StudyFiles, Task
from stanmake.workflow.versions import code_key

EVERY_STAGE = ("fit", "pointwise", "loo", "checks", "calibration")


def add_study(plan: Plan, study: Study) -> None:
    frame = study.table.frame
    columns = {name: digest(frame[name].to_numpy()) for name in frame}
    for fit in study.fits.values():
        fit.stan_data = fit.model.stan_data()
    jobs = [FitJobs(plan, study, fit, columns) for fit in study.fits.values()]
    _add_scores(plan, study, [job for job in jobs if job.is_scored])
    fits = {job.fit.name: job.files for job in jobs}
    key = digest(
        study.name,
        study.settings.model_dump(),
        study.provenance,
        study.gaps,
        columns,
        [fit.key for fit in fits.values()],
        code_key(),
    )
    own = plan.studies[study.name] = StudyFiles(key, study.title, fits)
    own.captions = {name: (entry.title, entry.caption) for name, entry in study.figures.items()}
    read = study.provenance.notes if study.provenance else []
    own.notes = [note for note in (*read, rows_left_out(study), *refusals(study)) if note]
    own.notes += [finding.text for finding in model_findings(study)]
    _add_outputs(plan, study)


def _add_scores(plan: Plan, study: Study, scored: list[FitJobs]) -> None:
    rivals = [
        plan.tasks[job.files.stages["pointwise"]]
        for job in scored
        if study.settings.compare.refit and job.fit.model.can.in_fit
    ]
    for job in scored:
        job.add_scores(rivals)


def _add_outputs(plan: Plan, study: Study) -> None:
    name, own = study.name, plan.studies[study.name]

    def made_by(stages: Iterable[str], fits: Iterable[str] = own.fits) -> list[str]:
        """The files of these stages, and those of the stages that they build on."""
        found = (own.fits[fit].stages.get(stage) for fit in fits for stage in stages)
        tasks = [plan.tasks[path] for path in found if path]
        before = [
            p for t in tasks for stage in ("fit", "pointwise") for p in t.inputs.get(stage, [])
        ]
        return list(dict.fromkeys([*before, *(task.outputs[0] for task in tasks)]))

    if study.provenance:
        _publish(plan, name, "data", [layout.TABLE.format(study=name, table="data")])
    for fit, files in own.fits.items():
        path = layout.FIT_FILE.format(study=name, fit=fit)
        _publish(plan, name, "fits", [path], files.key, fit=[files.stages["fit"]]).fit = fit
    for table, stages in {**table_needs(study), "findings": EVERY_STAGE}.items():
        _add_table(plan, name, table, made_by(stages))
    for figure in study.figures.values():
        results = made_by(figure.stages, figure.fits)
        _add_figure(plan, name, figure.name, results, "svg" in study.settings.export)
    _add_report(plan, name, made_by(EVERY_STAGE))
    if "word" in study.settings.export:
        _publish(
            plan, name, "report", [layout.WORD.format(study=name)], results=made_by(EVERY_STAGE)
        )


def add_overview(plan: Plan, name: str, settings: StudySettings) -> None:
    """The page that sets the subsets of a `for_each` side by side, once they are in the plan."""
    members = dict(plan.studies)
    key = digest(name, [member.key for member in members.values()])
    own = plan.studies[name] = StudyFiles(key, settings.title or name, members=list(members))
    own.captions = {"estimates": ("Estimates in each subset", "")}
    fits = [fit.stages["fit"] for member in members.values() for fit in member.fits.values()]
    _add_table(plan, name, "parameters", fits)
    _add_figure(plan, name, "estimates", fits, "svg" in settings.export)
    _add_report(plan, name, fits)


def _add_table(plan: Plan, study: str, name: str, results: list[str]) -> None:
    path = layout.TABLE.format(study=study, table=f"tables/{name}")
    _publish(plan, study, "tables", [path], results=results)


def _add_figure(plan: Plan, study: str, name: str, results: list[str], has_svg: bool) -> None:
    usual = [layout.FIGURE, layout.VECTOR, layout.FIGURE_TABLE]
    for patterns in [usual, [layout.SVG]] if has_svg else [usual]:
        paths = [pattern.format(study=study, figure=name) for pattern in patterns]
        _publish(plan, study, "figures", paths, results=results)


def _add_report(plan: Plan, study: str, results: list[str]) -> None:
    shown = {kind: list(plan.studies[study].outputs[kind]) for kind in ("tables", "figures")}
    _publish(plan, study, "report", [layout.REPORT.format(study=study)], results=results, **shown)


def _publish(
    plan: Plan, study: str, kind: str, paths: list[str], key: str = "", /, **inputs: list[str]
) -> Task:
    """An output depends on the whole study, unless it has a `key` of its own."""
    own = plan.studies[study]
    task = plan.tasks[paths[0]] = Task(study, key or own.key, paths, inputs=inputs)
    own.outputs.setdefault(kind, {}).update(dict.fromkeys(paths, task.key))
    return task

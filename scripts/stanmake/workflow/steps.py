"""What each rule does. A step reads its rule's inputs, and writes its outputs."""

import gc
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from stanmake import files, late
from stanmake.analysis import psis
from stanmake.analysis.calibration import calibrate
from stanmake.analysis.checks import run_checks
from stanmake.analysis.netcdf import write_netcdf
from stanmake.analysis.prior_checks import prior_check
from stanmake.analysis.refits import Refitter
from stanmake.analysis.results import Results
from stanmake.analysis.scores import CrossValidation
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.write import write_csv
from stanmake.engine.compile import build_log, compiled, is_compiled
from stanmake.engine.sampling import Fit, Sampling, first_tuning
from stanmake.engine.store import Store
from stanmake.errors import counted
from stanmake.report import overview, page
from stanmake.report.findings import find_all, findings_table
from stanmake.workflow import layout
from stanmake.workflow.job import Job
from stanmake.workflow.plan import FitFiles

BYTES_WORTH_COLLECTING = 5_000_000


def compile_model(job: Job) -> None:
    program = _fit_plan(job).model.program
    if not is_compiled(program):
        job.tell(f"compiling {program.name} (once only)")
    try:
        executable = compiled(program)
    finally:
        job.log(f"compiling {program.name}:\n{build_log(program)}")
    # A copy among the results, since compute nodes may not see the cache.
    with files.whole(Path(job.output.program)) as scratch:
        shutil.copy(executable, scratch)


def sample_chain(job: Job) -> None:
    plan = _fit_plan(job)
    tuning = first_tuning(plan.settings.sampler)
    _sampling(job).chains(plan.stan_data, tuning, [int(job.wildcards.number)], _store(job))
    job.save(job.output.done, None)


def sample(job: Job) -> None:
    plan, store = _fit_plan(job), _store(job)
    tuning = first_tuning(plan.settings.sampler)
    if not store.has_chains(plan.stan_data, tuning, plan.settings.sampler.chains):
        job.tell(f"sampling {plan.name}")
    fit = _sampling(job).fit(tuning, store=store, data=plan.stan_data)
    job.log(f"the fit is {fit.verdict}")
    job.save(job.output.faults, fit.diagnosis.faults())
    job.save(job.output.draws, {"fit": fit})


def score_rows(job: Job) -> None:
    model, with_loo = _fit_plan(job).model, "loo" in _fit_files(job).stages
    found = psis.pointwise(model, _fit(job), with_loo, job.threads)
    job.log(f"worked out the log-likelihood of {counted(model.rows, 'row')}")
    if with_loo:
        job.log(f"importance sampling is unreliable for {found.is_unreliable.sum()} of them")
    job.save(job.output.pointwise, {"pointwise": found})


def refit_share(job: Job) -> None:
    method = job.wildcards.method
    share = slice(int(job.wildcards.number) - 1, None, job.task.share_count)
    if method == "calibration":
        _calibrate(job, share)
    elif method in (validation := _cross_validation(job)).methods:
        validation.refit(method, share)
    job.save(job.output.done, None)


def compare(job: Job) -> None:
    validation = _cross_validation(job)
    found = dict[str, object](triage=validation.needs_folds)
    job.tell(f"cross-validating {job.task.fit}")
    for method in validation.methods:
        found[method] = scores = validation.scores(method)
        job.log(f"{method}: {counted(scores.refits, 'refit')}")
    job.save(job.output.scores, found)


def check(job: Job) -> None:
    study, plan, fit = _study(job, job.task.study), _fit_plan(job), _fit(job)
    pointwise = _pointwise(job) if job.input.pointwise else None
    found: dict[str, object] = {"checks": run_checks(study, plan, fit, pointwise)}
    job.log("tested the residuals, set simulated data against the data, and scaled the priors")
    if "prior" in _fit_files(job).stages:
        prior = found["prior"] = prior_check(_sampling(job), _store(job))
        job.log(prior.why_skipped or "simulated data from the priors")
    job.save(job.output.checks, found)


def calibrate_model(job: Job) -> None:
    job.tell(f"calibrating {job.task.fit}")
    job.save(job.output.calibration, {"calibration": _calibrate(job, slice(None))})


def save_fit(job: Job) -> None:
    with job.publishing():
        write_netcdf(Path(job.output.fit), _fit_plan(job), _fit(job))
    # The file's image sits in cycles, which the collector sees as only a few objects.
    if Path(job.output.fit).stat().st_size > BYTES_WORTH_COLLECTING:
        gc.collect()


def write_table(job: Job) -> None:
    table = _table(job, Path(job.wildcards.table).name)
    with job.publishing() as output:
        write_csv(Path(job.output.table), table)
        kinds = table.infer_objects().dtypes
        output.text_columns = [str(name) for name, kind in kinds.items() if kind == "str"]


def draw_figure(job: Job) -> None:
    job.shared.say_once(f"{job.task.study}: drawing figures")
    drawing, paths = late.module("stanmake.figures.drawing"), [Path(path) for path in job.output]
    with job.publishing():
        if members := _members(job):
            sheet = drawing.draw_overview(members, paths)
        else:
            results = _results(job, job.task.study)
            sheet = drawing.draw(results, results.study.figures[job.wildcards.figure], paths)
        remarks = job.shared.painters.paint(sheet, paths)
    for remark in remarks:
        job.tell(remark)


def write_report(job: Job) -> None:
    job.tell("writing the report")
    with job.publishing():
        if members := _members(job):
            overview.write_overview(Path(job.output.report), members)
        else:
            results = _results(job, job.task.study)
            page.write_report(Path(job.output.report), results, find_all(results))


def write_word(job: Job) -> None:
    word = late.module("stanmake.report.word")
    with job.publishing():
        word.write_word(Path(job.output.word), _results(job, job.task.study))


def _study(job: Job, name: str) -> Study:
    return job.read(layout.study_file(job.input.study, name))


def _fit_plan(job: Job) -> FitPlan:
    return _study(job, job.task.study).fits[job.task.fit]


def _fit_files(job: Job) -> FitFiles:
    return job.plan.studies[job.task.study].fits[job.task.fit]


def _fit(job: Job) -> Fit:
    return job.read(job.input.draws[0])["fit"]


def _pointwise(job: Job) -> psis.Pointwise:
    return job.read(job.input.pointwise[0])["pointwise"]


def _store(job: Job) -> Store:
    return Store(layout.STORE / _fit_files(job).store)


def _sampling(job: Job) -> Sampling:
    plan, executable = _fit_plan(job), Path(job.input.program[0]).absolute()
    return Sampling(
        plan.model,
        plan.settings.sampler,
        executable,
        layout.SCRATCH,
        job.threads,
        job.log,
        label=f"{job.task.study}: {plan.name}",
        tell=lambda text: job.tell(f"{plan.name}: {text}"),
    )


def _cross_validation(job: Job) -> CrossValidation:
    refitter = Refitter(_sampling(job), _fit(job), _store(job), _fit_files(job).key)
    rivals = [job.read(path)["pointwise"] for path in job.input.rivals]
    return CrossValidation(_study(job, job.task.study), refitter, _pointwise(job), rivals)


def _calibrate(job: Job, share: slice) -> object:
    asked = _study(job, job.task.study).settings.calibrate
    assert asked
    return calibrate(_sampling(job), _store(job), _fit_files(job).key, asked.simulations, share)


def _results(job: Job, name: str) -> Results:
    own, declared = job.plan.studies[name], set(job.input.results)

    def read(stage: str, fit: str) -> Any:
        path = own.fits[fit].stages.get(stage)
        assert path is None or path in declared, f"{job.output[0]} reads {path} undeclared"
        return job.read(path).get(stage) if path else None

    return Results(_study(job, name), read, job.shared.memos.setdefault(own.key, {}))


def _members(job: Job) -> list[Results]:
    return [_results(job, name) for name in job.plan.studies[job.task.study].members]


def _table(job: Job, name: str) -> pd.DataFrame:
    if members := _members(job):
        return overview.overview_table(members)
    results = _results(job, job.task.study)
    if job.wildcards.table == "data":
        return results.study.table.frame
    return findings_table(find_all(results)) if name == "findings" else results.table(name)

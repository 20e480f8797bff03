"""Lays out the jobs of one fit: compile, sample, score and check."""

import math
from dataclasses import astuple, replace
from functools import partial

from stanmake.analysis.comparison import scored_models
from stanmake.analysis.folds import METHODS, splits
from stanmake.analysis.residuals.checking import residual_inputs
from stanmake.analysis.study import FitPlan, Study
from stanmake.engine.compile import build_key
from stanmake.engine.sampling import first_tuning
from stanmake.files import digest
from stanmake.toolchain import toolchain
from stanmake.workflow import layout
from stanmake.workflow.plan import FitFiles, Plan, Task
from stanmake.workflow.sizes import size_of
from stanmake.workflow.versions import code_key

MOST_SHARES = 20
SHARES_OF_UNKNOWN_WORK = 5
# A remedy may run the chains this many more times, and for longer.
ATTEMPTS = 4
ROWS_FOR_TWO_THREADS = 5000


class FitJobs:
    """Adds a fit's tasks to a plan, and notes in `files` where their results go."""

    def __init__(self, plan: Plan, study: Study, fit: FitPlan, columns: dict[str, str]) -> None:
        """`columns` has a hash of each of the table's columns."""
        self.plan, self.study, self.fit, self.columns = plan, study, fit, columns
        model, sampler = fit.model, fit.settings.sampler
        self.size = size_of(study, fit)
        tuning = astuple(first_tuning(sampler))
        program = digest(model.program.key, toolchain().version)
        store = digest(program, fit.stan_data, tuning)
        code = code_key("models", "engine", "analysis", "workflow")
        given_priors = [row for row in model.prior_rows() if row.source == "given"]
        self.files = FitFiles(
            stages={},
            store=store,
            key=digest(store, model.key, sampler.chains, sampler.repair, code),
            accept_failed=sampler.accept_failed,
            causes={
                "the sampler settings": digest(tuning, sampler.chains),
                "the formula or inputs": digest(
                    fit.settings.model_dump(exclude={"sampler", "priors"})
                ),
                "the priors": digest(given_priors),
                "the data": digest([columns[name] for name in sorted(study.columns)]),
                "the Stan program": program,
            },
        )
        self.is_scored = any(fit is other for other in scored_models(study))
        self._add_sampling()
        self._add_checks()
        self._add_calibration()

    def _path(self, pattern: str, **wildcards: object) -> str:
        return pattern.format(study=self.study.name, fit=self.fit.name, **wildcards)

    def _add(self, pattern: str, stages: list[str], key: str, reads: list[str], fits: int) -> Task:
        """A task that works out `stages` from `reads`, and may sample the model `fits` times."""
        path, known = self._path(pattern), self.files.stages
        task = self.plan.tasks[path] = Task(
            study=self.study.name,
            key=key,
            outputs=[path],
            fit=self.fit.name,
            inputs={stage: [known[stage]] for stage in reads if stage in known},
            threads=self.size.threads if fits else 1,
            megabytes=self.size.megabytes,
            minutes=self.size.minutes_a_chain * max(1, fits),
        )
        known |= dict.fromkeys(stages, path)
        return task

    def _share_out(self, task: Task, pattern: str, count: int, fits: int, **names: str) -> None:
        for number in range(1, count + 1):
            path = self._path(pattern, number=number, **names)
            minutes = self.size.minutes_a_chain * math.ceil(fits / count)
            self.plan.tasks[path] = replace(
                task, outputs=[path], shares=[], share_count=count, minutes=minutes
            )
            task.shares.append(path)

    def _add_sampling(self) -> None:
        key = build_key(self.fit.model.program)
        program = layout.PROGRAM.format(study=self.study.parent or self.study.name, program=key)
        self.files.stages["program"] = program
        if program not in self.plan.programs:
            self.plan.programs.append(program)
            self.plan.tasks[program] = Task(self.study.name, key, [program], self.fit.name)
        pattern = layout.VARIANT_DRAWS if self.fit.base else layout.DRAWS
        task = self._add(pattern, ["fit"], self.files.key, ["program"], fits=ATTEMPTS)
        chains = self.fit.settings.sampler.chains
        self._share_out(task, layout.CHAIN, chains, fits=chains)
        for path in task.shares:
            self.plan.tasks[path].threads = self.size.threads_a_chain
        task.outputs.append(layout.faults_of(task.outputs[0]))

    def _add_checks(self) -> None:
        model, main = self.fit.model, self.study.main
        if model.can.log_lik:
            key = digest(self.files.key, self.is_scored)
            task = self._add(layout.POINTWISE, ["pointwise"], key, ["fit"], fits=0)
            task.threads = 1 if model.rows < ROWS_FOR_TWO_THREADS else 2
        stages, fits = ["checks"], 0
        if main.name in (self.fit.name, self.fit.base):
            stages.append("prior")
            if not model.draws_own_priors and not model.why_no_prior_draws():
                fits = ATTEMPTS
        key = digest(self.files.key, stages, self.columns, residual_inputs(self.study, self.fit))
        self._add(layout.CHECKS, stages, key, ["program", "fit", "pointwise"], fits)

    def _add_calibration(self) -> None:
        asked = self.study.settings.calibrate
        if self.fit is not self.study.main or not asked or self.fit.model.why_no_calibration():
            return
        count = asked.simulations
        key = digest(self.files.key, count)
        task = self._add(layout.CALIBRATION, ["calibration"], key, ["program"], fits=count)
        task.threads = max(task.threads, 4)
        shares = min(MOST_SHARES, count // 5)
        self._share_out(task, layout.REFITS, shares, fits=count, method="calibration")

    def add_scores(self, rivals: list[Task]) -> None:
        """`rivals` score each row of the models that may need folds in place of many refits."""
        model, compare = self.fit.model, self.study.settings.compare
        refits, by_column = {}, {}
        if model.can.in_fit:
            refits["loo"] = compare.max_refits if compare.refit else 0
            if compare.kfold or rivals:
                refits["kfold"] = len(splits(self.study, model, "kfold"))
            for method in filter(partial(getattr, compare), ("group", "future")):
                by_column[method] = splits(self.study, model, method)
                refits[method] = len(by_column[method])
        key = digest(
            self.files.key,
            compare.model_dump(),
            self.study.settings.sampler.seed,
            by_column,
            [rival.key for rival in rivals],
        )
        stages = [*METHODS, "triage"]
        reads = ["program", "fit", "pointwise"]
        task = self._add(layout.SCORES, stages, key, reads, fits=sum(refits.values()))
        task.inputs["rivals"] = [rival.outputs[0] for rival in rivals]
        for method, fits in refits.items():
            most = 1 if self.size.is_small else SHARES_OF_UNKNOWN_WORK
            if method in by_column or (method == "kfold" and compare.kfold):
                most = MOST_SHARES
            self._share_out(task, layout.REFITS, min(fits, most), fits, method=method)

"""A fit: all chains, diagnosed, and run again with remedies until it is sound."""

import tempfile
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from stanio import write_stan_json

from stanmake import files
from stanmake.engine.chains import Chain, Tuning, run_chain
from stanmake.engine.diagnosis import Diagnosis, convergence, diagnose
from stanmake.engine.repair import MOST_REMEDIES, is_stuck, remedy
from stanmake.engine.store import Store
from stanmake.models.base import Draws, Model, StanData
from stanmake.study.schema import Sampler


@dataclass
class Fit:
    draws: Draws
    statistics: dict[str, np.ndarray]
    convergence: pd.DataFrame
    diagnosis: Diagnosis
    tuning: Tuning
    seconds: float
    remedies: tuple[str, ...] = ()

    @property
    def chains(self) -> int:
        return self.diagnosis.chains

    @property
    def verdict(self) -> str:
        return "failed" if self.diagnosis.faults() else "repaired" if self.remedies else "ok"


def first_tuning(sampler: Sampler) -> Tuning:
    return Tuning(
        sampler.warmup, sampler.draws, sampler.seed, sampler.adapt_delta, sampler.max_treedepth
    )


def in_parallel[T, R](work: Callable[[T], R], items: Iterable[T], threads: int) -> list[R]:
    pool = ThreadPoolExecutor(max(1, threads))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class Sampling:
    """Samples one model. Refits, folds and prior-only fits are the same work on other rows."""

    model: Model
    sampler: Sampler
    executable: Path
    scratch: Path
    threads: int = 1
    log: Callable[[str], None] = field(default=lambda text: None)

    def chains(
        self, data: StanData, tuning: Tuning, numbers: Iterable[int], store: Store | None = None
    ) -> list[Chain]:
        numbers, store = list(numbers), store or Store(None)
        inputs = files.digest(data) if store.folder else ""
        self.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch.resolve()) as folder:
            path, writing = Path(folder) / "data.json", threading.Lock()
            program = self.model.program
            each = max(1, self.threads // len(numbers)) if program.threaded else 1

            def chain(number: int) -> Chain:
                source = "was found in the store"

                def run() -> Chain:
                    nonlocal source
                    source = "was sampled"
                    with writing:
                        if not path.exists():
                            with files.whole(path) as scratch:
                                write_stan_json(str(scratch), data)
                    return run_chain(program, self.executable, path, tuning, number, each, self.log)

                found = store.chain(inputs, tuning, number, run)
                self.log(f"chain {number} {source}. Stan said:\n{found.console}")
                return found

            return in_parallel(chain, numbers, self.threads)

    def fit(
        self,
        tuning: Tuning,
        keep: np.ndarray | None = None,
        store: Store | None = None,
        data: StanData | None = None,
    ) -> Fit:
        """`data` saves working out the first attempt's inputs again."""
        inputs = {} if data is None else {tuning.other_form: data}

        def attempt(tuning: Tuning) -> Fit:
            if tuning.other_form not in inputs:
                inputs[tuning.other_form] = self.model.stan_data(keep, tuning.other_form)
            numbers = range(1, self.sampler.chains + 1)
            return self._judged(
                self.chains(inputs[tuning.other_form], tuning, numbers, store), tuning
            )

        fit, stuck = attempt(tuning), False
        may_change_form = self.model.has_other_parameterisation and not tuning.other_form
        for _ in range(MOST_REMEDIES if self.sampler.repair else 0):
            cure = fit.diagnosis.faults() and remedy(
                fit.diagnosis, fit.tuning, tuning, may_change_form, stuck
            )
            if not cure:
                break
            words, changed = cure
            self.log(f"{', '.join(fit.diagnosis.faults())}; trying {words}")
            new = attempt(changed)
            seconds = fit.seconds + new.seconds
            if changed.other_form != fit.tuning.other_form:
                may_change_form = False
                if new.diagnosis.faults() and not _is_better(new.diagnosis, fit.diagnosis):
                    new, words = fit, f"{words} (no better, so undone)"
                else:
                    stuck = False
            elif stuck := is_stuck(fit.diagnosis, new.diagnosis, fit.tuning, changed):
                words += ", which did not help"
            fit = replace(new, seconds=seconds, remedies=(*fit.remedies, words))
        return fit

    def _judged(self, chains: list[Chain], tuning: Tuning) -> Fit:
        draws = {n: np.concatenate([c.draws[n] for c in chains], -1) for n in chains[0].draws}
        names = chains[0].statistics
        statistics = {n: np.concatenate([c.statistics[n] for c in chains]) for n in names}
        table = convergence(self.model.parameters(draws), len(chains))
        diagnosis = diagnose(table, statistics, len(chains), tuning.max_treedepth)
        return Fit(draws, statistics, table, diagnosis, tuning, sum(c.seconds for c in chains))


def _is_better(new: Diagnosis, old: Diagnosis) -> bool:
    return (new.divergences, new.ess_shortfall) < (old.divergences, old.ess_shortfall)

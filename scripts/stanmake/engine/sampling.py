"""A fit: all chains, diagnosed, and run again with remedies until it is sound."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from stanio import dump_stan_json

from stanmake import files, on_disk
from stanmake.engine.chains import Chain, Tuning, run_chain
from stanmake.engine.cmdstan import Stan, State
from stanmake.engine.diagnosis import Diagnosis, convergence, diagnose
from stanmake.engine.repair import MOST_REMEDIES, is_stuck, only_goes_on, remedy
from stanmake.engine.store import Store, chain_key
from stanmake.errors import counted
from stanmake.models.base import Draws, Model, StanData
from stanmake.progress import metered
from stanmake.study.schema import Sampler

# In the place of an adapt_delta that the user has not set, until Stan's data are at hand.
LEFT_TO_THE_MODEL = 0.0


@dataclass
class Fit:
    draws: Draws
    statistics: dict[str, np.ndarray]
    convergence: pd.DataFrame
    diagnosis: Diagnosis
    # As it came out: the longest warm-up of any chain, and the smallest steps.
    tuning: Tuning
    seconds: float
    remedies: tuple[str, ...] = ()
    # Gradient evaluations, in all chains and attempts.
    gradients: int = 0
    # Each chain's warm-up, and where it ended.
    warmups: tuple[int, ...] = ()
    ends: tuple[State, ...] = ()

    @property
    def chains(self) -> int:
        return self.diagnosis.chains

    @property
    def verdict(self) -> str:
        return "failed" if self.diagnosis.faults() else "repaired" if self.remedies else "ok"


def first_tuning(sampler: Sampler) -> Tuning:
    is_given = sampler.model_fields_set & {"warmup", "draws"}
    warmup = sampler.warmup if is_given else None
    delta = sampler.adapt_delta if "adapt_delta" in sampler.model_fields_set else LEFT_TO_THE_MODEL
    return Tuning(warmup, sampler.draws, sampler.seed, delta, sampler.max_treedepth)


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
    # For the person who waits: the fit's name beside its progress, and what is happening to it.
    label: str = ""
    tell: Callable[[str], None] | None = None

    def chains(
        self,
        data: StanData,
        tuning: Tuning,
        numbers: Iterable[int],
        store: Store | None = None,
        starts: Sequence[State] = (),
    ) -> list[Chain]:
        """Each from its own start, if there are any, and otherwise from a random one."""
        numbers, store = list(numbers), store or Store(None)
        inputs = files.digest(data) if store.folder else ""
        delta = tuning.adapt_delta
        if delta == LEFT_TO_THE_MODEL:
            delta = max(self.sampler.adapt_delta, self.model.least_adapt_delta(data))
        self.scratch.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=self.scratch.resolve()) as folder,
            metered(self.label, "iterations", len(numbers) * tuning.iterations) as meter,
        ):
            path, writing = Path(folder) / "data.json", threading.Lock()
            program, size = self.model.program, sum(np.size(value) for value in data.values())
            each = max(1, self.threads // len(numbers)) if program.threaded else 1

            def chain(number: int) -> Chain:
                start, was_sampled = starts[number - 1] if starts else State(), False

                def run() -> Chain:
                    nonlocal was_sampled
                    was_sampled = True
                    with writing:
                        if not path.exists():
                            files.write_text(path, dump_stan_json(data))
                    log = self.log
                    stan = Stan(
                        program, self.executable, path, tuning.seed, number, each, meter, log
                    )
                    chain = run_chain(stan, replace(tuning, adapt_delta=delta), start, size)
                    return replace(chain, draws=self.model.completed(chain.draws, data))

                found = store.chain(chain_key(inputs, tuning, number, start), run)
                if not was_sampled:
                    meter.recall(tuning.iterations)
                source = "was sampled" if was_sampled else "was found in the store"
                self.log(f"chain {number} {source}. Stan said:\n{found.console}")
                return found

            return in_parallel(chain, numbers, self.threads)

    def fit(
        self,
        tuning: Tuning,
        keep: np.ndarray | None = None,
        store: Store | None = None,
        data: StanData | None = None,
        starts: Sequence[State] = (),
    ) -> Fit:
        """`data` saves working out the first attempt's inputs again."""
        inputs = {} if data is None else {tuning.other_form: data}

        every = range(1, self.sampler.chains + 1)

        def run(
            tuning: Tuning, starts: Sequence[State], numbers: Sequence[int] = every
        ) -> list[Chain]:
            if tuning.other_form not in inputs:
                inputs[tuning.other_form] = self.model.stan_data(keep, tuning.other_form)
            return self.chains(inputs[tuning.other_form], tuning, numbers, store, starts)

        first, chains = tuning, run(tuning, starts)
        fit, stuck = self._judged(chains, tuning), False
        may_change_form = self.model.has_other_parameterisation and not tuning.other_form
        for _ in range(MOST_REMEDIES if self.sampler.repair else 0):
            faults, tuning = fit.diagnosis.faults(), replace(fit.tuning, warmup=tuning.warmup)
            if diverged := [c.adapt_delta for c in chains if c.statistics["divergent__"].any()]:
                tuning = replace(tuning, adapt_delta=max(diverged))
            cure = faults and remedy(fit.diagnosis, tuning, first, may_change_form, stuck)
            if not cure:
                break
            words, changed = cure
            (self.tell or self.log)(f"{', '.join(faults)}; trying {words}")
            changes_form = changed.other_form != tuning.other_form
            if only_goes_on(tuning, changed):
                more = run(replace(changed, warmup=0, draws=changed.draws - tuning.draws), fit.ends)
                tried = [chain.followed_by(own) for chain, own in zip(chains, more, strict=True)]
            elif changed.adapt_delta > tuning.adapt_delta:
                # A chain whose warm-up chose steps as small as these has had the remedy.
                bold = [n for n in every if chains[n - 1].adapt_delta < changed.adapt_delta]
                again = dict(zip(bold, run(changed, fit.ends, bold), strict=True))
                tried = [
                    again.get(number) or replace(chain, seconds=0, gradients=0)
                    for number, chain in enumerate(chains, 1)
                ]
            else:
                # Each chain goes on from its own place, so that a second solution stays in view.
                tried = run(changed, () if changes_form else fit.ends)
            new = self._judged(tried, changed)
            seconds, gradients = fit.seconds + new.seconds, fit.gradients + new.gradients
            if changes_form:
                may_change_form = False
                if new.diagnosis.faults() and not _is_better(new.diagnosis, fit.diagnosis):
                    new, tried, words = fit, chains, f"{words} (no better, so undone)"
                else:
                    stuck = False
            elif stuck := is_stuck(fit.diagnosis, new.diagnosis, tuning, changed):
                words += ", which did not help"
            remedies = (*fit.remedies, words)
            fit = replace(new, seconds=seconds, gradients=gradients, remedies=remedies)
            tuning, chains = changed, tried
        return fit

    def refit(self, full: Fit, seed: int, keep: np.ndarray) -> Fit:
        """The model on other rows, from where the full fit's chains ended and with their metric."""
        # Steps that were too large for the full fit would be for its refits too.
        tuning = replace(first_tuning(self.sampler), seed=seed, adapt_delta=full.tuning.adapt_delta)
        return self.fit(tuning, keep, starts=() if full.tuning.other_form else full.ends)

    def each[T, R](
        self, work: Callable[["Sampling", T], R], items: Sequence[T], unit: str
    ) -> list[R]:
        """Many fits side by side, counted in `unit`s. `work` gets a Sampling that only logs."""
        threads = max(1, self.threads // max(len(items), 1))
        quiet = replace(self, threads=threads, label="", tell=None)
        if items and self.tell:
            self.tell(counted(len(items), unit))
        with metered(self.label if items else "", f"{unit}s", len(items)) as meter:

            def one(item: T) -> R:
                found = work(quiet, item)
                meter.advance()
                return found

            return in_parallel(one, items, self.threads)

    def _judged(self, chains: list[Chain], tuning: Tuning) -> Fit:
        draws = {n: on_disk.joined([c.draws[n] for c in chains]) for n in chains[0].draws}
        names = chains[0].statistics
        statistics = {n: np.concatenate([c.statistics[n] for c in chains]) for n in names}
        parameters, warmups = self.model.parameters(draws), tuple(c.warmup for c in chains)
        table = convergence(parameters, len(chains))
        return Fit(
            draws,
            statistics,
            table,
            diagnose(parameters, table, statistics, len(chains), tuning.max_treedepth),
            replace(tuning, warmup=max(warmups), adapt_delta=max(c.adapt_delta for c in chains)),
            seconds=sum(c.seconds for c in chains),
            gradients=sum(c.gradients for c in chains),
            warmups=warmups,
            ends=tuple(c.end for c in chains),
        )


def _is_better(new: Diagnosis, old: Diagnosis) -> bool:
    return (new.divergences, new.ess_shortfall) < (old.divergences, old.ess_shortfall)

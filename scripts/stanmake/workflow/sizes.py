"""How much of a machine a fit's jobs ask for. Estimates err high, and grow on each retry."""

import math
from dataclasses import dataclass

import numpy as np

from stanmake.analysis.study import FitPlan, Study
from stanmake.models.base import draw_count
from stanmake.on_disk import LONGEST_IN_MEMORY

BASE_MEGABYTES = 800
BASE_MINUTES = 10
# Numbers in Stan's data below which a chain takes about as long as starting it.
SMALL = 5000
MOST_THREADS_A_CHAIN = 8


@dataclass(frozen=True)
class Size:
    is_small: bool
    threads: int
    threads_a_chain: int
    megabytes: int
    minutes_a_chain: int


def size_of(study: Study, fit: FitPlan) -> Size:
    sampler, program = fit.settings.sampler, fit.model.program
    cells = sum(np.size(value) for value in fit.stan_data.values())
    placeholder = fit.model.placeholder_draws()
    written = sum(values.size for values in placeholder.values()) // draw_count(placeholder)
    derived = (placeholder[name][..., 0].size for name in program.derived)
    held = written - sum(size for size in derived if size > LONGEST_IN_MEMORY)
    # Draws are held as chains and joined; a repair may lengthen them.
    memory = (
        100 * cells * sampler.chains
        + 60 * study.table.frame.size
        + 60 * held * sampler.draws * sampler.chains
        + 2000 * (written - held) * sampler.chains
    )
    # About 30 gradients an iteration, at 10 ns a number; a user's program may be far slower.
    seconds = (sampler.warmup + sampler.draws) * (cells + 50 * written) * 3e-7
    is_tuned = not program.needs_checks
    is_small = is_tuned and cells < SMALL
    each = MOST_THREADS_A_CHAIN if program.threaded else 1
    return Size(
        is_small=is_small,
        # Small fits are bound by Python, so they gain more by running side by side.
        threads=1 if is_small and len(study.fits) > 2 else sampler.chains * each,
        threads_a_chain=each,
        megabytes=BASE_MEGABYTES + math.ceil(memory / 1e6),
        minutes_a_chain=BASE_MINUTES + math.ceil(seconds / 60 * (3 if is_tuned else 20)),
    )

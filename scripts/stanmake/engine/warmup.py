"""Warm-up in windows: after each, the metric is learnt afresh, until the chain has settled."""

from dataclasses import replace

import numpy as np

from stanmake.engine import metric
from stanmake.engine.centring import centred
from stanmake.engine.cmdstan import Run, Stan, State, Trace

WINDOWS = (25, 25, 50, 75, 100, 150, 225, 300)
# As in Stan, the last iterations tune the step size alone, in the run that makes the draws.
LAST_ITERATIONS = 50
USUAL_LENGTH = sum(WINDOWS[:2]) + LAST_ITERATIONS
SHORTEST_WINDOW = 10
# Until the metric has seen the posterior's scales, long trajectories are mostly wasted.
EARLY_DEPTHS = (5, 7, 8)
# A chain that is still rising by this much in log density tells nothing of the posterior's scales.
STEEPEST_CLIMB = 1e6
# One that rises more gently may change them by this factor, against each other.
GREATEST_CHANGE = 30
# A posterior this near a standard normal, overall and in its slowest parameter, is learnt.
NEARLY_NORMAL, NEARLY_EVEN = 1.15, 2.0
# Any other needs this many iterations in its bulk, to show how its shape varies.
ENOUGH_SETTLED = 200
# A window that cuts trajectories below this share of their length shows that there is more to gain.
STILL_IMPROVING = 0.6
USUAL_ADAPT_DELTA, ADAPT_DELTA_ON_A_BEND = 0.8, 0.99


def warm_up(stan: Stan, like: Run, length: int | None, data_size: int) -> tuple[Run, int]:
    """Warms up from `like`'s start, for `length` iterations or as few as are safe.

    Returns the run that ends the warm-up and makes the draws, and the warm-up's whole length.
    """
    state, done, settled, is_on_a_bend = like.start, 0, list[Trace](), False
    left = LAST_ITERATIONS if length is None else min(LAST_ITERATIONS, length // 3)
    careful = like
    if like.adapt_delta == USUAL_ADAPT_DELTA:
        careful = replace(like, adapt_delta=ADAPT_DELTA_ON_A_BEND)
    first = 2 if state.metric.size else 0
    number, most = first, sum(WINDOWS[first:]) if length is None else length - left
    while (window := _fitted_window(number, most - done)) >= SHORTEST_WINDOW:
        if length is None and done + left >= USUAL_LENGTH:
            stan.meter.expect(window)
        run = _window(careful if is_on_a_bend else like, state, window, number)
        trace, state = stan.trace(run)
        done, number = done + window, number + 1
        bulk = _in_the_bulk(trace)
        if bulk is None:
            settled, state = [], _rescaled_on_the_way(state, trace)
            continue
        if most - done >= SHORTEST_WINDOW and (changed := centred(state, bulk, stan.effects)):
            # With no metric for the new parameters, long windows would be wasted.
            settled, state, is_on_a_bend, number = [], changed, False, 1
            continue
        settled.append(bulk)
        if found := _estimate(settled[-2:], data_size):
            # Only after a first proper metric is the step size of the right order.
            step_size = state.step_size if len(settled) > 1 else 0.3
            state = replace(state, metric=found.inverse, step_size=step_size)
            is_on_a_bend = found.follows_a_bend
        if _is_enough(settled, run.start):
            break
    like = careful if is_on_a_bend else like
    if length is not None and (spare := length - done - left):
        # In a run of their own, since a longer last tuning would end on bolder steps than Stan's.
        _, state = stan.trace(replace(like, start=state, warmup=spare - 1, draws=1, traced=1))
        done += spare
    return replace(like, start=state, warmup=left), done + left


def _fitted_window(number: int, left: int) -> int:
    """The usual window, or all that is `left` for the last one."""
    return WINDOWS[number] if number < len(WINDOWS) - 1 and left >= 2 * WINDOWS[number] else left


def _window(like: Run, start: State, length: int, number: int) -> Run:
    depth = min([like.max_treedepth, *EARLY_DEPTHS[number : number + 1]])
    if length <= 2 * WINDOWS[-1]:
        return Run(start, length, 0, like.adapt_delta, depth, traced=length)
    # Of a very long window, only the end is worth writing down.
    traced = WINDOWS[-1]
    return Run(start, length - traced, traced, like.adapt_delta, depth, traced)


def _in_the_bulk(trace: Trace) -> Trace | None:
    """The iterations after the chain stopped climbing, if it did so early in the window."""
    density, size = trace.log_density, trace.positions.shape[1]
    quarter = len(density) // 4
    # In a normal posterior's bulk, the log density has a variance of half the parameters' number.
    floor = np.median(density[-quarter:]) - 3 * np.sqrt(size / 2) - 2
    arrival = int(np.argmax(density >= floor))
    bulk = trace.since(arrival)
    # On a slope, where a chain may also stand still, the gradient keeps to one side.
    is_level = np.abs(bulk.gradients.mean(axis=0)) <= bulk.gradients.std(axis=0)
    return bulk if arrival <= len(density) // 3 and is_level.mean() >= 0.5 else None


def _rescaled_on_the_way(state: State, trace: Trace) -> State:
    """Far from the bulk, only the scales' ratios mean anything, and those only roughly."""
    middle = len(trace.steps) // 2
    scales = metric.fisher_scales(trace.positions[middle:], trace.gradients[middle:])
    if scales is None or np.ptp(trace.log_density[middle:]) > STEEPEST_CLIMB:
        return state
    variances = np.diag(state.metric) if state.metric.ndim == 2 else state.metric
    old = np.sqrt(variances) if variances.size else np.ones(len(scales))
    change = scales / old / np.median(scales / old)
    change = change.clip(1 / GREATEST_CHANGE, GREATEST_CHANGE)
    return replace(state, metric=metric.rounded(old * change) ** 2)


def _estimate(traces: list[Trace], data_size: int) -> metric.Metric | None:
    positions = np.vstack([trace.positions for trace in traces])
    gradients = np.vstack([trace.gradients for trace in traces])
    return metric.estimate(positions, gradients, metric.dense_cost(positions.shape[1], data_size))


def _is_enough(settled: list[Trace], start: State) -> bool:
    """`start` has the metric that the last window ran with."""
    last = settled[-1]
    if start.metric.size and _is_nearly_normal(last, start.metric):
        return True
    if sum(len(trace.steps) for trace in settled) < ENOUGH_SETTLED or len(settled) < 2:
        return False
    return bool(np.median(last.steps) > STILL_IMPROVING * np.median(settled[-2].steps))


def _is_nearly_normal(trace: Trace, inverse_metric: np.ndarray) -> bool:
    x, g = trace.positions, trace.gradients
    if inverse_metric.ndim == 1:
        x, g = x / np.sqrt(inverse_metric), g * np.sqrt(inverse_metric)
    else:
        scales = np.sqrt(np.diag(inverse_metric))
        variances, axes = np.linalg.eigh(inverse_metric / np.outer(scales, scales))
        widths = np.sqrt(variances.clip(1e-16))
        x, g = x / scales @ axes / widths, g * scales @ axes * widths
    return bool(metric.mismatch(x, g) < NEARLY_NORMAL and metric.slowness(x, g).max() < NEARLY_EVEN)

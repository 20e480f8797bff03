"""Effects as hypotheses name them: `ratio[care, mown, wild]`, `slope[moisture, care=mown]`."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import groupby

import numpy as np

from stanmake.analysis.effects import PATHS, Estimate, contrast
from stanmake.errors import UserError, suggest

# Its brackets may hold brackets of their own, as a level's name can.
REFERENCE = re.compile(
    r"(?<![\w.])(mean|slope|difference|ratio|odds_ratio|total|direct|indirect)"
    r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]"
)


def name_of(effect: str, estimate: Estimate) -> str:
    """The measure, then the keys of its row in the tables."""
    by = (f"{column}={level}" for column, level in estimate.by)
    keys = [effect, estimate.level, estimate.against, *by, estimate.outcome]
    return f"{estimate.path or estimate.measure}[{', '.join(filter(None, keys))}]"


def named_effects(
    text: str,
    parameters: Collection[str],
    effects: Collection[str],
    estimates: Callable[[str, str], list[Estimate]],
) -> dict[str, np.ndarray]:
    """The draws of each effect in an expression, as it is typed there. A parameter's name wins."""
    found = {}
    for match in REFERENCE.finditer(text):
        typed, measure, keys = match[0], match[1], match[2]
        if typed in parameters or measure in parameters:
            continue
        named = [name for name in effects if f"{_plain(keys)},".startswith(f"{_plain(name)},")]
        if not named:
            first = keys.partition(",")[0].strip()
            raise UserError(f"{typed}: there is no effect '{first}'. {suggest(first, effects)}")
        effect = min(named, key=lambda name: (name not in keys, -len(name)))
        estimate = _chosen(typed, measure, effect, estimates(measure, effect))
        if not estimate.is_estimable:
            raise UserError(f"the data cannot estimate {typed}: {estimate.fault}.")
        found[typed] = estimate.draws
    return found


def _plain(text: str) -> str:
    return re.sub(r"""[\s"'`]""", "", text).replace(":", "=")


def _chosen(typed: str, measure: str, effect: str, estimates: list[Estimate]) -> Estimate:
    wanted = _plain(typed)
    choices = {name_of(effect, e): e for e in _choices(measure, estimates, wanted.casefold())}
    for same in (str, str.casefold):
        for name, estimate in choices.items():
            if same(_plain(name)) == same(wanted):
                return estimate
    if measure in PATHS and not estimates:
        raise UserError(f"there is no {typed}: {effect} acts through no other response.")
    names = [name_of(effect, estimate) for estimate in estimates]
    raise UserError(f"there is no {typed}. {suggest(typed, [*choices, *names])}")


def _choices(measure: str, estimates: list[Estimate], wanted: str) -> Iterator[Estimate]:
    """Any two means may be contrasted, in either order, whether or not the table has that pair."""
    if measure in ("mean", "slope", *PATHS):
        yield from (e for e in estimates if (e.path or e.measure) == measure)
        return
    means = (e for e in estimates if e.measure == "mean" and _plain(e.level).casefold() in wanted)
    for _, cell in groupby(means, key=lambda estimate: (estimate.by, estimate.outcome)):
        alike = list(cell)
        yield from (contrast(measure, a, b) for a in alike for b in alike if a is not b)

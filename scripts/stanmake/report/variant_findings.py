"""Whether the choices that the user declared as variants matter."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from stanmake.analysis.results import Results
from stanmake.analysis.sensitivity import MATTERS, REDEFINED, conclusion
from stanmake.analysis.study import FitPlan
from stanmake.errors import counted, listing
from stanmake.models.base import draw_count
from stanmake.report.finding import Finding, as_key
from stanmake.report.wording import chance, number

TOPIC = "Variants"
# Which quantity is quoted, where several changed in the same way.
ROLES = ["hypothesis", "value", "effect", "slope", "other", "prediction", "intercept"]


def variants(results: Results) -> Iterator[Finding]:
    for variant in results.study.variants:
        yield _judged(results, variant)


def _judged(results: Results, variant: FitPlan) -> Finding:
    finding = partial(Finding, TOPIC, kind="variant", fit=variant.name, is_asked=True)
    about = f"The variant {variant.name} ({variant.changes})"
    if failed := [name for name in (variant.base, variant.name) if name in results.failed]:
        text = f"{about} cannot be judged, since the fit of {listing(failed)} failed."
        return finding(text, "failure")
    rows, lost = _comparable(results, variant), ""
    if variant.unestimable:
        lost = f" Its rows cannot estimate {listing(variant.unestimable, 4)}, left out here."
    if not len(rows):
        return finding(f"{about} shares no estimate with {variant.base} to be judged by.{lost}")
    changed = rows[rows["verdict"].isin(MATTERS)]
    if not len(changed):
        return finding(f"{about} matters little: {_at_most(rows)}.{lost}")
    worst = _gravest(changed)
    others = f" It changes {counted(len(changed) - 1, 'other estimate')} too."
    text = (
        f"{about} matters: {_change(results, variant, worst)}.{others if len(changed) > 1 else ''}"
        f"{lost} {_remedy(results, variant)}"
    )
    return finding(text, "caution", kind="variant_matters", subject=worst["quantity"])


def outcome_of(results: Results, variant: FitPlan) -> str:
    """A clause for the methods paragraph."""
    if {variant.base, variant.name} & set(results.failed):
        return "which cannot be judged since a fit failed"
    rows = _comparable(results, variant)
    if not len(rows):
        return "which shares no estimate with it"
    if not len(changed := rows[rows["verdict"].isin(MATTERS)]):
        return "which changed the estimates little"
    worst = _gravest(changed)
    what = {"conclusion": "the conclusion on", "moved": "the estimate of"}
    return f"which changed {what.get(worst['verdict'], 'the interval of')} {worst['quantity']}"


def _comparable(results: Results, variant: FitPlan) -> pd.DataFrame:
    rows = results.table("sensitivity", variant.name)
    return rows[rows["verdict"] != REDEFINED]


def _at_most(rows: pd.DataFrame) -> str:
    shift = np.nan_to_num(rows["median_shift"].abs().max())
    width = np.nan_to_num((rows["width_ratio"] - 1).abs().max())
    return (
        f"of {counted(len(rows), 'estimate')}, none moves by more than"
        f" {np.ceil(100 * shift) / 100:.2f} posterior standard deviations, and no interval's width"
        f" changes by more than {np.ceil(100 * width):.0f}%"
    )


def _gravest(changed: pd.DataFrame) -> Any:
    order = changed.assign(
        gravity=changed["verdict"].map(MATTERS.index),
        place=[ROLES.index(role) if role in ROLES else len(ROLES) for role in changed["role"]],
        size=-changed["median_shift"].abs() - np.log(changed["width_ratio"].clip(1e-9)).abs(),
    )
    return order.sort_values(["gravity", "place", "size"]).iloc[0]


def _change(results: Results, variant: FitPlan, row: Any) -> str:
    name, interval = row["quantity"], results.study.interval
    if row["verdict"] == "conclusion" and row["role"] == "hypothesis":
        draws = min(draw_count(results.fit(str(n)).draws) for n in (variant.base, variant.name))
        before, after = (chance(row[key], draws) for key in ("base_probability", "probability"))
        return f"it changes a conclusion. The probability of {name} goes from {before} to {after}"
    spread = min(row["upper"] - row["lower"], row["base_upper"] - row["base_lower"]) / 4
    old, new = (
        [number(row[prefix + key], spread) for key in ("median", "lower", "upper")]
        for prefix in ("base_", "")
    )
    ends = (
        f"from {old[0]} ({interval.percent} interval {old[1]} to {old[2]}) to {new[0]} ({new[1]} to"
        f" {new[2]})"
    )
    if row["verdict"] == "conclusion":
        was, now = (conclusion(row[key], interval) for key in ("base_probability", "probability"))
        direction = "reversed" if was and now else "now settled" if now else "no longer settled"
        return f"it changes a conclusion. The direction of {name} is {direction}: it goes {ends}"
    if row["verdict"] == "moved":
        size = f"{abs(row['median_shift']):.1f} posterior standard deviations"
        return f"it moves {name} by {size}, {ends}"
    return f"it makes the interval of {name} {row['width_ratio']:.2g} times as wide, {ends}"


def _remedy(results: Results, variant: FitPlan) -> str:
    own, base = variant.settings, results.study.fits[str(variant.base)].settings
    if own.filter:
        return "Report both, and look at the rows that it leaves out."
    keys = ("formula", "family", "link")
    if own.formula and any(getattr(own, key) != getattr(base, key) for key in keys):
        model = {"formula": own.formula[0] if len(own.formula) == 1 else own.formula}
        model |= {key: getattr(own, key) for key in keys[1:] if getattr(own, key)}
        name = variant.name.removeprefix(f"{variant.base}.")
        rival = as_key({name: model})
        return f"Report both; or, to see which predicts better, add under models {rival}"
    return "The data alone do not settle this, so report both."

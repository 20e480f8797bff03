"""The edit of a study file that would mend a fault. It is built before it is offered."""

import re
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from stanmake.analysis.residuals.outcome import FITTED, Against, Outcome
from stanmake.analysis.residuals.patterns import gain
from stanmake.analysis.residuals.sample import Sample
from stanmake.analysis.residuals.shapes import Curve, standardised
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.table import Table
from stanmake.errors import UserError
from stanmake.models.base import Change, Edit, plain_key
from stanmake.models.factory import read_model
from stanmake.study.fits import FitSettings, PriorLayer
from stanmake.study.yaml_file import Located

# A category with fewer levels gets coefficients, since a group's sd would be hard to estimate.
FEWEST_GROUPS = 5
MOST_COLUMNS = 6
OF_FAMILY: dict[tuple[str, str], list[Change]] = {
    ("outliers", ""): ["heavier_tails", "more_spread"],
    ("dispersion", "over"): ["more_spread", "heavier_tails"],
    ("dispersion", "under"): ["less_spread"],
    ("zeros", "many"): ["more_zeros", "more_spread"],
    ("zeros", "unforeseen"): ["more_zeros"],
    ("zeros", "few"): ["fewer_zeros"],
    ("distribution", "heavy"): ["heavier_tails", "more_spread"],
    ("distribution", "right"): ["right_skew", "more_spread"],
    ("distribution", "left"): ["left_skew"],
}
Wish = tuple[Change, tuple[str, ...]]


def remedy(study: Study, fit: FitPlan, fault: Outcome, sample: Sample, against: Against) -> Edit:
    """Empty if no formula or family of today's would do."""
    wishes = _wishes(fault, sample, against, study.table)
    edits = (edit for wish in wishes for edit in fit.model.edits(*wish))
    return next((edit for edit in edits if _is_valid(study, fit, edit)), {})


def _wishes(fault: Outcome, sample: Sample, against: Against, table: Table) -> Iterator[Wish]:
    categories = {category.name: category for category in against.categories}
    subject, level_count = (fault.subject,), 0
    if fault.subject in categories:
        level_count = len(categories[fault.subject].levels)
    is_many = level_count >= FEWEST_GROUPS
    predictors = tuple(c.name for c in against.covariates if c.is_in_mean and not c.is_group)
    predictors = tuple(name for name in predictors if name != FITTED)[:MOST_COLUMNS]
    if fault.test == "curve" and fault.subject == FITTED:
        yield from _interactions(sample, against, predictors, fault.p_value)
        yield "right_skew", ()
        yield "other_link", ()
    elif fault.test == "curve":
        if fault.form != "wiggle":
            yield ("term" if fault.form == "trend" else "bend"), subject
        yield "wiggle", subject
    elif fault.test == "levels":
        is_text = table.has(fault.subject) and table.values(fault.subject, True).dtype == object
        if not is_many and table.has(fault.subject):
            yield ("term" if is_text else "category"), subject
        yield "group", subject
    elif fault.test == "slopes":
        is_group = categories[fault.subject].is_group
        yield ("group_slope" if is_group else "interaction"), (fault.partner, fault.subject)
    elif fault.test == "spread" and fault.subject == FITTED:
        if fault.form == "rises":
            yield "right_skew", ()
        yield "spread", predictors
    elif fault.test == "spread":
        by_group = fault.form == "levels" and is_many
        yield (
            (
                "group_spread"
                if by_group
                else "curved_spread"
                if fault.form == "bends"
                else "spread"
            ),
            subject,
        )
    elif fault.test == "neighbours" and fault.form == "space":
        yield "drift", tuple(axis.name for axis in against.space)
    elif fault.test == "neighbours":
        # Rows that share a time make no series, and get a process in its place.
        yield "series", (fault.subject, fault.partner) if fault.partner else subject
        yield "drift", subject
    else:
        yield from ((change, ()) for change in OF_FAMILY.get((fault.kind, fault.form), []))


def _interactions(
    sample: Sample, against: Against, predictors: tuple[str, ...], p_value: float
) -> Iterator[Wish]:
    """The pair whose product explains the most, if it does as well as the fitted values."""
    columns = {}
    for covariate in (c for c in against.covariates if c.name in predictors):
        values = covariate.values[sample.rows]
        if not covariate.levels:
            columns[covariate.name] = [standardised(values)]
        elif len(covariate.levels) <= MOST_COLUMNS:
            columns[covariate.name] = [1.0 * (values == k) for k in range(1, len(covariate.levels))]
    found = []
    for pair in combinations(columns, 2):
        first, second = (columns[name] for name in pair)
        plain = Curve((*first, *second))
        both = Curve((*plain.columns, *(a * b for a in first for b in second)))
        if tested := gain(sample.score, sample.information, sample.independence, plain, both):
            found.append((tested.p_value, -tested.share, pair))
    if found and min(found)[0] <= np.sqrt(p_value):
        yield "interaction", min(found)[2]


def _is_valid(study: Study, fit: FitPlan, edit: Edit) -> bool:
    settings = fit.settings.model_copy(update=edit)
    priors = PriorLayer(settings.priors, dict.fromkeys(settings.priors, ""))
    edited = FitSettings(fit.name, settings, Located(""), [priors])
    try:
        recipe = read_model(edited, study.table, study.settings.matrices)
        # A new column's gaps would cost their rows.
        complete = study.table.frame[recipe.columns].notna().all(axis=1).to_numpy()
        table = study.table.take(complete)
        model = recipe.build(table, fit.model.fitted[complete], table)
    except UserError:
        return False
    lost = set(map(plain_key, fit.model.prior_keys)) - set(map(plain_key, model.prior_keys))
    return lost.isdisjoint(names_in_use(study, fit))


def names_in_use(study: Study, fit: FitPlan) -> list[str]:
    """What priors, hypotheses and quantities name, which an edit must not take away."""
    related = [other for other in study.fits.values() if fit.name in (other.name, other.base)]
    keys = [key for other in related for key in other.settings.priors]
    expressions = " ".join([*fit.hypotheses.values(), *fit.quantities.values()])
    return sorted({*map(plain_key, keys), *re.findall(r"[\w.]+", expressions)})

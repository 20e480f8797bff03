"""Says what a figure's plots show, and what each kind of mark in them means."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

import numpy as np

from stanmake.analysis.angles import is_angle
from stanmake.analysis.grid import held_values
from stanmake.analysis.study import Study
from stanmake.errors import listing
from stanmake.figures.plots.curve_marks import is_shares, observed_values, other_groupings
from stanmake.figures.plots.data_points import MOST_POINTS, matching_rows
from stanmake.figures.plots.kinds import Coefficients, Contrasts, Curves, GroupEffects, Plot
from stanmake.figures.plots.naming import Naming
from stanmake.report.wording import direct_only, response_words

MEASURES = {"difference": "Difference", "ratio": "Ratio", "odds_ratio": "Odds ratio"}
MOST_HELD_NAMED = 5
PRINTED = "The numbers give each point and its thin bar."


def caption(study: Study, plots: Sequence[Plot]) -> str:
    pairs = [(study.about(plot.part(study)), plot) for plot in plots]
    subjects = [_subject(own, plot) for own, plot in pairs]
    conditions = [_conditions(own, p) if isinstance(p, Curves) else [] for own, p in pairs]
    shared = [
        part for part in conditions[0] if len(plots) > 1 and all(part in c for c in conditions)
    ]
    for number, plot in enumerate(plots):
        own = [part for part in conditions[number] if part not in shared]
        if any(other.fits != plot.fits for other in plots) and not isinstance(plot, Coefficients):
            own.insert(0, f"in the model {plot.fits[0]}")
        letter = f"({ascii_lowercase[number]}) " if len(plots) > 1 else ""
        subjects[number] = f"{letter}{', '.join([subjects[number], *own])}."
    if shared:
        subjects.append(f"All are {', '.join(shared)}.")
    marks: dict[str, list[str]] = {}
    for letter, (seen, plot) in zip(ascii_lowercase, pairs, strict=False):
        for sentence in _marks(seen, plot):
            marks.setdefault(sentence, []).append(letter)
    told = [
        text if len(letters) == len(plots) else f"{text[:-1]} ({', '.join(letters)})."
        for text, letters in marks.items()
    ]
    return " ".join([*subjects, *told])


def _subject(study: Study, plot: Plot) -> str:
    naming, model = Naming(study, plot.keys), study.fits[plot.fits[0]].model
    if isinstance(plot, Curves):
        splits = [study.label(axis.column) for axis in plot.axes[1:]]
        by = f", by {' and '.join(splits)}" if splits else ""
        what = naming.quantity(model, plot.y)
        if plot.y == "expected" and (model.outline.outcomes or is_angle(model.outline)):
            words = response_words(study, plot.part(study)).removeprefix("the ")
            what = words[0].upper() + words[1:]
        elif plot.y == "expected" and not model.outline.expected.event:
            what = f"{model.outline.expected.statistic.capitalize()} {what}"
        elif plot.y != "expected" and plot.keys.response:
            what += f" of {study.label(plot.keys.response)}"
        return f"{what} against {study.label(plot.x.column)}{by}"
    if isinstance(plot, Contrasts):
        effect, measure = plot.effect, str(plot.keys.measure)
        what, of = naming.quantity(model, effect.parameter), study.label(effect.of.column)
        text = f"Average change in {what} for one unit of {of}"
        if measure != "slope":
            text = f"{what}: {MEASURES[measure].lower()} between levels of {of}"
        fixed = [naming.setting(*pair) for pair in effect.at.items()]
        groups = {"typical": ", for typical groups", "new": ", over all possible groups"}
        whose = groups.get(effect.groups, "") if model.outline.groupings else ""
        at = f", at {'; '.join(fixed)}" if fixed else ""
        text = f"{text}, from means over all rows{at}{whose}"
        return ", ".join([text, *direct_only(study, plot.part(study), effect.of.column)])
    if isinstance(plot, Coefficients):
        links = {link for fit in plot.fits for link in study.fits[fit].links}
        scale = (
            ""
            if links <= {"identity"}
            else f"; coefficients are on the scale of their link ({listing(sorted(links))})"
        )
        outlines = (part.model.outline for fit in plot.fits for part in study.fits[fit].by_response)
        bases = {
            o.outcomes[0]: None for o in outlines if o.expected.outcome_kind not in ("", "ordered")
        }
        scale += f", and set each outcome against {listing(bases)}" if bases else ""
        return f"Parameters of {listing(plot.fits, 10)}{scale}"
    if isinstance(plot, GroupEffects):
        return f"{naming.parameter(model, plot.variable)}, for each level in order of size"
    return f"Estimates of {naming.quantity(model, 'expected')} in each study"


def _conditions(study: Study, plot: Curves) -> list[str]:
    """Whose predictions these are, and where the other predictors stand."""
    naming = Naming(study, plot.keys)
    others = listing(map(study.label, other_groupings(study.fits[plot.fits[0]], plot)))
    parts = direct_only(study, plot.part(study), plot.x.column)
    if plot.keys.type == "means":
        parts.append("averaged over all rows")
    elif plot.are_means:
        columns, named = (
            study.fits[plot.fits[0]].model.outline.columns,
            [*plot.at, *(a.column for a in plot.axes)],
        )
        loose = listing(study.label(c.name) for c in columns if c.name not in named)
        parts.append(f"averaged over the rows' {loose}")
    if others:
        whose = {
            "typical": f"for a typical {others} (group effects of zero)",
            "new": f"averaged over all possible levels of {others}",
            "observed": f"with each row's own {others}",
        }
        parts.append(whose[str(plot.keys.groups)])
    if len(plot.at) > MOST_HELD_NAMED:
        parts.append("with the other predictors fixed as the figure's table lists them")
    elif plot.at:
        model = study.fits[plot.fits[0]].model
        held, numbers = (
            held_values(model, study.table),
            (c for c in model.outline.columns if not c.is_category),
        )
        means = [c.name for c in numbers if plot.at.get(c.name) == held[c.name]]
        texts = (
            naming.setting(c, v) + (" (its mean)" if c in means else "") for c, v in plot.at.items()
        )
        parts.append(f"at {' and '.join(texts)}")
    return parts


def _marks(study: Study, plot: Plot) -> Iterator[str]:
    interval, centre = study.interval.words, f"posterior {plot.keys.estimate}s"
    if isinstance(plot, Curves):
        yield from _curve_marks(study, plot)
    elif isinstance(plot, Contrasts):
        yield (
            f"Shapes are posterior densities, points {centre}, and bars the central 50% (thick) and"
            f" the {interval} (thin)."
        )
        yield "The dotted line marks no effect."
        yield PRINTED
    elif isinstance(plot, Coefficients):
        yield f"Points are {centre}, and bars the central 50% (thick) and the {interval} (thin)."
        yield PRINTED
    elif isinstance(plot, GroupEffects):
        yield f"Points are {centre}, and bars {interval}s."
    else:
        yield (
            f"Open circles are the estimates as reported, with {study.interval.percent} confidence"
            f" intervals. Solid points are the model's {centre} with {interval}s: for each study;"
            " overall, as the mean over the studies with group effects of zero; and, where shown,"
            " for the true effect in a new study. The numbers are the model's."
        )


def _curve_marks(study: Study, plot: Curves) -> Iterator[str]:
    keys, fit, interval = plot.keys, study.fits[plot.fits[0]], study.interval.words
    centre = f"posterior {keys.estimate}s"
    if keys.draws:
        yield f"Thick lines are {centre}, and thin lines {keys.draws} single draws."
    elif plot.is_line:
        yield f"Lines are {centre}, and the bands round them {interval}s."
    else:
        yield f"Solid points are {centre}, and dark bars {interval}s."
    if keys.band:
        mark = "Dotted lines bound the smoothed" if plot.is_line else "Pale bars are the"
        others = listing(map(study.label, other_groupings(fit, plot)))
        whose = f", in a {plot.band_groups} {others}" if others else ""
        yield f"{mark} {study.interval.percent} prediction interval of one new observation{whose}."
    if keys.data:
        yield from _data_marks(study, plot)
    if keys.log != "none":
        axes = "Both axes are" if keys.log == "xy" else f"The {keys.log} axis is"
        observed = observed_values(fit, plot.y)
        has_zero = plot.is_log("y") and observed is not None and bool((observed == 0).any())
        has_zero = has_zero or (plot.is_log("x") and 0 in plot.x.values)
        yield f"{axes} logarithmic{', and linear near zero' if has_zero else ''}."


def _data_marks(study: Study, plot: Curves) -> Iterator[str]:
    fit = study.fits[plot.fits[0]]
    seen, shown, fitted = (
        fit.model.observations(),
        matching_rows(study, plot).sum(),
        fit.model.fitted.sum(),
    )
    has_single_rows = not is_shares(fit, plot.y)
    if is_shares(fit, plot.y):
        pooled = "at each level" if plot.x.is_category else "in bins of neighbouring rows"
        yield f"Open circles are the observed shares {pooled}, larger for more rows."
        if has_single_rows := not fit.model.outline.outcomes and not plot.x.is_category:
            yield "Ticks mark the rows with the event (top) and without it (bottom)."
    elif seen.weights.min() < seen.weights.max():
        larger = "weight" if seen.trials is None else "trials"
        yield f"Open circles are the data, larger for more {larger}."
    else:
        yield "Open circles are the data."
    if shown < fitted:
        yield f"Only the {shown:,} of {fitted:,} rows with these values are shown."
    if shown > MOST_POINTS and has_single_rows:
        yield f"Single rows are thinned to a random {MOST_POINTS:,}."
    if numbers := [study.label(axis.column) for axis in plot.axes[1:] if not axis.is_category]:
        yield f"Each row goes with the nearest value of {' and '.join(numbers)}."
    if seen.censored.any():
        yield "Crosses are censored rows, at their limit."
    observed = observed_values(fit, plot.y)
    if plot.keys.ylim or (observed is not None and np.isinf(observed).any()):
        yield "A triangle at the edge marks a value that is infinite or off the axis."

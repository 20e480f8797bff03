"""Total, direct and indirect effects in words, and what they assume."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import batched

import numpy as np

from stanmake.analysis.effects import Estimate
from stanmake.analysis.evidence import doubt, rivals
from stanmake.analysis.mediators import in_order
from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan, Study
from stanmake.errors import counted
from stanmake.report.estimate_finding import direction, estimate_finding, in_the_model
from stanmake.report.finding import Finding
from stanmake.report.wording import estimated, joined, response_words, sentence

MOST_PATHS_TOLD = 6
# A total effect, and its direct and indirect parts.
Split = tuple[Estimate, ...]


def paths(results: Results) -> Iterator[Finding]:
    """The clearest indirect effects first."""
    study, main = results.study, results.study.main
    if main.parts and not in_order(main.model.responses):
        text = (
            f"The responses of {main.name} predict each other in a circle, so there are no total or"
            " indirect effects. Each effect holds the other responses as they were observed."
        )
        yield Finding("Path", text, kind="not_defined", fit=main.name)
    if not main.paths:
        return
    found = [(pair, _leading(estimates)) for pair, estimates in results.paths(main.name).items()]
    found.sort(key=lambda item: doubt(item[1][-1].draws))
    counts = rivals([doubt(split[-1].draws) for _, split in found], study.interval.mass)
    for ((response, column), split), count in zip(found[:MOST_PATHS_TOLD], counts, strict=False):
        part = main.parts[response]
        searched = count * len(results.paths(main.name)[response, column]) // len(split)
        text = _told(study, part, column, split, in_the_model(results, main), searched)
        finding = estimate_finding(results, part, "path", column, text)
        # So that the terminal shows the first, and never without what it assumes.
        yield replace(finding, is_asked=split is found[0][1])
    if rest := found[MOST_PATHS_TOLD:]:
        text = f"tables/paths.csv has {counted(len(rest), 'more indirect effect')}, less clear."
        yield estimate_finding(results, main, "path", "", text)
    text = f"Direct and indirect effects are causal {_assumed(main)}"
    yield Finding("Path", text, kind="assumption", fit=main.name, is_asked=True)


def _leading(estimates: list[Estimate]) -> Split:
    """Of several levels or outcomes, the one with the largest indirect effect."""
    splits = list(batched(estimates, 3))
    sizes = np.nan_to_num([abs(np.median(split[-1].draws)) for split in splits], nan=-1)
    return splits[int(sizes.argmax())]


def _told(
    study: Study, part: FitPlan, column: str, split: Split, opening: list[str], searched: int
) -> str:
    total, direct, indirect = split
    name, through = study.label(column), joined([study.label(n) for n in part.mediators[column]])
    levels = part.model.outline.outcomes
    what = response_words(study, part, outcome=levels[total.outcome_number] if levels else "")
    if fault := total.fault or direct.fault or indirect.fault:
        text = f"the effect of {name} on {what} through {through} cannot be estimated"
        return sentence(*opening, text, f"since {fault}")
    step = f"for each unit of {name}, on average"
    if total.measure != "slope":
        step = f"as {name} goes from {total.against} to {total.level}"
    change = f"{what} changes by {estimated(total.draws, study.interval)} {step}"
    if any(own.name == column for own in part.model.outline.columns):
        near, far = (estimated(e.draws, study.interval, short=True) for e in (direct, indirect))
        parts = f"Of that, {far} is indirect, through {through}, and {near} is direct."
    else:
        parts = f"All of it is indirect, through {through}, since the model has no direct path."
    sure = direction(indirect.draws, study.interval.mass, searched, "the indirect effect")
    return " ".join([sentence(*opening, "along all paths together", change), parts, sure])


def _assumed(fit: FitPlan) -> str:
    mediators = {
        name: None for part in fit.parts.values() for own in part.mediators.values() for name in own
    }
    return (
        "only if each formula runs from causes to their effect, no cause that two linked"
        f" columns share is left out, and {joined(list(mediators))}"
        f" {'are' if len(mediators) > 1 else 'is'} measured without error. The data cannot test"
        " this."
    )


def methods_sentences(fit: FitPlan) -> str:
    if not fit.paths:
        return ""
    return (
        "We split total effects into natural direct and indirect effects (Pearl 2001), on each"
        " response's own scale and draw by draw, averaging over the rows and over the mediators'"
        f" fitted distributions. They are causal {_assumed(fit)}"
    )

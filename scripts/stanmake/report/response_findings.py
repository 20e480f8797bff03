"""How a fit's several responses go together, beyond what their predictors explain."""

from collections.abc import Iterator

from stanmake.analysis.evidence import doubt, rivals
from stanmake.analysis.results import Results
from stanmake.analysis.study import Study
from stanmake.errors import counted
from stanmake.models.base import Variable
from stanmake.report.estimate_finding import direction, estimate_finding, in_the_model
from stanmake.report.finding import Finding
from stanmake.report.wording import estimated, sentence

MOST_CORRELATIONS_TOLD = 6


def correlations(results: Results) -> Iterator[Finding]:
    """The clearest first. As for effects, a direction is settled with the search allowed for."""
    study, main = results.study, results.study.main
    if not main.parts:
        return
    found = [v for v in main.model.variables(results.fit(main.name).draws) if v.between]
    found.sort(key=lambda variable: doubt(variable.values))
    counts = rivals([doubt(variable.values) for variable in found], study.interval.mass)
    for variable, count in zip(found[:MOST_CORRELATIONS_TOLD], counts, strict=False):
        value = estimated(variable.values, study.interval)
        text = sentence(*in_the_model(results, main), f"{_subject(study, variable)} is {value}")
        text += f" {direction(variable.values, study.interval.mass, count)}"
        yield estimate_finding(results, main, "correlation", variable.name, text)
    if rest := found[MOST_CORRELATIONS_TOLD:]:
        text = f"tables/parameters.csv has {counted(len(rest), 'more correlation')}, less clear."
        yield estimate_finding(results, main, "correlation", "", text)


def _subject(study: Study, variable: Variable) -> str:
    first, second = map(study.label, variable.between)
    groups = [
        group.name for part in study.main.by_response for group in part.model.outline.groupings
    ]
    named = [group for group in groups if variable.name.startswith(f"cor_{group}_")]
    if named:
        group = study.label(max(named, key=len))
        return (
            f"among the levels of {group}, the correlation of their effects on {first} and on"
            f" {second} ({variable.name})"
        )
    beyond = "predictors and groups" if groups else "predictors"
    return f"beyond what their {beyond} explain, the residual correlation of {first} and {second}"

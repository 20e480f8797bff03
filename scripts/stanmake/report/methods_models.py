"""The methods paragraph's sentences on the data, the models and their priors."""

from collections.abc import Iterable, Iterator

from stanmake.analysis.study import FitPlan, Study
from stanmake.errors import counted
from stanmake.models.base import PriorRow
from stanmake.report.wording import rows_left_out

MOST_SPELLED = 12


def spelled_out(items: Iterable[object], most: int = MOST_SPELLED, separator: str = ", ") -> str:
    """As a list in prose, with nothing cut short."""
    texts = [str(item) for item in items]
    if len(texts) > most + 1:
        texts[most:] = [f"{len(texts) - most:,} more"]
    last = " and " if separator == ", " else f"{separator}and "
    return last.join(filter(None, [separator.join(texts[:-1]), *texts[-1:]]))


def data(study: Study) -> Iterator[str]:
    if not (source := study.provenance):
        return
    yield f"We read {counted(source.steps[0][1], 'row')} from {source.source}."
    yield from (note for note in source.notes if note not in source.queries)
    if steps := list(source.told_steps()):
        yield f"We prepared them by these steps: {'; then '.join(steps)}."
    if study.subset:
        columns, rows = spelled_out(study.settings.for_each), len(study.table) + study.left_out
        yield f"This analysis is of the {counted(rows, 'row')} with {columns} {study.subset}."
    if left_out := rows_left_out(study):
        yield left_out


def models(study: Study) -> Iterator[str]:
    main, *others = study.models
    yield f"The {'main model, ' + main.name + ',' if others else 'model'} was {_described(main)}."
    yield from _responses(main)
    yield from dict.fromkeys(text for part in main.by_response for text in _coding(part))
    yield from main.model.readings
    yield from main.model.methods
    if others:
        described = (f"{fit.name}, {_described(fit, main)}" for fit in others)
        were = "models were" if len(others) > 1 else "model was"
        yield f"The other {were} {spelled_out(described, len(others), '; ')}."
    said = set(main.model.methods)
    for fit in others:
        for text in (text for text in fit.model.methods if text not in said):
            said.add(text)
            yield f"For {fit.name}: {text}"


def _described(fit: FitPlan, main: FitPlan | None = None) -> str:
    """Beside a main model, only what differs from it."""
    model = fit.model
    if not model.family:
        inputs = fit.settings.inputs
        if isinstance(inputs, dict):
            inputs = spelled_out(f"{name} = {v}" for name, v in inputs.items() if len(str(v)) < 60)
        return f"the Stan program {fit.settings.stan}" + (f", with {inputs}" if inputs else "")
    text = model.summary
    if not main or _families(fit) != _families(main):
        text += f", with {_families(fit)}"
    if main and fit.settings.center != main.settings.center:
        text += f", with {_centres(fit) or 'nothing centred'}"
    return text


def _families(fit: FitPlan) -> str:
    """With their links. Responses that have the same are named together."""
    alike: dict[str, list[str]] = {}
    for part in (part for part in fit.by_response if part.model.can_predict):
        (_, link), *further = part.model.outline.modelled.items()
        words = [f"the {link} link", *(f"the {own} link for {name}" for name, own in further)]
        text = spelled_out([f"the {part.model.family} family", *words])
        alike.setdefault(text, []).append(part.response)
    if not fit.parts:
        return "".join(alike)
    return "; ".join(f"{text} for {spelled_out(names)}" for text, names in alike.items())


def _responses(fit: FitPlan) -> Iterator[str]:
    if not fit.parts:
        return
    variables = fit.model.variables(fit.model.placeholder_draws())
    ties = {"rescor_": "residuals", "cor_": "group effects"}
    tied = [
        words
        for start, words in ties.items()
        if any(v.between and v.name.startswith(start) for v in variables)
    ]
    how = "as independent given their predictors"
    how = f"with their {spelled_out(tied)} correlated" if tied else how
    yield f"The responses were fitted together, {how}."


def _centres(fit: FitPlan) -> str:
    used = {c.name.casefold() for part in fit.by_response for c in part.model.outline.columns}
    centres = fit.settings.center.items()
    return spelled_out(
        f"{name} centred at {v:.15g}" for name, v in centres if name.casefold() in used
    )


def _coding(fit: FitPlan) -> Iterator[str]:
    outline = fit.model.outline
    if event := outline.expected.event:
        yield f"It modelled the probability that {fit.model.response_name} is {event}."
    whose, levels = fit.response or "the response", spelled_out(outline.outcomes, 30)
    if outline.expected.outcome_kind == "ordered":
        yield f"The levels of {whose} were {levels}, in that order."
    elif outline.outcomes:
        yield f"The outcomes of {whose} were {levels}, with {outline.outcomes[0]} as the base."
    if outline.nonlinear:
        names = spelled_out(outline.nonlinear)
        yield f"The mean of {whose} was a non-linear function of {names}, each with a formula."
    if centres := _centres(fit):
        yield f"We used {centres}."
    if bases := [f"{c.levels[0]} for {c.name}" for c in outline.columns if c.is_category]:
        yield f"The base level was {spelled_out(bases)}."
    if groups := [f"{len(g.levels):,} levels of {g.name}" for g in outline.groupings]:
        yield f"Group effects were normal, over {spelled_out(groups)}."


def priors(study: Study) -> Iterator[str]:
    main, *others = study.models
    stated = main.model.prior_rows()
    if stated:
        yield f"The priors{f' of {main.name}' if others else ''} were {_by_prior(stated)}."
    said = {(row.parameter, row.prior, row.source) for row in stated}
    further = []
    for fit in others:
        rows = fit.model.prior_rows()
        if new := [row for row in rows if (row.parameter, row.prior, row.source) not in said]:
            further.append(f"{fit.name} had {_by_prior(new)}.")
    if stated and any(fit.model.family for fit in others):
        yield "Other models had the same priors on the same parameters" + (
            f", except that {further.pop(0)}" if further else "."
        )
    yield from (f"The model {text}" for text in further)
    if programs := [fit.name for fit in study.models if not fit.model.family]:
        whose = f" of {spelled_out(programs)}" if others else ""
        yield f"The priors{whose} are stated in the program."
    yield _defaults(study)


def _defaults(study: Study) -> str:
    rows = [(fit, row) for fit in study.models for row in fit.model.prior_rows()]
    given = {row.parameter for _, row in rows if row.source != "default"}
    scaled = {fit.name: set(fit.model.scaled_priors()) for fit in study.models}

    def named(chosen: list[tuple[FitPlan, PriorRow]]) -> str:
        """With its model, where it does not hold in every model that has the parameter."""
        own = {(fit.name, row.parameter) for fit, row in chosen}
        mixed = {row.parameter for fit, row in rows if (fit.name, row.parameter) not in own}
        names = (r.parameter + (f" in {f.name}" if r.parameter in mixed else "") for f, r in chosen)
        return spelled_out(dict.fromkeys(names))

    if not (defaults := [(fit, row) for fit, row in rows if row.source == "default"]):
        return ""
    are_all = not given and all(fit.model.family for fit in study.models)
    text = "All these" if are_all else f"The priors on {named(defaults)}"
    text += " were stanmake's weakly informative defaults"
    from_data = [(fit, row) for fit, row in defaults if row.parameter in scaled[fit.name]]
    if len(from_data) == len(defaults):
        return f"{text}, located or scaled from the observed response."
    if from_data:
        return f"{text}; the observed response set the location or scale for {named(from_data)}."
    return f"{text}."


def _by_prior(rows: list[PriorRow]) -> str:
    alike: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        alike.setdefault((row.prior, row.applies_to), []).append(row.parameter)
    parts = [
        f"{prior} for {spelled_out(names)}" + (f" (on {basis})" if basis else "")
        for (prior, basis), names in alike.items()
    ]
    if len(parts) > 2 * MOST_SPELLED:
        return f"as priors.csv lists them, such as {spelled_out(parts[:3], separator='; ')}"
    return spelled_out(parts, len(parts), "; ")

"""`stanmake check`: what a run would do, without doing or writing any of it."""

from stanmake.analysis.study import FitPlan, Study
from stanmake.engine.sampling import first_tuning
from stanmake.engine.store import Store
from stanmake.errors import counted, listing
from stanmake.files import digest
from stanmake.terminal import printable
from stanmake.workflow import layout
from stanmake.workflow.housekeeping import read_manifest
from stanmake.workflow.plan import FitEntry
from stanmake.workflow.planner import make_plan

MOST_PRIORS_LISTED = 30


def check(study_file: str) -> None:
    plan, studies = make_plan(study_file)
    for name, study in studies.items():
        if not isinstance(study, Study):
            continue
        entry, source = plan.studies[name], study.provenance
        lines = [
            f"{name}: {counted(len(study.table), 'row')} from {source.source}" if source else name
        ]
        lines += [f"  {note}" for note in [*(source.notes if source else []), *entry.notes]]
        earlier = read_manifest(name).get("fits", {})
        for fit in study.fits.values():
            lines += _describe(fit)
            causes = earlier.get(fit.name, {}).get("causes")
            same = earlier.get(fit.name, {}).get("store") == entry.fits[fit.name].store
            lines.append(f"    {_status(fit, entry.fits[fit.name], causes, same)}")
        print(printable("\n".join(lines)), end="\n\n")
    print("No mistakes found.")


def _describe(fit: FitPlan) -> list[str]:
    model = fit.model
    what = f"{model.summary}  [{model.family}]" if model.family else model.summary
    variables = [v for v in model.variables(model.placeholder_draws()) if v.role != "latent"]
    names = [variable.name + "[...]" * bool(variable.axes) for variable in variables]
    priors = model.prior_rows()
    lines = [
        f"  {fit.name}: {what}",
        (
            f"    {counted(int(model.fitted.sum()), 'row')}; parameters:"
            f" {listing(names, MOST_PRIORS_LISTED)}"
        ),
    ]
    for row in priors[:MOST_PRIORS_LISTED]:
        basis = f", on {row.applies_to}" if row.applies_to else ""
        lines.append(f"    {row.parameter} ~ {row.prior}  ({row.source}{basis})")
    if len(priors) > MOST_PRIORS_LISTED:
        lines.append(f"    ... and {len(priors) - MOST_PRIORS_LISTED} more priors")
    return lines


def _status(
    fit: FitPlan, entry: FitEntry, earlier: dict[str, str] | None, same_inputs: bool
) -> str:
    sampler, store, inputs = (
        fit.settings.sampler,
        Store(layout.STORE / entry.store),
        digest(fit.stan_data),
    )
    if all(store.has_chain(inputs, first_tuning(sampler), n + 1) for n in range(sampler.chains)):
        return "up to date: its draws are kept"
    if earlier is None:
        return "would be sampled: it is new"
    changed = [cause for cause, key in entry.causes.items() if earlier.get(cause) != key]
    if same_inputs and not changed:
        return "would be sampled: no run has finished it"
    return f"would be sampled again: {' and '.join(changed) or 'the inputs to Stan'} changed"

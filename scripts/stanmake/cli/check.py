"""`stanmake check`: what a run would do, without doing or writing any of it."""

from typing import Any

from stanmake.analysis.study import FitPlan, Study
from stanmake.engine.sampling import first_tuning
from stanmake.engine.store import Store
from stanmake.errors import counted, listing
from stanmake.report.model_findings import model_findings
from stanmake.terminal import printable
from stanmake.workflow import layout
from stanmake.workflow.chain_store import last_fits
from stanmake.workflow.plan import FitFiles, StudyFiles
from stanmake.workflow.planner import Planner

MOST_PRIORS_LISTED = 30


def check(study_file: str) -> None:
    planner = Planner(study_file)
    prepared, cautions = planner.prepare_all(), 0
    for entry in planner.outline.entries:
        if entry not in prepared:
            print(printable(f"{entry}: its data are checked once a run has made them"), end="\n\n")
            continue
        earlier = last_fits(study_file, entry)
        for name, study in prepared[entry].studies.items():
            lines = _lines(study, prepared[entry].plan.studies[name], earlier.get(name, {}))
            print(printable("\n".join(lines)), end="\n\n")
            cautions += len(_cautions(study))
    mind = f" See {counted(cautions, 'caution')} above." if cautions else ""
    print(f"No mistakes found.{mind}")


def _cautions(study: Study) -> list[str]:
    return [finding.text for finding in model_findings(study) if finding.level == "caution"]


def _lines(study: Study, own: StudyFiles, earlier: dict[str, Any]) -> list[str]:
    source, rows = study.provenance, counted(len(study.table), "row")
    tables = listing(dict.fromkeys(table.source for table in source.tables())) if source else ""
    lines = [f"{study.name}: {rows} from {tables}" if source else study.name]
    cautions = _cautions(study)
    notes = [*(source.remarks if source else []), *own.notes]
    lines += [f"  {note}" for note in notes if note not in cautions]
    for name, fit in study.fits.items():
        lines += [*_describe(fit), f"    {_status(fit, own.fits[name], earlier.get(name))}"]
    return lines + [f"  Caution. {text}" for text in cautions]


def _describe(fit: FitPlan) -> list[str]:
    model = fit.model
    what = f"{model.summary}  [{model.family}]" if model.family else model.summary
    variables = [v for v in model.variables(model.placeholder_draws()) if v.role != "latent"]
    names = [f"{v.name}[...]" if v.axes else v.name for v in variables]
    priors = model.prior_rows()
    lines = [
        f"  {fit.name}: {what}",
        (
            f"    {counted(int(model.fitted.sum()), 'row')}; parameters:"
            f" {listing(names, MOST_PRIORS_LISTED)}"
        ),
    ]
    scaled = set(model.scaled_priors())
    for row in priors[:MOST_PRIORS_LISTED]:
        basis = f", on {row.applies_to}" if row.applies_to else ""
        basis += "; scaled from the response" if row.parameter in scaled else ""
        lines.append(f"    {row.parameter} ~ {row.prior}  ({row.source}{basis})")
    if len(priors) > MOST_PRIORS_LISTED:
        lines.append(f"    ... and {len(priors) - MOST_PRIORS_LISTED} more priors")
    return lines


def _status(fit: FitPlan, own: FitFiles, earlier: dict[str, Any] | None) -> str:
    sampler = fit.settings.sampler
    if Store(layout.STORE / own.store).has_chains(
        fit.stan_data, first_tuning(sampler), sampler.chains
    ):
        return "up to date: its draws are kept"
    if earlier is None:
        return "would be sampled: it is new"
    changed = [cause for cause, key in own.causes.items() if earlier["causes"].get(cause) != key]
    if earlier["store"] == own.store and not changed:
        return "would be sampled: no run has finished it"
    return f"would be sampled again: {' and '.join(changed) or 'the inputs to Stan'} changed"

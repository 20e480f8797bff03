"""A study's report."""

from dataclasses import asdict, dataclass
from pathlib import Path

from stanmake.analysis.results import Results, table_needs
from stanmake.analysis.study import FitPlan
from stanmake.report.finding import Finding
from stanmake.report.methods import methods_paragraph, versions
from stanmake.report.rendering import picture, render
from stanmake.report.tables import report_tables

SECTIONS = {
    "model": "Models",
    "estimates": "Estimates",
    "comparison": "Cross-validation",
    "checks": "Fit to the data",
    "priors": "Priors",
    "sensitivity": "Sensitivity",
    "sampler": "Sampler",
    "data": "Data",
}
WOULD_ADD = {
    "log_lik": "comparison with other models",
    "y_rep": "predictive checks",
    "lprior": "power-scaling of the priors",
    "in_fit": "exact refits, K-fold scores and prior checks",
}


@dataclass
class Described:
    name: str
    summary: str
    equations: list[tuple[str, str, str]]
    program: str
    missing: dict[str, str]


def _described(fit: FitPlan) -> Described:
    model, equations = fit.model, fit.model.equations()
    lacking = [name for name, has in asdict(model.can).items() if not has]
    missing = {name: WOULD_ADD[name] for name in lacking if name not in model.unusable}
    program = "" if equations else model.program.text
    return Described(fit.name, model.summary, equations, program, missing)


def write_report(path: Path, results: Results, findings: list[Finding]) -> None:
    study = results.study
    failed = set(results.failed)
    pictures = [
        picture(
            path.parent,
            entry,
            study.settings.export,
            bool(failed & set(entry.fits)) and "prior" not in entry.stages,
        )
        for entry in study.figures.values()
    ]
    graphs = {
        entry.arguments[0]: shown
        for entry, shown in zip(study.figures.values(), pictures, strict=True)
        if entry.section == "model"
    }
    tables = list(report_tables(results))
    used = {"model", *(item.section for item in pictures), *(table.section for table in tables)}
    paragraph, references = methods_paragraph(results)
    render(
        path,
        "report.html",
        title=study.title,
        study=study,
        findings=findings,
        sections={key: heading for key, heading in SECTIONS.items() if key in used},
        models=[_described(fit) for fit in study.models],
        pictures=pictures,
        graphs=graphs,
        tables=tables,
        methods=paragraph,
        references=references,
        versions=versions(),
        table_names=[*table_needs(study), "findings"],
        seeds=sorted({fit.settings.sampler.seed for fit in study.fits.values()}),
    )

"""The main results and the methods as a Word file, to paste into a manuscript."""

from collections.abc import Iterator
from pathlib import Path

import docx
import numpy as np
import pandas as pd
from docx.document import Document
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt, RGBColor

from stanmake.analysis.results import Results
from stanmake.analysis.study import FitPlan
from stanmake.errors import listing
from stanmake.figures.plots.naming import Naming
from stanmake.files import whole
from stanmake.report.effect_tables import on_paths
from stanmake.report.methods import methods_paragraph
from stanmake.report.wording import number
from stanmake.terminal import printable

MOST_ROWS = 200
TEXT_WIDTH = 6.5


def write_word(path: Path, results: Results) -> None:
    study, document = results.study, _blank()
    document.core_properties.title = printable(study.title)[:255]
    document.add_heading(printable(study.title), 1)
    if results.failed:
        warning = f"The sampler failed for {listing(results.failed)}. Do not use those numbers."
        document.add_paragraph().add_run(printable(warning)).bold = True
    paragraph, references = methods_paragraph(results)
    document.add_heading("Methods", 2)
    document.add_paragraph(printable(paragraph))
    document.add_heading("Results", 2)
    for count, (caption, table, file) in enumerate(_tables(results), 1):
        rest = f" The first {MOST_ROWS} rows; {file} has all." if len(table) > MOST_ROWS else ""
        heading = document.add_paragraph()
        heading.paragraph_format.keep_with_next, heading.paragraph_format.space_before = (
            True,
            Pt(14),
        )
        heading.add_run(f"Table {count}. ").bold = True
        heading.add_run(printable(caption + rest))
        _add_table(document, table.head(MOST_ROWS))
    document.add_heading("References", 2)
    for reference in references:
        document.add_paragraph(reference)
    with whole(path) as scratch:
        document.save(str(scratch))


def _blank() -> Document:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.sections[0].left_margin = document.sections[0].right_margin = Inches(1)
    for style in ("Heading 1", "Heading 2"):
        document.styles[style].font.color.rgb = RGBColor(0, 0, 0)
    return document


def _add_table(document: Document, table: pd.DataFrame) -> None:
    table = table.loc[:, table.ne("").any()]
    added = document.add_table(0, table.shape[1], "Light Shading")
    # Rules above and below, with no stripes and no bold first column.
    look = added._tbl.tblPr.xpath("w:tblLook")[0]
    look.attrib.clear()
    look.set(qn("w:val"), "0620")
    # Each column is as wide as its text needs, as far as the page allows.
    lengths = np.array([table[name].str.len().max() for name in table]).clip(8, 30) + 3
    widths = [Inches(TEXT_WIDTH * length / lengths.sum()) for length in lengths]
    for column, width in zip(added.columns, widths, strict=True):
        column.width = width
    for texts in [table.columns, *table.to_numpy()]:
        row = added.add_row()
        row._tr.get_or_add_trPr().append(OxmlElement("w:cantSplit"))
        for cell, text in zip(row.cells, texts, strict=True):
            cell.paragraphs[0].add_run(printable(text)).font.size = Pt(9)
    added.rows[0]._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))


def _tables(results: Results) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Each with its caption, and the file that holds it at full precision."""
    study, main = results.study, results.study.main
    naming = Naming(study, study.shared_figure_keys)
    summary = f"posterior medians and {study.interval.words}s"
    if main.paths:
        table = results.table("paths", main.name)
        pairs = table["level"] + " vs " + table["against"]
        keys = {
            "Outcome": table["outcome"],
            "Effect": table["effect"].map(study.label),
            "Level": pairs.where(table["level"] != "", "slope"),
            "Path": table["path"],
        }
        yield (
            f"Total, direct and indirect effects in the model {main.name}: {summary}.",
            pd.DataFrame(keys).assign(**_estimates(results, table)),
            "tables/paths.csv",
        )
    averaged = "Means are averaged over all rows, with the predictor set to each level in turn."
    for part in (part for part in main.by_response if part.effects):
        how = averaged + on_paths(part)
        whose = f", for {study.label(part.response)}" if part.response else ""
        for name, what in (("means", "Means"), ("effects", "Contrasts and average slopes")):
            if len(table := _effects(results.about(part), part, naming, name)):
                yield (
                    f"{what} of the model {main.name}{whose}: {summary}. {how}",
                    table,
                    f"tables/{name}.csv",
                )
    table = results.table("parameters", main.name)
    table = table[table["parameter"].isin(results.headline(main.name))]
    shown = {
        "Parameter": [naming.parameter(main.model, name) for name in table["parameter"]],
        **_estimates(results, table),
        "R-hat": [f"{value:.2f}" if pd.notna(value) else "" for value in table["r_hat"]],
        "Bulk ESS": [f"{value:,.0f}" if pd.notna(value) else "" for value in table["ess_bulk"]],
    }
    links = main.links - {"identity"}
    scale = (
        f" Coefficients are on the scale of their link ({listing(sorted(links))})." if links else ""
    )
    yield (
        f"Parameters of the model {main.name}: {summary}.{scale}",
        pd.DataFrame(shown),
        "tables/parameters.csv",
    )


def _effects(results: Results, fit: FitPlan, naming: Naming, name: str) -> pd.DataFrame:
    """`means` or `effects`, whose rows come in the order of the estimates."""
    table, rows = results.table(name, fit.name), []
    for effect in fit.effects.values():
        column = effect.of.column
        title = results.study.label(column)
        title += "" if effect.groups == "observed" else f", in {effect.groups} groups"
        for estimate in results.estimates(fit.name, effect.name):
            if (estimate.measure == "mean") == (name == "means"):
                levels = (naming.level(column, n) for n in (estimate.level, estimate.against) if n)
                rows.append(
                    {
                        "Effect": title
                        if effect.parameter == "expected"
                        else f"{title}, on {effect.parameter}",
                        "Level": " vs ".join(levels),
                        "At": "; ".join(
                            naming.setting(*pair) for pair in (*estimate.by, *effect.at.items())
                        ),
                        "Outcome": naming.level(fit.model.response_name, estimate.outcome),
                        "Measure": "" if name == "means" else estimate.measure.replace("_", " "),
                    }
                )
    shown = pd.DataFrame(rows).assign(**_estimates(results, table)).drop_duplicates()
    if len(shown):
        shown["Effect"] = shown["Effect"].mask(shown["Effect"] == shown["Effect"].shift(), "")
    return shown


def _estimates(results: Results, table: pd.DataFrame) -> dict[str, list[str]]:
    medians, intervals = [], []
    for median, lower, upper in table[["median", "lower", "upper"]].to_numpy(float):
        centre, low, high = (number(value, (upper - lower) / 4) for value in (median, lower, upper))
        medians.append(centre or "not estimable")
        intervals.append(f"{low} to {high}" if centre else "")
    return {"Median": medians, f"{results.study.interval.percent} interval": intervals}

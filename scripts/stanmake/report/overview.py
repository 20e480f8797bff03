"""The page that sets the subsets of a `for_each` side by side."""

from pathlib import Path

import pandas as pd

from stanmake.analysis.results import Results
from stanmake.analysis.study import FigureEntry
from stanmake.report.rendering import picture, render
from stanmake.report.table_view import shown


def overview_table(members: list[Results]) -> pd.DataFrame:
    parts = []
    for results in members:
        study, table = results.study, results.table("parameters")
        verdicts = table["fit"].map({name: results.fit(name).verdict for name in study.fits})
        keys = pd.DataFrame({"study": study.name, "subset": study.subset}, index=table.index)
        parts.append(pd.concat([keys, table], axis=1).assign(verdict=verdicts))
    return pd.concat(parts, ignore_index=True)


def main_estimates(members: list[Results]) -> pd.DataFrame:
    """The main model's parameters, without those of single groups."""
    table, main = overview_table(members), members[0].study.main.name
    headline = {name for results in members for name in results.headline(main)}
    return table[(table["fit"] == main) & table["parameter"].isin(headline)]


def write_overview(path: Path, members: list[Results]) -> None:
    first, table = members[0].study, main_estimates(members)
    failed = {results.study.subset for results in members if results.failed}
    interval, title = first.interval.words, f"Estimates of {first.main.name} in each subset"
    caption = (
        f"Each subset is fitted on its own. Posterior medians, with the central 50% (thick) and"
        f" the {interval} (thin)."
    )
    entry = FigureEntry("estimates", "overview", (), "", title, caption)
    columns = ["parameter", "subset", "mean", "sd", "lower", "median", "upper", "verdict"]
    table = table.sort_values(
        "parameter", key=lambda names: pd.Series(pd.factorize(names)[0]), kind="stable"
    )
    render(
        path,
        "overview.html",
        title=first.settings.title or first.parent,
        description=first.settings.description,
        members=[results.study for results in members],
        failed=failed,
        picture=picture(path.parent, entry, first.settings.export, bool(failed)),
        table=shown(
            "",
            title,
            f"lower and upper bound the {interval}.",
            "tables/parameters.csv",
            table[columns],
            failed,
        ),
    )

"""The report's account of where the rows came from, and where they went."""

from collections.abc import Iterator
from dataclasses import astuple

import pandas as pd

from stanmake.analysis.study import Study
from stanmake.data.history import Provenance
from stanmake.report.table_view import Shown, shown

type Line = tuple[str, str, int, str]


def row_tables(study: Study) -> Iterator[Shown]:
    if not (history := study.provenance):
        return
    lines, kept = list(_lines(history)), len(study.table)
    if study.subset:
        lines.append((history.source, f"subset: {study.subset}", kept + study.left_out, ""))
    gaps = "; ".join(f"{count:,} in {column}" for column, count in study.gaps.items())
    lines.append((history.source, "leave out rows with gaps", kept, gaps))
    steps = pd.DataFrame(lines, columns=["table", "step", "rows kept", "details"])
    if len(history.tables()) == 1:
        steps = steps.drop(columns="table")
    if not any(steps["details"]):
        steps = steps.drop(columns="details")
    yield _shown("Preparation", "The number of rows after each step.", steps)
    if history.unmatched:
        columns = ["table", "key", "rows", "not in", "similar key there"]
        keys = pd.DataFrame(map(astuple, history.unmatched), columns=columns)
        yield _shown("Keys with no match", "What each join found in one table alone.", keys)
    if len(tables := history.tables()) > 1:
        files = pd.DataFrame([(t.source, t.sha256) for t in tables]).drop_duplicates()
        files.columns = pd.Index(["table", "SHA-256"])
        yield _shown("Sources", "Each table that was read, and its file's checksum.", files)


def _shown(title: str, caption: str, table: pd.DataFrame) -> Shown:
    return shown("data", title, caption, "data.csv", table, set(), raw=True)


def _lines(history: Provenance) -> Iterator[Line]:
    """A table's own steps come before the step that brings it in."""
    for place, (words, rows) in enumerate(history.steps):
        for other in history.brought_in.get(place, []):
            yield from _lines(other)
        yield history.source, words, rows, history.details.get(place, "")

"""What a run says at its end. It reads findings.csv, since an idle run must not import pandas."""

import csv
import textwrap
from pathlib import Path

from stanmake.terminal import MARKS, printable
from stanmake.workflow import layout
from stanmake.workflow.plan import StudyFiles
from stanmake.workflow.results_folder import ResultsFolder

MOST_STUDIES_WITH_HEADLINES = 3
MOST_HEADLINES = 4
SAID_BEFORE_SAMPLING = ("data", "not_compared")
type Row = dict[str, str]


def tell(studies: dict[str, StudyFiles], folder: Path) -> None:
    """`folder` is the project's, as seen from where the command was typed."""
    are_few = sum(not study.members for study in studies.values()) <= MOST_STUDIES_WITH_HEADLINES
    for name, study in studies.items():
        results, lines = ResultsFolder(name, study), []
        findings = layout.TABLE.format(study=name, table="tables/findings")
        if not study.members and results.holds(findings):
            with Path(findings).open(encoding="utf-8", newline="") as file:
                lines = [_wrapped(row) for row in told(list(csv.DictReader(file)), are_few)]
        if results.holds(report := layout.REPORT.format(study=name)):
            lines.append(f"  Report: {folder / report}")
        if lines:
            print(printable("\n".join(["", name, *lines])), flush=True)


def told(findings: list[Row], with_headlines: bool) -> list[Row]:
    """Every failure, caution and requested result; then the first of some other topics."""
    findings = [row for row in findings if row["kind"] not in SAID_BEFORE_SAMPLING]
    needed = [row for row in findings if row["level"] != "info" or row["asked"].lower() == "true"]
    needed.sort(key=lambda row: list(MARKS).index(row["level"]))
    covered = {row["topic"] for row in needed}
    headlines: dict[str, Row] = {}
    for row in findings if with_headlines else []:
        if row["topic"] not in covered:
            headlines.setdefault(row["topic"], row)
    return needed + list(headlines.values())[:MOST_HEADLINES]


def _wrapped(row: Row) -> str:
    # Names and keys stay whole, so that they can be copied.
    return textwrap.fill(
        MARKS[row["level"]] + row["text"],
        100,
        initial_indent="  - ",
        subsequent_indent="    ",
        break_long_words=False,
        break_on_hyphens=False,
    )

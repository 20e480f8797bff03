"""Whether a model passes calibration, and what was done to the data."""

from collections.abc import Iterator
from functools import partial

from stanmake.analysis.results import Results
from stanmake.errors import counted, listing
from stanmake.report.finding import Finding
from stanmake.report.wording import rows_left_out


def calibration(results: Results) -> Iterator[Finding]:
    if not results.study.settings.calibrate:
        return
    found, table = results.calibration(), results.table("calibration")
    main = results.study.main.name
    finding = partial(Finding, "Calibration", kind="calibration", fit=main, is_asked=True)
    if found.why_skipped:
        yield finding(f"Calibration is skipped: {found.why_skipped}.", "caution")
        return
    lost = ""
    if found.unsound:
        unsound = counted(found.unsound, "simulation")
        lost = f" {unsound} could not be fitted soundly; firmer priors would help."
    if (table["verdict"] == "unreliable").any():
        yield finding(f"Calibration gives no verdict.{lost}", "caution")
    elif failed := list(table["parameter"][table["verdict"] == "failed"]):
        text = (
            f"Calibration fails for {listing(failed)}: fits of simulated data do not recover the"
            " true values as they should. Check that the model and its simulation agree."
        )
        yield finding(text + lost, "failure")
    elif len(table):
        text = (
            f"Calibration passes: {table['simulations'].iloc[0]} fits of simulated data recover"
            " every parameter as they should."
        )
        yield finding(text + lost)


def data(results: Results) -> Iterator[Finding]:
    study = results.study
    for text in [*(study.provenance.notes if study.provenance else []), rows_left_out(study)]:
        if text:
            yield Finding("Data", text, "caution", kind="data")

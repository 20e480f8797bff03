"""Whether models reproduce the data, and pass calibration."""

from collections.abc import Iterator

from stanmake.analysis.predictive import PredictiveCheck
from stanmake.analysis.results import Results
from stanmake.errors import counted, listing
from stanmake.report.finding import Finding, few
from stanmake.report.wording import number, rows_left_out

FEATURES = {
    "spread": ("standard deviation", "too little spread", "too much spread"),
    "zeros": ("share of zeros", "too few zeros", "too many zeros"),
}


def predictive(results: Results) -> Iterator[Finding]:
    """Models with the same faults share a sentence. The main model's comes first."""
    by_faults: dict[str, list[str]] = {}
    for fit in results.study.models:
        check = results.checks(fit.name).predictive
        if check and results.fit(fit.name).verdict != "failed":
            by_faults.setdefault("; ".join(_faults(check)), []).append(fit.name)
    found = []
    for faults, names in by_faults.items():
        text = f"The predictive checks find no fault with {listing(names)}."
        if faults:
            text = (
                f"{listing(names)} {'does' if len(names) == 1 else 'do'} not reproduce the data: "
                f"{faults}. Consider another family, or a missing predictor or group."
            )
        found.append(Finding("Fit to the data", text, "caution" if faults else "info"))
    yield from few(found, "predictive_checks.csv")


def _faults(check: PredictiveCheck) -> Iterator[str]:
    for name, statistic in check.statistics.items():
        if statistic.is_off:
            measure, *sides = FEATURES[name]
            yield (
                f"it predicts {sides[statistic.p_value > 0.5]} (the data's {measure} is "
                f"{number(statistic.observed)}, and the model expects {number(statistic.lower)} "
                f"to {number(statistic.upper)})"
            )
    if check.is_miscalibrated:
        yield "rows do not fall evenly within their leave-one-out predictions"


def calibration(results: Results) -> Iterator[Finding]:
    if not results.study.settings.calibrate:
        return
    found, table = results.calibration(), results.table("calibration")
    if found.why_skipped:
        yield Finding("Calibration", f"Calibration is skipped: {found.why_skipped}.", "caution")
        return
    lost = (
        f" {counted(found.unsound, 'simulation')} could not be fitted soundly; firmer priors would"
        " help." * bool(found.unsound)
    )
    if (table["verdict"] == "unreliable").any():
        yield Finding("Calibration", f"Calibration gives no verdict.{lost}", "caution")
    elif failed := list(table["parameter"][table["verdict"] == "failed"]):
        text = (
            f"Calibration fails for {listing(failed)}: fits of simulated data do not recover the"
            " true values as they should. Check that the model and its simulation agree."
        )
        yield Finding("Calibration", text + lost, "failure")
    elif len(table):
        text = (
            f"Calibration passes: {table['simulations'].iloc[0]} fits of simulated data recover"
            " every parameter as they should."
        )
        yield Finding("Calibration", text + lost)


def data(results: Results) -> Iterator[Finding]:
    study = results.study
    for text in [*(study.provenance.notes if study.provenance else []), rows_left_out(study)]:
        if text:
            yield Finding("Data", text, "caution", kind="data")

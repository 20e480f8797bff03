"""Whether the priors, and other declared choices, matter."""

from collections.abc import Iterator

from stanmake.analysis import power_scaling
from stanmake.analysis.results import Results
from stanmake.analysis.sensitivity import SMALL_SHIFT
from stanmake.errors import listing
from stanmake.report.finding import Finding, few
from stanmake.report.wording import number


def priors(results: Results) -> Iterator[Finding]:
    study, found = results.study, list[Finding]()
    shifts = results.table("sensitivity").dropna(subset="shift") if study.variants else None
    for variant in study.variants if shifts is not None else []:
        assert shifts is not None
        rows = shifts[shifts["fit"] == variant.name]
        about = f"The variant {variant.name} ({variant.changes})"
        if "failed" in (results.fit(variant.name).verdict, results.fit(str(variant.base)).verdict):
            found.append(
                Finding(
                    "Priors and variants",
                    f"{about} cannot be judged, since a fit failed.",
                    "failure",
                )
            )
        elif len(rows):
            most = rows.loc[rows["shift"].abs().idxmax()]
            moved = f"{most['quantity']} by {abs(most['shift']):.2f} posterior standard deviations"
            if abs(most["shift"]) < SMALL_SHIFT:
                found.append(
                    Finding(
                        "Priors and variants",
                        f"{about} matters little: the most that it moves is {moved}.",
                    )
                )
            else:
                ends = (
                    f"from {number(most['base_mean'], most['base_sd'])} to"
                    f" {number(most['mean'], most['base_sd'])}"
                )
                found.append(
                    Finding(
                        "Priors and variants",
                        f"{about} matters: it moves {moved}, {ends}.",
                        "caution",
                    )
                )
    found += _power_scaling(results)
    yield from sorted(found, key=lambda finding: finding.level == "info")
    if reason := results.prior_check(study.main.name).why_skipped:
        yield Finding("Prior checks", f"Prior checks are skipped: {reason}.")


def _power_scaling(results: Results) -> list[Finding]:
    meanings = {
        power_scaling.CONFLICT: (
            "the prior and the data may pull in different directions for {}. "
            "Check that the prior says what you mean"
        ),
        power_scaling.WEAK: (
            "the data say little about {}, so that estimate mostly reflects its prior"
        ),
        power_scaling.PRIOR_ALONE: "the estimate of {} depends on its prior",
        power_scaling.UNRELIABLE: (
            "power-scaling is unreliable for {}; declare a variant to test the priors"
        ),
    }
    found, quiet = [], []
    for fit in results.study.models:
        table = results.checks(fit.name).power_scaling
        if len(table) and results.fit(fit.name).verdict != "failed":
            quiet += [fit.name] * bool((table["diagnosis"] == "ok").all())
            for diagnosis, meaning in meanings.items():
                if names := list(table["parameter"][table["diagnosis"] == diagnosis]):
                    found.append(
                        Finding(
                            "Priors and variants",
                            f"In {fit.name}, {meaning.format(listing(names))}.",
                            "caution",
                        )
                    )
    calm = [
        Finding(
            "Priors and variants",
            "Small changes in the weight of the priors hardly move the estimates of"
            f" {listing(quiet)}.",
        )
    ]
    return few(found, "power_scaling.csv") + calm * bool(quiet)

"""What the models say of their data before any sampling. `check` and `run` say it at once."""

from collections.abc import Iterator

from stanmake.analysis.study import Study
from stanmake.errors import listing
from stanmake.models.evidence import Caution
from stanmake.report.finding import Finding

TOPIC = "Model"


def model_findings(study: Study) -> Iterator[Finding]:
    """Fits with the same thing to say share a sentence, and it names the first as its fit."""
    cautions: dict[Caution, list[str]] = {}
    notes: dict[str, list[str]] = {}
    for fit in study.fits.values():
        for caution in fit.cautions:
            cautions.setdefault(caution, []).append(fit.name)
        for note in fit.model.notes:
            notes.setdefault(note, []).append(fit.name)
    for caution, names in cautions.items():
        text = f"In {listing(names)}, {caution.text}"
        yield Finding(TOPIC, text, "caution", caution.kind, names[0], caution.subject)
    for note, names in notes.items():
        text = note if len(names) == len(study.fits) else f"For {listing(names)}: {note}"
        is_fact = note in study.fits[names[0]].model.readings
        yield Finding(TOPIC, text, "info" if is_fact else "caution", "data", names[0])

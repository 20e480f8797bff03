"""Which stored chains the studies use. Nothing but `stanmake clean` deletes a finished chain."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stanmake import files
from stanmake.workflow import layout
from stanmake.workflow.plan import Plan

BYTES_WORTH_MENTIONING = 10**9


def _history_file(study_file: str, entry: str) -> Path:
    return layout.HISTORY / files.digest(study_file, entry)


def record(study_file: str, entry: str, plan: Plan) -> None:
    fits = {
        name: {fit: {"store": own.store, "causes": own.causes} for fit, own in study.fits.items()}
        for name, study in plan.studies.items()
    }
    history = {"study_file": study_file, "entry": entry, "studies": fits}
    files.write_text(_history_file(study_file, entry), json.dumps(history))


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def last_fits(study_file: str, entry: str) -> dict[str, dict[str, Any]]:
    """By study and fit: its `store` and its `causes`, when the entry was last run."""
    return _read(_history_file(study_file, entry)).get("studies", {})


def histories() -> list[dict[str, Any]]:
    """A record of each entry of each study file that has been run in this folder."""
    return [found for path in layout.HISTORY.glob("*") if (found := _read(path))]


def stores_in(studies: dict[str, dict[str, Any]]) -> set[str]:
    return {fit["store"] for fits in studies.values() for fit in fits.values()}


def unused(used: set[str]) -> list[Path]:
    return [folder for folder in layout.STORE.glob("*") if folder.name not in used]


def size(folders: Iterable[Path]) -> int:
    return sum(path.stat().st_size for top in folders for path in top.rglob("*") if path.is_file())


def in_words(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def reminder(study_file: str, entries: Iterable[str]) -> str:
    """A line about unused chains, once they are many. `entries` are those now in `study_file`."""
    used, entries = set[str](), set(entries)
    for history in histories():
        is_dropped = history["study_file"] == study_file and history["entry"] not in entries
        if Path(history["study_file"]).exists() and not is_dropped:
            used |= stores_in(history["studies"])
    spare = size(unused(used))
    if spare < BYTES_WORTH_MENTIONING:
        return ""
    return f"Chains of earlier models take {in_words(spare)}. `stanmake clean` frees them."

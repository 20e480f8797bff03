"""One statement about a study's results."""

from dataclasses import dataclass
from typing import Literal

MOST_TOLD = 4


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    level: Literal["info", "caution", "failure"] = "info"
    # For programs, which must not read the wording: what it is, of which fit, and about what.
    kind: str = ""
    fit: str = ""
    subject: str = ""


def few(found: list[Finding], table: str) -> list[Finding]:
    """The first findings, and where the rest are."""
    if len(found) <= MOST_TOLD + 1:
        return found
    return [
        *found[:MOST_TOLD],
        Finding(found[0].topic, f"{table} has the rest.", "caution"),
    ]

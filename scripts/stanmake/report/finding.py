"""One statement about a study's results."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import yaml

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
    # Whether the user asked for it by a key, so that the terminal always shows it.
    is_asked: bool = False
    # Which of a fit's several responses it is about.
    outcome: str = ""


def as_key(settings: Mapping[str, object]) -> str:
    """Settings as one line of YAML to paste, such as priors: {x: 'normal(0, 1)'}."""
    line = yaml.safe_dump(
        dict(settings), default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    ).strip()
    return line[1:-1] if len(settings) == 1 else line

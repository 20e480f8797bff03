"""The keys of one entry of `effects`."""
# pydantic copies a default for each instance.
# ruff: noqa: RUF012

from typing import Literal

from stanmake.study.sections import Section, Texts, Values


class EffectSettings(Section):
    of: str
    """The column that changes."""
    by: Texts = []
    """Columns that split the effect: one result for each level, or typical value of a number."""
    at: dict[str, Values] = {}
    """Column to a fixed value, or to several to set side by side, in the table's own units."""
    groups: Literal["observed", "typical", "new"] = "observed"
    """Each row's own group effects, effects of zero, or the average over all possible groups."""
    parameter: str = "expected"
    """What is averaged: the expected response, or a parameter with a formula, such as sigma."""
    response: str | None = None
    """The one response that it is of. By default, each one that has its columns."""

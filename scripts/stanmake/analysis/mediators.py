"""Which of a fit's responses predict others, and so carry a column's effect on to them."""

import graphlib
from collections.abc import Mapping

from stanmake.models.base import ResponsePart


def predictors_of(responses: Mapping[str, ResponsePart]) -> dict[str, list[str]]:
    """The columns that move each response's mean."""
    return {
        name: [column.name for column in part.model.outline.columns if "mu" in column.parameters]
        for name, part in responses.items()
    }


def in_order(responses: Mapping[str, ResponsePart]) -> list[str]:
    """Each response after those that predict it."""
    order = graphlib.TopologicalSorter(predictors_of(responses)).static_order()
    return [name for name in order if name in responses]


def mediators_of(responses: Mapping[str, ResponsePart]) -> dict[str, dict[str, tuple[str, ...]]]:
    """For each response and each column that reaches it through others: those others, in order."""
    direct, order = predictors_of(responses), in_order(responses)
    upstream: dict[str, dict[str, None]] = {}
    for name in order:
        farther = (column for own in direct[name] for column in upstream.get(own, ()))
        upstream[name] = dict.fromkeys([*farther, *direct[name]])
    found = {}
    for name, columns in upstream.items():
        between = {
            column: tuple(n for n in order if n in columns and column in upstream[n])
            for column in columns
        }
        found[name] = {column: through for column, through in between.items() if through}
    return found

"""Which of a program's optional names can serve, and what counts as one of its rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from stanmake.models.program.sizes import Shape

LOSSES = {
    "log_lik": "the model is not cross-validated",
    "y_rep": "there are no predictive checks",
    "in_fit": "there are no exact refits, folds or prior checks",
}


@dataclass(frozen=True)
class Rows:
    count: int
    # Whether they are the values of the response, and whether log_lik's are in the same order.
    are_responses: bool
    are_paired: bool
    # For each name that cannot serve: why not, as the end of a sentence about it.
    misfits: dict[str, str]


def rows_of(
    shapes: Mapping[str, Shape | None], response: Shape | None, table_rows: int, is_column: bool
) -> Rows:
    """`shapes` has those of log_lik, y_rep and in_fit that are declared; None if not known.

    If the response `is_column` of the table, the table's rows are preferred to log_lik's own.
    """
    given = {name: _squeezed(shape) for name, shape in shapes.items() if shape is not None}
    own, scored = None if response is None else _squeezed(response), given.get("log_lik")
    scored = scored if scored and math.prod(scored) else None
    prefers_table = is_column and own in (given.get("y_rep"), given.get("in_fit"))
    unit = own if prefers_table else scored or own or given.get("in_fit") or (table_rows,)
    count = math.prod(unit or ())
    are_responses = own is not None and math.prod(own) == count
    misfits = {}
    for name in shapes:
        wanted = own if name == "y_rep" else unit
        if name not in given:
            misfits[name] = "has a size that is known only once Stan runs"
        elif wanted is None:
            misfits[name] = "has no input that is plainly the response, to be set beside"
        elif given[name] != wanted:
            misfits[name] = f"has {_size(given[name])}, where the rows have {_size(wanted)}"
        elif name == "y_rep" and not are_responses:
            misfits[name] = f"has {_size(wanted)}, where log_lik has {_size(unit or ())}"
    return Rows(count, are_responses, own == unit, misfits)


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _size(shape: Shape) -> str:
    return f"{' by '.join(f'{size:,}' for size in shape)} values" if shape else "one value"

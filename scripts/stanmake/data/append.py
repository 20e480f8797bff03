"""Adds other tables' rows, column by column of the same name."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stanmake.data.history import Change
from stanmake.data.levels import label
from stanmake.data.read_grid import check_size
from stanmake.data.table import Table, same_name
from stanmake.errors import UserError, counted, listing


def append(table: Table, others: list[Table]) -> Change:
    parts, names = [table], list(table.frame)
    for other in others:
        known = [name for name in names if name not in other.frame]
        spellings = {
            name: same_name(name, known) or name for name in other.frame if name not in names
        }
        parts.append(other.renamed(spellings))
        if not parts[-1].frame.columns.isin(names).any():
            raise UserError(
                f"{other.name} shares no column with {table.name}: it has {listing(other.frame)}. "
                "Check its column names."
            )
        names += [name for name in parts[-1].frame if name not in names]
    check_size("the appended table", rows=sum(map(len, parts)), columns=len(names))
    doubts = {name: doubt for part in reversed(parts) for name, doubt in part.doubts.items()}
    unfit = {name for part in parts for name in part.doubts.keys() - part.fit_for_labels}
    columns = {}
    for name in names:
        columns[name], doubt = _column(parts, name)
        if doubt:
            doubts.setdefault(name, doubt)
    orders = {name: _order(parts, name) for name in names if any(name in p.orders for p in parts)}
    result = replace(
        table,
        frame=pd.DataFrame(columns).set_axis(pd.RangeIndex(1, sum(map(len, parts)) + 1)),
        name=f"{table.name} and {others[0].name if len(others) == 1 else 'the tables appended'}",
        unit="prepared row",
        doubts=doubts,
        fit_for_labels=frozenset(doubts.keys() - unfit),
        orders=orders,
        labels={name: text for part in reversed(parts) for name, text in part.labels.items()},
    )
    change = Change(result, f"append {listing(other.name for other in others)}")
    change.detail = "; ".join(f"{len(other):,} from {other.name}" for other in others)
    change.notes = [
        f"{part.name} has no column {listing(absent)}, which left gaps in its "
        f"{counted(len(part), 'row')}."
        for part in parts
        if (absent := [name for name in names if name not in part.frame])
    ]
    repeats = np.split(
        result.frame.duplicated().to_numpy(), np.cumsum([len(p) for p in parts])[:-1]
    )
    change.notes += [
        f"Each row of {other.name} equals an earlier row. If it was appended twice, remove one."
        for other, repeated in zip(others, repeats[1:], strict=True)
        if repeated.all()
    ]
    return change


def _column(parts: list[Table], name: str) -> tuple[pd.Series, str]:
    """All the rows; and a doubt, if one table has numbers where another has text."""
    pieces = [
        part.frame[name] if name in part.frame else pd.Series(np.full(len(part), np.nan))
        for part in parts
    ]
    filled = {
        pd.api.types.is_numeric_dtype(piece): part.name
        for part, piece in zip(parts, pieces, strict=True)
        if piece.notna().any()
    }
    if False not in filled:
        numbers = [p.to_numpy(dtype=float if p.isna().any() else None) for p in pieces]
        return pd.Series(np.concatenate(numbers)), ""
    texts = [p if p.dtype == "str" else p.map(label, na_action="ignore") for p in pieces]
    column = pd.concat([piece.astype("str") for piece in texts], ignore_index=True)
    if True not in filled:
        return column, ""
    return column, (
        f"'{name}' holds numbers in {filled[True]}, but text in {filled[False]}. "
        "List it under text in the first one's options, or under numbers in the second's."
    )


def _order(parts: list[Table], name: str) -> tuple[str, ...]:
    """As in R's rbind, later tables' new levels come last."""
    own = (part.orders.get(name) or part.levels(name) for part in parts if name in part.frame)
    return tuple(dict.fromkeys(level for levels in own for level in levels))

"""Adds another table's columns by key. No row is ever repeated, and none is lost unasked."""

import difflib
from dataclasses import replace

import numpy as np
import pandas as pd

from stanmake.data.history import Change, Unmatched
from stanmake.data.levels import as_number, label
from stanmake.data.read_grid import check_size
from stanmake.data.reshape import key_in_words
from stanmake.data.table import Table, level_keys, same_name
from stanmake.errors import UserError, counted, listing
from stanmake.study.schema import Join

MOST_LISTED = 20
MOST_IN_A_SENTENCE = 5
# Similar keys are sought among so many, since each comparison is slow.
MOST_COMPARED = 2000


def join(table: Table, other: Table, step: Join, merge_case: bool) -> Change:
    """With `merge_case`, keys match though they differ by case, spacing or a final stop."""
    pairs = [(table.find(ours), other.find(theirs)) for ours, theirs in step.keys]
    our_keys, their_keys = [ours for ours, _ in pairs], [theirs for _, theirs in pairs]
    ours, theirs = _key_codes(table, other, pairs, merge_case)
    _refuse_repeats(other, theirs, their_keys)
    row_of = np.full(len(ours) + len(theirs) + 1, -1)
    row_of[theirs[theirs >= 0]] = np.flatnonzero(theirs >= 0)
    partners = row_of[ours]
    found = partners >= 0
    if not found.any():
        raise UserError(
            f"no row of {table.name} has a match in {other.name}: one has "
            f"{key_in_words(table, our_keys, 0)}, the other {key_in_words(other, their_keys, 0)}. "
            "Check by, or derive keys that are spelt alike."
        )
    spare = ~np.isin(theirs, ours[found])
    lacking = _unmatched(table, our_keys, ~found, other, their_keys, spare)
    told = _in_words(lacking, table, other, int((~found).sum()))
    if told and step.unmatched == "refuse":
        raise UserError(f"{told} Correct the keys, or set unmatched to keep or drop.")
    wanted = list(dict.fromkeys(map(other.find, step.columns))) or list(other.frame)
    change = Change(table, f"join {other.name} by {listing(our_keys)}", unmatched=lacking)
    _add_columns(change, other, [name for name in wanted if name not in their_keys], partners)
    details = [f"{int(found.sum()):,} matched"]
    if told:
        is_dropped = step.unmatched == "drop"
        change.table = change.table.take(found) if is_dropped else change.table
        fate = "left out" if is_dropped else "kept with gaps"
        details.append(f"{int((~found).sum()):,} unmatched and {fate}")
        change.notes.append(f"{told} Such rows were {fate}.")
    if spare.any():
        details.append(f"{counted(int(spare.sum()), 'row')} of {other.name} not used")
        change.unmatched += _unmatched(other, their_keys, spare, table, our_keys, ~found)
    change.detail = "; ".join(details)
    return change


def _key_codes(
    table: Table, other: Table, pairs: list[tuple[str, str]], merge_case: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Equal keys get equal codes in both tables. A key with a gap gets -1, and matches nothing."""
    codes = np.zeros(len(table) + len(other), dtype=np.int64)
    gaps = np.zeros(len(codes), dtype=bool)
    for ours, theirs in pairs:
        left, right = table.values(ours, as_labels=True), other.values(theirs, as_labels=True)
        if (left.dtype == object) != (right.dtype == object):
            left, right = _beside_numbers(left, table, ours), _beside_numbers(right, other, theirs)
        own, distinct = pd.factorize(np.concatenate([left, right]))
        gaps |= own < 0
        if merge_case and distinct.dtype == object:
            folded = level_keys(pd.Series(distinct, dtype="str"))
            own = np.append(pd.factorize(folded)[0], -1)[own]
        codes = pd.factorize(codes * (len(distinct) + 1) + own + 1)[0]
    codes[gaps] = -1
    return codes[: len(table)], codes[len(table) :]


def _beside_numbers(values: np.ndarray, table: Table, column: str) -> np.ndarray:
    """Keys as text, where one file's were read as numbers: its 007 has become 7."""
    codes, distinct = pd.factorize(values)
    numbers = [as_number(value) for value in distinct]
    texts = [label(v if np.isnan(n) else n) for v, n in zip(distinct, numbers, strict=True)]
    if len(set(texts)) < len(texts):
        twin = texts[int(pd.Series(texts).duplicated().argmax())]
        twins = [value for value, text in zip(distinct, texts, strict=True) if text == twin]
        raise UserError(
            f"{table.name} has {column} '{twins[0]}' and '{twins[1]}', which are one number in the "
            "other table. List the key under text in that table's options."
        )
    return np.array([*texts, np.nan], dtype=object)[codes]


def _refuse_repeats(other: Table, codes: np.ndarray, keys: list[str]) -> None:
    repeated = pd.Series(codes).duplicated().to_numpy() & (codes >= 0)
    if repeated.any():
        row, more = int(repeated.argmax()), len(np.unique(codes[repeated])) - 1
        others = f", like {counted(more, 'other key')}" if more else ""
        other.refuse(
            codes == codes[row],
            f"{key_in_words(other, keys, row)} is there more than once{others}, so the join would "
            "multiply rows. Remove the repeats, add a column to by, or aggregate this table in "
            "a prepare of its own.",
        )


def _add_columns(change: Change, other: Table, names: list[str], partners: np.ndarray) -> None:
    """A name that both tables have, with other values, becomes NAME.x and NAME.y as in R."""
    table, found = change.table, partners >= 0
    check_size("the joined table", rows=len(table), columns=table.frame.shape[1] + len(names))
    theirs = other.frame[names].reset_index(drop=True)
    theirs = (
        theirs if found.all() else theirs.astype(dict.fromkeys(theirs.select_dtypes(bool), float))
    )
    added = replace(other, frame=theirs.reindex(partners).set_axis(table.frame.index))
    added.doubts = other.all_doubts()
    added.fit_for_labels = frozenset(other.fit_for_labels & other.doubts.keys())
    own_names = list(table.frame)
    for name in names:
        if (ours := same_name(name, own_names)) is None:
            continue
        if _agree(table.frame[ours][found], added.frame[name][found]):
            added = added.holding(added.frame.drop(columns=name))
            continue
        if table.has(f"{ours}.x") or table.has(f"{name}.y"):
            raise UserError(f"{other.name} has '{name}' too. List those to add under columns.")
        table, added = table.renamed({ours: f"{ours}.x"}), added.renamed({name: f"{name}.y"})
        change.remarks.append(f"{other.name} has '{name}' too, so they are {ours}.x and {name}.y.")
    change.table = table.beside(added)


def _agree(ours: pd.Series, theirs: pd.Series) -> bool:
    left, right = ours.to_numpy(dtype=object), theirs.to_numpy(dtype=object)
    return bool(((left == right) | (pd.isna(left) & pd.isna(right))).all())


def _key_texts(table: Table, keys: list[str], rows: np.ndarray) -> pd.Series:
    """The number of rows with each key, the commonest first."""
    counts = table.frame[list(dict.fromkeys(keys))][rows].value_counts(dropna=False)
    texts = [", ".join("(empty)" if pd.isna(v) else label(v) for v in key) for key in counts.index]
    return counts.set_axis(pd.Index(texts, dtype="str"))


def _unmatched(
    table: Table,
    keys: list[str],
    rows: np.ndarray,
    other: Table,
    theirs: list[str],
    spare: np.ndarray,
) -> list[Unmatched]:
    """The commonest keys of `rows`, then one entry for the rest. `spare` rows lack a match too."""
    if not rows.any():
        return []
    counts = _key_texts(table, keys, rows)
    known = _key_texts(other, theirs, np.ones(len(other), dtype=bool)).index.to_series()
    by_slip = dict(zip(level_keys(known), known, strict=True))
    free = list(_key_texts(other, theirs, spare).index[:MOST_COMPARED])
    # Of keys such as plot17, each resembles the next. Only one that is unmatched too means a slip.
    words = [text for text in known[:MOST_COMPARED] if not any(map(str.isdigit, text))]
    listed = counts[:MOST_LISTED]
    entries = []
    for (text, count), folded in zip(
        listed.items(), level_keys(listed.index.to_series()), strict=True
    ):
        similar = difflib.get_close_matches(str(text), [*free, *words], n=1, cutoff=0.75)
        nearest = by_slip.get(folded) or "".join(similar)
        nearest = "" if nearest == text else nearest
        entries.append(Unmatched(table.name, str(text), int(count), other.name, nearest))
    if len(rest := counts[MOST_LISTED:]):
        more = f"({counted(len(rest), 'more key')})"
        entries.append(Unmatched(table.name, more, int(rest.sum()), other.name, ""))
    return entries


def _in_words(lacking: list[Unmatched], table: Table, other: Table, rows: int) -> str:
    if not lacking:
        return ""
    keys = [
        f"'{entry.key}'" + (f" (is it '{entry.nearest}'?)" if entry.nearest else "")
        for entry in sorted(lacking[:MOST_LISTED], key=lambda entry: not entry.nearest)
    ]
    more = ", and more" if len(keys) > MOST_IN_A_SENTENCE else ""
    return (
        f"{counted(rows, 'row')} of {table.name} found no match in {other.name}: "
        f"{listing(keys[:MOST_IN_A_SENTENCE], width=120)}{more}."
    )

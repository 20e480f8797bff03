"""R's functions that make labels and categories."""

from typing import Any

import numpy as np
import pandas as pd

from stanmake.data.comparisons import spelled_as
from stanmake.data.levels import combine, encode, find_level, label
from stanmake.errors import UserError, listing

MOST_INTERVALS = 1000


def factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> pd.Categorical:
    if ordered:
        raise UserError("ordered factors are not supported. Use factor(), or poly() on its scores.")
    found = x if isinstance(x, pd.Categorical) else pd.Categorical.from_codes(*_coded(x))
    if levels is not None:
        if len(set(_labels(levels))) < np.size(levels):
            raise UserError("the levels of factor() list one twice. List each once.")
        present = list(found.remove_unused_categories().categories)
        wanted = list(spelled_as(_labels(levels), present))
        if absent := [level for level in present if level not in wanted]:
            raise UserError(f"the levels of factor() lack {listing(absent)}. List every level.")
        found = found.set_categories(pd.Index(wanted, dtype=object))
    return found if labels is None else _relabelled(found, labels)


def _coded(values: Any) -> tuple[np.ndarray, pd.Index]:
    codes, levels = encode(np.atleast_1d(values))
    return codes, pd.Index(levels, dtype=object)


def _labels(values: Any) -> np.ndarray:
    return np.array([label(value) for value in np.ravel(values)], dtype=object)


def _relabelled(found: pd.Categorical, labels: Any) -> pd.Categorical:
    """Levels that get the same label become one."""
    if np.size(labels) != len(found.categories):
        raise UserError(f"give a label for each of {listing(found.categories)}.")
    merged, names = pd.factorize(_labels(labels))
    codes = np.append(merged, -1)[found.codes]
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))


def relevel(x: Any, ref: Any) -> pd.Categorical:
    found = factor(x)
    levels = list(found.categories)
    if isinstance(ref, str):
        position = find_level(ref, levels, "the factor in relevel()")
    elif ref in range(1, len(levels) + 1):
        position = int(ref) - 1
    else:
        raise UserError(f"relevel() takes a level in quotes, or a position up to {len(levels)}.")
    return found.reorder_categories([levels.pop(position), *levels])


def interaction(*parts: Any, sep: str = ".", drop: bool = False) -> pd.Categorical:
    """The combinations that occur, with the first part's levels changing fastest."""
    factors = [factor(part) for part in parts]
    codes, first = combine(part.codes for part in reversed(factors))
    labels = paste(*(part[first] for part in factors), sep=sep)
    levels = pd.Index(labels[pd.notna(labels)], dtype=object)
    if levels.has_duplicates:
        raise UserError(f"in interaction(), '{sep}' joins different levels alike. Set another sep.")
    return pd.Categorical.from_codes(levels.get_indexer(pd.Index(labels))[codes], levels)


def as_character(x: Any) -> np.ndarray:
    return np.asarray(factor(x), dtype=object).reshape(np.shape(x))


def paste(*parts: Any, sep: str = " ") -> np.ndarray:
    """A gap in any part gives a gap."""
    if not isinstance(sep, str):
        raise UserError("sep takes text in quotes.")
    texts = np.broadcast_arrays(*(np.atleast_1d(as_character(part)) for part in parts))
    rows = zip(*texts, strict=True)
    joined = [sep.join(r) if all(isinstance(t, str) for t in r) else np.nan for r in rows]
    return np.array(joined, dtype=object).reshape(np.broadcast_shapes(*map(np.shape, parts)))


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
) -> Any:
    """Intervals, named as R names them. A value outside all of them is a gap."""
    x = np.atleast_1d(np.asarray(x, dtype=float))
    ends = cut_points(x, breaks)
    codes = np.searchsorted(ends, x, side="left" if right else "right") - 1
    names = _interval_names(ends, right, int(dig_lab))
    if include_lowest and right:
        codes[x == ends[0]], names[0] = 0, f"[{names[0][1:]}"
    elif include_lowest:
        codes[x == ends[-1]], names[-1] = len(names) - 1, f"{names[-1][:-1]}]"
    codes[codes >= len(names)] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    found = pd.Categorical.from_codes(codes, pd.Index(names, dtype=object))
    return found if labels is None else _relabelled(found, labels)


def cut_points(x: np.ndarray, breaks: Any) -> np.ndarray:
    """The ends of the intervals. One number asks for that many, of equal width."""
    if np.size(breaks) > 1:
        ends = np.sort(np.ravel(breaks).astype(float))
    elif breaks in range(2, MOST_INTERVALS + 1):
        low, high = np.nanmin(x), np.nanmax(x)
        ends = np.linspace(low, high, int(breaks) + 1)
        ends[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    else:
        raise UserError(f"cut() takes its breaks, or a number of 2 to {MOST_INTERVALS:,}.")
    if not (np.diff(ends) > 0).all():
        raise UserError(f"the breaks of cut() must all differ: {listing(map(label, ends))}.")
    return ends


def _interval_names(ends: np.ndarray, right: bool, digits: int) -> list[str]:
    for shown in range(digits, max(digits, 17) + 1):
        texts = [f"{end:.{shown}g}".replace("inf", "Inf") for end in ends]
        if len(set(texts)) == len(texts):
            break
    form = "({},{}]" if right else "[{},{})"
    return list(map(form.format, texts, texts[1:]))

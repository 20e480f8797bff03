"""R's functions of text. Numbers are read as they would be printed."""

import re
import string
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from stanmake.data.levels import label
from stanmake.errors import UserError, shorten

# R's [[:alpha:]] and its kin, which Python's patterns lack.
CLASSES: dict[str, Callable[[str], bool]] = {
    "alpha": str.isalpha,
    "alnum": str.isalnum,
    "digit": str.isdecimal,
    "lower": str.islower,
    "upper": str.isupper,
    "space": str.isspace,
    "blank": " \t".__contains__,
    "punct": lambda character: unicodedata.category(character)[0] in "PS",
}


def _each(x: Any, function: Callable[[str], Any], kind: type = object, gap: Any = np.nan) -> Any:
    """Each distinct text is looked at once."""
    codes, distinct = pd.factorize(np.ravel(x))
    found = np.array([*(function(label(value)) for value in distinct), gap], dtype=kind)
    return found[codes].reshape(np.shape(x))


def _rowwise(function: Callable[..., Any], *columns: Any) -> np.ndarray:
    """A gap in any column gives a gap."""

    def one(*values: Any) -> Any:
        return np.nan if any(map(pd.isna, values)) else function(*values)

    found = np.frompyfunc(one, len(columns), 1)(*(np.asarray(c, dtype=object) for c in columns))
    return np.asarray(found, dtype=object)


def _quoted(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise UserError(f"{what} takes text in quotes.")
    return value


def _pattern(pattern: Any, x: Any, ignore_case: bool, fixed: bool) -> re.Pattern[str]:
    """A backslash may be doubled, as R's strings need it, or not."""
    text = _quoted(pattern, "a pattern").replace("\\\\", "\\")

    def members(found: re.Match[str]) -> str:
        present = set(string.printable).union(*map(label, pd.unique(np.ravel(x))))
        return re.escape("".join(filter(CLASSES[found[1]], sorted(present))))

    text = re.escape(text) if fixed else re.sub(rf"\[:({'|'.join(CLASSES)}):\]", members, text)
    try:
        return re.compile(text, re.IGNORECASE if ignore_case else 0)
    except re.error as error:
        raise UserError(
            f"'{shorten(pattern)}' is not a regular expression ({error.msg}). "
            "For plain text, add fixed = TRUE."
        ) from None


def _grepl(pattern: Any, x: Any, ignore_case: Any = False, perl: Any = 0, fixed: Any = 0) -> Any:
    """As in R, a gap does not match."""
    search = _pattern(pattern, x, ignore_case, fixed).search
    return _each(x, lambda text: bool(search(text)), bool, False)


def _replacing(count: int) -> Callable[..., Any]:
    def replace(
        pattern: Any, replacement: Any, x: Any, ignore_case: Any = 0, perl: Any = 0, fixed: Any = 0
    ) -> Any:
        compiled = _pattern(pattern, x, ignore_case, fixed)
        new = _quoted(replacement, "a replacement").replace("\\\\", "\\")

        def filled(found: re.Match[str]) -> str:
            def part(escape: re.Match[str]) -> str:
                return found[int(escape[1])] or "" if escape[1].isdigit() else escape[1]

            return new if fixed else re.sub(r"\\(.)", part, new)

        return _each(x, lambda text: compiled.sub(filled, text, count))

    return replace


def _substr(x: Any, start: Any, stop: Any) -> np.ndarray:
    def part(text: Any, first: float, last: float) -> str:
        return label(text)[max(int(first), 1) - 1 : max(int(last), 0)]

    return _rowwise(part, x, start, stop)


def _sprintf(*parts: Any) -> np.ndarray:
    form = _quoted(parts[0], "the format of sprintf()")

    def filled(*values: Any) -> str:
        return form % tuple(
            int(v) if isinstance(v, float) and v.is_integer() else v for v in values
        )

    return _rowwise(filled, *parts[1:])


def _has_end(test: Callable[[str, str], bool], x: Any, end: Any) -> np.ndarray:
    found = _rowwise(lambda text, own: test(label(text), label(own)), x, end)
    return found.astype(float if pd.isna(found).any() else bool)


OF_TEXT: dict[str, Callable[..., Any]] = {
    "tolower": lambda x: _each(x, str.lower),
    "toupper": lambda x: _each(x, str.upper),
    "trimws": lambda x: _each(x, str.strip),
    "nchar": lambda x: _each(x, len, float),
    "substr": _substr,
    "substring": lambda text, first, last=10**6: _substr(text, first, last),
    "startsWith": lambda x, prefix: _has_end(str.startswith, x, prefix),
    "endsWith": lambda x, suffix: _has_end(str.endswith, x, suffix),
    "grepl": _grepl,
    "sub": _replacing(1),
    "gsub": _replacing(0),
    "sprintf": _sprintf,
}

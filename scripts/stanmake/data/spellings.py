"""How people spell gaps, numbers, units and labels made of digits."""

import re
import unicodedata
from collections import Counter

LARGEST_EXACT = 2**53
INVISIBLE = "\0\x1a\xad\u200b\u200e\u200f\u2060\ufeff"
BLANK = " \t\r\n\xa0\u2009\u202f\u3000" + INVISIBLE
GAPS = frozenset(["", ".", "NA", "N/A", "n/a", "NaN", "<NA>", "NULL"])
# Among words these may be labels: sodium, or a null treatment.
GAPS_AMONG_NUMBERS = frozenset(["na", "n/a", "n.a.", "nan", "null"])
ERROR_CELL = re.compile(
    r"#(N/A|NV|NAME\?|¡?(DIV/0|NULL|NUM|REF|VAL(UE|EUR|OR)|SPILL|CALC|ERROR|WERT|ZAHL|BEZUG)!)"
)
UNIT = (
    r"[%‰]|°.?|℃|days?|years?|yrs?|min|h|ha|pp[mbt]|[kcdmµμun]?(?:g|m|l|s|mol)[23²³]?(?: ?[/ ].+)?"
)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(
        rf"[-+−–]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?"
        r"|[-+−]?(?:[Ii]nf(?:inity)?|INF)"
    )


# By decimal mark.
NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("−–", "--", ", '’"), ",": str.maketrans("−–,", "--.", ". '’")}
# A number with something before or after it, as in <5, $5, 5 cm or 5*.
AMOUNT = re.compile(
    r"(?P<before>(?:[<>≤≥~≈$€£¥]=?|ca?\.)?) ?(?P<number>[-+−]?\.?\d(?:[\d.,]*\d)?) ?"
    rf"(?P<after>{UNIT}|(?<= )\D.*|[*±?(€].*|)"
)
# Labels that look like numbers: 007, plot 1.10, well 1E2.
CODE = re.compile(r"\d+([.,](0|[1-9]\d*)|[eE]\d+)?")
MEASURE = re.compile(rf"[-+−]?\d+([.,]\d+)? ?({UNIT})?")
# An apostrophe before a sign only keeps a spreadsheet from running the cell.
_NOT_CONTENT = re.compile(rf"[{INVISIBLE}]|^'(?=[=+\-@])")


def clean(text: str | None) -> str:
    """A cell of a Grid, without stray spaces and invisible characters."""
    if text is None:
        return "NA"
    if text.startswith("'") or not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _NOT_CONTENT.sub("", text))
    return " ".join(text.split())


def is_gap(text: str) -> bool:
    return text in GAPS or bool(ERROR_CELL.fullmatch(text))


def is_number(text: str) -> bool:
    return bool(NUMBER["."].fullmatch(text) or NUMBER[","].fullmatch(text))


def to_number(text: str, decimal: str) -> float:
    return float(text.translate(_TO_PYTHON[decimal]))


def unit_of(text: str) -> str | None:
    """What stands before and after a text's number, if it has one."""
    match = AMOUNT.fullmatch(text)
    return match["before"] + match["after"] if match else None


def without_unit(values: list[str]) -> tuple[list[str], str]:
    """The values without a unit or currency that all of them have, and that unit."""
    unit = unit_of(values[0])
    if unit and re.fullmatch(f"[$€£¥]|{UNIT}", unit):
        matches = [match for text in values if (match := AMOUNT.fullmatch(text))]
        if len(matches) == len(values) and all(m["before"] + m["after"] == unit for m in matches):
            return [match["number"] for match in matches], unit
    return values, ""


def merged_label(numbers: dict[str, float]) -> str | None:
    """A label that would lose its identity as a number: 007 beside 7, or 1.10 beside 1.1."""
    if not all(map(CODE.fullmatch, numbers)):
        return None
    if all(map(str.isdecimal, numbers)) and max(numbers.values()) >= LARGEST_EXACT:
        return max(numbers, key=len)
    uses = Counter(numbers.values())
    twins = sorted((text for text in numbers if uses[numbers[text]] > 1), key=len, reverse=True)
    # Measurements too are typed as 2.5 and 2.50, but then some are whole, or 2.0.
    has_no_whole = all(number % 1 for number in numbers.values())
    if has_no_whole or all(map(str.isdecimal, numbers)) or all("E" in t.upper() for t in twins):
        return next(iter(twins), None)
    return next((text for text in twins if text.endswith((".10", ",10"))), None)

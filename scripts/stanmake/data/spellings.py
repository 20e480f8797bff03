"""How people spell gaps, numbers and units in a cell."""

import re
import unicodedata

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

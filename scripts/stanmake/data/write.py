"""CSV files at full precision, whose text stays text in a spreadsheet."""

from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.csv

from stanmake.data.spellings import is_number
from stanmake.files import whole

# What a spreadsheet would run as a formula, unless it is a plain number or a lone sign.
FORMULA_START = r"[=+\-@\t\r]"
HARMLESS = r"[+\-]+|[+\-](\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?"
# From here on pandas is slow, and pyarrow's habit of quoting all text matters less.
MANY_CELLS = 10_000


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    frame = frame.infer_objects()
    needs_quotes = False
    for name in frame.select_dtypes(["str", "object"]):
        frame[name] = _defused(frame[name].astype("str"))
        needs_quotes |= _passes_for_other(frame[name])
    frame.columns = pd.Index(_defused(pd.Series(frame.columns, dtype="str")))
    with whole(path) as scratch:
        if frame.size < MANY_CELLS and not needs_quotes:
            frame.to_csv(scratch, index=False)
        else:
            pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), scratch)


def _defused(texts: pd.Series) -> pd.Series:
    risky = texts.str.match(FORMULA_START) & ~texts.str.fullmatch(HARMLESS)
    return texts.mask(risky, "'" + texts) if risky.any() else texts


def restored(texts: pd.Series) -> pd.Series:
    """Texts without the apostrophe that `write_csv` puts before a would-be formula."""
    return texts.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)


def _passes_for_other(texts: pd.Series) -> bool:
    """Whether, read again without quotes, labels would be taken for gaps or numbers."""
    labels = texts.dropna().unique()
    return "NA" in labels or (len(labels) > 0 and all(map(is_number, labels)))

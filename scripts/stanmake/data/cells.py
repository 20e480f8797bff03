"""Turns a column of text cells into numbers, truth values, dates or clean text."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stanmake.data import spellings
from stanmake.data.read_dates import date_readings
from stanmake.data.read_grid import SAMPLE_ROWS, Grid, Notes, Options
from stanmake.data.spellings import GAPS, LARGEST_EXACT, NUMBER, clean, is_gap, is_number, to_number
from stanmake.errors import listing, shorten

FEW_LEVELS = 12
TRUTHS = ("true", "false")
SET_DECIMAL = 'Set `decimal: "."` or `decimal: ","` under `data`.'


class ColumnReader:
    """Reads the columns of one file, and gathers its notes and doubts."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.grid, self.options = grid, options
        self.doubts: dict[str, str] = {}
        # Sentence to the columns that it is about.
        self.changes = defaultdict[str, list[str]](list)
        self.remarks = defaultdict[str, list[str]](list)
        self.missing = {clean(marker) for marker in options.missing}
        decimal = "." if grid.is_typed else options.decimal
        self.decimals = [decimal] if decimal else [".", ","]
        samples = [list(map(clean, c.slice(0, SAMPLE_ROWS).to_pylist())) for c in grid.columns]
        self.usual_decimal = decimal or self._find_usual_decimal(samples)
        self.declared = self._find_declared_text(samples)

    def _find_usual_decimal(self, samples: list[list[str]]) -> str | None:
        """The mark that the file's numbers prove, to settle those like 1,234 that fit either."""
        cells = {cell for sample in samples for cell in sample if "." in cell or "," in cell}
        fits = {"".join(mark for mark in NUMBER if NUMBER[mark].fullmatch(cell)) for cell in cells}
        proven = fits & {".", ","}
        if proven == {","} and self.grid.separator in (",", None):
            return None  # Such files have decimal points, whatever a few cells say.
        return proven.pop() if len(proven) == 1 else None

    def _find_declared_text(self, samples: list[list[str]]) -> list[bool]:
        """Quotes and text cells declare nothing in a file that has them round every number."""
        if self.grid.is_typed:
            return list(self.grid.declared[0])
        declared, has_numbers = [], False
        for sample, marks in zip(samples, self.grid.declared.T, strict=True):
            cells = {cell: mark for cell, mark in zip(sample, marks, strict=False) if cell}
            has_numbers |= any(is_number(cell) and not mark for cell, mark in cells.items())
            # Quotes round a separator only hold the cell together.
            plain = [cell for cell in cells if (self.grid.separator or "\0") not in cell]
            words = [cell for cell in plain if not is_gap(cell)]
            declared.append(bool(words) and all(cells[cell] for cell in words))
        return [is_declared and has_numbers for is_declared in declared]

    def notes(self) -> Notes:
        changes, remarks = (
            [text.replace("{}", listing(names)) for text, names in noted.items()]
            for noted in (self.changes, self.remarks)
        )
        return Notes(changes, remarks)

    def read(self, position: int, name: str, kind: str | None) -> Any:
        """The column's values. `kind` is "text", "factor" or "numbers" if that is known."""
        column = self.grid.columns[position]
        is_declared = self.declared[position] and kind != "numbers"
        if kind != "text" and not is_declared:
            with suppress(pa.ArrowInvalid):
                if (numbers := self._read_plain_numbers(name, column)) is not None:
                    return self._finish_numbers(numbers)
        # Each distinct spelling is looked at once.
        encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode("encode")
        codes, written = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
        texts = list(map(clean, written))
        if kind != "text":
            texts = self._without_gaps(name, texts, written, is_declared)
        counts = Counter[str]()
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
            counts[text] += count
        del counts[""]
        meanings, doubt = self._interpret(name, counts, is_declared, kind)
        if doubt:
            place = self.grid.place(int(np.argmax(codes == texts.index(doubt[0]))))
            self.doubts[name] = f"{place}: '{shorten(doubt[0])}' in column '{name}' {doubt[1]}"
        first = next(iter(meanings.values()), "" if counts or kind == "text" else np.nan)
        if isinstance(first, str):
            labels = [meanings.get(text, None if meanings else text or None) for text in texts]
            return pd.array(pa.array(labels, pa.large_string()).take(codes), dtype="str")
        values = np.array([meanings.get(text, np.nan) for text in texts], dtype=float)[codes]
        if isinstance(first, bool):
            return values if np.isnan(values).any() else values.astype(bool)
        return self._finish_numbers(values)

    def _read_plain_numbers(self, name: str, column: pa.ChunkedArray) -> np.ndarray | None:
        """Arrow's exact conversion, for columns that need no second look."""
        mark = self.usual_decimal or (None if self.grid.separator == ";" else ".")
        if mark != "." and pc.any(pc.match_substring(column, ".")).as_py():
            return None
        has_commas = mark == "," and pc.any(pc.match_substring(column, ",")).as_py()
        gaps = pa.array(GAPS | self.missing)

        def convert(cells: Any) -> np.ndarray:
            if pc.any(is_marked := pc.is_in(cells, gaps)).as_py():
                cells = pc.if_else(is_marked, None, cells)
            cells = pc.replace_substring(cells, ",", ".") if has_commas else cells
            return np.asarray(cells.cast(pa.float64()))

        sample = column.slice(0, SAMPLE_ROWS)
        convert(sample)  # A cast is slow to fail, so the first rows try it first.
        numbers = convert(column)
        if max(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= LARGEST_EXACT:
            return None
        texts = set(sample.drop_null().to_pylist()) - GAPS
        is_numbering = len(texts) == SAMPLE_ROWS and (np.diff(numbers) == 1).all()
        if not is_numbering and all(map(spellings.CODE.fullmatch, texts)):
            distinct = np.sort(convert(column.unique()))
            if (distinct[1:] == distinct[:-1]).any():
                return None
        if has_commas:
            self.remarks["Commas were read as decimal marks in {}."].append(name)
        return numbers

    def _without_gaps(
        self, name: str, texts: list[str], written: list[str | None], is_declared: bool
    ) -> list[str]:
        """The texts, with an empty one for each gap."""
        texts = ["" if text in self.missing else text for text in texts]
        if is_declared and self.grid.is_typed:
            return texts
        words = [text for text in texts if not is_gap(text)]
        is_truths = all(word.casefold() in TRUTHS for word in words)
        among_words = not (is_truths or any(map(is_number, words[:SAMPLE_ROWS])))
        is_quoting = is_declared and bool(self.grid.separator)
        kept = "NA" if is_quoting and among_words else None
        if any(spellings.ERROR_CELL.fullmatch(text) for text in texts):
            self.changes["Spreadsheet errors were read as gaps in {}."].append(name)
        if kept in written and kept in texts:
            sentence = "NA in quotes was kept as a level of {}. For a gap, add `missing: [NA]`."
            self.changes[sentence].append(name)
        elif among_words and (marks := sorted(GAPS.intersection(texts) - {""})):
            # Where other columns have NA too, it is the file's mark for a gap.
            is_usual = sum(column.null_count > 0 for column in self.grid.columns) > 1
            is_usual &= not re.fullmatch("[A-Z]{2,3}", words[0])
            noted = self.remarks if marks == ["NA"] and (is_usual or is_quoting) else self.changes
            sentence = "was read as a gap in {}. If it is a level, add `text: [{}]` under `data`."
            noted[f"{' or '.join(marks)} {sentence}"].append(name)
        return [
            "" if is_gap(text) and not (cell and cell == kept) else text
            for text, cell in zip(texts, written, strict=True)
        ]

    def _interpret(
        self, name: str, counts: Counter[str], is_declared: bool, kind: str | None
    ) -> tuple[dict[str, Any], tuple[str, str] | None]:
        """What each text means, unless it is a label; and a text in doubt, with the reason."""
        values = [text for text in counts if text.casefold() not in spellings.GAPS_AMONG_NUMBERS]
        if kind in ("text", "factor") or not values:
            return {}, None
        settle = f"Under `data`, add `text: [{name}]` for labels, or `numbers: [{name}]`."
        digits, unit = spellings.without_unit(values)
        readings = {
            mark: {text: to_number(digit, mark) for text, digit in zip(values, digits, strict=True)}
            for mark in self.decimals
            if all(map(NUMBER[mark].fullmatch, digits))
        }
        if is_declared and self.grid.is_typed and (not readings or len(values) <= FEW_LEVELS):
            return {}, None
        if not readings:
            return self._read_words(name, values, counts, is_declared)
        numbers = next(iter(readings.values()))
        if not kind and (twin := spellings.merged_label(numbers)):
            self.changes["Digits were kept as text in {}: numbers would merge labels."].append(name)
            is_sure = is_declared or twin.isalnum() or f"{twin[:-2]}9" in counts
            return {}, None if is_sure else (twin, f"may be a label or a number. {settle}")
        if is_declared:
            is_whole = all(map(str.isdecimal, values))
            repeats = sum(count == 1 for count in counts.values()) * 10 < len(counts)
            is_factor = repeats and (is_whole or len(values) <= FEW_LEVELS)
            if is_factor or (is_whole and self.grid.is_typed):
                # In a workbook this is often an accident.
                noted = self.remarks if self.grid.separator or self.grid.is_typed else self.changes
                sentence = "Digits stored as text are labels in {}. If not, add `numbers: [{}]`."
                noted[sentence].append(name)
                return {}, None
            if is_whole or repeats or self.grid.is_typed:
                return {}, (values[0], f"is a number stored as text. {settle}")
        if (unit or is_declared) and not kind:
            what = f"without their unit '{unit}'" if unit else "though they are stored as text"
            sentence = f"Numbers were read {what} in {{}}. For labels, add `text: [{{}}]`."
            self.changes[sentence].append(name)
        return self._choose_reading(name, readings)

    def _choose_reading(
        self, name: str, readings: dict[str, dict[str, float]]
    ) -> tuple[dict[str, float], tuple[str, str] | None]:
        """The numbers under the column's decimal mark, and one that leaves the mark open."""
        mark, usual, separator = next(iter(readings)), self.usual_decimal, self.grid.separator
        for text in [t for t, n in readings[mark].items() if n != readings.get(",", {}).get(t, n)]:
            # Without semicolons, the commas elsewhere may be lists, such as plots 1,2.
            if usual and not (usual == "," and "." in text and separator != ";"):
                mark = usual
            elif usual or "," in text or separator == ";":
                return readings[mark], (text, f"may have decimals or thousands. {SET_DECIMAL}")
        for sign, word in ((",", "Commas"), (".", "Points")):
            if (sign, mark) != (".", ".") and any(sign in text for text in readings[mark]):
                role = "decimal marks" if sign == mark else "thousands separators"
                noted = self.remarks if sign == mark or self.options.decimal else self.changes
                noted[f"{word} were read as {role} in {{}}."].append(name)
        infinite = [text for text, number in readings[mark].items() if np.isinf(number)]
        return readings[mark], next(((t, f"is infinite. {_as_gap(t)}") for t in infinite), None)

    def _read_words(
        self, name: str, values: list[str], counts: Counter[str], is_declared: bool
    ) -> tuple[dict[str, Any], tuple[str, str] | None]:
        if all(text.casefold() in TRUTHS for text in values):
            return {text: text.casefold() == "true" for text in values}, None
        dates = date_readings(values)
        if len(dates) > 1:
            text = next(text for text in values if dates[0][text] != dates[1][text])
            return {}, (text, f"may be {dates[0][text]} or {dates[1][text]}. Write YYYY-MM-DD.")
        if dates:
            return dates[0], None
        numbers = list(filter(is_number, values))
        amounts = list(filter(spellings.AMOUNT.fullmatch, values))
        is_mostly_numbers = (
            sum(counts[text] for text in numbers) * 2 > counts.total()
            or len(numbers) * 2 > len(values)
            or len(amounts) * 2 > max(len(values), FEW_LEVELS)
            or all(map(spellings.MEASURE.fullmatch, values))
        )
        if not is_mostly_numbers:
            return {}, None
        if not numbers and amounts:
            unit = spellings.unit_of(amounts[0])
            stray = next((text for text in values if spellings.unit_of(text) != unit), amounts[0])
            problem = f"is not a plain number, nor written like '{amounts[0]}'."
        else:
            misfits = ([t for t in values if not NUMBER[m].fullmatch(t)] for m in self.decimals)
            stray, problem = min(misfits, key=len)[0], "is not a number like the rest."
        if is_number(stray):
            return {}, (stray, f"{problem} Use one decimal mark throughout. {SET_DECIMAL}")
        return {}, (stray, f"{problem} {_as_gap(stray)} For labels, add `text: [{name}]`.")

    def _finish_numbers(self, numbers: np.ndarray) -> np.ndarray:
        mark = self.usual_decimal or "."
        if gaps := [to_number(text, mark) for text in self.missing if NUMBER[mark].fullmatch(text)]:
            numbers = np.where(np.isin(numbers, gaps), np.nan, numbers)
        parts = (numbers[:SAMPLE_ROWS], numbers)
        if all(((np.floor(part) == part) & (np.abs(part) < LARGEST_EXACT)).all() for part in parts):
            return numbers.astype(np.int64)
        return np.require(numbers, requirements="W")


def _as_gap(text: str) -> str:
    return f'Correct it, or if it marks a gap, add `missing: ["{shorten(text)}"]` under `data`.'

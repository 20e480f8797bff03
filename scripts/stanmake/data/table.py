"""A table whose columns are found as users type them, and whose rows know their lines."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stanmake.data.levels import encode, in_order, order_of
from stanmake.errors import UserError, listing, suggest

# Marks between digits stay, since plots 1_11 and 11_1 differ.
SLIPS = {
    r"(.)[.,;:]+$": r"\1",
    r"(\pL)[-–](\pL)": r"\1\2",
    r"(\pL)[ _]+": r"\1",
    r"[ _]+(\pL)": r"\1",
    "’": "'",
}


def same_name(wanted: str, names: Collection[str]) -> str | None:
    """The exact name, or else the only one that differs by letter case or spacing alone."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold().split() == wanted.casefold().split()]
    return alike[0] if len(alike) == 1 else None


def plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A user's own frame, with each column as NumPy numbers or as text."""
    frame = pd.DataFrame(frame).infer_objects()
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            frame[name] = column.astype("str")
        elif not isinstance(column.dtype, np.dtype):
            frame[name] = column.astype(float)
    return frame


def level_keys(levels: pd.Series) -> pd.Series:
    """What is left of each level without its case, letter width, spacing and final stop."""
    keys = pa.array(levels.str.normalize("NFKC").str.casefold())
    for pattern, replacement in SLIPS.items():
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    return pd.Series(pd.array(keys, dtype="str"), index=levels.index)


@dataclass
class SourceTable:
    """A file's table, before any step of `prepare`."""

    # The index is each row's line in the file, or row in the sheet, from 1.
    frame: pd.DataFrame
    # Column to a message, to be raised only if a study uses that column.
    doubts: dict[str, str]
    # What was left out or reinterpreted, and the harmless choices.
    notes: list[str]
    remarks: list[str]
    # Doubted columns that would still do as labels, such as plots 1, 2 and 2b.
    fit_for_labels: frozenset[str]
    # What R, SPSS or Stata says of a column: the order of its levels, and its description.
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)


@dataclass
class Table:
    frame: pd.DataFrame
    name: str = "the table"
    # What the frame's index counts: the file's lines, until a step makes new rows.
    unit: str = "line"
    doubts: dict[str, str] = field(default_factory=dict)
    # Doubted columns that would still do as labels, such as plots 1, 2 and 2b.
    fit_for_labels: frozenset[str] = frozenset()
    case_matters: bool = False
    # For some columns: the order of their levels, and their description.
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    _means: dict[str, float] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def from_source(cls, source: SourceTable, name: str) -> Self:
        return cls(
            source.frame,
            name,
            "line",
            source.doubts,
            source.fit_for_labels,
            orders=source.orders,
            labels=source.labels,
        )

    def __len__(self) -> int:
        return len(self.frame)

    def has(self, name: str) -> bool:
        return same_name(name, self.frame.columns) is not None

    def find(self, name: str) -> str:
        column = same_name(name, self.frame.columns)
        if column is None:
            hint = suggest(name, self.frame.columns)
            raise UserError(f"{self.name} has no column '{name}'. {hint}")
        return column

    def mean(self, name: str) -> float:
        """Remembered, since every grid and figure asks for those of all predictors."""
        if name not in self._means:
            self._means[name] = float(self.values(name).mean())
        return self._means[name]

    def values(self, name: str, as_labels: bool = False) -> np.ndarray:
        """Numbers, truth values, or objects for text. Labels may mix numbers with words."""
        column = self.find(name)
        doubt = self.doubts.get(column)
        if doubt and not (as_labels and column in self.fit_for_labels):
            raise UserError(doubt, located=True)
        series = self.frame[column]
        if pd.api.types.is_numeric_dtype(series):
            return series.to_numpy()
        if not self.case_matters:
            self._refuse_case_twins(column)
        texts = series.to_numpy(dtype=object, na_value=np.nan)
        return in_order(texts, self.orders[column]) if column in self.orders else texts

    def levels(self, column: str) -> list[str]:
        """Those that occur, in natural order."""
        return encode(self.frame[column].to_numpy(dtype=object, na_value=np.nan))[1]

    def all_doubts(self) -> dict[str, str]:
        """With those on levels that look alike, for columns that are to leave these rows."""
        doubts = dict(self.doubts)
        for column in self.frame.columns.difference(list(doubts)):
            try:
                self.values(column)
            except UserError as error:
                doubts[column] = str(error)
        return doubts

    def _refuse_case_twins(self, column: str) -> None:
        distinct = self.frame[column].dropna().drop_duplicates()
        folded = level_keys(distinct)
        if folded.duplicated().any():
            twins = distinct[folded == folded[folded.duplicated()].iloc[0]]
            spellings = " and ".join(f"'{v}' ({self.unit} {n})" for n, v in twins.head(3).items())
            is_case = twins.str.casefold().nunique() == 1
            slip = "case" if is_case else "case, letter width, spacing or punctuation"
            raise UserError(
                f"{self.name}, {self.unit} {twins.index[1]}: "
                f"'{column}' has levels that differ only by {slip}: {spellings}. "
                "Under data, set level_case to merge if they are one level, or to keep if not.",
                located=True,
            )

    def where(self, rows: np.ndarray) -> str:
        """The file and the first lines of the marked rows."""
        lines = list(dict.fromkeys(self.frame.index[rows]))
        return f"{self.name}, {self.unit}{'s' if len(lines) > 1 else ''} {listing(lines, 5)}"

    def refuse(self, rows: np.ndarray, message: str) -> None:
        if rows.any():
            raise UserError(f"{self.where(rows)}: {message}", located=True)

    def take(self, rows: np.ndarray) -> Self:
        return self if rows.dtype == bool and rows.all() else self.holding(self.frame.iloc[rows])

    def holding(self, frame: pd.DataFrame) -> Self:
        return replace(self, frame=frame)

    def renumbered(self, frame: pd.DataFrame) -> Self:
        """With rows that are no longer the file's lines."""
        doubts = {
            column: doubt
            for column, doubt in self.doubts.items()
            if column in frame and not pd.api.types.is_numeric_dtype(frame[column])
        }
        numbered = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        return replace(self, frame=numbered, unit="prepared row", doubts=doubts)

    def with_column(self, name: str, values: np.ndarray) -> Self:
        return self.with_columns({name: values})

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Self:
        """Added, or in place of those of the same name."""
        texts = {name: values for name, values in columns.items() if values.dtype == object}
        arrays = {name: pd.array(values, dtype="str") for name, values in texts.items()}
        orders = {name: order_of(pd.factorize(values)[1]) for name, values in texts.items()}
        frame = pd.DataFrame({**columns, **arrays}, index=self.frame.index)
        return self.beside(Table(frame, orders={name: o for name, o in orders.items() if o}))

    def beside(self, other: "Table") -> Self:
        """With the columns of a table of the same rows, and all that is known of them."""

        def merged[T](own: dict[str, T], theirs: dict[str, T]) -> dict[str, T]:
            kept = {name: value for name, value in own.items() if name not in other.frame}
            return kept | {name: value for name, value in theirs.items() if name in other.frame}

        columns = {name: column.array for t in (self, other) for name, column in t.frame.items()}
        fit = merged(dict.fromkeys(self.fit_for_labels), dict.fromkeys(other.fit_for_labels))
        return replace(
            self,
            frame=pd.DataFrame(columns, index=self.frame.index, copy=False),
            doubts=merged(self.doubts, other.doubts),
            fit_for_labels=frozenset(fit),
            orders=merged(self.orders, other.orders),
            labels=merged(self.labels, other.labels),
        )

    def renamed(self, names: Mapping[str, str]) -> Self:
        def moved[T](known: dict[str, T]) -> dict[str, T]:
            return {names.get(name, name): value for name, value in known.items()}

        return replace(
            self,
            frame=self.frame.rename(columns=names),
            doubts=moved(self.doubts),
            fit_for_labels=frozenset(names.get(name, name) for name in self.fit_for_labels),
            orders=moved(self.orders),
            labels=moved(self.labels),
        )

"""R's rds and RData files. rdata parses them, and nothing in them is ever run.

Its own conversion drops labels, and fails on more of what a workspace may hold, so the data
frames are picked from its tree here.
"""

import bz2
import gzip
import io
import lzma
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stanmake import late
from stanmake.data.read_binary import damage_reported
from stanmake.data.read_grid import LIMITS, Notes, NotTheTable, Options
from stanmake.data.read_typed import Column, as_times, coded
from stanmake.data.table import same_name
from stanmake.decoding import decode
from stanmake.errors import UserError, listing, suggest

PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ\0": lzma}
WORKSPACE_START = re.compile(rb"RD[ABX][23]\r?\n")
OBJECT_START = re.compile(rb"X\n\0\0\0[\x02\x03]|B\n[\x02\x03]\0\0\0|A\r?\n[23]\r?\n\d{6}\r?\n")
UNREADABLE = (
    "it is damaged, or holds more than data, such as a fitted model or a formula. "
    "In R, save the table by itself: saveRDS(data.frame(x), FILE)."
)
VECTORS = ("LGL", "INT", "REAL", "STR")


def _unpacked(raw: bytes) -> IO[bytes]:
    packer = next((packer for start, packer in PACKERS.items() if raw.startswith(start)), None)
    return packer.open(io.BytesIO(raw)) if packer else io.BytesIO(raw)


def is_from_r(raw: bytes) -> bool:
    with suppress(Exception):  # Each packer has its own error for a file that is not its own.
        start = _unpacked(raw).read(20)
        return bool(WORKSPACE_START.match(start) or OBJECT_START.match(start))
    return False


class _Object:
    """One of rdata's parsed objects."""

    def __init__(self, parsed: Any, encoding: str | None) -> None:
        self.parsed, self.encoding = parsed.referenced_object or parsed, encoding
        self.kind: str = self.parsed.info.type.name

    def _child(self, parsed: Any) -> "_Object":
        return _Object(parsed, self.encoding)

    def members(self) -> dict[str, "_Object"]:
        """Those of a list of pairs, such as a workspace."""
        found, rest = {}, self
        while rest.kind == "LIST":
            symbol = self._child(rest.parsed.tag).parsed
            found[self._text(symbol.value.value)] = self._child(rest.parsed.value[0])
            rest = self._child(rest.parsed.value[1])
        return found

    def attribute(self, name: str) -> "_Object | None":
        own = self.parsed.attributes
        return self._child(own).members().get(name) if own else None

    def words(self, attribute: str) -> list[str]:
        found = self.attribute(attribute)
        return [text or "NA" for text in found.texts()] if found and found.kind == "STR" else []

    def items(self) -> list["_Object"]:
        return [self._child(item) for item in self.parsed.value] if self.kind == "VEC" else []

    def texts(self) -> list[str | None]:
        written = [item.value for item in self.parsed.value]
        known = {raw: self._text(raw) for raw in set(written) - {None}}
        return [known.get(raw) for raw in written]

    def _text(self, raw: bytes) -> str:
        try:
            return raw.decode()
        except UnicodeDecodeError:
            return decode(raw, self.encoding)[0]

    def values(self) -> np.ndarray:
        """Text, with None for a gap; or numbers, with NaN."""
        if self.kind == "STR":
            return np.array(self.texts(), dtype=object)
        numbers = np.ma.filled(self.parsed.value.astype(float), np.nan)
        # R's NA is a kind of NaN that NumPy warns of.
        return np.where(np.isnan(numbers), np.nan, numbers)

    @property
    def sizes(self) -> list[int]:
        found = self.attribute("dim")
        return [int(size) for size in found.values()] if found else []

    @property
    def is_table(self) -> bool:
        is_matrix = self.kind in VECTORS and len(self.sizes) == 2
        return "data.frame" in self.words("class") or is_matrix


def read_r(raw: bytes, name: str, options: Options, notes: Notes) -> list[Column]:
    parse = late.module("rdata.parser").parse_data
    with damage_reported(name, "an R file", UNREADABLE):
        # Seeking measures the content, without holding what may be far too much.
        if _unpacked(raw).seek(0, io.SEEK_END) > LIMITS["bytes"]:
            raise UserError(f"{name} unpacks to over 4 GB. Save only the table that is needed.")
        whole = _unpacked(raw).read()
        # Old files have flags that rdata remarks on, and that mean nothing for a table.
        with warnings.catch_warnings(action="ignore"):
            parsed = parse(whole)
        native = parsed.extra.encoding if (parsed.extra.encoding or "").startswith("CP") else None
        top = _Object(parsed.object, options.encoding or native)
        objects = top.members() if WORKSPACE_START.match(whole) else {"": top}
        table = _chosen(objects, name, options.sheet)
        columns = list(_columns(table, "", options, notes))
    numbered = not any(character.isalpha() for text in _row_names(table) for character in text)
    return columns if numbered else [Column("", pa.array(_row_names(table))), *columns]


def _chosen(objects: dict[str, _Object], name: str, wanted: str | int | None) -> _Object:
    tables = {own: found for own, found in objects.items() if found.is_table}
    for own, found in objects.items():
        if not found.words("class"):
            listed = zip(found.words("names"), found.items(), strict=False)
            tables |= {f"{own}${key}".lstrip("$"): item for key, item in listed if item.is_table}
    if not tables:
        kinds = [
            f"{own} ({listing(o.words('class')[:1]) or 'no table'})" for own, o in objects.items()
        ]
        raise NotTheTable(
            f"{name} holds no data frame, but {listing(map(str.strip, kinds)) or 'nothing'}. "
            "In R, save the table itself: saveRDS(data.frame(x), FILE)."
        )
    if wanted is not None:
        if (found_name := same_name(str(wanted), tables)) is None:
            hint = "Remove `sheet`." if "" in tables else suggest(wanted, tables)
            raise UserError(f"{name} has no table named '{wanted}'. {hint}")
        return tables[found_name]
    frames = [own for own, table in tables.items() if not table.sizes] or list(tables)
    if len(frames) > 1:
        raise UserError(
            f"{name} has several tables: {listing(frames)}. Choose one under `data`, "
            f"as in `sheet: {frames[0]}`."
        )
    return tables[frames[0]]


def _row_names(table: _Object) -> list[str]:
    margins = table.attribute("dimnames")
    return _margin(margins, 0) if table.sizes else table.words("row.names")


def _margin(margins: _Object | None, axis: int) -> list[str]:
    names = margins.items()[axis] if margins else None
    return [text or "" for text in names.texts()] if names and names.kind == "STR" else []


def _columns(found: _Object, name: str, options: Options, notes: Notes) -> Iterator[Column]:
    """A matrix or a data frame gives a column for each of its own, named as R's write.csv would."""
    classes = found.words("class")
    if "data.frame" in classes:
        for own, item in zip(found.words("names"), found.items(), strict=True):
            yield from _columns(item, f"{name}.{own}" if name else own, options, notes)
    elif found.kind not in VECTORS or len(found.sizes) > 2:
        notes.changes.append(f"The column {name} was left out, since it holds no single values.")
    elif len(found.sizes) == 2 and (found.sizes[1] > 1 or not name):
        own_names = _margin(found.attribute("dimnames"), 1)
        for place, values in enumerate(found.values().reshape(found.sizes[::-1])):
            own = own_names[place] if own_names else f"{'' if name else 'V'}{place + 1}"
            yield Column(f"{name}.{own}" if name else own, pa.array(values, from_pandas=True))
    else:
        column = _vector(found, name, classes, options, notes)
        column.description = "".join(found.words("label")[:1])
        yield column


def _vector(
    found: _Object, name: str, classes: list[str], options: Options, notes: Notes
) -> Column:
    values = found.values()
    if "factor" in classes:
        levels = found.words("levels")
        codes = pa.array(values - 1, from_pandas=True).cast(pa.int64())
        return Column(name, pa.array(levels, pa.string()).take(codes), tuple(levels))
    if "Date" in classes:
        days = pa.array(np.floor(values), from_pandas=True).cast(pa.int32())
        return Column(name, days.cast(pa.date32()))
    if "POSIXct" in classes:
        return Column(name, _clock_times(values, name, found.attribute("tzone"), notes))
    if "integer64" in classes:
        whole = np.asarray(found.parsed.value).view(np.int64)
        return Column(name, pa.array(whole, mask=whole == np.iinfo(np.int64).min))
    if (labels := found.attribute("labels")) and labels.words("names"):
        if declared := found.attribute("na_values"):
            values = np.where(np.isin(values, declared.values()), np.nan, values)
        if span := found.attribute("na_range"):
            values = np.where(pd.Series(values).between(*span.values()), np.nan, values)
        names = dict(zip(labels.values().tolist(), labels.words("names"), strict=True))
        return coded(name, values, names, options, notes)
    array = pa.array(values, from_pandas=True)
    return Column(name, array.cast(pa.bool_()) if found.kind == "LGL" else array)


def _clock_times(seconds: np.ndarray, name: str, zone: _Object | None, notes: Notes) -> pa.Array:
    times = pd.Series(pd.to_datetime(np.round(seconds), unit="s", utc=True))
    with suppress(KeyError, ValueError):
        if zone and (own := zone.texts()[0]):
            return as_times(times.dt.tz_convert(own).dt.tz_localize(None))
    notes.changes.append(
        f"{name} has no known time zone, so its times are in UTC. To have local ones, set the "
        f'zone in R: attr(x${name}, "tzone") <- Sys.timezone().'
    )
    return as_times(times.dt.tz_localize(None))

"""From a study's `data` key to its prepared table."""

from contextlib import suppress
from dataclasses import fields
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import pandas as pd

from stanmake.data.download import cached_copy, download, is_intact
from stanmake.data.fingerprint import fingerprint, source_key
from stanmake.data.history import Provenance
from stanmake.data.prepare import apply_step
from stanmake.data.read import check_file, read_table
from stanmake.data.read_grid import NotTheTable, Options
from stanmake.data.table import SourceTable, Table, level_keys
from stanmake.errors import UserError, at, listing
from stanmake.study.schema import Data
from stanmake.study.yaml_file import Located

READING_OPTIONS = {option.name for option in fields(Options)}


def load_table(
    data: Data, written: Located, refresh: bool = False, keys: tuple[str | int, ...] = ("data",)
) -> tuple[Table, Provenance]:
    """The prepared table and its history. `refresh` downloads a url again.

    `keys` lead to where `data` stands in `written`.
    """
    with at(written.locate(*keys, "url" if data.url else "path")):
        if data.url:
            path = cached_copy(data.url, data.sha256)
            name = PurePosixPath(unquote(urlsplit(data.url).path)).name or data.url
            source, sha256 = _read_address(data, path, name, refresh)
        else:
            name = str(data.path)
            path = Path(name)
            source, sha256 = _read(data, path, name)
    # The sheets of one workbook must be told apart once they meet.
    sheet = "" if data.sheet is None or keys == ("data",) else f" ({data.sheet})"
    table = Table.from_source(source, name + sheet)
    table.case_matters, merge_case = data.level_case == "keep", data.level_case == "merge"
    steps, sources = [("read", len(table))], {source_key(path): sha256}
    origin = (data.url or name) + sheet
    history = Provenance(origin, sha256, source.notes, steps, sources, source.remarks)
    if merge_case:
        table.frame = _case_merged(table.frame, history.remarks)
    for index, step in enumerate(data.prepare):
        place = (*keys, "prepare", index)
        others = [
            load_table(_like(other, data), written, refresh, (*place, *own_keys))
            for own_keys, other in step.sources.items()
        ]
        with at(written.locate(*place)):
            change = apply_step(table, step, [other for other, _ in others], merge_case)
        table = change.table
        if merge_case and step.append:
            table.frame = _case_merged(table.frame, change.remarks)
        history.record(change, [own for _, own in others])
    return table, history


def _like(other: Data, data: Data) -> Data:
    """Tables that meet must agree on which levels are one."""
    return other.model_copy(update={"level_case": other.level_case or data.level_case})


def _read(data: Data, path: Path, name: str) -> tuple[SourceTable, str]:
    check_file(path, name)
    sha256 = fingerprint(path)
    if data.sha256 not in (None, sha256):
        raise NotTheTable(
            f"{name} has the checksum {sha256}, not the sha256 given; "
            "if it was meant to change, update sha256."
        )
    return read_table(path, name=name, **data.model_dump(include=READING_OPTIONS)), sha256


def _read_address(data: Data, kept: Path, name: str, refresh: bool) -> tuple[SourceTable, str]:
    if is_intact(kept) and not refresh:
        with suppress(NotTheTable):
            return _read(data, kept, name)
    with download(str(data.url), kept) as fresh:
        source, sha256 = _read(data, fresh, name)
        if not data.sha256 and list(source.frame.dtypes) == ["str"]:
            raise UserError(
                f"{data.url} answered with lines of text, not a table. Check the address; "
                "or, if this is the table, give its sha256."
            )
    return source, sha256


def _case_merged(frame: pd.DataFrame, remarks: list[str]) -> pd.DataFrame:
    """Each level in its most frequent spelling."""
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes("str"):
        counts = frame[name].value_counts().sort_index().sort_values(kind="stable")
        spellings = counts.index.to_series()
        usual = spellings.groupby(level_keys(spellings)).transform("last")
        if merged := [f"'{text}' as '{level}'" for text, level in usual.items() if text != level]:
            frame[name] = frame[name].map(usual)
            remarks.append(f"In {name}, level_case read {listing(merged)}.")
    return frame

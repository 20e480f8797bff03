"""From a study's `data` key to its prepared table."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import pandas as pd

from stanmake.data.download import cached_copy, download, is_intact
from stanmake.data.fingerprint import fingerprint, source_key
from stanmake.data.prepare import apply_step
from stanmake.data.read import check_file, read_table
from stanmake.data.read_grid import NotTheTable, Options
from stanmake.data.table import SourceTable, Table, level_keys
from stanmake.errors import UserError, at, listing
from stanmake.study.schema import Data
from stanmake.study.yaml_file import Located

READING_OPTIONS = {option.name for option in fields(Options)}


@dataclass
class Provenance:
    """Where a table came from."""

    source: str
    sha256: str
    # Sentences on rows or cells that were left out or reinterpreted.
    notes: list[str]
    steps: list[tuple[str, int]]
    # Each path that the table was made from, to its `fingerprint` from before it was used.
    sources: dict[str, str] = field(default_factory=dict)
    # Sentences on harmless choices, such as the encoding.
    remarks: list[str] = field(default_factory=list)


def load_table(data: Data, written: Located, refresh: bool = False) -> tuple[Table, Provenance]:
    """The prepared table and its history. `refresh` downloads a url again."""
    with at(written.locate("data", "url" if data.url else "path")):
        if data.url:
            path = cached_copy(data.url, data.sha256)
            name = PurePosixPath(unquote(urlsplit(data.url).path)).name or data.url
            source, sha256 = _read_address(data, path, name, refresh)
        else:
            name = str(data.path)
            path = Path(name)
            source, sha256 = _read(data, path, name)
    table = Table.from_source(source, name)
    table.case_matters = data.level_case == "keep"
    if data.level_case == "merge":
        table.frame = _case_merged(table.frame, source.remarks)
    steps, sources = [("read", len(table))], {source_key(path): sha256}
    for index, step in enumerate(data.prepare):
        with at(written.locate("data", "prepare", index)):
            table, words = apply_step(table, step, sources)
        steps.append((words, len(table)))
    return table, Provenance(data.url or name, sha256, source.notes, steps, sources, source.remarks)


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

"""`extends`: one study laid over another, each file's paths relative to that file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stanmake.data.fingerprint import fingerprint
from stanmake.errors import Mistakes, UserError, at, suggest
from stanmake.locations import MAPPINGS
from stanmake.study.yaml_file import Located, read_yaml

# Where a study names files; * is any key or item.
TABLE_KEYS = ["data", "predict.data"]
# The same, within a table's keys: its own files, and the tables that its steps read.
FILES_OF_A_TABLE = ["path", "prepare.*.script"]
TABLES_OF_A_TABLE = ["prepare.*.join.data", "prepare.*.append"]
PATH_KEYS = [
    "matrices.*",
    "models.*.stan",
    "models.*.inputs",
    "sensitivity.*.stan",
    "sensitivity.*.inputs",
]
# Setting one of these drops what was inherited for its rivals.
RIVALS = {
    "path": ["url", "sha256", "sheet"],
    "url": ["path", "sha256", "sheet"],
    "formula": ["stan", "inputs", "response", "parameters", "names"],
    "stan": ["formula", "nonlinear"],
    "Intercept": ["Intercept_at_means"],
    "Intercept_at_means": ["Intercept"],
}


class Library:
    """The study files that one run reads."""

    def __init__(self, folder: Path, mistakes: Mistakes) -> None:
        self.folder = folder
        self.mistakes = mistakes
        self.files: dict[Path, Located] = {}
        # Taken before each file is read, so that an edit meanwhile is noticed next time.
        self.checksums: dict[str, str] = {}

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def read(self, path: Path) -> Located:
        if path not in self.files:
            self.checksums[str(path)] = fingerprint(path)
            self.files[path] = read_yaml(path, self.name(path), self.mistakes)
        return self.files[path]

    def study(self, path: Path, name: str, heirs: tuple[tuple[Path, str], ...] = ()) -> Any:
        studies = self.read(path).get("studies")
        if not isinstance(studies, Located) or name not in studies:
            known = studies if isinstance(studies, Located) else []
            raise UserError(f"{self.name(path)} has no study '{name}'. {suggest(name, known)}")
        if (path, name) in heirs or len(heirs) > 50:
            raise UserError(f"'{name}' extends itself, in a circle. Remove one extends.")
        if not isinstance(studies[name], Located):
            return studies[name]
        study = _copy(studies[name])
        _spell_out(study, "data", "path")
        if isinstance(study.get("predict"), Located):
            _spell_out(study["predict"], "data", "path")
        if isinstance(study.get("models"), Located):
            for model in study["models"]:
                _spell_out(study["models"], model, "formula")
        folder = self.folder if path.parent == self.folder / MAPPINGS else path.parent
        for holder, key in _paths_in(study):
            named = Path(holder[key].replace("\\", "/")).expanduser()
            holder[key] = str(named) if named.is_absolute() else self.name(folder / named)
        if not isinstance(study.get("extends"), str):
            return study
        file, _, parent = study["extends"].rpartition("#")
        with at(study.places["extends"]):
            if not file and parent.endswith((".yaml", ".yml")):
                raise UserError(f"name the study too, with no space: extends: {parent}#STUDY")
            parent_path = Path(os.path.normpath(folder / file)) if file else path
            return overlay(self.study(parent_path, parent, (*heirs, (path, name))), study)


def named_files(study: Located) -> list[str]:
    """The tables, scripts, programs and matrices that a study names."""
    return list(dict.fromkeys(parent[key] for parent, key in _paths_in(study)))


def _paths_in(study: Located) -> Iterator[tuple[Any, Any]]:
    """The mapping or list that holds each path, and its key there."""
    for holder, key in [*_table_files(study, TABLE_KEYS), *_under(study, PATH_KEYS)]:
        if isinstance(holder[key], str):
            yield holder, key


def _table_files(node: Any, places: list[str]) -> Iterator[tuple[Any, Any]]:
    for holder, key in _under(node, places):
        for parent, own in (
            _under(holder[key], ["*"]) if isinstance(holder[key], list) else [(holder, key)]
        ):
            yield parent, own
            if isinstance(parent[own], dict):
                yield from _under(parent[own], FILES_OF_A_TABLE)
                yield from _table_files(parent[own], TABLES_OF_A_TABLE)


def _under(node: Any, places: list[str]) -> Iterator[tuple[Any, Any]]:
    if not isinstance(node, list | dict):
        return
    present: list[Any] = list(range(len(node)) if isinstance(node, list) else node)
    for first, _, rest in (place.partition(".") for place in places):
        for key in (key for key in present if first in ("*", key)):
            yield from _under(node[key], [rest]) if rest else [(node, key)]


def overlay(base: Any, changes: Any) -> Any:
    """Mappings merge key by key, null removes a key, and anything else replaces."""
    if not (isinstance(base, Located) and isinstance(changes, Located)):
        return changes
    merged = Located(changes.place)
    displaced = {rival for key in changes for rival in RIVALS.get(key, [])}
    for key in base:
        if key not in displaced:
            merged.put(key, base[key], base.places[key])
    for key, value in changes.items():
        if value is None and key in base:
            merged.pop(key, None)
        else:
            merged.put(key, overlay(merged.get(key), value), changes.places[key])
    return merged


def _copy(value: Any) -> Any:
    if isinstance(value, list):
        return [_copy(item) for item in value]
    if not isinstance(value, Located):
        return value
    copy = Located(value.place)
    for key, item in value.items():
        copy.put(key, _copy(item), value.places[key])
    return copy


def _spell_out(parent: Located, key: str, main_key: str) -> None:
    if isinstance(parent.get(key), str | list):
        full = Located(parent.places[key])
        full.put(main_key, parent[key], parent.places[key])
        parent[key] = full

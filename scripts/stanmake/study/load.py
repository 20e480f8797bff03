"""A study file, validated as a whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stanmake.errors import Mistakes, shorten
from stanmake.study.inheritance import Library
from stanmake.study.schema import StudyFile, StudySettings
from stanmake.study.yaml_file import Located

EXPECTED = {
    "dict_type": "expected lines of 'key: value' here",
    "model_type": "expected lines of 'key: value' here",
    "list_type": "expected a list, such as [a, b] or lines that start with '- '",
    "tuple_type": "expected two values, such as [1, 10]",
    "string_type": "expected text; put it in quotes",
    "string_pattern_mismatch": "expected 64 hexadecimal digits",
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "expected a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "expected a number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "expected true or false"),
    "int_parsing_size": "this number is too large",
    "literal_error": "choose {expected}",
    "greater_than": "it must be above {gt:,}",
    "greater_than_equal": "it must be at least {ge:,}",
    "less_than": "it must be below {lt:,}",
    "less_than_equal": "it may be at most {le:,}",
    "too_short": "give at least {min_length:,}",
    "too_long": "there may be at most {max_length:,}",
    "string_too_short": "it may not be empty",
    "recursion_loop": "it is nested too deeply",
}


@dataclass
class StudyText:
    """A study's settings, and where each was written."""

    name: str
    settings: StudySettings
    written: Located


def load_studies(path: Path, mistakes: Mistakes) -> tuple[list[StudyText], dict[str, str]]:
    """A file's valid studies, and each file read. Paths become relative to the working folder."""
    library = Library(Path.cwd(), mistakes)
    path = path.absolute()
    root = library.read(path)
    written = root.get("studies")
    for key in (key for key in root if key != "studies" and not key.startswith("x-")):
        mistakes.add(
            root.locate(key),
            f"unknown key '{shorten(key)}'. Only 'studies' stands at the margin: indent the rest "
            "under it. A key that only holds anchors may start with x-.",
        )
    if not isinstance(written, Located) or not written:
        mistakes.add(root.locate("studies"), "expected 'studies:' with a named study under it.")
    studies = []
    for name in written if isinstance(written, Located) else []:
        with mistakes.at(root.locate("studies", name)):
            study = library.study(path, name)
            single, inner = Located(root.place), Located(root.place)
            inner.put(name, study, root.locate("studies", name))
            single.put("studies", inner, root.place)
            if file := _validated(single, mistakes):
                studies.append(StudyText(name, file.studies[name], study))
    return studies, library.checksums


def _validated(places: Located, mistakes: Mistakes) -> StudyFile | None:
    try:
        return StudyFile.model_validate(places)
    except ValidationError as error:
        seen = []
        for fault in error.errors():
            keys = _written_keys(fault, places)
            # A union complains once for each of its branches.
            if keys not in seen or fault["type"] == "missing":
                seen.append(keys)
                mistakes.add(places.locate(*keys), _explained(fault, keys))
        return None


def _written_keys(fault: Mapping[str, Any], places: Located) -> list[str | int]:
    """The fault's path, without the names that pydantic gives to a union's branches."""
    keys, node = [], places
    for key in fault["loc"]:
        listed = isinstance(node, list) and isinstance(key, int) and key < len(node)
        if listed or (isinstance(node, dict) and key in node):
            keys.append(key)
            node = node[key]
    return keys


def _explained(fault: Mapping[str, Any], keys: list[str | int]) -> str:
    key = next((shorten(key) for key in reversed(keys) if isinstance(key, str)), "the file")
    if fault["type"] == "extra_forbidden":
        return f"unknown key '{key}'. {fault['input']}"
    if fault["type"] == "missing":
        needed = fault["loc"][-1]
        return f"{key} needs {'two values' if isinstance(needed, int) else repr(needed)}. Add it."
    given = fault["input"]
    is_shown = not isinstance(given, dict) and given != key and fault["type"] != "too_long"
    shown = f" (found {shorten(repr(given)).replace('None', 'nothing')})" if is_shown else ""
    return f"{key}: {_reason(fault)}{shown}."


def _reason(fault: Mapping[str, Any]) -> str:
    if fault["type"] not in EXPECTED:
        return fault["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    limits = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in fault.get("ctx", {}).items()
    }
    return EXPECTED[fault["type"]].format_map(limits)

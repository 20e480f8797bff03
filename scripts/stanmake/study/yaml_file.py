"""YAML as users type it, with each key's file and line."""

import re
from pathlib import Path
from typing import Any

import yaml

from stanmake.decoding import decode
from stanmake.errors import Mistakes, UserError

LARGEST_FILE = 1_000_000
MOST_VALUES = 200_000
DEEPEST = 30
# YAML 1.2's rules: 1e-3 is a number, while no, 010, 1:30 and dates stay text.
NUMBER = re.compile(r"[-+]?(\.\d+|(0|[1-9]\d*)(\.\d*)?)([eE][-+]?\d+)?")
WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
QUOTING_HINT = (
    "Check the indentation, and put quotes round text that starts with a backtick or *, "
    "holds ': ', or has [ ] inside { }."
)


class Spelled(float):
    """A number such as 1.10, which may be a label, and so remembers how it was typed."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Located(dict[str, Any]):
    """A mapping that knows where each of its keys was written."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, str] = {}

    def put(self, key: str, value: Any, place: str) -> None:
        self[key] = value
        self.places[key] = place

    def locate(self, *path: str | int) -> str:
        """The place of the deepest key along `path` that was written."""
        node: Any = self
        place = self.place
        for step in path:
            if isinstance(node, Located) and step in node:
                node, place = node[str(step)], node.places[str(step)]
            elif isinstance(node, list) and isinstance(step, int) and step < len(node):
                node = node[step]
                place = node.place if isinstance(node, Located) else place
        return place


def read_yaml(path: Path, name: str, mistakes: Mistakes) -> Located:
    if not path.is_file():
        raise UserError(f"{name}: no such file. Name a study file, or make one: stanmake init")
    if path.stat().st_size > LARGEST_FILE:
        raise UserError(f"{name}: a study file may have 1 MB at most. Split it, and use extends.")
    try:
        root = yaml.compose(decode(path.read_bytes())[0].replace("\xa0", " "), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = "Indent with spaces, not tabs." if "\\t" in str(error.problem) else QUOTING_HINT
        raise UserError(f"{name}, line {line}: {error.problem}. {hint}", located=True) from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{name}: this is not a YAML study file. Save it as plain text.") from None
    if not isinstance(root, yaml.MappingNode):
        raise UserError(f"{name}, line 1: a study file starts with 'studies:'.", located=True)
    return _Builder(name, mistakes).mapping(root, 0)


class _Builder:
    def __init__(self, name: str, mistakes: Mistakes) -> None:
        self.name = name
        self.mistakes = mistakes
        self.values = 0

    def place(self, node: yaml.Node) -> str:
        return f"{self.name}, line {node.start_mark.line + 1}"

    def value(self, node: yaml.Node, depth: int) -> Any:
        self.values += 1
        if self.values > MOST_VALUES or depth > DEEPEST:
            raise UserError(
                f"{self.place(node)}: more than {MOST_VALUES:,} values or {DEEPEST} levels. "
                "Look for an alias that contains itself, or split the file."
            )
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node, depth)
        if isinstance(node, yaml.SequenceNode):
            items: list[yaml.Node] = []
            for item in node.value:
                if node.flow_style and items and _is_unclosed(items[-1]) and _is_plain(item):
                    item = _rejoined(items.pop(), item)
                items.append(item)
            return [self.value(item, depth + 1) for item in items]
        text = node.value
        if not _is_plain(node):
            return text
        if NUMBER.fullmatch(text):
            if text.lstrip("+-").isdigit() and len(text) < 300:
                return int(text)
            number = Spelled(text)
            number.text = text
            return number if "." in text and text.endswith("0") else float(text)
        return WORDS.get(text.lower(), text)

    def mapping(self, node: yaml.MappingNode, depth: int) -> Located:
        pairs: list[tuple[yaml.Node, yaml.Node]] = []
        for key, value in node.value:
            if node.flow_style and pairs and _is_unclosed(pairs[-1][1]) and value.value == "":
                pairs[-1] = pairs[-1][0], _rejoined(pairs[-1][1], key)
            else:
                pairs.append((key, value))
        result = Located(self.place(node))
        written: set[str] = set()
        for key, value in pairs:
            if not isinstance(key, yaml.ScalarNode):
                self.mistakes.add(self.place(key), f"a key must be plain text. {QUOTING_HINT}")
            elif key.value in written:
                self.mistakes.add(self.place(key), f"'{key.value}' is repeated. Keep one of them.")
            elif key.value == "<<":
                self.merge(result, self.value(value, depth + 1), self.place(key))
            else:
                written.add(key.value)
                result.put(key.value, self.value(value, depth + 1), self.place(key))
        return result

    def merge(self, result: Located, merged: Any, place: str) -> None:
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, Located):
                self.mistakes.add(place, "<< takes a mapping's alias, such as *defaults.")
                continue
            for key in source:
                if key not in result:
                    result.put(key, source[key], source.places[key])


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _is_unclosed(node: yaml.Node) -> bool:
    """Inside { } and [ ], YAML cuts `normal(0, 1)` at its comma."""
    return _is_plain(node) and node.value.count("(") > node.value.count(")")


def _rejoined(start: yaml.Node, rest: yaml.Node) -> yaml.ScalarNode:
    return yaml.ScalarNode(start.tag, f"{start.value}, {rest.value}", start.start_mark)

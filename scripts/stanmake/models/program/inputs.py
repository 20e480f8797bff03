"""A program's data, from expressions, constants, columns or Stan JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from stanmake.data.expressions import evaluate, names_in, parse
from stanmake.data.functions import TableScope, is_text
from stanmake.data.levels import encode
from stanmake.data.nodes import Name, function_name, parts_of
from stanmake.data.table import Table
from stanmake.errors import Mistakes, UserError, at, require_file, suggest
from stanmake.models.base import StanData
from stanmake.models.program.naming import Index
from stanmake.models.program.sizes import bounds_of, shape_of
from stanmake.models.program.syntax_tree import Declaration
from stanmake.study.fits import FitSettings

LARGEST_INT = 2**31 - 1


class Inputs:
    """Where each of a program's data variables comes from."""

    def __init__(self, fit: FitSettings, types: dict[str, Any]) -> None:
        self.fit, self.types = fit, types
        self.given = {} if isinstance(fit.settings.inputs, str) else fit.settings.inputs
        with at(fit.locate("inputs")):
            self.stored = _read_json(Path(fit.inputs_file)) if fit.inputs_file else {}
        mistakes = Mistakes()
        for name in (name for name in self.given if name not in types):
            hint = suggest(name, types)
            mistakes.add(
                fit.locate("inputs", name), f"{fit.settings.stan} has no data '{name}'. {hint}"
            )
        mistakes.raise_any()
        # stanmake itself fills in_fit.
        self.names = [name for name in types if name != fit.settings.names.in_fit]

    def columns(self, table: Table) -> list[str]:
        found = [self.fit.settings.response] if self.fit.settings.response else []
        for name in self.names:
            if name in self.given:
                with at(self.fit.locate("inputs", name)):
                    texts = [item for item in _leaves(self.given[name]) if isinstance(item, str)]
                    for text in texts:
                        found += map(table.find, names_in(parse(text), table.frame.columns))
            elif name not in self.stored and name != "N" and table.has(name):
                found.append(name)
        return found

    def values(self, table: Table, whole: Table, declared: dict[str, Declaration]) -> StanData:
        data: StanData = {}
        mistakes = Mistakes()
        for name in self.names:
            with mistakes.at(
                self.fit.locate("inputs", name) if self.given else self.fit.locate("stan")
            ):
                shape = shape_of(declared[name], data)
                is_absent = name not in self.given and name not in self.stored
                if is_absent and shape and 0 in shape:
                    data[name] = np.zeros(shape, dtype=int)
                # Whether a JSON file may lack this one, only Stan can tell.
                elif not (is_absent and shape is None and self.stored and not table.has(name)):
                    value = self._value(name, table, whole)
                    data[name] = self._checked(name, value, declared[name], data)
        mistakes.raise_any()
        return data

    def made_by(self, function: str, table: Table, whole: Table) -> dict[str, Index]:
        """The inputs that are one call of index() or n_levels(), with its argument's levels."""
        found = {}
        for name, text in self.given.items():
            if isinstance(text, str) and function_name(tree := parse(text)) == function:
                [labels] = parts_of(tree)
                levels = encode(np.ravel(evaluate(labels, TableScope(table, whole))))[1]
                column = table.find(labels.name) if isinstance(labels, Name) else name
                found[name] = Index(column, tuple(levels))
        return found

    def _value(self, name: str, table: Table, whole: Table) -> Any:
        def worked_out(value: Any) -> Any:
            if isinstance(value, list):
                return [worked_out(item) for item in value]
            return (
                evaluate(parse(value), TableScope(table, whole))
                if isinstance(value, str)
                else value
            )

        if name in self.given:
            return worked_out(self.given[name])
        if name in self.stored:
            return self.stored[name]
        if name == "N" and len(table):
            return len(table)
        if table.has(name):
            return table.values(name)
        source = self.fit.inputs_file or "inputs"
        raise UserError(
            f"{self.fit.settings.stan} needs the input '{name}', which is neither in {source} "
            f"nor a column; add it to {source}."
        )

    def _checked(self, name: str, value: Any, declaration: Declaration, earlier: StanData) -> Any:
        kind, rank = self.types[name]["type"], self.types[name]["dimensions"]
        if kind not in ("int", "real"):
            return value
        program = self.fit.settings.stan
        is_columns = isinstance(value, list) and any(isinstance(v, np.ndarray) for v in value)
        try:
            array = np.array(np.broadcast_arrays(*value) if is_columns else value, dtype=float)
        except (ValueError, TypeError):
            problem = "text; number its levels with index(COLUMN)" if _has_text(value) else "ragged"
            raise UserError(f"the input '{name}' must be numbers, but is {problem}.") from None
        shape = shape_of(declaration, earlier)
        if is_columns and (shape is None or shape == array.T.shape):
            array = array.T
        if shape and 0 in shape and not array.size:
            array = array.reshape(shape)
        if array.ndim != rank or shape not in (None, array.shape):
            wanted = _size(shape) if shape is not None else f"{rank} dimensions"
            raise UserError(
                f"{program} declares '{name}' with {wanted}, but its input has "
                f"{_size(array.shape)}; correct it under inputs."
            )
        if np.isnan(array).any() and name not in self.stored:
            raise UserError(f"the input '{name}' has a gap or an undefined value; correct it.")
        low, high = bounds_of(declaration, earlier)
        for end, words, beyond in ((low, "lower", np.less), (high, "upper", np.greater)):
            if end is not None and (outside := array[beyond(array, end)]).size:
                raise UserError(
                    f"{program} gives '{name}' the {words} bound {end:g}, "
                    f"but its input has {outside[0]:g}; correct the data or the bound."
                )
        if kind == "int":
            if (odd := array[(array % 1 != 0) | (np.abs(array) > LARGEST_INT)]).size:
                raise UserError(
                    f"{program} declares '{name}' as int, but its input has {odd[0]:g}."
                )
            array = array.astype(np.int64)
        return array if array.ndim else array.item()


def _leaves(value: Any) -> list[Any]:
    return (
        [leaf for item in value for leaf in _leaves(item)] if isinstance(value, list) else [value]
    )


def _has_text(value: Any) -> bool:
    return any(map(is_text, _leaves(value)))


def _size(shape: tuple[int, ...]) -> str:
    return f"size {' by '.join(map(str, shape))}" if shape else "a single value"


def _read_json(path: Path) -> dict[str, Any]:
    require_file(path)
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}); correct it.") from None
    if not isinstance(stored, dict):
        raise UserError(f'{path} must map names to values, as in {{"N": 8}}.')
    return stored

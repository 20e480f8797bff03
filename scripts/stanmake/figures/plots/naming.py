"""The user's names for columns, levels and parameters, and their order of levels."""

import re
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from stanmake.analysis.angles import is_angle
from stanmake.analysis.effect_plans import COLUMN_OUTCOMES, Axis, other_parameters, used_columns
from stanmake.analysis.study import Study
from stanmake.data.levels import encode, find_level, label
from stanmake.data.table import same_name
from stanmake.errors import UserError
from stanmake.models.base import Model
from stanmake.study.figure_keys import FigureSettings

MEANINGS = {
    "sigma": "Spread",
    "hu": "Probability of zero",
    "zi": "Probability of an extra zero",
    "zoi": "Probability of 0 or 1",
    "coi": "Probability of 1, given 0 or 1",
    "alpha": "Skewness",
    "kappa": "Concentration",
    "disc": "Discrimination",
}
DIRECT = "Direct path alone"
OF_GROUPS = {"sd": "SD of {} effects", "cor": "Correlation of {} effects", "r": "Effect of {}"}
# The colons between the factors of an interaction: those outside any brackets.
BETWEEN_FACTORS = re.compile(r":(?![^\[(]*[\])])")
WITH_LEVEL = re.compile(r"(.+?)\[(.*)\]")
WRAPPED = re.compile(r"(factor|as\.factor|scale)\((.*)\)")


@dataclass(frozen=True)
class Naming:
    study: Study
    keys: FigureSettings

    def _given(self, column: str) -> dict[str, str] | list[object]:
        return self.keys.levels.get(same_name(column, self.keys.levels) or "", [])

    def level(self, column: str, level: str) -> str:
        given = self._given(column)
        names = given if isinstance(given, dict) else {}
        return names.get(same_name(level, names) or "", level)

    def order(self, column: str, levels: tuple[str, ...]) -> list[int]:
        """A list's levels come first. A mapping's swap places, so that one new name moves none."""
        given, named = self._given(column), []
        for level in given:
            try:
                named.append(find_level(level, levels, column))
            except UserError:
                continue  # A level that this plot leaves out.
        named = list(dict.fromkeys(named))
        if isinstance(given, list):
            return [*named, *(k for k in range(len(levels)) if k not in named)]
        moved = dict(zip(sorted(named), named, strict=True))
        return [moved.get(k, k) for k in range(len(levels))]

    def levels(self, column: str, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Each value's place among the column's levels (-1 for a gap), and their names."""
        codes, levels = encode(values)
        order = self.order(column, tuple(levels))
        places = np.append(np.argsort(order), -1)[codes]
        return places, [self.level(column, levels[k]) for k in order]

    def ordered(self, axis: Axis) -> Axis:
        order = self.order(axis.column, axis.labels) if axis.is_category else []
        labels, values = ([part[k] for k in order] for part in (axis.labels, axis.values))
        return replace(axis, labels=tuple(labels), values=tuple(values)) if order else axis

    def setting(self, column: str, value: object) -> str:
        """As in `Care: mown`."""
        text = f"{value:.4g}" if isinstance(value, float) and value % 1 else label(value)
        return f"{self.study.label(column)}: {self.level(column, text)}"

    def outcome(self, model: Model, level: str) -> str:
        """A level of the response, or one of its columns."""
        if model.outline.expected.outcome_kind in COLUMN_OUTCOMES:
            return self.study.label(level)
        return self.setting(model.response_name, level)

    def quantity(self, model: Model, name: str) -> str:
        """Of `expected`, one of the study's quantities, or a parameter with a formula."""
        if self._has_label(name) or name != "expected":
            return (
                self.parameter(model, name)
                if name in model.outline.modelled
                else self.study.label(name)
            )
        response, expected = self.study.label(model.response_name), model.outline.expected
        if model.outline.outcomes:
            return "Share" if expected.outcome_kind in COLUMN_OUTCOMES else "Probability"
        if is_angle(model.outline):
            return f"{response} (radians)"
        if expected.event.casefold() in ("true", "1", "yes"):
            return f"Probability of {response}"
        if expected.event:
            return (
                f"Probability that {response} is {self.level(model.response_name, expected.event)}"
            )
        return f"{response} per trial" if expected.per_trial else response

    def _has_label(self, name: str) -> bool:
        return same_name(name, self.study.settings.labels) is not None

    def parameter(self, model: Model, name: str) -> str:
        """`care[wild]:moisture` as `Care: wild × Soil moisture (%)`."""
        is_formula = model.can_predict or bool(model.responses)
        if self._has_label(name) or not is_formula or name.startswith("Intercept"):
            return self.study.label(name)
        if words := self._of_responses(model, name):
            return words
        outline = model.outline
        if name in MEANINGS and name in (*outline.constants, *outline.modelled):
            meaning = "Residual SD" if model.family == "gaussian" else MEANINGS[name]
            return f"{meaning} ({name})"
        for grouping in sorted(outline.groupings, key=lambda found: -len(found.name)):
            for prefix, words in OF_GROUPS.items():
                start = f"{prefix}_{grouping.name}_"
                if f"{name}_".startswith(start):
                    rest = name[len(start) :]
                    if prefix == "cor" and rest.startswith("Intercept_"):
                        rest = f"intercept and {self.parameter(model, rest.partition('_')[2])}"
                    elif prefix == "cor":
                        rest = self._correlated(model, rest)
                    else:
                        rest = self.parameter(model, rest)
                    subject = words.format(self.study.label(grouping.name))
                    return f"{subject}: {rest}" if rest else subject
        levels = outline.outcomes[1:] if outline.expected.outcome_kind != "ordered" else ()
        for other in (*other_parameters(outline), *levels):
            if name.startswith(f"{other}_") and name not in used_columns(outline):
                return f"{self.study.label(other)}: {self.parameter(model, name[len(other) + 1 :])}"
        return " × ".join(self._factor(part) for part in BETWEEN_FACTORS.split(name))

    def _of_responses(self, model: Model, name: str) -> str:
        """Empty, unless the name is of one of several responses, or of a pair."""
        for pair in permutations(model.responses, 2):
            if name == f"rescor_{'_'.join(pair)}":
                return f"Residual correlation: {' and '.join(map(self.study.label, pair))}"
        for response in sorted(model.responses, key=len, reverse=True):
            own, label = model.responses[response].model, self.study.label(response)
            for other in (*own.outline.constants, *own.outline.modelled):
                if name == f"{other}_{response}":
                    return f"{label}: {self.parameter(own, other)}"
                if name.startswith(start := f"{other}_{response}_"):
                    return f"{label}, {other}: {self.parameter(own, name.removeprefix(start))}"
            if name.startswith(start := f"{response}_"):
                return f"{label}: {self.parameter(own, name.removeprefix(start))}"
        return ""

    def _correlated(self, model: Model, both: str) -> str:
        """`a_Intercept_b_Intercept`, parted where the second's formula is named."""
        for start in (*model.responses, *other_parameters(model.outline)):
            first, found, second = both.rpartition(f"_{start}_")
            if found:
                names = (self.parameter(model, name) for name in (first, f"{start}_{second}"))
                return " with ".join(names)
        return both

    def _factor(self, text: str) -> str:
        if not self.study.table.has(text) and (found := WITH_LEVEL.fullmatch(text)):
            inner = WRAPPED.fullmatch(found[1])
            return self.setting(inner[2] if inner else found[1], found[2])
        if (found := WRAPPED.fullmatch(text)) and self.study.table.has(found[2]):
            return f"{self.study.label(found[2])}, per SD"
        return self.study.label(text) if self._has_label(text) else self._inside_calls(text)

    def _inside_calls(self, text: str) -> str:
        return re.sub(r"(?<=\()[^(),]+(?=[),])", lambda found: self.study.label(found[0]), text)


def fit_title(study: Study, name: str) -> str:
    """A study's only fit needs no name above its panel."""
    return name if len(study.fits) + len(study.prior_sets) > 1 else ""

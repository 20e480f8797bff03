"""Lets the sampler centre the group effects that a user's program writes as `sd * z`.

That form suits groups with few data. With many, z must shrink as sd grows, along a narrow, bent
ridge. Stan's `multiplier` has the sampler move sd^c * z instead, and adds the Jacobian, so that the
posterior is the same for any c. Each c is data: zero, until the warm-up finds that more is better.
"""

import re
from typing import NamedTuple

import numpy as np

from stanmake.models.base import Program

DATA_NAME = "stanmake_centring"
NOT_CODE = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
SIZE = r"\[[^\]\[;,]+\]"
EFFECTS = re.compile(
    rf"(?<=[;{{])\s*((vector|row_vector|array)\s*({SIZE})(?:\s*real\b)?\s*(\w+)\s*;)"
)
SCALES = re.compile(r"(?<=[;{])\s*real\s*<\s*lower\s*=\s*0(?:\.0*)?\s*(?:,[^>;]*)?>([\w\s,]+);")
MEDIAN_SQUARED_NORMAL = 0.455
# Centring needs data that outweigh each effect's prior, and that together rule out an sd of zero.
LEAST_WEIGHT, LEAST_TOTAL_WEIGHT = 2, 60


class Scaled(NamedTuple):
    """Standard normal effects, and the parameter that multiplies them."""

    effects: str
    scale: str


class Rewritten(NamedTuple):
    # With every line where it was.
    text: str
    scaled: tuple[Scaled, ...]


def rewritten(program: Program) -> Rewritten:
    """Only plain declarations are recognised, and only in users' programs."""
    text = program.text
    code = NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
    data = re.search(r"(?:^|\})\s*data\s*\{", code)
    block = re.search(r"\}\s*parameters\s*(\{[^{}]*)\}", code)
    if not (program.needs_checks and data and block):
        return Rewritten(text, ())
    (start, end), rest = block.span(1), code[block.end() :]
    scales = re.findall(r"\w+", " ".join(SCALES.findall(block[1])))
    scaled, declarations = list[Scaled](), ""
    for found in EFFECTS.finditer(code, start, end):
        _, kind, size, name = found.groups()
        scale = next((scale for scale in scales if _multiplies(scale, name, rest)), None)
        is_in_a_bound = len(re.findall(rf"\b{name}\b", block[1])) > 1
        if scale is None or is_in_a_bound or not _is_standard_normal(name, rest):
            continue
        scaled.append(Scaled(name, scale))
        form, size = (
            f"<multiplier=pow({scale}, -{DATA_NAME}[{len(scaled)}])>",
            " ".join(size.split()),
        )
        declared = f"array{size} real{form}" if kind == "array" else f"{kind}{form}{size}"
        # It moves to the block's end, since its scale must be declared first.
        declarations += f"{declared} {name}; "
        first, last = found.span(1)
        text = text[:first] + re.sub(r"[^\n]", " ", found[1]) + text[last:]
    if not scaled:
        return Rewritten(text, ())
    own_data = f" array[{len(scaled)}] real {DATA_NAME};"
    pieces = text[: data.end()], own_data, text[data.end() : end], declarations, text[end:]
    return Rewritten("".join(pieces), tuple(scaled))


def _multiplies(scale: str, effects: str, code: str) -> bool:
    indexed = rf"{effects}\b(\[[^;*]*\])?"
    return bool(re.search(rf"\b{scale}\s*\*\s*{indexed}|\b{indexed}\s*\*\s*{scale}\b", code))


def _is_standard_normal(effects: str, code: str) -> bool:
    name, standard = rf"\b{effects}(\[\w+\])?", r"0(\.0*)?,1(\.0*)?\)"
    forms = (
        rf"{name}~(std_normal\(|normal\({standard})",
        rf"\bstd_normal_lu?pdf\({name}\)",
        rf"\bnormal_lu?pdf\({name}\|{standard}",
    )
    return bool(re.search("|".join(forms), re.sub(r"\s+", "", code)))


def best_centring(gradients: np.ndarray) -> float:
    """From the gradients of effects that are not yet centred: iterations by effects."""
    # A gradient's variance is the effect's precision, of which its prior gives one.
    weight = np.median(gradients**2) / MEDIAN_SQUARED_NORMAL - 1
    if weight < max(LEAST_WEIGHT, LEAST_TOTAL_WEIGHT / gradients.shape[1]):
        return 0.0
    return round(float(weight / (1 + weight)), 3)

"""Finds normal group effects in a user's program. Only the plainest forms are recognised."""

import re
from collections.abc import Iterator
from typing import NamedTuple

NOT_CODE = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
DECLARATION = re.compile(
    r"(?<=[;{])\s*(?P<type>(?:array\s*\[(?P<length>[^\]\[;,]+)\]\s*)?"
    r"(?P<kind>real|vector|row_vector|matrix|cholesky_factor_corr)\b\s*(?:<(?P<bounds>[^<>;]*)>\s*)?"
    r"(?:\[(?P<sizes>[^\]\[;]+)\])?)(?P<names>[\w\s,]+);"
)
POSITIVE = re.compile(r"lower=0(\.0*)?(,|$)")
NUMBER = re.compile(r"-?\d+(\.\d*)?")


class Effects(NamedTuple):
    name: str
    # Where the name is declared, and as what; and the last word of that, such as `vector`.
    place: int
    type: str
    kind: str
    sd: str
    # One for each vector of an array, or each row of a matrix.
    has_several_sds: bool = False
    # The Cholesky factor of the correlations among a matrix's rows.
    correlation: str = ""
    # A parameter or a number, if they are written as `normal(mean, sd)` and not as `sd * z`.
    mean: str = ""
    # The other reals and vectors with no bounds, such as an intercept and slopes. Reals come first.
    coefficients: tuple[str, ...] = ()


class Declared(NamedTuple):
    name: str
    place: int
    type: str
    kind: str
    bounds: str
    # An array's length comes first.
    shape: tuple[str, ...]
    is_array: bool


def without_comments(text: str) -> str:
    """Nor strings. All else keeps its place."""
    return NOT_CODE.sub(lambda found: " " * len(found[0]), text)


def find_effects(code: str, start: int, end: int) -> tuple[Effects, ...]:
    """Among the parameters that are declared between `start` and `end`, in their order."""
    declared = list(_declarations(code, start, end))
    # Only the spaces between words are kept.
    rest = re.sub(r" (?!\w)|(?<!\w) ", "", " ".join(code[end:].split()))
    each = (
        _recognised(own, declared, rest)
        for own in declared
        # Not if another's bound depends on it.
        if not own.bounds and len(re.findall(rf"\b{own.name}\b", code[start:end])) == 1
    )
    found = list(filter(None, each))
    taken = {name for own in found for name in (own.name, own.mean)}
    free = [own for own in declared if not (own.bounds or own.is_array or own.name in taken)]
    coefficients = tuple(
        own.name for kind in ("real", "vector") for own in free if own.kind == kind
    )
    return tuple(own._replace(coefficients=coefficients) for own in found)


def _declarations(code: str, start: int, end: int) -> Iterator[Declared]:
    for found in DECLARATION.finditer(code, start, end):
        length, bounds, sizes = (
            "".join((found[part] or "").split()) for part in ("length", "bounds", "sizes")
        )
        shape = tuple(filter(None, (length, *sizes.split(","))))
        for name in re.finditer(r"\w+", found["names"]):
            place = found.start("names") + name.start()
            yield Declared(
                name[0], place, found["type"], found["kind"], bounds, shape, bool(length)
            )


def _recognised(own: Declared, declared: list[Declared], code: str) -> Effects | None:
    def named(kind: str, shape: tuple[str, ...], positive: bool = False) -> list[str]:
        same = (d for d in declared if (d.kind, d.shape, d.is_array) == (kind, shape, False))
        return [other.name for other in same if not positive or POSITIVE.match(other.bounds)]

    z, (mean, sd) = own.name, _normal_prior(own.name, code) or ("", "")
    is_standard = all(map(NUMBER.fullmatch, (mean, sd))) and (float(mean), float(sd)) == (0, 1)
    effects = Effects(z, own.place, own.type, own.kind, sd)
    form = own.kind, own.is_array, len(own.shape)
    if form in (("vector", False, 1), ("row_vector", False, 1), ("real", True, 1)):
        indexed = rf"{z}\b(\[[^;*]*\])?"
        for s in named("real", (), positive=True):
            if is_standard and re.search(rf"\b{s}\*{indexed}|\b{indexed}\*{s}\b", code):
                return effects._replace(sd=s)
            if sd == s and (NUMBER.fullmatch(mean) or mean in named("real", ())):
                return effects._replace(mean=mean)
    for s in named("vector", own.shape[:1], positive=True) if is_standard else ():
        several = effects._replace(sd=s, has_several_sds=True)
        if form == ("vector", True, 2) and re.search(rf"\b{s}(\[\w+\])\*\(?{z}\1", code):
            return several
        for c in (
            named("cholesky_factor_corr", own.shape[:1]) if form == ("matrix", False, 2) else ()
        ):
            # The second is brms's name for the first.
            if re.search(rf"diag_pre_multiply\({s},{c}\)\*{z}\b|scale_r_cor\({z},{s},{c}\)", code):
                return several._replace(correlation=c)
    return None


def _normal_prior(effects: str, code: str) -> tuple[str, str] | None:
    """Its mean and sd, if these effects have one distribution, which is plainly normal."""
    name = rf"(?:to_vector\({effects}\)|{effects}(?:\[\w+\])?)"
    statements = rf"\b{name}~(\w+)\(([^;]*)|\b(\w+)_lu?pdf\({name}(?:\|([^;]*)|\))"
    priors = set[tuple[str, str] | None]()
    for found in re.finditer(statements, code):
        family, arguments = found[1] or found[3], found[2] or found[4] or ""
        if family == "normal" and (plain := re.fullmatch(r"([-\w.]+),([\w.]+)\)", arguments)):
            priors.add((plain[1], plain[2]))
        else:
            priors.add(("0", "1") if family == "std_normal" else None)
    return priors.pop() if len(priors) == 1 else None

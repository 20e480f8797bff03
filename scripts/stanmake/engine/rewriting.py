"""Puts a change of variable beneath the group effects of a user's program.

The effects become transformed parameters, under their own name, and the Jacobian is added. So the
posterior is the same whatever numbers centring.py supplies as data, and a wrong guess at what a
program means costs only time. Until it supplies any, the sampler moves the effects as written.
"""

import re
from typing import NamedTuple

from stanmake.engine.effects import Effects, find_effects, without_comments
from stanmake.models.base import Program

LEAVE_ALONE = "stanmake: as written"
# Data: some numbers, their count, and where each variable's begin among them, or 0 if it has none.
NUMBERS, COUNT, STARTS = "stanmake_numbers", "stanmake_count", "stanmake_starts"
LOG_JACOBIAN = "stanmake_log_jacobian"
MOST_COEFFICIENTS = 8

# As in centring.py, each effect has a weight, and a pull that is linear in the coefficients.
# A word after @ is a name of ours.
CHANGE = """
    {type} {z} = {x};
    if (@starts[{number}] > 0) {{
      int @at = @starts[{number}], @size = num_elements({x});
      int @all = rows({terms}), @width = min(@all, {width});
      vector[@width] @terms = head({terms}, @width);
      vector[@size] @pulls =
        to_matrix(segment(@numbers, @at, @size * @width), @size, @width) * @terms;
      @at += @size * @width;
      {body}
    }}"""
INDEPENDENT = """
    int @n = num_elements({x});
    vector[@n] @f = inv_sqrt(1 + square({sd}) * segment(@numbers, @at, @n));
    vector[@n] @pull = segment(@pulls, {first}, @n);
    {z} = {cast}({value});
    @log_jacobian += {log_jacobian};
    @at += @n;"""
STANDARD = "@f .* (to_vector({x}) + @f .* ({sd} * @pull))", "sum(log(@f))"
AROUND_A_MEAN = (
    "@f .* ({sd} * to_vector({x}) + @f .* ({mean} + square({sd}) * @pull))",
    "sum(log(@f)) + @n * log({sd})",
)
# The groups share a matrix of weights, given by its root. The loops find the Cholesky factor f of
# the inverse of the precision p, since Stan's own functions for that treble the time to compile.
CORRELATED = """
    int @m = rows({x}), @n = cols({x});
    matrix[@m, @m] @a = diag_pre_multiply({sd}, {correlation});
    matrix[@m, @m] @p, @f, @g;
    matrix[@m, @n] @centre = to_matrix(@pulls, @m, @n);
    for (@i in 1:@m) for (@j in 1:@m) {{
      @g[@j, @i] = @numbers[@at]; @at += 1; @f[@i, @j] = @i == @j;
    }}
    @g = @g * @a; @p = @g'; @p = @p * @g;
    for (@back in 1:@m) {{
      int @k = @m + 1 - @back;
      real @d = inv_sqrt(1 + @p[@k, @k]);
      for (@j in @k:@m) @f[@j, @k] *= @d;
      for (@i in 1:(@k - 1)) {{
        real @c = @p[@k, @i] * @d;
        for (@j in @k:@m) @f[@j, @i] -= @c * @f[@j, @k];
        for (@j in 1:(@k - 1)) @p[@i, @j] -= @c * @d * @p[@k, @j];
      }}
      @log_jacobian += @n * log(@d);
    }}
    @g = @a * @f; @g = @g'; @centre = @g * @centre; @centre = @centre + {x};
    {z} = @f * @centre;"""
CASTS = {"row_vector": "to_row_vector", "real": "to_array_1d"}


class Rewritten(NamedTuple):
    # With every line where it was.
    text: str
    effects: tuple[Effects, ...]


def moved_name(effects: Effects) -> str:
    """The parameter that the sampler moves in their place."""
    return f"stanmake_for_{effects.name}"


def rewritten(program: Program) -> Rewritten:
    """Only users' programs are changed."""
    text, code = program.text, without_comments(program.text)
    data = re.search(r"(?:^|\})\s*data\s*\{", code)
    block = re.search(r"\}\s*parameters\s*(\{[^{}]*\})(\s*transformed\s+parameters\s*\{)?", code)
    model = re.search(r"\}\s*model\s*\{", code)
    would_notice = LEAVE_ALONE in text or re.search(r"stanmake_|\btarget\s*\(", code)
    if would_notice or not (program.needs_checks and data and block and model):
        return Rewritten(text, ())
    found = find_effects(code, *block.span(1))
    if not found:
        return Rewritten(text, ())
    changes = " ".join(_change(own, number) for number, own in enumerate(found, 1))
    changes = f" real {LOG_JACOBIAN} = 0; {changes}"
    insertions = [
        (data.end(), f" int {COUNT}; vector[{COUNT}] {NUMBERS}; array[{len(found)}] int {STARTS};"),
        *((own.place, moved_name(own).removesuffix(own.name)) for own in found),
        (block.end(), changes if block[2] else f" transformed parameters {{{changes} }}"),
        (model.end(), f" target += {LOG_JACOBIAN};"),
    ]
    for place, words in reversed(insertions):
        text = text[:place] + words + text[place:]
    return Rewritten(text, found)


def _change(own: Effects, number: int) -> str:
    """Declares the effects, and works them out, in one line."""
    z, x = own.name, moved_name(own)
    if own.correlation:
        body = CORRELATED.format(z=z, x=x, sd=own.sd, correlation=own.correlation)
    else:
        each, first = ("[@k]", "1 + (@k - 1) * @n") if own.has_several_sds else ("", "1")
        names = {"x": x + each, "sd": own.sd + each, "mean": own.mean}
        value, log_jacobian = (t.format(**names) for t in (AROUND_A_MEAN if own.mean else STANDARD))
        cast = CASTS.get(own.kind, "")
        body = INDEPENDENT.format(
            z=z + each, first=first, cast=cast, value=value, log_jacobian=log_jacobian, **names
        )
        if each:
            body = f"for (@k in 1:size({x})) {{ {body} }}"
    terms, width = "ones_vector(1)", 1 + MOST_COEFFICIENTS
    for name in own.coefficients:
        terms = f"append_row({terms}, {name})"
    text = CHANGE.format(
        type=own.type, z=z, x=x, number=number, terms=terms, width=width, body=body
    )
    return " ".join(text.replace("@", "stanmake_").split())

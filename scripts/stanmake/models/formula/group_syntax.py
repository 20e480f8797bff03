"""A group term as it is written: (terms | id | g), with gr() or mm() in place of g."""

from dataclasses import dataclass, replace

from stanmake.data.nodes import Call, Constant, Name, Node, flag, function_name, parts_of
from stanmake.errors import UserError, listing, shorten
from stanmake.models.formula.algebra import INTERCEPT, Term, expand
from stanmake.models.formula.syntax import OWN_PROGRAM, refuse_unsupported

OPTIONS = {"gr": ("by", "cor", "id", "cov"), "mm": ("weights", "scale", "cor", "id")}


@dataclass(frozen=True)
class GroupSyntax:
    terms: list[Term]
    columns: tuple[str, ...]
    correlated: bool
    matrix: str | None = None
    link_id: str | None = None
    # The column whose levels each have a covariance of their own.
    by: str | None = None
    # For mm(): each column's weight, and whether a row's are scaled to add up to 1.
    weights: tuple[Node, ...] = ()
    scaled: bool = True


def read_groups(bar: Call) -> list[GroupSyntax]:
    """The groups of one term in brackets: g and g:h for (1 | g/h)."""
    effects, grouping = bar.arguments
    options = _options(grouping)
    if isinstance(effects, Call) and effects.function == "|" and not effects.bracketed:
        effects, options["id"] = effects.arguments
    group = GroupSyntax(
        expand(effects),
        columns=(),
        correlated=bar.function == "|" and flag(options.get("cor", Constant(True))),
        matrix=_word(options["cov"]) if "cov" in options else None,
        link_id=_word(options["id"]) if "id" in options else None,
        by=_single_column(options["by"], "by") if "by" in options else None,
    )
    if isinstance(grouping, Call) and grouping.function == "mm":
        return [_multiple(group, grouping, options)]
    if isinstance(grouping, Call) and grouping.function == "gr":
        if len(grouping.arguments) != 1:
            raise UserError(f"{shorten(str(grouping))}: write gr(g, by = x) or gr(g, cov = NAME).")
        grouping = grouping.arguments[0]
    levels = expand(grouping)
    if levels[:1] != [INTERCEPT] or len(levels) < 2:
        raise _no_group(grouping)
    groups = [tuple(name for node in term for name in _group_columns(node)) for term in levels[1:]]
    if group.matrix and sum(map(len, groups)) > 1:
        raise UserError("gr(..., cov = ...) takes a single column.")
    if group.matrix and group.by:
        raise UserError(f"gr() takes cov or by, and not both. {OWN_PROGRAM}")
    return [replace(group, columns=columns) for columns in groups]


def _options(grouping: Node) -> dict[str, Node]:
    if not isinstance(grouping, Call) or grouping.function not in OPTIONS:
        return {}
    options, known = dict(grouping.named), OPTIONS[grouping.function]
    if unknown := [name for name in options if name not in known]:
        raise UserError(
            f"{grouping.function}() supports {listing(known)}, not {unknown[0]}. {OWN_PROGRAM}"
        )
    return options


def _multiple(group: GroupSyntax, call: Call, options: dict[str, Node]) -> GroupSyntax:
    columns = tuple(_single_column(node, "a member of mm()") for node in call.arguments)
    if len(columns) < 2:
        raise UserError("mm() takes two or more columns, as in (1 | mm(g1, g2)).")
    weights: tuple[Node, ...] = (Constant(1),) * len(columns)
    if "weights" in options:
        weights = parts_of(options["weights"])
        if function_name(options["weights"]) != "cbind" or len(weights) != len(columns):
            example = ", ".join(f"w{number}" for number in range(1, len(columns) + 1))
            raise UserError(f"mm() needs a weight for each member: weights = cbind({example}).")
    scaled = "weights" not in options or flag(options.get("scale", Constant(True)))
    return replace(group, columns=columns, weights=weights, scaled=scaled)


def _word(node: Node) -> str:
    """With or without quotes."""
    return str(node.value) if isinstance(node, Constant) else str(node)


def _single_column(node: Node, role: str) -> str:
    if function_name(node) in ("factor", "as.factor") and len(parts_of(node)) == 1:
        node = parts_of(node)[0]
    if not isinstance(node, Name):
        raise UserError(f"{role} is a column, not '{shorten(str(node))}'. Derive it under prepare.")
    return node.name


def _group_columns(node: Node) -> list[str]:
    if isinstance(node, Name):
        return [node.name]
    refuse_unsupported(node)
    if isinstance(node, Call) and node.arguments and not node.named:
        is_factor = node.function in ("factor", "as.factor") and len(node.arguments) == 1
        if is_factor or node.function == "interaction":
            return [name for part in node.arguments for name in _group_columns(part)]
    raise _no_group(node)


def _no_group(node: Node) -> UserError:
    return UserError(f"a group is a column, g:h or g/h, not '{shorten(str(node))}'.")

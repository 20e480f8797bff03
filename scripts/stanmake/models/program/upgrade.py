"""Names that old programs could give a variable, and that Stan has reserved since."""

import re

RESERVED = ("offset", "multiplier", "lower", "upper", "array", "tuple", "jacobian")
# In the text that stanc has formatted: comments, strings and keywords, and then a name.
NAME = re.compile(
    r'//[^\n]*|/\*.*?\*/|"[^"]*"|\b(?:offset|multiplier|lower|upper)=(?!=)'
    r"|\barray(?=\[[^;=]*?\]\s+(?!in\b)[a-z])"
    rf"|\b(?P<name>{'|'.join(RESERVED)})\b",
    re.DOTALL,
)


def with_free_names(text: str) -> tuple[str, dict[str, str]]:
    """The text with those variables renamed, and each old name's new one."""
    words, renamed = set(re.findall(r"\w+", text)), dict[str, str]()

    def free(found: re.Match[str]) -> str:
        if not (name := found["name"]):
            return found[0]
        others = (f"{name}_{number or ''}" for number in range(len(words) + 1))
        return renamed.setdefault(name, next(other for other in others if other not in words))

    return NAME.sub(free, text), renamed


def with_old_names(answer: str, renamed: dict[str, str]) -> str:
    """What stanc says of the new text, in the user's names."""
    for old, new in renamed.items():
        answer = re.sub(rf"\b{new}\b", old, answer)
    return answer

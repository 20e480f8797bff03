"""What every part of a study file is made of: a mapping of known keys, and kinds of value."""

import re
from typing import Annotated, Any, Union

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WrapValidator,
    model_validator,
)

from stanmake.errors import suggest
from stanmake.study.yaml_file import Spelled


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w. -]{0,78}\w)?", name) or ".." in name:
        raise ValueError(
            "a name becomes a file name, so use up to 80 letters, digits, _, - and single dots"
        )
    return name


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("write the lower limit first, as in [1, 10]")
    return limits


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def one_or_more(item: Any) -> BeforeValidator:
    """Lets a list's only item stand in its place."""
    return BeforeValidator(_listed, json_schema_input_type=list[item] | item)


def short_form(key: str, full: Any, short: Any) -> BeforeValidator:
    """Lets a mapping's main value stand in its place."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict) else {key: value},
        json_schema_input_type=Union[full, short],  # noqa: UP007
    )


Name = Annotated[str, AfterValidator(_safe_name)]
Plain = bool | int | float | str
# A number keeps its spelling, since the level 1.10 is not the level 1.1.
Value = Annotated[
    Plain, WrapValidator(lambda value, check: value if isinstance(value, Spelled) else check(value))
]
Values = Annotated[
    list[Value], Field(min_length=1), BeforeValidator(_listed, json_schema_input_type=list | Plain)
]
Texts = Annotated[list[str], one_or_more(str)]
Range = Annotated[tuple[float, float], AfterValidator(_rising)]
Limits = dict[str, Range]
Lower = Annotated[str, AfterValidator(str.lower)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        """An empty key counts as absent. An unknown one carries its suggestion into the error."""
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        return {
            key: value if key in known else suggest(key, known)
            for key, value in given.items()
            if value is not None or key not in known
        }

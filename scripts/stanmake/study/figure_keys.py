"""The keys of one entry of `figures`, and `export`."""
# pydantic copies a default for each instance.
# ruff: noqa: RUF012

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from stanmake.study.sections import Range, Section, Texts, Values

# The entry whose keys apply to every figure.
ALL = "all"
# In place of a column: no colour or facet, where stanmake would choose one.
NONE = "none"
SPELLINGS = {"color": "colour", "colors": "colours"}
PlotType = Literal["predictions", "means", "contrasts", "coefficients", "group_effects", "studies"]


def _by_shape(mapping: Any, other: Any) -> Any:
    return Annotated[
        Annotated[mapping, Tag("<mapping>")] | Annotated[other, Tag("<list>")],
        Discriminator(lambda value: "<mapping>" if isinstance(value, dict) else "<list>"),
    ]


def _has_colours(given: Any) -> Any:
    values = given.values() if isinstance(given, dict) else given
    if given is None or (isinstance(given, dict | list) and None in values):
        raise ValueError('put a colour such as "#0072B2" in quotes, since # starts a comment')
    return given


class FigureSettings(Section):
    type: PlotType | None = None
    """What is drawn. By default it follows from the other keys."""
    model: Texts = []
    """The fit; by default the main model. For coefficients, any number of them."""
    response: str | None = None
    """One of a model's several responses. By default, a panel for each that the keys suit."""
    effect: str | None = None
    """An effect, whose means are drawn, or with `measure` its contrasts."""
    measure: Literal["difference", "ratio", "odds_ratio", "slope"] | None = None
    """Which of an effect's contrasts are drawn."""
    by: Texts = []
    """The columns that split the contrasts, or none. By default, all of the effect's splits."""
    parameters: Texts = []
    """The rows of a forest plot, in order."""
    x: str | None = None
    """The column along the x axis."""
    y: str | None = None
    """expected, one of predict's quantities, or a parameter with a formula, such as sigma."""
    colour: str | None = None
    """The column whose levels get a colour each, or none."""
    facet: str | None = None
    """The column whose levels get a panel each, or none."""
    at: dict[str, Values] = {}
    """Column to a fixed value; for x, colour or facet, to the values that are drawn."""
    groups: Literal["observed", "typical", "new"] | None = None
    """Whose group effects the predictions or means have."""
    data: bool | None = None
    """Whether the data are drawn."""
    band: bool | None = None
    """Whether the interval of one new observation is drawn."""
    draws: Annotated[int, Field(ge=0, le=1000)] | None = None
    """How many posterior draws are drawn as thin lines, in place of the mean's band."""
    estimate: Literal["median", "mean"] | None = None
    """What lines and points show."""
    log: Literal["x", "y", "xy", "none"] | None = None
    """The logarithmic axes. By default, those of logged or very skewed values."""
    xlim: Range | None = None
    ylim: Range | None = None
    xlab: str | None = None
    ylab: str | None = None
    levels: dict[str, _by_shape(dict[str, str], Values)] = {}  # type: ignore[valid-type]
    """Column to its levels in order, or to a mapping of level to the name that is shown."""
    colours: Annotated[_by_shape(dict[str, str], Texts), BeforeValidator(_has_colours)] = []  # type: ignore[valid-type]
    """Colours in the order of the levels, or level to colour."""
    join: Annotated[Texts, Field(max_length=26)] = []
    """Other figures, which become the lettered panels of this one."""
    ncol: Annotated[int, Field(ge=1, le=6)] | None = None
    """How many panels stand side by side."""
    width: Annotated[float, Field(ge=30, le=500)] | None = None
    """In millimetres."""
    height: Annotated[float, Field(ge=25, le=500)] | None = None
    """In millimetres."""
    font: str | None = None
    """An installed font family, such as Arial."""
    font_size: Annotated[float, Field(ge=4, le=24)] | None = None
    """In points."""
    dpi: Annotated[int, Field(ge=72, le=600)] | None = None
    """Of the PNG file."""
    title: str | None = None
    """Above the figure, and its heading in the report."""
    caption: str | None = None
    """In place of the report's own."""
    show: bool = True
    """False leaves a figure out. It can still be a panel of another."""

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            given = {SPELLINGS.get(key, key): value for key, value in given.items()}
            _has_colours(given.get("colours", []))
        return super()._tidy_keys(given)  # type: ignore[operator]

    def given(self) -> dict[str, Any]:
        """Only the keys that were written."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    def over(self, other: "FigureSettings") -> "FigureSettings":
        """These keys, and the other's where these have none."""
        return other.model_copy(update=self.given() | {"levels": other.levels | self.levels})


Figure = Annotated[
    FigureSettings,
    BeforeValidator(
        lambda value: {"show": value} if isinstance(value, bool) else value,
        json_schema_input_type=FigureSettings | bool,
    ),
]
Export = Annotated[
    list[Literal["svg", "word"]],
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value],
        json_schema_input_type=list[Literal["svg", "word"]] | Literal["svg", "word"],
    ),
]

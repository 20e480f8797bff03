"""Every key of a study file: the one source of validation and of the editors' JSON schema."""
# pydantic copies a default for each instance.
# ruff: noqa: RUF012

from typing import Annotated, Any, ForwardRef, Literal

from pydantic import Discriminator, Field, Tag, model_validator

from stanmake.study.checks import ResidualChecks
from stanmake.study.effect_keys import EffectSettings
from stanmake.study.figure_keys import Export, Figure
from stanmake.study.sections import (
    Limits,
    Lower,
    Name,
    Section,
    Texts,
    Value,
    Values,
    one_or_more,
    short_form,
)


class Aggregate(Section):
    by: Texts
    """The columns whose combinations become rows."""
    columns: dict[str, str]
    """New column to an expression that gives one value for each combination."""


class Stack(Section):
    columns: Annotated[dict[str, str], Field(min_length=1)]
    """Label to the column that holds its values."""
    names: str = "name"
    """The new column of labels."""
    values: str = "value"
    """The new column of values."""


class Unstack(Section):
    names: str = "name"
    """The column whose levels become columns."""
    values: str = "value"
    """The column that fills them."""
    by: Texts = []
    """The columns whose combinations become rows; by default all the others."""
    fill: int | float | str | None = None
    """What stands where a combination has no row; by default a gap."""


# A step may name a further table, with all the keys of `data`.
Source = Annotated["Data", short_form("path", ForwardRef("Data"), str)]


class Join(Section):
    data: Source
    """The table whose columns are added: a path, or a mapping as for the study's data."""
    by: Annotated[list[str | dict[str, str]], one_or_more(str | dict[str, str])]
    """The key's columns; or our names to theirs."""
    columns: Texts = []
    """The columns to add; by default all."""
    unmatched: Literal["keep", "drop", "refuse"] = "keep"
    """Whether a row with no match is kept with gaps, is left out, or stops the run."""

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Our name and theirs, for each column of the key."""
        named = ({key: key} if isinstance(key, str) else key for key in self.by)
        return [pair for names in named for pair in names.items()]

    @model_validator(mode="after")
    def _has_key(self) -> "Join":
        if not self.keys:
            raise ValueError("by needs at least one column")
        return self


class Step(Section):
    filter: str | None = None
    """Keep the rows where this expression is true."""
    derive: dict[str, str] | None = None
    """New column to its expression."""
    by: Texts = []
    """Beside filter or derive: the columns within whose groups summaries are taken."""
    aggregate: Aggregate | None = None
    """One row for each combination of some columns."""
    stack: Stack | None = None
    """Turn several columns into one, with a column of labels."""
    unstack: Unstack | None = None
    """Turn one column into several, one for each label in another."""
    join: Join | None = None
    """Add the columns of another table, by a key."""
    append: Annotated[list[Source], Field(min_length=1), one_or_more(Source)] | None = None
    """Add the rows of other tables."""
    script: str | None = None
    """A Python file whose prepare(table) returns a table."""

    @property
    def sources(self) -> dict[tuple[str | int, ...], "Data"]:
        """The tables that it reads, by the keys that lead to each."""
        if self.join:
            return {("join", "data"): self.join.data}
        return {("append", index): data for index, data in enumerate(self.append or [])}

    @model_validator(mode="after")
    def _one_action(self) -> "Step":
        actions = self.model_fields_set - {"by"}
        if len(actions) != 1:
            known = ", ".join(name for name in Step.model_fields if name != "by")
            raise ValueError(f"each step starts with '- ' and is one of {known}")
        if self.by and not actions <= {"filter", "derive"}:
            raise ValueError("by stands beside filter and derive only; for another step, indent it")
        return self


class Data(Section):
    path: str | None = None
    """A CSV, workbook, Parquet, R, SPSS or Stata file, relative to the study file."""
    url: str | None = None
    """An address to download once, in place of path."""
    sha256: Annotated[Lower, Field(pattern="^[0-9a-fA-F]{64}$")] | None = None
    """The file's checksum; any other content is refused."""
    sheet: int | str | None = None
    """The workbook's sheet, or the table's name in an RData file."""
    separator: str | None = None
    """The character between cells, where it cannot be told."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where it cannot be told."""
    encoding: str | None = None
    """The text's encoding, where it cannot be told."""
    header_row: Annotated[int, Field(ge=1)] | None = None
    """The line that holds the column names, where it cannot be told."""
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    """How many lines below the column names to leave out."""
    row_names: bool | None = None
    """Whether each line starts with a row name that the header lacks, where it cannot be told."""
    totals: Literal["drop", "keep"] | None = None
    """Whether rows that look like totals are left out, or are data."""
    missing: Texts = []
    """Further texts that mark a gap."""
    text: Texts = []
    """Columns to keep as they are written, NA included."""
    numbers: Texts = []
    """Columns of numbers that are stored as text, or that could be labels."""
    level_case: Literal["merge", "keep"] | None = None
    """Whether levels that differ only by case, spacing or a final stop are one level or several."""
    prepare: list[Step] = []
    """Steps that turn the file into the study's table."""

    @model_validator(mode="after")
    def _one_source(self) -> "Data":
        if (self.path is None) == (self.url is None):
            raise ValueError("give either path or url")
        return self


class Sampler(Section):
    chains: int = Field(4, ge=1, le=64)
    """Independent runs of the sampler."""
    warmup: int = Field(1000, ge=1, le=1_000_000)
    """Tuning iterations in each chain. If neither this nor draws is set, as few as are safe."""
    draws: int = Field(1000, ge=10, le=1_000_000)
    """Draws kept from each chain."""
    seed: int = Field(1, ge=0, lt=2**32)
    """The same seed gives the same numbers."""
    adapt_delta: float = Field(0.8, gt=0, lt=1)
    """Nearer to 1 means smaller steps."""
    max_treedepth: int = Field(10, ge=1, le=20)
    """A trajectory has at most 2 to this power of steps."""
    repair: bool = True
    """Whether a fit that falls short is run again with remedies."""
    accept_failed: bool = False
    """Whether the run may succeed with a failed fit."""


ByResponse = Annotated[
    Annotated[Lower, Tag("<all>")] | Annotated[dict[str, Lower], Tag("<each>")],
    Discriminator(lambda value: "<each>" if isinstance(value, dict) else "<all>"),
]


class Settings(Section):
    family: ByResponse = "gaussian"
    """The response's distribution, by its name in brms; or each response to its own."""
    link: ByResponse | None = None
    """The link function, or each response to its own; by default the family's usual one."""
    rescor: bool = False
    """Whether the residuals of several Gaussian or Student responses are correlated."""
    center: dict[str, float] = {}
    """Column to the value subtracted from it."""
    reference: dict[str, Value] = {}
    """Column to its base level."""
    levels: dict[str, Values] = {}
    """Column to all of its levels, in order."""
    priors: dict[str, str] = {}
    """Parameter or class (slopes, sd, cor) to a prior such as normal(0, 1)."""
    sampler: Sampler = Field(default_factory=lambda: Sampler.model_validate({}))
    """How Stan samples."""


class ProgramNames(Section):
    log_lik: str = "log_lik"
    y_rep: str = "y_rep"
    lprior: str = "lprior"
    in_fit: str = "in_fit"


class ModelSettings(Settings):
    formula: Texts | None = None
    """A formula in brms's syntax, or a list with one for each modelled parameter."""
    nonlinear: bool = False
    """Whether the first formula is an expression, whose parameters have the other formulas."""
    stan: str | None = None
    """Your own Stan program, in place of a formula."""
    inputs: Annotated[
        Annotated[str, Tag("<file>")] | Annotated[dict[str, Any], Tag("<mapping>")],
        Discriminator(lambda value: "<file>" if isinstance(value, str) else "<mapping>"),
    ] = {}
    """The program's data: variable to an expression or constant, or a Stan JSON file."""
    response: str | None = None
    """The column that the program models."""
    parameters: Texts = []
    """The program's variables that the findings and figures show, in order."""
    names: ProgramNames = Field(default_factory=ProgramNames)
    """What the program calls log_lik, y_rep, lprior and in_fit."""


class Variant(ModelSettings):
    model: str | None = None
    """The model to vary; by default the first."""
    filter: str | None = None
    """Fit only the rows where this expression is true."""


class Span(Section):
    start: float = Field(alias="from")
    to: float
    step: float | None = Field(None, gt=0)
    """By default, 50 points."""

    @model_validator(mode="after")
    def _rises(self) -> "Span":
        if self.to < self.start:
            raise ValueError("'to' must not be below 'from'")
        return self


GridValues = Annotated[
    Annotated[Span, Tag("<span>")] | Annotated[Values, Tag("<list>")],
    Discriminator(lambda value: "<span>" if isinstance(value, dict | Span) else "<list>"),
]


class Predict(Section):
    grid: dict[str, GridValues] = {}
    """Column to its values, or to all; crossed. By default, each predictor in turn."""
    data: Annotated[Data, short_form("path", Data, str)] | None = None
    """A table of rows to predict, in place of a grid."""
    groups: Literal["typical", "new"] = "typical"
    """For groups that the rows do not name: effects of zero, or those of a new group."""
    show: dict[str, Values] = {}
    """The grid values that the report's tables print."""
    quantities: dict[str, str] = {}
    """Name to an expression of `expected` and parameters."""
    limits: Limits = {}
    """Quantity to its axis range."""

    @model_validator(mode="after")
    def _one_source(self) -> "Predict":
        if self.grid and self.data:
            raise ValueError("give either grid or data")
        return self


class PriorLimits(Section):
    implied: Limits = {}
    curves: Limits = {}


class PriorChecks(Section):
    implied: dict[str, Texts] = {}
    """Parameter to candidate priors, whose effect on each quantity is drawn."""
    curves: dict[Name, dict[str, str]] = {}
    """Name to a further set of priors to draw curves from."""
    limits: PriorLimits = Field(default_factory=PriorLimits)
    """Axis ranges for the two figures."""


class Compare(Section):
    refit: bool = True
    """Whether rows that the approximation fails on are refitted exactly."""
    max_refits: int = Field(20, ge=0, le=10_000)
    """The most such refits for a model; past it, 10-fold scores are added."""
    kfold: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Also score by this many random folds."""
    group: str | None = None
    """Also score by leaving out each level of this column."""
    future: str | None = None
    """Also score forecasts of later rows from earlier ones, along this column."""


class TwoSamples(Section):
    value: str
    """The column to compare."""
    by: str
    """The column that tells the two samples apart."""
    levels: tuple[Value, Value] | None = None
    """The first sample's level and the second's."""
    alternative: Literal["two-sided", "two.sided", "greater", "less"] = "two-sided"
    """Greater asks whether the first lies above the second."""


class Calibrate(Section):
    simulations: int = Field(ge=10, le=10_000)
    """How many data sets are simulated and fitted."""


class StudySettings(Settings):
    extends: str | None = None
    """STUDY or FILE.yaml#STUDY to start from."""
    for_each: dict[str, Values] = {}
    """Column to its values, or to all: one study for each subset."""
    title: str | None = None
    """The report's heading."""
    description: str = ""
    """Text under the heading."""
    labels: dict[str, str] = {}
    """Column or quantity to its axis label."""
    data: Annotated[Data, short_form("path", Data, str)] | None = None
    """The table: a path, or a mapping."""
    matrices: dict[str, str] = {}
    """Name to a labelled CSV matrix or Newick tree, for gr(g, cov = NAME)."""
    models: Annotated[
        dict[
            Name,
            Annotated[ModelSettings, short_form("formula", ModelSettings, str | list[str])],
        ],
        Field(min_length=1, max_length=200),
    ]
    """Name to a formula or a mapping. The first is the main model."""
    effects: dict[str, Annotated[EffectSettings, short_form("of", EffectSettings, str)]] = {}
    """Name to a further effect: means, contrasts or slopes on the response's own scale."""
    predict: Predict = Field(default_factory=Predict)
    """What to predict, and where."""
    hypotheses: dict[str, str] = {}
    """Name to an expression of parameters and effects."""
    figures: dict[Name, Figure] = {}
    """Name to a figure of your own, or to changes to a default one; `all` changes every figure."""
    export: Export = []
    """Further forms: svg for each figure, and word for the results and methods."""
    prior_checks: PriorChecks = Field(default_factory=PriorChecks)
    """Further views of the main model under priors alone."""
    sensitivity: dict[Name, Variant] = {}
    """Name to settings that override a model's."""
    compare: Compare = Field(default_factory=lambda: Compare.model_validate({}))
    """How models are cross-validated."""
    checks: ResidualChecks = Field(default_factory=ResidualChecks)
    """What else the residuals are checked against."""
    tests: dict[str, TwoSamples] = {}
    """Name to a Welch and Wilcoxon test."""
    calibrate: Calibrate | None = None
    """Simulation-based calibration of the main model."""
    interval: float = Field(0.95, gt=0, lt=1)
    """The mass of the intervals."""
    interval_type: Literal["equal_tailed", "highest_density"] = "equal_tailed"
    """Whether intervals leave as much out on each side, or are the shortest."""


class StudyFile(Section):
    studies: Annotated[dict[Name, StudySettings], Field(min_length=1)]
    """Name to study."""


def json_schema() -> dict[str, Any]:
    schema = StudyFile.model_json_schema()
    # Keys that `extends` may supply cannot be demanded of the text as written.
    del schema["$defs"]["StudySettings"]["required"]
    schema["patternProperties"] = {"^x-": {"description": "A place for YAML anchors."}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}

"""A study with its data read, its models built and every name in it checked."""

from dataclasses import dataclass, field, replace

import numpy as np

from stanmake.analysis.effect_plans import Effect
from stanmake.analysis.grid import Sweep
from stanmake.analysis.intervals import Interval
from stanmake.analysis.mediators import mediators_of
from stanmake.analysis.support import Support
from stanmake.data.source import Provenance
from stanmake.data.table import Table, same_name
from stanmake.models.base import Model, StanData
from stanmake.models.evidence import Caution
from stanmake.study.figure_keys import ALL, FigureSettings
from stanmake.study.schema import StudySettings, Variant


@dataclass
class FitPlan:
    name: str
    model: Model
    settings: Variant
    # For a variant: the model that it varies, and what it changes.
    base: str | None = None
    changes: str = ""
    sweeps: list[Sweep] = field(default_factory=list)
    effects: dict[str, Effect] = field(default_factory=dict)
    support: Support = field(default_factory=Support)
    # Those of the study's quantities and hypotheses that this fit has the parameters for.
    quantities: dict[str, str] = field(default_factory=dict)
    hypotheses: dict[str, str] = field(default_factory=dict)
    # What its rows cannot settle; and the coefficients that its filter leaves no rows for.
    cautions: list[Caution] = field(default_factory=list)
    unestimable: list[str] = field(default_factory=list)
    stan_data: StanData = field(default_factory=dict)
    # With several responses, each has a plan of its own, of the same name and on the same draws.
    parts: dict[str, "FitPlan"] = field(default_factory=dict)
    # For such a part: its response, and its rows, by their positions and as a table.
    response: str = ""
    rows: np.ndarray | None = None
    table: Table | None = None
    # And each column that reaches that response through others, with those others.
    mediators: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def by_response(self) -> list["FitPlan"]:
        """The plans that have one response each: its parts, or else itself."""
        return list(self.parts.values()) or [self]

    @property
    def links(self) -> set[str]:
        return {link for part in self.by_response for link in part.model.outline.modelled.values()}

    @property
    def effect_names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.by_response for name in part.effects))

    @property
    def paths(self) -> list[tuple[str, str]]:
        """Each response with each column that has an indirect effect on it."""
        return [(name, column) for name, part in self.parts.items() for column in part.mediators]

    @property
    def nameable_effects(self) -> list[str]:
        """Those that a hypothesis may name."""
        return list(dict.fromkeys([*self.effect_names, *(column for _, column in self.paths)]))

    @property
    def title(self) -> str:
        return f"{self.name}: {self.response}" if self.response else self.name

    def split(self, table: Table) -> None:
        """Makes its `parts`."""
        mediators = mediators_of(self.model.responses)
        for response, (model, rows) in self.model.responses.items():
            own = table if len(rows) == len(table) else table.take(rows)
            self.parts[response] = FitPlan(
                self.name,
                model,
                self.settings,
                self.base,
                unestimable=self.unestimable,
                response=response,
                rows=rows,
                table=own,
                mediators=mediators.get(response, {}),
            )

    def data_rows(self, rows: np.ndarray) -> np.ndarray:
        """The numbers in data.csv, from 1, of its model's rows."""
        return (rows if self.rows is None else self.rows[rows]) + 1


@dataclass(frozen=True)
class FigureEntry:
    name: str
    # The module under figures/ whose `draw` makes it, and its arguments after the results.
    module: str
    arguments: tuple[object, ...]
    section: str
    title: str
    caption: str
    # What it is made from: these stages of these fits.
    stages: tuple[str, ...] = ()
    fits: tuple[str, ...] = ()
    # The user's size, font and title for it.
    keys: FigureSettings = field(default_factory=FigureSettings.model_construct)
    # For a figure of plots, which users can shape and join: the keys of each.
    recipes: tuple[FigureSettings, ...] = ()


@dataclass
class Study:
    name: str
    settings: StudySettings
    table: Table
    provenance: Provenance | None
    fits: dict[str, FitPlan]
    # Rows left out for gaps, in all and by column.
    left_out: int = 0
    gaps: dict[str, int] = field(default_factory=dict)
    # The columns that models and tests read.
    columns: list[str] = field(default_factory=list)
    # The main model under other priors: sets to draw curves from, and candidates by parameter.
    prior_sets: dict[str, Model] = field(default_factory=dict)
    candidates: dict[str, dict[str, Model]] = field(default_factory=dict)
    # The rows of `predict.data`, and the fingerprints of the files behind them.
    new_rows: Table | None = None
    new_row_sources: dict[str, str] = field(default_factory=dict)
    # For a subset of `for_each`: the whole study's name, and the subset in words.
    parent: str | None = None
    subset: str = ""
    figures: dict[str, FigureEntry] = field(default_factory=dict)

    @property
    def main(self) -> FitPlan:
        return next(iter(self.fits.values()))

    @property
    def models(self) -> list[FitPlan]:
        return [fit for fit in self.fits.values() if fit.base is None]

    @property
    def variants(self) -> list[FitPlan]:
        return [fit for fit in self.fits.values() if fit.base is not None]

    @property
    def by_response(self) -> list[FitPlan]:
        return [part for fit in self.fits.values() for part in fit.by_response]

    def about(self, part: FitPlan) -> "Study":
        """The study as one response of a fit sees it: its rows, and it in the place of that fit."""
        if part.table is None or self.fits[part.name] is part:
            return self
        return replace(self, table=part.table, fits=self.fits | {part.name: part})

    def part(self, fit: str, response: str | None) -> FitPlan:
        """A fit's plan for one response; the fit's own, if it has no other."""
        return self.fits[fit].parts.get(response or "", self.fits[fit])

    @property
    def title(self) -> str:
        title = self.settings.title or self.parent or self.name
        return f"{title}: {self.subset}" if self.subset else title

    @property
    def interval(self) -> Interval:
        return Interval(self.settings.interval, self.settings.interval_type == "highest_density")

    @property
    def shared_figure_keys(self) -> FigureSettings:
        return self.settings.figures.get(ALL) or FigureSettings.model_construct()

    def label(self, name: str) -> str:
        labels = self.settings.labels
        return labels.get(same_name(name, labels) or "", name)

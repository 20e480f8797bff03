"""Builds studies from their settings and tables, and gathers every mistake on the way."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from stanmake.analysis.references import check_references, prior_alternatives
from stanmake.analysis.study import FitPlan, Study
from stanmake.data.fingerprint import fingerprint, source_key
from stanmake.data.history import Provenance
from stanmake.data.levels import combine, encode, find_level, label
from stanmake.data.prepare import chosen_rows
from stanmake.data.source import load_table
from stanmake.data.table import Table, same_name
from stanmake.errors import Mistakes, UserError, at, listing
from stanmake.models.base import Model, Recipe
from stanmake.models.factory import read_model
from stanmake.study.fits import FitSettings, resolve_fits
from stanmake.study.inheritance import named_files
from stanmake.study.load import StudyText

MOST_SUBSETS = 500


class StudyBuilder:
    """One entry of `studies`, which `for_each` may turn into several."""

    def __init__(self, text: StudyText, download_again: bool = False) -> None:
        self.text, self.settings, self.written = text, text.settings, text.written
        self.mistakes = Mistakes()
        self.recipes: dict[str, Recipe] = {}
        self.download_again = download_again
        # Every file that the studies depend on, with its fingerprint from before it was used.
        self.sources: dict[str, str] = {}
        self.fits = resolve_fits(text, self.mistakes)

    def check_without_data(self) -> None:
        """Stan programs are left for later too, since a rule may have yet to make them."""
        for fit in self.fits:
            if fit.settings.formula:
                with self.mistakes.at(fit.locate("formula")):
                    self._columns(fit, None)
        self.mistakes.raise_any()

    def _follow(self, paths: Iterable[str | Path]) -> None:
        for path in paths:
            if source_key(path) not in self.sources:
                self.sources[source_key(path)] = fingerprint(path)

    def build(self) -> list[Study]:
        # The table has its fingerprint taken as it is read.
        table_file = self.settings.data and self.settings.data.path
        self._follow(path for path in named_files(self.written) if path != table_file)
        table, provenance = self._table()
        columns: dict[str, list[str]] = {}
        for fit in self.fits:
            with self.mistakes.at(fit.locate("stan" if fit.settings.stan else "formula")):
                columns[fit.name] = self._columns(fit, table)
        for key in ("group", "future"):
            if (column := getattr(self.settings.compare, key)) and table is not None:
                with self.mistakes.at(self.written.locate("compare", key)):
                    columns.setdefault("", []).append(table.find(column))
        if table is None:
            self.mistakes.raise_any()
        assert table is not None
        self.fits = [fit for fit in self.fits if fit.name in columns]
        self.used = list(dict.fromkeys(name for names in columns.values() for name in names))
        self.whole = table.take(~self._gaps(table).any(axis=1).to_numpy())
        studies = []
        with self.mistakes.at(self.written.locate("for_each")):
            for suffix, subset, rows in self._subsets(table):
                studies.append(self._study(suffix, subset, table.take(rows), provenance))
                self.mistakes.raise_any()
        self.mistakes.raise_any()
        return studies

    def _table(self) -> tuple[Table | None, Provenance | None]:
        if (data := self.settings.data) is None:
            if any(fit.settings.formula for fit in self.fits):
                self.mistakes.add(self.written.place, "a formula needs a table. Add data: FILE.")
                return None, None
            return Table(pd.DataFrame(), "the study (it has no data)"), None
        with self.mistakes.at(self.written.locate("data")):
            table, provenance = load_table(data, self.written, self.download_again)
            self.sources = provenance.sources | self.sources
            described = {
                name: text
                for name, text in table.labels.items()
                if name in table.frame and not same_name(name, self.settings.labels)
            }
            labels = described | self.settings.labels
            self.settings = self.settings.model_copy(update={"labels": labels})
            return table, provenance
        return None, None

    def _columns(self, fit: FitSettings, table: Table | None) -> list[str]:
        """The columns in which a gap costs a row. Checks all that needs no rows."""
        recipe = self.recipes[fit.name] = read_model(fit, table, self.settings.matrices)
        self._follow(recipe.files)
        return recipe.columns

    def _gaps(self, table: Table) -> pd.DataFrame:
        """For each column that costs rows, which it costs."""
        gaps = table.frame[self.used].isna()
        usable = [self.recipes[fit.name].usable_rows(table) for fit in self.fits]
        unusable = ~np.all(usable, axis=0) & ~gaps.any(axis=1).to_numpy()
        others = pd.Series(unusable, gaps.index, name="every response or its predictors")
        return pd.concat([gaps, others], axis=1)

    def _subsets(self, table: Table) -> list[tuple[str, str, np.ndarray]]:
        """Each subset's suffix, its description and its rows."""
        chosen = np.ones(len(table), dtype=bool)
        if not self.settings.for_each:
            return [("", "", chosen)]
        columns = {name: table.values(name, as_labels=True) for name in self.settings.for_each}
        for name, wanted in self.settings.for_each.items():
            codes, levels = encode(columns[name])
            positions = (
                range(len(levels))
                if wanted == ["all"]
                else [find_level(v, levels, name) for v in wanted]
            )
            chosen &= np.isin(codes, positions)
        codes, first = combine(columns.values())
        first = first[chosen[first]]
        if not 1 <= len(first) <= MOST_SUBSETS:
            raise UserError(
                f"for_each gives {len(first):,} studies, and may give 1 to {MOST_SUBSETS}."
            )
        subsets: dict[str, tuple[str, str, np.ndarray]] = {}
        for row in first:
            labels = [label(values[row]) for values in columns.values()]
            suffix = "".join(f".{_file_name(text)}" for text in labels)
            subset = suffix, ", ".join(labels), codes == codes[row]
            if (other := subsets.setdefault(suffix.casefold(), subset)) is not subset:
                raise UserError(f"'{other[1]}' and '{subset[1]}' would share a folder. Rename one.")
        return list(subsets.values())

    def _study(
        self, suffix: str, subset: str, table: Table, provenance: Provenance | None
    ) -> Study:
        gaps = self._gaps(table)
        complete = ~gaps.any(axis=1).to_numpy()
        counts = {str(name): int(count) for name, count in gaps.sum().items() if count}
        study = Study(self.text.name + suffix, self.settings, table.take(complete), provenance, {})
        study.left_out, study.gaps, study.columns = int((~complete).sum()), counts, self.used
        if subset:
            study.parent, study.subset = self.text.name, subset
            study.table = replace(study.table, name=f"{table.name} ({subset})")
        if provenance and complete.sum() < 2:
            reason = f", after gaps in {listing(counts)}" if counts else ""
            place = self.written.locate("data")
            self.mistakes.add(
                place, f"{study.table.name} has under 2 rows{reason}. Check the data."
            )
            return study
        whole = self.whole if subset else study.table
        for fit in self.fits:
            place = fit.locate("stan" if fit.settings.stan else "formula")
            with self.mistakes.at(f"{place}: for {subset}" if subset else place):
                model = self._model(fit, study.table, whole)
                plan = study.fits[fit.name] = FitPlan(fit.name, model, fit.settings, fit.base)
                plan.cautions, plan.unestimable = model.cautions(study.table), model.unestimable()
        if not self.mistakes.messages:
            check_references(study, self.text, self.fits, whole, self.mistakes)
            self.sources = study.new_row_sources | self.sources
            prior_alternatives(study, self.text, self.fits[0], whole, self.mistakes)
        return study

    def _model(self, fit: FitSettings, table: Table, whole: Table) -> Model:
        fitted = np.ones(len(table), dtype=bool)
        if fit.settings.filter:
            with at(fit.locate("filter")):
                fitted = chosen_rows(table, fit.settings.filter, whole)
        return self.recipes[fit.name].build(table, fitted, whole)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+|\.(?!\w)|^\.", "_", text)[:60] or "_"

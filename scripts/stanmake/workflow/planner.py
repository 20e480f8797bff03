"""Reads and checks a study file; prepares each entry's data and models, and lays out its jobs."""

import graphlib
from dataclasses import dataclass
from pathlib import Path

from stanmake.analysis.building import StudyBuilder
from stanmake.analysis.study import Study
from stanmake.data.fingerprint import source_key
from stanmake.errors import Mistakes, UserError
from stanmake.figures.catalogue import catalogue
from stanmake.files import digest
from stanmake.study.inheritance import named_files
from stanmake.study.load import load_studies
from stanmake.workflow.outline import Entry, Outline
from stanmake.workflow.plan import Plan
from stanmake.workflow.process import keep_sums_on_one_thread
from stanmake.workflow.study_jobs import add_overview, add_study
from stanmake.workflow.versions import setting_key


@dataclass
class Prepared:
    """An entry's studies, by name, and the plan of their jobs."""

    plan: Plan
    studies: dict[str, Study]


class Planner:
    """For one study file. It writes nothing under results/."""

    def __init__(self, study_file: str) -> None:
        self.mistakes = Mistakes()
        texts, sources = load_studies(Path(study_file), self.mistakes)
        self.texts = {text.name: text for text in texts}
        sources = {source_key(path): checksum for path, checksum in sources.items()}
        self.outline = Outline(study_file, sources=sources)
        for text in texts:
            key = digest(text.name, text.written, setting_key())
            inputs = [source_key(path) for path in named_files(text.written)]
            self.outline.entries[text.name] = Entry(
                text.name, key, inputs, bool(text.settings.for_each)
            )
        self._check_folders()

    def _check_folders(self) -> None:
        names, place = [name.casefold() for name in self.texts], self.outline.study_file
        for name in {name for name in names if names.count(name) > 1}:
            self.mistakes.add(place, _shared_folder(name))
        readers = {name: self.makers(name) - {name} for name in self.texts}
        try:
            graphlib.TopologicalSorter(readers).prepare()
        except graphlib.CycleError as error:
            circle = " and ".join(dict.fromkeys(error.args[1]))
            self.mistakes.add(place, f"{circle} read each other's results. Give one other data.")

    def makers(self, name: str) -> set[str]:
        """The entries among whose results this one's inputs lie."""
        found = map(self.outline.maker_of, self.outline.entries[name].inputs)
        return {entry.name for entry in found if entry}

    def waits(self, name: str) -> bool:
        """Whether an entry reads a result of another that is not there yet."""
        return any(
            (maker := self.outline.maker_of(path)) and maker.name != name
            for path in self.outline.entries[name].inputs
            if not Path(path).exists()
        )

    def checked_outline(self) -> Outline:
        """With every mistake that shows without data, since some data may be made only later."""
        for text in self.texts.values():
            with self.mistakes.at(text.written.place):
                StudyBuilder(text).check_without_data()
        if self.mistakes.messages:
            self.prepare_all()
        return self.outline

    def prepare_all(self) -> dict[str, Prepared]:
        """Every entry that does not wait for another. Raises all mistakes at once."""
        prepared = {}
        for name, text in self.texts.items():
            with self.mistakes.at(text.written.place):
                if self.waits(name):
                    StudyBuilder(text).check_without_data()
                else:
                    prepared[name] = self.prepare(name)
        self.mistakes.raise_any()
        return prepared

    def prepare(self, name: str, download_again: bool = False) -> Prepared:
        if name not in self.texts:
            self.mistakes.raise_any()
            raise UserError(f"{self.outline.study_file} changed during the run. Run it again.")
        text, mistakes = self.texts[name], Mistakes()
        builder = StudyBuilder(text, download_again)
        keep_sums_on_one_thread()
        with mistakes.at(text.written.place):
            studies = {study.name: study for study in builder.build()}
            plan = Plan(builder.sources)
            for study in studies.values():
                study.figures = catalogue(study, builder.whole, text.written)
                add_study(plan, study)
            if text.settings.for_each:
                add_overview(plan, name, text.settings)
            self._check_outputs(name, plan)
        mistakes.raise_any()
        return Prepared(plan, studies)

    def _check_outputs(self, name: str, plan: Plan) -> None:
        others = {other.casefold() for other in self.texts if other != name}
        for study in plan.studies:
            entry = self.outline.entry_of(study)
            if study.casefold() in others or (entry and entry.name != name):
                raise UserError(_shared_folder(study))
        if overwritten := plan.sources.keys() & set(plan.target("all")):
            raise UserError(
                f"{min(overwritten)} is an input that the run would overwrite. Move it."
            )


def _shared_folder(name: str) -> str:
    return f"two studies would share the folder results/{name}. Rename one."

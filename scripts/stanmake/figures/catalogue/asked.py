"""Applies `figures` to the default figures, adds the user's own, and refuses every mistake."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from string import ascii_lowercase

from stanmake import late
from stanmake.analysis.study import FigureEntry, Study
from stanmake.data.levels import encode, find_level
from stanmake.data.table import Table, same_name
from stanmake.errors import Mistakes, UserError, at, listing, suggest
from stanmake.figures.catalogue.entries import plotted, recipe
from stanmake.figures.plots.captions import caption
from stanmake.figures.plots.kinds import Plot
from stanmake.figures.plots.plans import OWN_KEYS, PAGE_KEYS, PLOT_KEYS, plan_plots, type_of
from stanmake.study.figure_keys import ALL, FigureSettings
from stanmake.study.yaml_file import Located

SHARED_KEYS = {"font", "font_size", "dpi", "width", "levels", "colours", "estimate", "data", "band"}
# With one of these, an entry says what a figure shows, and does not just change a default one.
DEFINING_KEYS = {"type", "x", "effect", "parameters", "join"}


@dataclass
class Asked:
    study: Study
    whole: Table
    written: Located
    defaults: dict[str, FigureEntry]

    def __post_init__(self) -> None:
        self.given = {n: keys for n, keys in self.study.settings.figures.items() if n != ALL}
        self.shared = self.study.shared_figure_keys
        self.plots: dict[str, list[Plot]] = {}

    def entries(self) -> dict[str, FigureEntry]:
        """The user's joined figures, their other ones, and then the default ones."""
        mistakes, found = Mistakes(), {}
        with mistakes.at(self._place(ALL)):
            self._check(ALL, self.shared, SHARED_KEYS, "every figure")
        mistakes.raise_any()
        own = [name for name in self.given if name not in self.defaults]
        names = [*sorted(own, key=lambda name: not self.given[name].join), *self.defaults]
        for name in sorted(names, key=lambda name: bool(self._keys(name).join)):
            with mistakes.at(self._place(name)):
                found[name] = self._entry(name, names)
        mistakes.raise_any()
        with at(self._place(ALL, "colours")):
            self._check_colours(self.shared, [p for own in self.plots.values() for p in own], True)
        return {name: found[name] for name in names if self._keys(name).show}

    def _place(self, *keys: str) -> str:
        place = self.written.locate("figures", *keys)
        return f"{place}: for {self.study.subset}" if self.study.subset else place

    def _keys(self, name: str) -> FigureSettings:
        return self.given.get(name, recipe())

    def _entry(self, name: str, names: list[str]) -> FigureEntry:
        keys, entry = self._keys(name), self.defaults.get(name)
        if entry is None:
            self._check_name(name, names)
        if entry is None or (entry.recipes and keys.model_fields_set & DEFINING_KEYS):
            # `contrasts: {effect: NAME}` still shows contrasts.
            kind = type_of(entry.recipes[0]) if entry else ""
            is_kept = kind in ("contrasts", "group_effects") and not keys.x
            entry = plotted(name, name, [recipe(type=kind) if is_kept else recipe()])
        page = keys.over(entry.keys).over(self.shared)
        entry = replace(entry, keys=page, title=keys.title or entry.title)
        if not entry.recipes:
            fixed = {"width", "height", "font_size", "title"} if entry.module == "graph" else set()
            self._check(name, keys, PAGE_KEYS - fixed, "this figure")
            return replace(entry, caption=keys.caption or entry.caption)
        plots = self._joined(name, keys, names) if keys.join else self._planned(name, keys, entry)
        if len(plots) > len(ascii_lowercase):
            raise UserError(f"it has {len(plots)} panels, and may have one for each letter.")
        return replace(
            entry,
            arguments=(tuple(plots), page.ncol),
            caption=keys.caption or caption(self.study, plots),
            fits=tuple(dict.fromkeys(fit for plot in plots for fit in plot.fits)),
        )

    def _check_name(self, name: str, names: list[str]) -> None:
        """A new name must say what it shows, so that a misspelt default one is caught."""
        if twins := [
            other for other in names if other != name and other.casefold() == name.casefold()
        ]:
            raise UserError(
                f"'{name}' and '{twins[0]}' would share a file. Spell them alike, or rename one."
            )
        if not self.given[name].model_fields_set & DEFINING_KEYS:
            raise UserError(
                f"no default figure is named '{name}'. {suggest(name, self.defaults)} A figure of"
                " your own needs x, effect, parameters, type or join."
            )

    def _planned(self, name: str, keys: FigureSettings, entry: FigureEntry) -> list[Plot]:
        own = FigureSettings.model_construct(
            **{k: v for k, v in keys.given().items() if k != "title"}
        )
        recipes = [own.over(part) for part in entry.recipes]
        kinds = list(dict.fromkeys(map(type_of, recipes)))
        allowed = PAGE_KEYS.union(PLOT_KEYS, *(OWN_KEYS[kind] for kind in kinds))
        self._check(name, keys, allowed, f"a figure of {listing(kinds)}")
        plots = [p for part in recipes for p in plan_plots(self.study, part.over(self.shared))]
        with at(self._place(name, "colours")):
            self._check_colours(keys, plots, False)
        self.plots[name] = plots
        return plots

    def _joined(self, name: str, keys: FigureSettings, names: list[str]) -> list[Plot]:
        self._check(
            name, keys, PAGE_KEYS | {"join", "ncol"}, "joined figures; give it to the parts"
        )
        plots: list[Plot] = []
        with at(self._place(name, "join")):
            for wanted in keys.join:
                part = same_name(wanted, names)
                if part is None:
                    raise UserError(f"there is no figure '{wanted}'. {suggest(wanted, self.plots)}")
                if self._keys(part).join or (
                    part in self.defaults and not self.defaults[part].recipes
                ):
                    raise UserError(
                        f"'{part}' cannot be a panel. These can: {listing(self.plots, 20)}."
                    )
                # A part with a mistake of its own has no plots.
                own = self.plots.get(part, [])
                if own and (title := self._keys(part).title):
                    titled = own[0].keys.model_copy(update={"title": title})
                    own = [replace(own[0], keys=titled), *own[1:]]
                plots += own
        return plots

    def _check(self, name: str, keys: FigureSettings, allowed: Collection[str], what: str) -> None:
        mistakes = Mistakes()
        for key in sorted(keys.model_fields_set - set(allowed)):
            mistakes.add(self._place(name, key), f"{key} does not apply to {what}. Take it out.")
        for column, levels in keys.levels.items():
            with mistakes.at(self._place(name, "levels", column)):
                self._check_levels(column, levels)
        with mistakes.at(self._place(name, "colours")):
            for colour in keys.colours.values() if isinstance(keys.colours, dict) else keys.colours:
                late.module("stanmake.figures.palette").parse_colour(colour)
        if keys.font:
            known = late.module("stanmake.figures.fonts").installed_families()
            if keys.font not in known:
                hint = suggest(keys.font, known)
                mistakes.add(
                    self._place(name, "font"), f"no font '{keys.font}' is installed. {hint}"
                )
        mistakes.raise_any()

    def _check_levels(self, column: str, given: Iterable[object]) -> None:
        levels = encode(self.whole.values(column, as_labels=True))[1]
        places = [find_level(level, levels, column) for level in given]
        names = dict(enumerate(levels))
        if isinstance(given, dict):
            names |= dict(zip(places, given.values(), strict=True))
        if len(set(places)) < len(places) or len(set(names.values())) < len(names):
            raise UserError(
                f"two levels of '{column}' would look the same. Give each its own name, once."
            )

    def _check_colours(self, keys: FigureSettings, plots: list[Plot], is_shared: bool) -> None:
        """A shared list serves the plots that it is long enough for. A subset may lack a level."""
        levels = [level for plot in plots for level in plot.series]
        if isinstance(keys.colours, dict):
            for level in keys.colours:
                if not same_name(level, set(levels)) and not self.study.parent:
                    raise UserError(f"no colour stands for '{level}'. {suggest(level, levels)}")
        elif keys.colours and not is_shared:
            longest = max((plot.series for plot in plots), key=len)
            if len(keys.colours) < len(longest):
                raise UserError(f"give a colour for each of {listing(longest, 10)}.")

"""The settings of each fit: the study's, then the model's, then the variant's."""

from dataclasses import dataclass, field
from typing import Any

from stanmake.errors import Mistakes, suggest
from stanmake.study.inheritance import overlay
from stanmake.study.load import StudyText
from stanmake.study.schema import Settings, Variant
from stanmake.study.yaml_file import Located

FORMULA_KEYS = ["family", "link", "rescor", "nonlinear", "center", "reference", "levels", "priors"]
PROGRAM_KEYS = ["inputs", "response", "names", "parameters"]


@dataclass(frozen=True)
class PriorLayer:
    """Priors written in one place. A later layer overrides an earlier one."""

    priors: dict[str, str]
    places: dict[str, str] = field(default_factory=dict)
    # Whether a class prior here also displaces earlier priors on members of that class.
    sweeps: bool = False


@dataclass
class FitSettings:
    name: str
    settings: Variant
    written: Located
    prior_layers: list[PriorLayer]
    base: str | None = None
    # A JSON file of inputs, which a variant's own inputs are laid over.
    inputs_file: str | None = None

    def locate(self, *keys: str | int) -> str:
        return self.written.locate(*keys)


def resolve_fits(study: StudyText, mistakes: Mistakes) -> list[FitSettings]:
    """Models first, then variants."""
    defaults = Located(study.written.place)
    for key in Settings.model_fields.keys() & study.written.keys():
        defaults.put(key, study.written[key], study.written.places[key])
    shared = _prior_layer(study.written, study.settings)
    fits: dict[str, FitSettings] = {}
    for name, model in study.settings.models.items():
        own = study.written["models"][name]
        if (model.formula is None) == (model.stan is None):
            mistakes.add(study.written.locate("models", name), f"give '{name}' formula or stan.")
            continue
        fits[name] = _fit(name, defaults, own, [shared, _prior_layer(own, model)], None, mistakes)
    models = dict(fits)
    for name, variant in study.settings.sensitivity.items():
        own = study.written["sensitivity"][name]
        base = variant.model or next(iter(study.settings.models))
        if base not in study.settings.models:
            mistakes.add(own.locate("model"), f"no model '{base}'. {suggest(base, models)}")
        elif base in models:
            layers = [*models[base].prior_layers, _prior_layer(own, variant, sweeps=True)]
            fit = _fit(f"{base}.{name}", models[base].written, own, layers, base, mistakes)
            if fits.setdefault(fit.name, fit) is not fit:
                mistakes.add(own.place, f"a model is already named '{fit.name}'. Rename one.")
    if len({name.casefold() for name in fits}) < len(fits):
        mistakes.add(study.written.locate("models"), "two names differ only by case. Rename one.")
    return list(fits.values())


def _prior_layer(written: Located, settings: Settings, sweeps: bool = False) -> PriorLayer:
    places = {name: written.locate("priors", name) for name in settings.priors}
    return PriorLayer(settings.priors, places, sweeps)


def _fit(
    name: str,
    inherited: Located,
    own: Located,
    layers: list[PriorLayer],
    base: str | None,
    mistakes: Mistakes,
) -> FitSettings:
    written: Any = overlay(inherited, own)
    _drop_stale_links(written, inherited, own)
    settings = Variant.model_validate(written)
    kind, foreign = ("Stan program", FORMULA_KEYS) if settings.stan else ("formula", PROGRAM_KEYS)
    for key in (key for key in foreign if own.get(key) is not None):
        hint = "Set it in the program, or through inputs." if settings.stan else "Remove it."
        mistakes.add(own.locate(key), f"'{key}' has no effect on a {kind}. {hint}")
    files = [i for i in (settings.inputs, inherited.get("inputs")) if isinstance(i, str)]
    return FitSettings(name, settings, written, layers, base, next(iter(files), None))


def _drop_stale_links(written: Located, inherited: Located, own: Located) -> None:
    """An inherited link belongs to the inherited family, response by response."""

    def family(settings: Located, response: str) -> str:
        given = settings.get("family") or "gaussian"
        return str(given.get(response, "gaussian") if isinstance(given, dict) else given).lower()

    def is_stale(response: str) -> bool:
        return family(written, response) != family(inherited, response)

    links, own_links = written.get("link"), own.get("link")
    if isinstance(links, Located):
        kept = Located(links.place)
        for response in links:
            if response in (own_links or {}) or not is_stale(response):
                kept.put(response, links[response], links.places[response])
        written["link"] = kept or None
    elif own_links is None:
        named = [
            r
            for s in (written, inherited)
            if isinstance(s.get("family"), dict)
            for r in s["family"]
        ]
        if any(map(is_stale, named or [""])):
            written.pop("link", None)

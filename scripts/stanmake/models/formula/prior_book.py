"""Which of the user's priors applies to each parameter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stanmake.errors import Mistakes, UserError
from stanmake.models.base import plain_key
from stanmake.models.formula.priors import RANGES, Prior, read_prior
from stanmake.study.fits import PriorLayer


@dataclass(frozen=True)
class Entry:
    key: str
    prior: Prior
    layer: int
    place: str

    def refuse(self, message: str) -> UserError:
        return UserError(f"{self.place}: {message}", located=True)


class PriorBook:
    def __init__(self, layers: Sequence[PriorLayer]) -> None:
        self.sweeping = [number for number, layer in enumerate(layers) if layer.sweeps]
        self.entries: list[Entry] = []
        # Every key that the model could take, to tell a misspelt one.
        self.valid: dict[str, None] = {}
        mistakes = Mistakes()
        for number, layer in enumerate(layers):
            for key, text in layer.priors.items():
                with mistakes.at(layer.places[key]):
                    self.entries.append(Entry(key, read_prior(text), number, layer.places[key]))
        mistakes.raise_any()

    @property
    def has_shrinkage(self) -> bool:
        return any(entry.prior.shrinks for entry in self.entries)

    def find(self, *ranks: Sequence[str], classes: Sequence[str] = ()) -> Entry | None:
        """The entry under the best rank of names that has one; else under the first class."""
        by_class = [self._latest([name]) for name in classes]
        by_name = [self._latest(names) for names in ranks]
        swept = max((e.layer for e in by_class if e and e.layer in self.sweeping), default=-1)
        return next((e for e in [*by_name, *by_class] if e and e.layer >= swept), None)

    def choose(
        self, default: Prior, link: str, *ranks: Sequence[str], classes: Sequence[str] = ()
    ) -> Prior:
        """The prior of a parameter whose range is that of `link`, a correlation or a simplex."""
        entry = self.find(*ranks, classes=classes)
        # A slope that cannot be shrunk with the others keeps its default.
        if entry is None or (entry.prior.shrinks and plain_key(entry.key).endswith("slopes")):
            return default
        name, kind = ranks[0][0], entry.prior.name
        if entry.prior.shrinks:
            raise entry.refuse(
                f"{name} cannot take {kind}, which plain slopes share. Key it slopes."
            )
        if kind != "flat" and (kind == "lkj") != (link == "correlation"):
            raise entry.refuse(
                f"{name} cannot take {entry.prior}: lkj, alone, is for correlations."
            )
        if kind != "flat" and (kind == "dirichlet") != (link == "simplex"):
            raise entry.refuse(
                f"{name} cannot take {entry.prior}: dirichlet, alone, is for the shares of mo()."
            )
        if kind == "beta" and link not in ("logit", "signed"):
            raise entry.refuse(f"{name} is not a probability, so it cannot take {entry.prior}.")
        (low, high), (least, most) = entry.prior.bounds, RANGES.get(link, RANGES["identity"])
        if max(low, least) >= min(high, most):
            raise entry.refuse(
                f"{name} lies from {least:g} to {most:g}, so it cannot take {entry.prior}."
            )
        return replace(entry.prior, in_place_of=default)

    def allow(self, names: Sequence[str]) -> None:
        self.valid |= dict.fromkeys(names)

    def _latest(self, names: Sequence[str]) -> Entry | None:
        self.allow(names)
        found = [entry for entry in self.entries if plain_key(entry.key) in map(plain_key, names)]
        rivals = [entry for entry in found if entry.layer == found[-1].layer]
        if len({(plain_key(entry.key), entry.prior) for entry in rivals}) > 1:
            keys = " and ".join(entry.key for entry in rivals)
            raise rivals[-1].refuse(f"{keys} set the same prior. Keep one.")
        return found[-1] if found else None

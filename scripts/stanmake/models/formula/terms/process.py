"""gp(): a Gaussian process, as sine waves whose weights follow its spectral density."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from stanmake import late
from stanmake.data.nodes import Call
from stanmake.errors import UserError, listing
from stanmake.models.formula.parameters import Scalar
from stanmake.models.formula.prior_book import PriorBook
from stanmake.models.formula.priors import Prior, rounded
from stanmake.models.formula.smooth_inputs import Inputs
from stanmake.models.formula.terms.base import Context, Learnt, StanPiece
from stanmake.models.formula.terms.basis_term import BasisTerm, options_of, with_options
from stanmake.models.formula.tuning.tunable import Seen, Tuned
from stanmake.models.formula.tuning.weight_fit import WeightFit
from stanmake.models.formula.waves import KERNELS, Kernel, Waves

FEWEST_PLACES = 4
# By the number of inputs: the waves that a first pilot fit looks through, and the most by default.
FIRST_WAVES = {1: 100, 2: 300}
USUAL_WAVES = {1: 250, 2: 600}
MOST_CELLS = 20_000_000
FEWEST_WAVES = 12
MOST_ASKED = 1500
# The default prior puts this much below the spacing of the places, and above their extent.
TAIL = 0.01
# The spacing counts as no less than this share of the extent.
FINEST = 0.01
# The variance that the waves leave out, as a share of one place's noise: aimed at, and borne.
AIMED_LOSS, BORNE_LOSS = {1: 0.005, 2: 0.02}, 0.15
# It is also kept within these shares of the process's own variance.
LEAST_SHARE, MOST_SHARE = 1e-5, 0.02
# A box with less than this share of the room that it should have is too small.
BORNE_ROOM = 0.6
NEARLY = 0.7
# The length-scales that a pilot looks through, as shares of the inputs' range.
LENGTHS = np.geomspace(0.005, 8, 11)
# To be tried in turn: how many standard errors of the length-scale are served, on what share of the
# most waves. A process that the data hardly show would otherwise get them all.
BARGAINS = ((2, 0.5), (1.5, 0.5), (1, 0.5), (0.7, 0.5), (0.5, 0.5), (0.5, 1), (0, 1))


@dataclass(frozen=True)
class Room:
    """What a process's waves are chosen within."""

    # The box round its places.
    low: np.ndarray
    high: np.ndarray
    place_count: int
    most_waves: int
    # The user's k and c, which are the least that it gets.
    least_waves: int = 0
    least_factor: float = 0.0

    @property
    def span(self) -> float:
        return float(np.max(self.high - self.low))

    def waves(self, gap: float, frequency: float, most: int) -> Waves:
        """As in brms, c is the distance from the middle to a wall, over the inputs' range."""
        gaps = np.maximum(gap, (self.least_factor - 0.5) * (self.high - self.low))
        box = self.low - gaps, self.high - self.low + 2 * gaps
        waves = Waves.lowest(*box, frequency, most)
        fewest = min(max(self.least_waves, FEWEST_WAVES), self.most_waves)
        return waves if len(waves.orders) >= fewest else Waves.lowest(*box, np.inf, fewest)


@dataclass(frozen=True, kw_only=True, eq=False)
class Process(BasisTerm):
    """Its scalars are its sd and its length-scale."""

    kind = "process"
    functions = ("gp",)
    has_fixed_size = False

    basis: Waves
    kernel: Kernel = KERNELS["exp_quad"]
    room: Room | None = None
    # Its place among the model's processes.
    number: int = 0
    # What the rows of a typical place say about its value there, as a pilot fit found it.
    information: float = 0.0

    @classmethod
    def learn_call(cls, call: Call, inputs: Inputs, context: Context) -> list[Self]:
        options = options_of(call, context.table, "cov", "k", "c", "iso", "scale", "gr")
        if options.get("iso", [True]) != [True]:
            raise UserError("it has one length-scale. For inputs in different units, use t2().")
        if options.get("scale", [False]) != [False]:
            raise UserError("its length-scale is in the inputs' own units. Remove scale.")
        if len(cov := options.get("cov", ["exp_quad"])) != 1 or cov[0] not in KERNELS:
            raise UserError(f"cov is one of {listing(KERNELS)}.")
        levels = list(inputs.each_level(context.table))
        terms = [cls._learn_level(call, level, len(levels), options, context) for level in levels]
        terms[0] = replace(terms[0], notes=inputs.doubts_on_units(call, context.table))
        return terms

    @classmethod
    def _learn_level(
        cls, call: Call, inputs: Inputs, count: int, options: dict[str, Any], context: Context
    ) -> Self:
        points, multiplier = inputs.points(context.table), inputs.multiplier(context.table)
        places = np.unique(points[multiplier != 0], axis=0)
        if len(places) < FEWEST_PLACES:
            where = f" in level {inputs.level}" if inputs.level else ""
            raise UserError(
                f"it needs {FEWEST_PLACES} distinct places, and has {len(places)}{where}."
                " Use a category in its place."
            )
        room = _room(points, len(places), count, options)
        unit = context.scale.unit / (multiplier.std() or 1 if inputs.is_by_number else 1)
        scalars = (
            _scalar("sdgp", rounded("student_t", 3, 0, 2.5 * unit), unit, inputs, context),
            _scalar("lscale", _length_prior(places), room.span / 10, inputs, context),
        )
        first = min(FIRST_WAVES[points.shape[1]], room.most_waves)
        waves = room.waves(room.span / 4, np.inf, first)
        term = cls(
            key=f"process {context.target} {inputs.name('gp')}",
            target=context.target,
            scalars=scalars,
            inputs=inputs,
            basis=waves,
            centres=np.empty(0),
            weights_name=f"gp_{inputs.own_stem(context.prefix)}",
            call=call,
            kernel=KERNELS[options.get("cov", ["exp_quad"])[0]],
            room=room,
        )
        return term.with_waves(waves)

    @classmethod
    def join(cls, learnt: list[Learnt], book: PriorBook) -> list[Learnt]:
        numbers = itertools.count(1)
        return [
            (replace(term, number=next(numbers)) if isinstance(term, cls) else term, rows)
            for term, rows in learnt
        ]

    def with_waves(self, waves: Waves) -> Self:
        assert self.call
        term = replace(self, basis=waves, centres=np.zeros(len(waves.orders)))
        where = "" if self.target == "mu" else f" in the formula of {self.target}"
        text = (
            f"The term {self.name}{where} was a Gaussian process with the {self.kernel.words}"
            f" kernel, approximated by {term.width} sine waves (Riutort-Mayol et al. 2023) on a box"
            f" that reached {term.gap:.3g} beyond the data."
        )
        return replace(term, methods=(text,))

    @property
    def dimensions(self) -> int:
        return len(self.inputs.numbers)

    @property
    def _log_peak(self) -> float:
        """Of a weight's variance, at an sd and a length-scale of 1."""
        return self.kernel.log_peak(self.dimensions) - float(np.log(self.basis.sides).sum())

    @property
    def _longest(self) -> float:
        """Longer length-scales act as this one. The waves would otherwise fade, and free the sd."""
        return float(self.basis.sides.min()) / 2

    def log_sds(self, scalars: np.ndarray) -> np.ndarray:
        """As in stan/formula/terms/process.stan."""
        sd, length = scalars
        length = length * (1 + (length / self._longest) ** 8) ** -0.125
        squares = np.outer(self.basis.squared_frequencies, length**2)
        peak = self._log_peak + self.dimensions * np.log(length)
        return np.log(sd) + (peak - self.kernel.log_fall(squares, self.dimensions)) / 2

    def stan_piece(self) -> StanPiece:
        return StanPiece("process", str(self.number), is_shared=True)

    def tune(self, seen: Seen) -> Tuned:
        assert self.room
        fit = WeightFit(self.scalars, self.log_sds, seen.info, seen.score)
        lengths = self.room.span * LENGTHS
        middle, spread = fit.typical(lengths, seen.before.centre if seen.before else None)
        order, data = fit.sequence(middle, seen.non_centred)
        information = max(np.median(np.diag(seen.info)), 0) / self.room.place_count
        data |= {
            "wave_count": self.width,
            "wave_weight": seen.layout.start(self.key, "latent") + order + 1,
            "squared_frequency": self.basis.squared_frequencies[order],
            "scalar_of_sdgp": seen.layout.start(self.key, "scalars") + 1,
            "dimensions": self.dimensions,
            "smoothness": self.kernel.smoothness,
            "log_peak": self._log_peak,
            "longest": self._longest,
            # Stan does not read this: the waves are chosen by it.
            "place_information": information,
        }
        data = {f"{name}_{self.number}": value for name, value in data.items()}
        return Tuned(data, middle.free, spread, middle.sds)

    @property
    def gap(self) -> float:
        """From its places to the nearest wall."""
        assert self.room
        return float(np.min(self.room.low - self.basis.low))

    def _needs(self, sd: float, shortest: float, longest: float) -> tuple[float, float]:
        """The gap and the frequency that serve length-scales between these."""
        share = AIMED_LOSS[self.dimensions] / (sd**2 * self.information + 1e-300)
        share = min(max(share, LEAST_SHARE), MOST_SHARE)
        frequency = self.kernel.frequency_leaving(share, self.dimensions) / shortest
        return self.kernel.room * longest, frequency

    def suited_to(self, pilot: Tuned) -> Self:
        """With waves for the length-scales that a pilot leaves open, as far as room allows."""
        assert self.room and pilot.centre is not None and pilot.spread is not None
        term = replace(self, information=pilot.data[f"place_information_{self.number}"])
        sd = self.scalars[0].bounded(pilot.centre[0])
        for errors, share in BARGAINS:
            ends = pilot.centre[1] + errors * pilot.spread[1] * np.array([-1, 1])
            needs = term._needs(sd, *map(self.scalars[1].bounded, ends))
            waves = self.room.waves(*needs, self.room.most_waves)
            if len(waves.orders) < share * self.room.most_waves:
                break
        return term.with_waves(waves)

    def serves_for(self, other: "Process") -> bool:
        """Whether it has about the room and the frequencies of another."""
        highest, wanted = (term.basis.squared_frequencies.max() ** 0.5 for term in (self, other))
        return bool(self.gap > NEARLY * other.gap and highest > NEARLY * wanted)

    def shortfall(self, scalars: np.ndarray) -> str:
        sd, length = scalars
        if sd**2 * self.information < BORNE_LOSS:
            return ""
        if self.gap < BORNE_ROOM * self.kernel.room * length:
            return "its boundary is too near for so long a length-scale"
        highest = np.sqrt(self.basis.squared_frequencies.max())
        lost = self.kernel.share_above(highest * length, self.dimensions)
        if lost * sd**2 * self.information > BORNE_LOSS and lost > MOST_SHARE / 2:
            return f"its {self.width} functions are too few for so short a length-scale"
        return ""

    def enlarged(self, scalars: np.ndarray) -> str:
        assert self.call and self.room
        sd, length = scalars
        gap, frequency = self._needs(sd, length, length)
        count = len(self.room.waves(gap, frequency, MOST_ASKED).orders)
        k = int(min(max(count, 1.5 * self.width), MOST_ASKED) ** (1 / self.dimensions))
        if k**self.dimensions <= self.width:
            return ""
        if gap <= self.gap:
            return with_options(self.call, k=str(k))
        factor = 0.5 + gap / np.min(self.room.high - self.room.low)
        return with_options(self.call, k=str(k), c=f"{factor:.2g}")

    @property
    def words(self) -> str:
        return f"Gaussian process with the {self.kernel.words} kernel, in {self.width} functions"

    def distribution(self) -> str:
        sd, length = (scalar.name for scalar in self.scalars)
        return f"{self.words}, with the sd {sd} and the length-scale {length}"

    @classmethod
    def restored_basis(cls, saved: dict[str, Any]) -> Waves:
        return Waves.from_json(saved)


def _room(points: np.ndarray, place_count: int, level_count: int, options: dict[str, Any]) -> Room:
    dimensions, k, c = points.shape[1], options.get("k", [1]), options.get("c", [1e-9])
    largest = int(MOST_ASKED ** (1 / dimensions))
    if len(k) != 1 or k[0] not in range(1, largest + 1):
        raise UserError(f"k is a whole number up to {largest}. Without it, the data choose.")
    if len(c) != 1 or not 0 < c[0] <= 100:
        raise UserError("c is a number above 0, and up to 100. Without it, the data choose.")
    asked = int(k[0]) ** dimensions
    affordable = min(2 * USUAL_WAVES[2], MOST_CELLS // len(points)) // level_count
    most = max(asked, FEWEST_WAVES, min(USUAL_WAVES[dimensions], affordable))
    return Room(points.min(axis=0), points.max(axis=0), place_count, most, asked, c[0])


def _scalar(kind: str, default: Prior, start: float, inputs: Inputs, context: Context) -> Scalar:
    name, shared = (f"{kind}_{stem(context.prefix)}" for stem in (inputs.own_stem, inputs.stem))
    ranks = [[key] for key in dict.fromkeys([name, shared])]
    prior = context.book.choose(default, "log", *ranks, classes=[kind])
    if kind == "lscale" and prior.is_flat:
        raise UserError(f"with a flat prior on {name} there is no posterior. Remove that prior.")
    return Scalar(name, "log", prior, start)


def _length_prior(places: np.ndarray) -> Prior:
    """The data cannot tell apart length-scales below their spacing, or above their extent."""
    extent = float(np.linalg.norm(np.ptp(places, axis=0)))
    nearest = late.module("scipy.spatial").KDTree(places).query(places, 2)[0][:, 1].min()
    spacing = np.clip(nearest, FINEST * extent, extent / 4)
    shapes = np.geomspace(1, 20, 400)
    below, above = (special.gammaincinv(shapes, share) for share in (TAIL, 1 - TAIL))
    best = int(np.argmin(np.abs(np.log(above / below * spacing / extent))))
    shape, scale = (float(f"{value:.3g}") for value in (shapes[best], extent * below[best]))
    return Prior("inv_gamma", (shape, scale))


KINDS = [Process]

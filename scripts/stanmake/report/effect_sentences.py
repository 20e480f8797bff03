"""One effect in words: what changes, by how much, for whom, and how sure that is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stanmake.analysis.effect_plans import partners, predictor_named
from stanmake.analysis.effects import RATIOS, Estimate, kind_of
from stanmake.analysis.evidence import is_settled
from stanmake.analysis.readings import MOST_LEVELS_TOLD, By, Cell, Reading, Variation
from stanmake.analysis.study import FitPlan, Study
from stanmake.analysis.turning_points import Turn
from stanmake.data.levels import label
from stanmake.report.wording import (
    chance,
    direct_only,
    estimated,
    joined,
    medians,
    response_words,
    sentence,
    typical_groups,
)

MOST_CELLS_TOLD = 6
MOST_TURNS_TOLD = 4
MEASURES = {"difference": "difference", "ratio": "ratio", "odds_ratio": "odds ratio"}
# A factor for one unit that lies beyond these says that a unit is far more than the data span.
READABLE_FACTORS = (0.01, 100)


@dataclass
class Teller:
    study: Study
    fit: FitPlan
    reading: Reading
    # Among how many effects this one is the clearest that is left.
    rivals: int = 1

    def __post_init__(self) -> None:
        effect = self.reading.effect
        self.column = self.study.label(effect.of.column)
        self.what = response_words(self.study, self.fit, effect.parameter, self.reading.outcome)
        self.interval = self.study.interval

    def text(self, opening: Sequence[str] = ()) -> str:
        """`opening` holds phrases that go before the first sentence's subject."""
        reading, opening = self.reading, [*opening, *self._conditions()]
        if reading.overall is None and 0 < len(reading.cells) <= MOST_CELLS_TOLD:
            parts = self._cell_by_cell(opening)
        else:
            parts = [*self._whole(opening), *self._other_outcomes()]
        if reading.fault:
            rest = "The rest" if reading.cells else f"The effect of {self.column}"
            parts.append(f"{rest} cannot be estimated, since {reading.fault}.")
        return " ".join(parts)

    def _cell_by_cell(self, opening: list[str]) -> list[str]:
        parts = []
        for cell in self.reading.cells:
            one = Teller(self.study, self.fit, self.reading.only(cell), self.rivals)
            parts += one._whole([*opening, self._where(cell.by)], dict(cell.by))
            opening = []
        return parts

    def _whole(self, opening: list[str], fixed: dict[str, str] | None = None) -> list[str]:
        reading, parts = self.reading, []
        if reading.overall:
            averaged = self._averaged_over([*reading.effect.at, *(fixed or ())])
            parts.append(sentence(*opening, *averaged, self._estimates(reading.overall)))
            parts += self._turns(are_settled=True) or self._direction()
            parts += self._turns(are_settled=False)
            opening = []
        for variation in reading.variations[:2]:
            parts.append(sentence(*opening, self._variation(variation)))
            opening = []
        return parts

    def _other_outcomes(self) -> list[str]:
        """The same comparison for each, since what one outcome gains the others lose."""
        reading, phrases = self.reading, list[str]()
        for other in reading.others[: MOST_CELLS_TOLD - 1]:
            if estimate := other.overall and other.overall.compare("difference", reading.pair):
                value = estimated(estimate.draws, self.interval, short=True)
                phrases.append(f"{value} for {self.study.label(other.outcome)}")
                subject = self._comparison(estimate)
        if not phrases:
            return []
        which = "the other outcomes" if len(phrases) == len(reading.others) else "some others"
        return [sentence(f"among {which}", f"{subject} is {joined(phrases)}")]

    def _conditions(self) -> list[str]:
        effect = self.reading.effect
        fixed = tuple((c, label(v)) for c, v in effect.at.items() if c != effect.of.column)
        phrases = direct_only(self.study, self.fit, effect.of.column)
        phrases += [self._where(fixed)] if fixed else []
        if effect.groups != "observed":
            named = [effect.of.column, *effect.at, *(a.column for s in effect.splits for a in s)]
            phrases += typical_groups(self.study, self.fit, named, effect.groups == "new")
        return phrases

    def _averaged_over(self, fixed: list[str]) -> list[str]:
        effect = self.reading.effect
        others = partners(self.fit.model.outline, effect.of.column, effect.parameter)
        names = [self.study.label(name) for name in others if name not in fixed]
        return [f"averaged over {joined(names)}"] if names else []

    def _where(self, by: By) -> str:
        return "where " + joined([f"{self.study.label(name)} is {_typeset(k)}" for name, k in by])

    def _estimates(self, cell: Cell) -> str:
        if not self.reading.pairs:
            return self._slope_alone(cell)
        levels = list(cell.means)
        if self.reading.effect.of.is_category and len(levels) > MOST_LEVELS_TOLD:
            most, least = self.reading.pairs[0]
            high, low = medians([cell.means[most].draws, cell.means[least].draws])
            means = f"{self.what} ranges from {low} for {least} to {high} for {most},"
            means += f" over {len(levels):,} levels of {self.column}"
        else:
            values = medians([mean.draws for mean in cell.means.values()])
            levels = list(map(_typeset, levels))
            first = f"{values[0]} where {self.column} is {levels[0]}"
            word = "for" if self.reading.effect.of.is_category else "at"
            rest = (f"{v} {word} {k}" for v, k in zip(values[1:], levels[1:], strict=True))
            means = f"{self.what} is {joined([first, *rest])}"
        changes = self._changes(cell)
        return f"{means}. {sentence(changes).removesuffix('.')}" if changes else means

    def _slope_alone(self, cell: Cell) -> str:
        assert cell.slope
        change = f"changes by {estimated(cell.slope.draws, self.interval)}"
        change += f" for each unit of {self.column}"
        for level, mean in cell.means.items():
            at = f"{medians([mean.draws])[0]} where {self.column} is {_typeset(level)}"
            return f"{self.what} is {at}, and there {change}"
        return f"{self.what} {change}, on average"

    def _changes(self, cell: Cell) -> str:
        """For one unit, where that is the same throughout; otherwise between the levels."""
        if cell.slope and not self.reading.effect.has_contrasts:
            if steady := self._steady_change(cell):
                return steady
            column = predictor_named(self.fit.model.outline, self.reading.effect.of.column)
            if any(map(self._is_settled, self.reading.turns)):
                return ""
            is_curve = self.fit.model.outline.nonlinear or not column or column.is_logged
            if not is_curve and self.reading.measure == "difference":
                slope = estimated(cell.slope.draws, self.interval, short=True)
                return f"{self._contrasts(cell)}; the average slope is {slope} for each unit"
        return self._contrasts(cell)

    def _steady_change(self, cell: Cell) -> str:
        assert cell.slope
        each = f"each unit of {self.column}"
        if cell.is_straight:
            return f"it changes by {estimated(cell.slope.draws, self.interval)} for {each}"
        factor = cell.steady_factor() if self.reading.measure == "ratio" else None
        if factor is not None and READABLE_FACTORS[0] < np.median(factor) < READABLE_FACTORS[1]:
            return f"{each} multiplies it by {estimated(factor, self.interval)}"
        return ""

    def _contrasts(self, cell: Cell) -> str:
        reading, phrases = self.reading, list[str]()
        measures = [reading.measure]
        if len(reading.pairs) == 1:
            if kind_of(self.fit.model, reading.effect.parameter) == "probability":
                measures.append("odds_ratio")
            elif reading.measure == "ratio" and not self.fit.model.outline.expected.is_logged:
                measures.append("difference")
        for pair in reading.pairs:
            for measure in measures:
                estimate = cell.compare(measure, pair)
                assert estimate
                value = estimated(estimate.draws, self.interval, short=bool(phrases))
                is_first = measure == measures[0]
                name = self._comparison(estimate) if is_first else f"the {MEASURES[measure]}"
                phrases.append(f"{name} is {value}")
        return joined(phrases)

    def _comparison(self, estimate: Estimate) -> str:
        if estimate.measure == "slope":
            return f"the slope along {self.column}"
        name = MEASURES[estimate.measure]
        if not self.reading.effect.of.is_category:
            ends = f"{_typeset(estimate.level)} against {_typeset(estimate.against)}"
            return f"the {name} for {self.column} at {ends}"
        word = "to" if estimate.measure in RATIOS else "from"
        return f"the {name} of {self._level(estimate.level)} {word} {self._level(estimate.against)}"

    def _level(self, level: str) -> str:
        """A bare number would be taken for a value of the response."""
        is_bare = _is_number(level) or level in ("True", "False")
        return f"{self.column} {_typeset(level)}" if is_bare else level

    def _direction(self) -> list[str]:
        reading, lead = self.reading, self.reading.lead
        if lead is None:
            return []
        above = float(np.mean(lead.draws > lead.null))
        sure = chance(max(above, 1 - above), len(lead.draws))
        if lead.measure == "slope" or reading.pair is None:
            claim = f"it {'rises' if above > 0.5 else 'falls'} with {self.column}"
        else:
            high, low = reading.pair if above > 0.5 else reading.pair[::-1]
            if reading.effect.of.is_category:
                claim = f"it is higher for {self._level(high)} than for {self._level(low)}"
            else:
                claim = f"it is higher at {_typeset(high)} than at {_typeset(low)}"
        claim = f"the probability that {claim} is {sure}"
        searched, mass = (
            reading.searched * reading.outcomes_searched * self.rivals,
            self.interval.mass,
        )
        if is_settled(reading.lead_doubt, mass, searched):
            return [sentence(claim)]
        if not is_settled(reading.lead_doubt, mass):
            return [f"The direction is not settled: {claim}."]
        among = f"{searched:,} comparisons"
        return [sentence(f"{claim}, but among {among} that may be chance, so it is not settled")]

    def _turns(self, are_settled: bool) -> list[str]:
        phrases: list[str] = []
        for turn in self.reading.turns[:MOST_TURNS_TOLD]:
            if self._is_settled(turn) != are_settled:
                continue
            values = [f"{self.study.label(name)} {_typeset(k)}" for name, k in turn.by]
            phrase = f"for {joined(values)}, it" if values else "it"
            if not are_settled:
                phrase += (
                    f" may turn: with probability {chance(turn.probability, len(turn.places))} it"
                )
            phrase += " peaks" if turn.is_peak else " is lowest"
            place = estimated(turn.places, self.interval, short=bool(phrases))
            inside = "" if are_settled else " inside the observed range,"
            phrases.append(f"{phrase}{inside} where {self.column} is {place}")
        return [sentence("; ".join(phrases))] if phrases else []

    def _is_settled(self, turn: Turn) -> bool:
        return is_settled(turn.doubt, self.interval.mass, self.rivals)

    def among_observed_groups(self, observed: Reading) -> str:
        """For a reading of a typical group: what the tables have instead."""
        lead = observed.lead
        if lead is None:
            return ""
        value = estimated(lead.draws, self.interval, short=True)
        return (
            f" The effect varies between groups. Over the observed ones alone, as in the tables,"
            f" {self._comparison(lead)} is {value}."
        )

    def _variation(self, variation: Variation) -> str:
        estimates = variation.estimates
        is_cut = len(estimates) > MOST_CELLS_TOLD
        values = [
            f"{estimated(e.draws, self.interval, short=self.reading.overall is not None)} "
            + self._where(e.by)
            for e in (variation.extremes if is_cut else estimates)
        ]
        listed = f"it ranges from {' to '.join(values)}" if is_cut else f"it is {joined(values)}"
        subject = self._comparison(estimates[0])
        if self.reading.overall is None:
            by = f" by {self.column}" if self.reading.effect.of.is_category else ""
            subject = f"for {self.what}{by}, {subject}"
        others = joined([self.study.label(name) for name in variation.columns])
        if is_settled(variation.doubt, self.interval.mass, self.rivals):
            return f"{subject} depends on {others}: {listed}"
        return f"{subject} is not shown to depend on {others}: {listed}"


def _is_number(level: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", level))


def _typeset(level: str) -> str:
    return level.replace("-", "−") if _is_number(level) else level

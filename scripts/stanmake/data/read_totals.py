"""Finds rows of totals, and proves from their numbers that they are totals."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from stanmake.data.read_grid import SAMPLE_ROWS, Grid, Notes, Options
from stanmake.errors import UserError, listing

SUMS = r"(?:sub[- ]?)?tot(?:al[es]?|aal)|sums?|summ[ea]|somme|suma|gesamt|ergebnis|合计|合計|итого"
MEANS = r"means?|averages?|avg|median|mittelwert|moyenne|promedio"
# These are codes too, so they count only in a table that has a sum or a mean.
OTHERS = r"st\.? ?dev|sd|sem?|min(?:imum)?|max(?:imum)?|n|count"
LABEL = (
    rf"(?:(?:grand|overall|column) )?(?:(?P<alone>{SUMS}|{MEANS})|.+ (?P<last>{SUMS}|{MEANS})"
    rf"|(?P<first>{SUMS}|{MEANS}) [^(].*|(?P<other>{OTHERS}))(?: ?\(.*\))?[:.]?"
)
# The gap in place of a total's label stands among the first columns.
LABEL_COLUMNS = 5
# Evidence is minus the log of the chance that rows of data would fit so well. A last row
# that is labelled as a sum needs little; rows elsewhere, or with no label, need much.
LITTLE, SOME, MUCH = 1.5, 6, 12

# Rows that may be totals, whether they are proved to be, and if not, whether they look it.
type Verdict = tuple[np.ndarray, bool, bool]


def find_totals(frame: pd.DataFrame, grid: Grid, options: Options, notes: Notes) -> np.ndarray:
    """Which rows to leave out. Refuses what looks like totals but cannot be proved."""
    totals = np.zeros(len(frame), dtype=bool)
    numbers = frame.select_dtypes("number")
    if options.totals == "keep" or numbers.empty or len(frame) < 3:
        return totals
    if infinite := [name for name in numbers if np.isinf(numbers[name].to_numpy()).any()]:
        numbers[infinite] = numbers[infinite].replace([np.inf, -np.inf], np.nan)
    # Once subtotals are out of the way, a grand total adds up.
    while verdicts := [*_labelled(frame, numbers, totals), *_unlabelled(frame, numbers, totals)]:
        proved = [rows for rows, is_proved, _ in verdicts if is_proved]
        suspects = [rows for rows, _, is_suspect in verdicts if is_suspect]
        if not (proved or suspects):
            break
        if not proved and options.totals != "drop":
            raise UserError(
                f"{grid.name}, {grid.unit} {listing(grid.lines[suspects[0]], 5)}: this looks like "
                "a total of other rows, but the numbers do not prove it. Under `data`, add "
                "`totals: drop` to leave it out, or `totals: keep` if it is data."
            )
        totals |= np.any(proved or suspects[:1], axis=0)
    if totals.any():
        notes.changes.append(
            f"Totals of other rows were left out, at {grid.unit} {listing(grid.lines[totals])}. "
            "If they are data, add `totals: keep` under `data`."
        )
    return totals


def _labelled(frame: pd.DataFrame, numbers: pd.DataFrame, totals: np.ndarray) -> Iterator[Verdict]:
    """Rows with one kind of label stand or fall together: otherwise it is just a level."""
    labels: dict[tuple[object, str, str], list[str]] = {}
    for name, column in frame.select_dtypes("str").items():
        distinct = pd.Series(column.unique())
        for label in distinct[distinct.str.fullmatch(LABEL, case=False)]:
            if (match := re.fullmatch(LABEL, label, re.IGNORECASE)) and (form := match.lastgroup):
                labels.setdefault((name, form, match[form].lower()), []).append(label)
    kinds = {kind: frame[kind[0]].isin(texts).to_numpy() for kind, texts in labels.items()}
    any_label = np.any([totals, *kinds.values()], axis=0)
    for (_, form, word), labelled in kinds.items():
        rows = labelled & ~totals
        if not rows.any() or (form == "other" and not totals.any()):
            continue
        is_sum = bool(re.fullmatch(SUMS, word))
        statistics = ["sum", "mean"] if is_sum else ["median" if word == "median" else "mean"]
        if form == "other":
            statistics = ["std", "sem", "min", "max", "count"]
        share, evidence = max(
            _fit(numbers, rows, left_out, statistics) for left_out in (rows | totals, any_label)
        )
        is_last = any_label[np.flatnonzero(rows)[-1] :].all() and form != "first"
        least, most = numbers[rows].min(), numbers[~any_label].abs().max()
        is_expected = totals.any() or (is_sum and (numbers[rows].max() > most).any())
        needed = (LITTLE if is_expected else SOME) if is_last else MUCH
        # A total that is out of date still has gaps that no other row has, or dwarfs the rest.
        has_gaps = (frame[rows].isna().all() & frame[~any_label].notna().all()).any()
        is_large = is_sum and rows.sum() == 1 and (least > 2 * most).any()
        looks_it = form in ("alone", "last") and (has_gaps or is_large)
        nearly_fits = evidence > min(needed, SOME) or (is_last and rows.sum() == 1 and evidence > 0)
        is_suspect = bool(looks_it or (share > 1 / 2 and nearly_fits))
        is_empty = bool(looks_it and is_last and least.isna().all())
        yield rows, is_empty or (share == 1 and evidence > needed), is_suspect


def _unlabelled(
    frame: pd.DataFrame, numbers: pd.DataFrame, totals: np.ndarray
) -> Iterator[Verdict]:
    """The rows that share a gap with the first or last row, and the last row alone."""
    if totals.all():
        return
    ends = np.flatnonzero(~totals)[[0, -1]]
    gaps = [column.isna().to_numpy() for _, column in frame.iloc[:, :LABEL_COLUMNS].items()]
    candidates = [(rows & ~totals, ["sum", "mean"]) for rows in gaps if rows[ends].any()]
    above = numbers.iloc[max(ends[1] - SAMPLE_ROWS, 0) : ends[1]].abs()
    if (numbers.iloc[ends[1]].abs() > above.sum() / 2).any():
        candidates.append((np.arange(len(frame)) == ends[1], ["sum"]))
    for rows, statistics in candidates:
        share, evidence = _fit(numbers, rows, rows | totals, statistics)
        yield rows, share == 1 and evidence > MUCH, share > 1 / 2 and evidence > SOME


def _fit(
    numbers: pd.DataFrame, rows: np.ndarray, left_out: np.ndarray, statistics: list[str]
) -> tuple[float, float]:
    """The share of `rows` that sum up the rows above them, or those below; and the evidence."""
    if rows.sum() > SAMPLE_ROWS:  # The first few are enough to show an ordinary level.
        top = slice(np.flatnonzero(rows)[20])
        if _fit(numbers[top], rows[top], left_out[top], statistics)[0] < 1 / 2:
            return 0, 0
    values, data = numbers[rows].to_numpy(float), numbers[~left_out]
    rounding = np.full(values.shape, 1e-9)
    for digits in range(8, -1, -1):
        rounding[values.round(digits) == values] = 0.5 * 10.0**-digits + 1e-9
    # The chance of each value in a row of data, by a bell with heavy tails.
    spread = np.fmax(data.std().to_numpy(), rounding)
    surprise = np.log(spread / rounding * (1 + ((values - data.mean().to_numpy()) / spread) ** 2))

    def against(blocks: np.ndarray) -> np.ndarray:
        """Each row's evidence, or NaN if most of its numbers do not fit its block."""
        groups = data.groupby(blocks[~left_out])
        wanted = {"count", "min", "max", *statistics}
        found = {name: groups.agg(name).reindex(blocks[rows]).to_numpy(float) for name in wanted}
        # Each term of a sum may have been rounded too.
        slack = {"sum": np.minimum(rounding * found["count"] ** 0.5, np.abs(values) / 100)}
        near = {name: abs(found[name] - values) <= slack.get(name, rounding) for name in statistics}
        fits = np.any(list(near.values()), axis=0)
        # Ordinary values often lie near their neighbours' mean, or repeat a neighbour.
        weights = np.where(near.get("sum", False), surprise, np.maximum(surprise - LITTLE, 0))
        weights *= np.where(near.get("sum", False), found["count"] > 1, found["min"] < found["max"])
        # A total repeats what is the same in all its rows, such as the year.
        is_key = (found["min"] == values) & (found["max"] == values) & (found["count"] > 1)
        votes = np.where(np.isnan(values) | is_key, 0, np.where(fits, 1, -1))
        holds = (votes.sum(axis=1) > 0) | ~votes.any(axis=1)
        return np.where(holds, np.where(votes > 0, weights, 0).sum(axis=1), np.nan)

    passed, whole_table = np.cumsum(rows), against(np.zeros(len(rows)))
    whole_table[1:-1] = np.nan
    readings = [np.fmax(against(blocks), whole_table) for blocks in (passed - rows, passed - 1)]
    return max((float(np.isfinite(found).mean()), float(np.nansum(found))) for found in readings)

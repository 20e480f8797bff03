"""Responses that a family cannot have, and what to do about them."""

import numpy as np

from stanmake.data.functions import is_text
from stanmake.data.levels import encode, label
from stanmake.data.table import Table
from stanmake.errors import UserError, listing
from stanmake.models.formula.additions import Additions, Rows
from stanmake.models.formula.families.base import Family

LARGEST_COUNT = 2**31 - 1
CORRECT = "Correct these rows, or choose another family."
WITH_ZEROS = {
    "gamma": "hurdle_gamma or tweedie",
    "lognormal": "hurdle_lognormal or tweedie",
    "weibull": "hurdle_gamma or tweedie",
    "exponential": "hurdle_gamma or tweedie",
    "beta": "zero_inflated_beta or ordered_beta",
}


def refuse_words(values: np.ndarray, text: str, family: Family) -> None:
    """A column of numbers with a stray word in it is refused elsewhere, by that word."""
    if not is_text(values):
        return
    words = encode(values)[1]
    if any(word.lstrip("<>=+-. ")[:1].isdigit() for word in words):
        return
    remedy = "categorical; or cumulative, sratio or acat if they have an order"
    raise UserError(
        f"{text} holds text ({listing(words, 4)}), and {family.name} needs numbers. "
        f"For categories, use the family {'bernoulli' if len(words) == 2 else remedy}."
    )


def check_range(family: Family, text: str, additions: Additions, rows: Rows, table: Table) -> None:
    y, support = rows["y"], family.support

    def refuse(wrong: np.ndarray, problem: str) -> None:
        found = listing(map(label, y[wrong][:3]))
        table.refuse(wrong.reshape(len(y), -1).any(axis=1), f"{text} (found {found}) {problem}")

    refuse(np.isinf(y), "is not a finite number. Correct or filter these rows.")
    if (outside := ~support.holds(y)).any():
        remedy = _remedy(family, text, y, y[outside])
        refuse(outside, f"must be {support.words} for {family.name}. {remedy}")
    if support.discrete:
        trials = rows.get("trials", np.zeros(len(y)))
        largest = np.maximum(y.T, trials).T
        refuse(largest > LARGEST_COUNT, f"or its trials is too large a count. {CORRECT}")
    if "trials" in rows and not family.has_parts:
        typed = additions["trials"].text
        refuse(y > rows["trials"], f"has more successes than trials ({typed}). Correct it.")
    if "cut_low" in rows:
        outside = (y < rows["cut_low"] + support.discrete) | (y > rows["cut_high"])
        refuse(outside, "lies outside its truncation. Correct these rows, or trunc().")


def _remedy(family: Family, text: str, y: np.ndarray, wrong: np.ndarray) -> str:
    if family.is_circular:
        is_degrees = np.abs(y).max() > 2 * np.pi + 0.01
        angle = f"{text} * pi / 180" if is_degrees else text
        return (
            f"If it is in {'degrees' if is_degrees else 'radians from 0 to 2 pi'}, derive "
            f"atan2(sin({angle}), cos({angle})) under prepare."
        )
    if family.name == "dirichlet":
        return "No share may be 0: merge rare parts, or give counts to multinomial."
    if family.name == "multinomial":
        return "For shares, use dirichlet."
    if family.name == "bernoulli":
        return "For counts out of trials use binomial, and for more levels categorical."
    if (wrong == 0).all() and family.name in WITH_ZEROS:
        return f"For true zeros, use {WITH_ZEROS[family.name]}."
    if family.support.high == 1 and np.isin(wrong, (0, 1)).all():
        return "For both ends, use ordered_beta or zero_one_inflated_beta."
    if family.support.high == 1 and y.min() >= 0 and 2 < y.max() <= 100:
        return "If it is a percentage, divide it by 100 under prepare."
    return CORRECT

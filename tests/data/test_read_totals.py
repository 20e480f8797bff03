"""A row is a total only if its numbers are the totals."""

import numpy as np
import pandas as pd
import pytest

from stanmake.errors import UserError

RIVERS = "river,pools,flow\nAisne,4,63\nLoir,9,84\nOrne,7,170\nVire,5,56\nYonne,6,95\n"


def plots(seed, sites=4):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 7, sites)
    frame = pd.DataFrame({"site": np.repeat([f"s{n}" for n in range(sites)], sizes), "year": 2020})
    frame["plot"] = frame.groupby("site").cumcount() + 1
    return frame.assign(n=rng.poisson(9, len(frame)), x=rng.normal(size=len(frame)).round(3))


@pytest.mark.parametrize("name", ["Somme", "Total", "Mean", "Median", "Sum", "Max", "N", "SD"])
def test_a_last_row_with_a_totals_name_is_data(read, name):
    table = read(f"{RIVERS}{name},2,35\n")
    assert len(table.frame) == 6 and not table.notes


@pytest.mark.parametrize(
    "last",
    [
        "Somme,31,468",
        "TOTAL:,,468",
        "Total,,",
        "Total (n = 5),31,93.6",
        "Mean,6.2,93.6\nSD,1.92,45.5\nMax,9,170",
        "Total,31,468\nAverage,6,94",
        ",31,468",
        "Yhteensä,31,468",
    ],
)
def test_true_totals_are_left_out_and_named(read, last):
    table = read(RIVERS + last)
    assert table.frame["pools"].tolist() == [4, 9, 7, 5, 6]
    assert "left out, at line 7" in table.notes[0]
    assert len(read(RIVERS + last, totals="keep").frame) > 5


@pytest.mark.parametrize(
    "text",
    [
        RIVERS + "Total,35,512",
        RIVERS + "Mean,,80",
        RIVERS + ",31,",
        RIVERS + ",6.2,93.6",
        "a,b\n1,5\n2,6\n4,8\n7,19\n",
        "a,b\nx,1\ny,2\nTotal,3\nx,4\ny,3\nTotal,7\nx,4\ny,4\nTotal,9\n",
    ],
)
def test_what_only_looks_like_a_total_is_refused_until_settled(read, text):
    with pytest.raises(UserError, match=r"line \d.*`totals: drop`"):
        read(text)
    assert len(read(text, totals="drop").frame) < len(read(text, totals="keep").frame)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "{} yhteensä", "{}", None])
@pytest.mark.parametrize("place", ["below", "above"])
def test_subtotals(read, seed, label, place):
    data, parts = plots(seed), []
    for site, rows in data.groupby("site"):
        sums = {"site": label and label.format(site), "year": 2020, **rows[["n", "x"]].sum()}
        parts += [rows, pd.DataFrame([sums])][:: 1 if place == "below" else -1]
    if seed:
        parts.append(pd.DataFrame([{"site": "Grand Total", "n": data["n"].sum()}]))
    found = read(pd.concat(parts)[list(data)].to_csv(index=False)).frame
    pd.testing.assert_frame_equal(found.reset_index(drop=True), data)


def test_a_total_in_a_column_of_numbers_leaves_it_numbers(read):
    table = read("plot,care,n\n1,N,4\n2,P,9\n3,N,7\nTotal,,20\n")
    assert table.frame["plot"].tolist() == [1, 2, 3] and not table.doubts


def test_a_long_table_of_statistics_is_data(read):
    rows = [f"p{n},{name},{0.013 * 7**n}" for n in range(4) for name in ("mean", "sd")]
    assert len(read("\n".join(["parameter,statistic,tolerance", *rows])).frame) == 8


@pytest.mark.parametrize("seed", range(40))
def test_levels_and_gaps_are_not_totals_by_chance(read, seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([12, 40, 900])
    levels = ["Good", "Average", "total", "Total nitrogen", "N", "max", None]
    frame = pd.DataFrame({"kind": rng.choice(levels, rows), "n": rng.poisson(3, rows)})
    frame["x"] = rng.normal(size=rows).round(1)
    assert len(read(frame.iloc[:, : 2 + seed % 2].to_csv(index=False)).frame) == rows

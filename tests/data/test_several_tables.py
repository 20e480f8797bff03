"""join, append, unstack and steps within groups."""

import numpy as np
import pandas as pd
import pytest

from stanmake.data.levels import encode
from stanmake.report.row_history import row_tables
from stanmake.workflow.planner import Planner

VISITS = "site,year,y\nAlder,2020,1\nAlder,2021,2\nBirch,2020,3\nCedar,2020,4\n"
SITES = "site,area\nCedar,30\nAlder,10\nBirch,20\n"


def asking(project, *steps, formula="y ~ 1", **options):
    return project.study(formula, data={"path": "d.csv", "prepare": list(steps), **options})


def joining(project, sites=SITES, visits=VISITS, formula="y ~ 1", **keys):
    project.write("d.csv", visits).write("sites.csv", sites)
    return asking(project, {"join": {"data": "sites.csv", "by": "site", **keys}}, formula=formula)


def column(study, name):
    return [None if pd.isna(value) else value for value in study.table.frame[name]]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("unmatched", "how"), [("keep", "left"), ("drop", "inner")])
def test_a_join_agrees_with_pandas(project, seed, unmatched, how):
    rng = np.random.default_rng(seed)
    ours = pd.DataFrame({"a": rng.choice(list("pqrs"), 50), "b": rng.integers(1, 6, 50)})
    ours["y"] = rng.normal(size=50)
    theirs = ours[["a", "b"]].drop_duplicates().sample(frac=0.7, random_state=seed)
    theirs = theirs.assign(v=rng.normal(size=len(theirs)), w=rng.choice(["u", "v"], len(theirs)))
    project.data(ours).data(theirs.rename(columns={"b": "B key"}), "other.csv")
    join = {"data": "other.csv", "by": ["A", {"b": "B key"}], "unmatched": unmatched}
    found = asking(project, {"join": join}).build().table.frame
    pd.testing.assert_frame_equal(found.reset_index(drop=True), ours.merge(theirs, how=how))


def test_a_repeated_key_is_refused_by_name(project):
    assert (
        joining(project, SITES + "Alder,11\n")
        .mistake()
        .startswith("sites.csv, lines 3, 5: site 'Alder' is there more than once, so the join")
    )


def test_unmatched_keys_are_counted_and_shown_with_near_matches(project):
    visits = VISITS + "Brich,2021,5\nBrich,2022,6\ncedar 2,2022,7\n,2022,8\n"
    study = joining(project, SITES + "Oak,1\n,2\n,3\n", visits, "y ~ area").build()
    assert study.provenance.notes == [
        "4 rows of d.csv found no match in sites.csv: 'Brich' (is it 'Birch'?), 'cedar 2', "
        "'(empty)'. Such rows were kept with gaps."
    ]
    assert study.provenance.queries == study.provenance.notes
    assert list(study.provenance.told_steps()) == [
        "join sites.csv by site (4 matched; 4 unmatched and kept with gaps; "
        "3 rows of sites.csv not used)"
    ]
    steps, keys, sources = ([cells for cells, _ in table.rows] for table in row_tables(study))
    assert steps == [
        ["d.csv", "read", "8", ""],
        ["sites.csv", "read", "6", ""],
        [
            "d.csv",
            "join sites.csv by site",
            "8",
            "4 matched; 4 unmatched and kept with gaps; 3 rows of sites.csv not used",
        ],
        ["d.csv", "leave out rows with gaps", "4", "4 in area"],
    ]
    assert ["d.csv", "Brich", "2", "sites.csv", "Birch"] in keys
    assert ["sites.csv", "Oak", "1", "d.csv", ""] in keys
    assert [name for name, _ in sources] == ["d.csv", "sites.csv"]
    assert (
        "'Brich' (is it 'Birch'?)" in joining(project, visits=visits, unmatched="refuse").mistake()
    )


def test_keys_that_differ_by_case_match_only_when_asked(project):
    sites = SITES.replace("Birch", "birch.")
    assert "'Birch' (is it 'birch.'?)" in joining(project, sites).build().provenance.notes[0]
    study = asking(
        project, {"join": {"data": "sites.csv", "by": "site"}}, level_case="merge"
    ).build()
    assert (column(study, "area"), study.provenance.notes) == ([10, 10, 20, 30], [])


def test_keys_match_though_one_file_has_only_numbers(project):
    visits = "site,y\n007,1\n12,2\n007,4\n"
    assert column(joining(project, "site,v\n007,1\n12,2\n12b,3\n", visits).build(), "v") == [
        1,
        2,
        1,
    ]
    twins = "site,v\n007,1\n7,2\n12b,3\n"
    assert "site '007' and '7', which are one number" in joining(project, twins, visits).mistake()


def test_dates_match_in_any_spelling(project):
    visits = "site,y\n2021-07-13,1\n2021-07-02,2\n"
    assert column(joining(project, "site;v\n2.7.2021;0,5\n13.7.2021;1\n", visits).build(), "v") == [
        1,
        0.5,
    ]


def test_a_column_of_both_tables_is_never_picked_in_silence(project):
    sites = "site,Y,year\nAlder,7,2020\nBirch,8,2020\n"
    visits = "site,year,y\nAlder,2020,1\nBirch,2020,3\n"
    assert (
        "no column 'y'. Choose from: site, year, y.x, Y.y"
        in joining(project, sites, visits).mistake()
    )
    assert column(joining(project, sites, visits, "y.x ~ 1").build(), "Y.y") == [7, 8]
    assert column(joining(project, sites, visits, columns=["year"]).build(), "y") == [1, 3]


@pytest.mark.parametrize(
    ("sites", "words"),
    [
        ("site,area\nAlder,10\nBirch,<5\nCedar,30\n", "sites.csv, line 3: '<5' in column 'area'"),
        ("site,area\nAlder,big\nBirch,Big\nCedar,small\n", "sites.csv, line 3: 'area' has levels"),
        ("site,area\nOak,1\nYew,2\n", "one has site 'Alder', the other site 'Oak'"),
        ("plot,area\nAlder,1\nBirch,2\n", "sites.csv has no column 'site'"),
        ("<!DOCTYPE html><table><tr><td>1", "sites.csv is a web page"),
        ('[{"site": "Alder"}]', "sites.csv is JSON"),
    ],
)
def test_mistakes_in_the_other_table_name_it(project, sites, words):
    assert words in joining(project, sites, formula="y ~ area").mistake()


def test_every_source_is_followed_from_its_own_study_file(project):
    project.write("a/d.csv", VISITS).write("a/sites.csv", SITES).write("a/more.csv", VISITS)
    project.write("a/last.csv", "site,area\nOak,4\n").write("a/s.py", "def prepare(t): return t")
    project.write(
        "a/base.yaml",
        """
        studies:
          base:
            data:
              path: d.csv
              prepare:
                - append: {path: more.csv, separator: ",", prepare: [script: s.py]}
                - join: {data: {path: sites.csv, prepare: [append: [last.csv]]}, by: site}
            models: {m: y ~ area}
        """,
    )
    project.studies(s={"extends": "a/base.yaml#base"})
    files = {f"a/{name}" for name in ("d.csv", "sites.csv", "more.csv", "last.csv", "s.py")}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        planner = Planner("config.yaml")
        assert set(planner.outline.entries["s"].inputs) == files
        before = planner.prepare("s").plan
        project.write("a/last.csv", "site,area\nOak,5\n")
        after = planner.prepare("s").plan
    assert [path for path in files if before.sources[path] != after.sources[path]] == ["a/last.csv"]
    assert before.studies["s"].key != after.studies["s"].key


def test_append_matches_columns_by_name_and_tells_what_is_lacking(project):
    project.write("d.csv", "site,y,wet\nA,1,TRUE\nB,2,FALSE\n").write(
        "c.csv", "site,y,wet\nA,1,TRUE\n"
    )
    project.write("b.csv", "Y;Site;depth\n3,5;C;7\n4;D;8\n")
    tagged = {"path": "b.csv", "prepare": [{"filter": "y < 4"}]}
    study = asking(project, {"append": [tagged, "c.csv"]}).build()
    assert {name: column(study, name) for name in study.table.frame} == {
        "site": list("ABCA"),
        "y": [1, 2, 3.5, 1],
        "wet": [1, 0, None, 1],
        "depth": [None, None, 7, None],
    }
    assert study.provenance.notes[1] == "b.csv has no column wet, which left gaps in its 1 row."
    assert study.provenance.notes[-1].startswith("Each row of c.csv equals an earlier row.")


def test_numbers_appended_to_text_serve_only_as_labels(project):
    project.write("d.csv", "plot,y\n1,1\n2,2\n1,5\n").write("b.csv", "plot,y\nnorth,3\nsouth,4\n")
    step = {"append": "b.csv"}
    assert (
        "numbers in d.csv, but text in b.csv" in asking(project, step, formula="y ~ plot").mistake()
    )
    study = asking(project, step, formula="y ~ (1 | plot)").build()
    assert column(study, "plot") == ["1", "2", "1", "north", "south"]


@pytest.mark.parametrize("by", [[], ["id"]])
def test_unstack_undoes_stack(project, by):
    frame = pd.DataFrame(
        {"id": [3, 1, 2], "kind": list("uvu"), "x": [1.5, np.nan, 2], "y": [4.0, 5, 6.5]}
    )
    steps = {"stack": {"columns": {"x": "x", "y": "y"}}}, {"unstack": {"by": by}}
    found = asking(project.data(frame), *steps).build().table.frame
    pd.testing.assert_frame_equal(found.reset_index(drop=True), frame)


def test_unstack_fills_or_refuses_and_never_picks(project):
    rows = "site,kind,n,note\nA,x,1,p\nA,y,2,q\nB,y,3,r\n"
    keys = {"names": "kind", "values": "n", "by": "site"}
    study = asking(project.write("d.csv", rows), {"unstack": keys | {"fill": 0}}).build()
    assert study.table.frame.to_dict("list") == {"site": ["A", "B"], "x": [1, 0], "y": [2, 3]}
    assert study.provenance.details[1] == "1 cell with no row filled with 0"
    assert column(asking(project, {"unstack": keys}).build(), "x") == [1, None]
    mistake = project.write("d.csv", rows + "A,x,9,s\n").mistake()
    assert mistake.startswith("d.csv, lines 2, 5: site 'A', kind 'x' is there more than once")


@pytest.mark.parametrize("seed", range(3))
def test_steps_within_groups_agree_with_pandas(project, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"g": rng.choice(list("abcde"), 40), "y": rng.normal(size=40)})
    frame["t"] = frame.sample(frac=1, random_state=seed).groupby("g").cumcount()
    new = {"z": "scale(y)", "gain": "y - y[t == 0]", "before": "lag(y, order_by = t)"}
    steps = {"derive": new, "by": "g"}, {"filter": "n() > 6 & y < max(y)", "by": ["g"]}
    found = asking(project.data(frame), *steps).build().table.frame
    y, in_time = frame.groupby("g")["y"], frame.sort_values("t").groupby("g")["y"]
    frame["z"] = (frame["y"] - y.transform("mean")) / y.transform("std")
    frame["gain"], frame["before"] = frame["y"] - in_time.transform("first"), in_time.shift()
    kept = frame[(y.transform("size") > 6) & (frame["y"] < y.transform("max"))]
    pd.testing.assert_frame_equal(found.reset_index(drop=True), kept.reset_index(drop=True))


def test_bins_keep_their_order_through_later_steps(project):
    project.write("d.csv", VISITS).write("sites.csv", SITES)
    bins = {"derive": {"size": "cut(area, c(0, 15, 25, Inf), c('small', 'middling', 'large'))"}}
    steps = (
        {"join": {"data": {"path": "sites.csv", "prepare": [bins]}, "by": "site"}},
        {"aggregate": {"by": "size", "columns": {"y": "mean(y)"}}},
    )
    table = asking(project, *steps).build().table
    assert (
        encode(table.values("size"))[1]
        == list(table.frame["size"])
        == ["small", "middling", "large"]
    )


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"derive": {"d": "y - y[year > 0]"}, "by": "site"}, "finds several rows in a group"),
        ({"stack": {"columns": {"a": "y"}}, "by": "site"}, "by stands beside filter and derive"),
        ({"by": "site"}, "is one of filter, derive"),
        ({"join": {"data": "sites.csv"}}, "join needs 'by'"),
        (
            {"join": {"data": {"path": "sites.csv", "shet": 1}, "by": "site"}},
            "Did you mean 'sheet'",
        ),
        ({"append": ["absent.csv"]}, "absent.csv does not exist"),
        ({"append": []}, "append: give at least 1"),
        ({"unstack": {"names": "site", "values": "y", "fill": "none"}}, "fill must be a number"),
    ],
)
def test_mistakes_in_a_step(project, step, words):
    mistake = asking(project.write("d.csv", VISITS), step).mistake()
    assert words in mistake and mistake.startswith("config.yaml, line")

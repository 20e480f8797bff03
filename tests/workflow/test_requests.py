"""What jobs ask of a cluster."""

import contextlib
from collections import Counter
from types import SimpleNamespace

from stanmake.workflow import layout
from stanmake.workflow.planner import Planner
from stanmake.workflow.work import Work
from support import line_data


def tasks(project):
    with contextlib.chdir(project.folder):
        return Planner("config.yaml").prepare("s").plan.tasks


def requests(project, rows, attempt):
    project.data(line_data(rows)).study("y ~ x + z", family="student")
    task = tasks(project)[layout.DRAWS.format(study="s", fit="m")]
    work = SimpleNamespace(plans=SimpleNamespace(task=lambda *_: task))
    return [ask({}, attempt) for ask in Work.resources(work, layout.DRAWS).values()]


def test_memory_and_time_follow_the_size_and_grow_on_retry(project):
    small, large = requests(project, 100, 1), requests(project, 40_000, 1)
    assert large[0] > small[0] and large[1] > small[1]
    assert requests(project, 100, 3) == [4 * value for value in small]


def test_a_cluster_gets_a_job_for_each_chain_and_shares_of_the_refits(project):
    settings = {"sampler": {"chains": 3}, "compare": {"kfold": 5}, "calibrate": {"simulations": 50}}
    planned = tasks(project.data(line_data()).study("y ~ x", **settings))
    shares = [share for task in planned.values() for share in task.shares]
    assert Counter(share.rpartition("/")[2].rpartition("-")[0] for share in shares) == {
        "chain": 3,
        "refits-loo": 1,
        "refits-kfold": 5,
        "refits-calibration": 10,
    }

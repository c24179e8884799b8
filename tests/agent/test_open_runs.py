"""A run whose dormant candidates are picked on the host, from the results so far."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.engine import job
from tui_bench.agent.search import METHODS, limit
from tui_bench.agent.search.trial import Trial


def candidates(count, step="try", **keys):
    return [job(f"{step}{n}", step=step, params={"n": n}, **keys) for n in range(count)]


def search(jobs, method="limit", **settings):
    return {"method": method, "candidates": [each.id for each in jobs], "settings": settings}


def play(queue, last_good, restarts=False):
    while queue.handed:
        name = queue.handed[0]
        is_bad = name.startswith("try") and int(name[3:]) > last_good
        queue.fail(name) if is_bad else queue.succeed(name)
        if restarts:
            queue.restart()


@given(st.integers(1, 1024), st.data())
def test_a_limit_is_found_in_few_tries_and_from_below(count, data):
    last_good, trials = data.draw(st.integers(-1, count - 1)), []
    while picked := limit.pick({}, [{}] * count, trials):
        assert picked[0] <= 2 * last_good + 2
        trials.append(Trial(picked[0], "done" if picked[0] <= last_good else "failed", ()))
    tried = {trial.candidate for trial in trials}
    assert {last_good, last_good + 1} - {-1, count} <= tried
    assert len(tried) == len(trials) <= 2 * math.log2(count) + 2


@pytest.mark.parametrize("restarts", [False, True])
def test_only_what_is_picked_is_a_job_and_a_new_agent_picks_the_same(queue, restarts):
    jobs = candidates(100)
    run = queue.submit(*jobs, searches=[search(jobs)])
    assert list(queue.jobs(run)) == ["try0"]
    play(queue, 9, restarts)
    assert queue.started == [f"try{n}" for n in (0, 1, 3, 7, 15, 11, 9, 10)]
    assert set(queue.jobs(run)) == set(queue.started)
    assert queue.store.get_run(run).record()["counts"] == {"done": 5, "failed": 3}


def test_results_that_are_there_count_and_cost_nothing(queue):
    jobs = candidates(8)
    queue.submit(*jobs[:4])
    play(queue, 5)
    queue.submit(*jobs, searches=[search(jobs)])
    play(queue, 5)
    assert queue.started[4:] == ["try7", "try5", "try6"]


def test_only_what_is_tried_is_built_and_a_gatherer_waits_for_the_end(queue):
    builds = candidates(8, "build", needs=["fetch"])
    jobs = [each.but(needs=[f"build{n}"]) for n, each in enumerate(candidates(8))]
    others = [job("docs", needs=["build6"]), job("all", gather=[0])]
    groups = [[each.id for each in (*builds, *jobs)]]
    run = queue.submit(job("fetch"), *builds, *jobs, *others, groups=groups, searches=[search(jobs)])
    play(queue, 1)
    assert [name for name in queue.jobs(run) if "build" in name] == [f"build{n}" for n in (0, 1, 2, 3, 6)]
    assert (queue.started[-1], queue.ended_runs) == ("all", [run])


def test_a_method_sees_metrics_and_may_start_several(queue, monkeypatch):
    def neighbours_of_the_best(settings, _candidates, trials):
        if not trials:
            return [2, 6]
        if any(not trial.metrics for trial in trials) or len(trials) >= settings["budget"]:
            return []
        best = max(trials, key=lambda trial: trial.metrics[0]["value"]).candidate
        return [best - 1, best, best + 1]

    monkeypatch.setitem(METHODS, "near", neighbours_of_the_best)
    jobs = candidates(9)
    run = queue.submit(*jobs, limit=2, searches=[search(jobs, "near", budget=4)])
    assert queue.handed == ["try2", "try6"]
    queue.succeed("try6", tps=9)
    queue.restart()
    queue.succeed("try2", tps=1)
    assert queue.handed == ["try5", "try7"]
    queue.succeed("try5", tps=1)
    queue.succeed("try7", tps=10)
    assert queue.ended_runs == [run]


def test_a_search_can_come_after_another(queue):
    first, second = candidates(4), candidates(2, "then", gather=[0])
    groups = [[each.id for each in first]]
    queue.submit(*first, *second, groups=groups, searches=[search(first), search(second)], limit=4)
    play(queue, 0)
    assert queue.started == ["try0", "try1", "then0", "then1"]


def test_cancelling_the_run_ends_the_search(queue):
    jobs = candidates(100)
    run = queue.submit(*jobs, searches=[search(jobs)])
    queue.cancel(run)
    queue.succeed("try0")
    assert (queue.states(run), queue.ended_runs) == ("done", [run])

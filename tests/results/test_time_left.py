"""The estimate beside the progress bar."""

import pytest

from tui_bench.core.record import Forecast
from tui_bench.results.time_left import TimeLeft


@pytest.mark.parametrize(("jobs", "limit", "seconds"), [(8, 1, 80), (8, 4, 20), (2, 16, 10)])
def test_jobs_share_the_slots_that_they_can_fill(jobs, limit, seconds):
    assert TimeLeft(limit, ["a"] * jobs, [Forecast("run", "", "no_result", 10)] * jobs).seconds([]) == seconds


def test_new_jobs_are_judged_by_the_first_that_ends():
    left = TimeLeft(
        1, ["a"] * 4, [Forecast("run", "", "no_result", None)] * 3 + [Forecast("skip", "", "no_result", None)]
    )
    assert left.seconds([]) is None
    left.ended({"position": 0, "step": "a", "state": "done", "started": 100, "ended": 107})
    assert left.seconds([]) == 14

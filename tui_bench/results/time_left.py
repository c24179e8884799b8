"""Estimates how long a run has to go, from past runs and from the jobs that have ended in this one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tui_bench.core.record import Forecast, JobRecord
from tui_bench.core.states import DONE


@dataclass
class _Step:
    untimed: int = 0  # jobs still to run that have never run before
    timed: int = 0
    seconds: float = 0  # of the timed ones


class TimeLeft:
    def __init__(self, limit: int, steps: Iterable[str], forecasts: Sequence[Forecast]) -> None:
        """`steps` and `forecasts` have an entry for each job, in plan order."""
        self._limit = limit
        self._expected = {
            place: forecast.seconds for place, forecast in enumerate(forecasts) if forecast.action == "run"
        }
        self._known = sum(filter(None, self._expected.values()))
        self._steps: defaultdict[str, _Step] = defaultdict(_Step)
        for step, forecast in zip(steps, forecasts, strict=True):
            if forecast.seconds is not None:
                self._time(step, forecast.seconds)
            elif forecast.action == "run":
                self._steps[step].untimed += 1

    def ended(self, job: JobRecord) -> None:
        if job["position"] in self._expected:
            expected = self._expected.pop(job["position"])
            self._known -= expected or 0
            self._steps[job["step"]].untimed -= expected is None
        if job["state"] == DONE and job["started"] and job["ended"]:
            self._time(job["step"], job["ended"] - job["started"])

    def seconds(self, running: Sequence[JobRecord]) -> float | None:
        """None until there is something to go by."""
        timed = sum(step.timed for step in self._steps.values())
        overall = sum(step.seconds for step in self._steps.values()) / timed if timed else None
        by_progress = {job["position"]: _total_by_progress(job) for job in running}
        overall = overall or next(filter(None, by_progress.values()), None)
        if overall is None:
            return None
        typical = {
            name: step.seconds / step.timed if step.timed else overall for name, step in self._steps.items()
        }
        left = self._known + sum(step.untimed * typical[name] for name, step in self._steps.items())
        longest = 0.0
        for job in running:
            if job["position"] in self._expected:
                expected = self._expected[job["position"]] or typical[job["step"]]
                own = max(0, (by_progress[job["position"]] or expected) - (job["seconds"] or 0))
                left, longest = left - expected + own, max(longest, own)
        return max(left / min(self._limit, len(self._expected) or 1), longest)

    def _time(self, step: str, seconds: float) -> None:
        self._steps[step].timed += 1
        self._steps[step].seconds += seconds


def _total_by_progress(job: JobRecord) -> float | None:
    progress, seconds = job["progress"], job["seconds"]
    return seconds / progress["fraction"] if seconds and progress and progress["fraction"] >= 0.1 else None

"""Which reasons of queued jobs are worth a line."""

from tui_bench.core.outcome import IN_TURN
from tui_bench.core.record import JobView


class Reasons:
    def __init__(self) -> None:
        self._last: dict[tuple[str, int], str] = {}

    def is_news(self, job: JobView) -> bool:
        """Between its repeats or retries a job is queued too, and its next start says so."""
        if job["reason"] == IN_TURN or job["attempts"]:
            return False
        place = job["run"], job["position"]
        known, self._last[place] = self._last.get(place), job["reason"]
        return bool(known != job["reason"])
